"""Pieces that several rigs share.

Numba's cache does not notice a change to a function in another file: after editing this one, delete `__pycache__`.
"""

import numpy as np
from numba import njit

from simulated_rigs.variation import GEOMETRIC, Sensor


@njit(cache=True)
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@njit(cache=True)
def beyond(value: float, band: float) -> float:
    """What is left of `value` outside ±band: a gap's dead zone, or a speed after one step of Coulomb friction."""
    return value - min(max(value, -band), band)


def marker_sensors(span: float, noise: float) -> tuple[Sensor, ...]:
    return tuple(Sensor(f"{axis}{n}", span, noise, GEOMETRIC, marker=n) for n in (1, 2) for axis in "xyz")


def arc_ends(base: np.ndarray, tip: np.ndarray, length: float) -> np.ndarray:
    """(ticks, 6) The ends of two arcs of constant curvature that hang in series, each bent by (ticks, 2) rad."""

    def chord(bend: np.ndarray) -> np.ndarray:
        angle = np.hypot(*bend.T)[:, None]
        return length * np.c_[bend * np.sinc(angle / (2 * np.pi)) ** 2 / 2, -np.sinc(angle / np.pi)]

    # Rodrigues' formula turns the second chord into the frame at the end of the first.
    angle, axis = np.hypot(*base.T)[:, None], np.c_[base[:, 1], -base[:, 0], np.zeros(len(base))]
    first, second = chord(base), chord(tip)
    across = np.cross(axis, second)
    second += np.sinc(angle / np.pi) * across + np.sinc(angle / (2 * np.pi)) ** 2 / 2 * np.cross(axis, across)
    return np.c_[first, first + second]
