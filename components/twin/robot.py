"""A tentacle's parameters: the nominal twin, and the stand-in that plays the real robot."""

# ruff: noqa: RUF009  # `_each` and `_whole` return `field(...)` with immutable defaults

import math
import sys
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softgate.components.twin.kernel import RATE_HZ, SEGMENTS
from softgate.edge.errors import InputError

_LARGEST = sys.float_info.max

PARTS = tuple(f"segment{number}" for number in range(1, SEGMENTS + 1))


@dataclass(frozen=True)
class Limits:
    """A closed range, and how a message words it. Inputs are checked here because the kernel checks nothing."""

    low: float
    high: float
    wording: str

    def check(self, name: str, values: ArrayLike) -> NDArray[np.float64]:
        """Return a contiguous copy of `values`, or raise if any is outside the range or NaN."""
        try:
            array = np.array(values, dtype=np.float64, order="C")
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must be a number or an array of numbers: {error}.") from None
        inside = (array >= self.low) & (array <= self.high)
        if not inside.all():
            raise InputError(f"{name} must be {self.wording}, not {array[~inside][0]:g}.")
        return array


FINITE = Limits(-_LARGEST, _LARGEST, "finite")
NON_NEGATIVE = Limits(0.0, _LARGEST, "finite and at least 0")
POSITIVE = Limits(math.ulp(0.0), _LARGEST, "finite and above 0")
FRACTION = Limits(0.0, 1.0, "between 0 and 1")


def check_seed(seed: object) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= int(seed) < 2**64:
        raise InputError(f"A seed must be a whole number from 0 to 2**64 - 1, not {seed!r}.")
    return int(seed)


def _each(default: float | tuple[float, ...], limits: Limits) -> Any:
    return field(default=default, metadata={"shape": (SEGMENTS,), "limits": limits})


def _whole(default: float, limits: Limits) -> Any:
    return field(default=default, metadata={"shape": (), "limits": limits})


@dataclass(frozen=True, eq=False)
class Robot:
    """The physical parameters of the simulated tentacle, or of a batch, for a `Simulator`. The defaults are `NOMINAL`.

    A parameter of each segment (base first) broadcasts to (robots, 4), and one of the whole robot to
    (robots,). So `replace(NOMINAL, stiffness=samples)`, with samples of shape (1000, 4), is 1,000 robots.
    `Simulator` checks the values, and raises `InputError` for one that is out of range.
    """

    supply: ArrayLike = _whole(200.0, POSITIVE)
    """kPa, gauge like every pressure here."""
    command_limit: ArrayLike = _whole(128.0, POSITIVE)
    """kPa. The regulators clip their set-points to between zero and this."""
    valve_band: ArrayLike = _each(40.0, POSITIVE)
    """kPa of pressure error that opens a valve fully."""
    valve_lag: ArrayLike = _each(0.025, POSITIVE)
    """s"""
    valve_flow: ArrayLike = _each((320.0, 360.0, 400.0, 440.0), NON_NEGATIVE)
    """kPa/s in a straight chamber, through an open valve with about 100 kPa across it."""
    swelling: ArrayLike = _each(0.2, NON_NEGATIVE)
    """1/rad: the chamber's relative growth in volume with bend."""

    length: ArrayLike = _each((0.09, 0.08, 0.07, 0.06), POSITIVE)
    """m"""
    mass: ArrayLike = _each((0.045, 0.035, 0.028, 0.02), POSITIVE)
    """kg, lumped at the segment's end. A payload adds to the last."""
    gyration: ArrayLike = _whole(0.015, NON_NEGATIVE)
    """m: the radius of gyration of each mass."""
    gravity: ArrayLike = _whole(9.81, NON_NEGATIVE)
    """m/s², along -y."""
    tilt: ArrayLike = _whole(0.0, FINITE)
    """rad from hanging straight down, towards +x."""
    actuation: ArrayLike = _each((0.0036, 0.0027, 0.0018, 0.0011), FINITE)
    """N m/kPa"""
    stiffness: ArrayLike = _each((0.40, 0.28, 0.19, 0.12), POSITIVE)
    """N m/rad, at small bend once creep has ended."""
    hardening: ArrayLike = _each(0.5, NON_NEGATIVE)
    """1/rad²"""
    damping: ArrayLike = _each((0.012, 0.008, 0.0055, 0.0035), NON_NEGATIVE)
    """N m s/rad"""
    relaxation: ArrayLike = _each(0.25, NON_NEGATIVE)
    """The extra stiffness against a sudden bend, as a share of `stiffness`."""
    relaxation_time: ArrayLike = _each(0.8, POSITIVE)
    """s"""
    friction: ArrayLike = _each((0.012, 0.009, 0.006, 0.004), NON_NEGATIVE)
    """N m: half the height of the hysteresis loop."""
    friction_bend: ArrayLike = _each(0.06, POSITIVE)
    """rad of travel over which friction turns round."""
    coupling: ArrayLike = _whole(0.03, NON_NEGATIVE)
    """N m/rad, between the bends of neighbouring segments."""
    disturbance: ArrayLike = _each((0.0008, 0.0006, 0.0004, 0.00025), NON_NEGATIVE)
    """N m: the standard deviation of a random moment."""
    disturbance_time: ArrayLike = _whole(0.3, POSITIVE)
    """s"""

    pressure_noise: ArrayLike = _each(0.12, NON_NEGATIVE)
    """kPa: the standard deviation of the white part."""
    pressure_drift: ArrayLike = _each(0.1, NON_NEGATIVE)
    """kPa: the standard deviation of the coloured part."""
    pressure_drift_time: ArrayLike = _whole(0.5, POSITIVE)
    """s"""
    pressure_step: ArrayLike = _whole(0.0625, NON_NEGATIVE)
    """kPa: 12 bits over 256 kPa. Zero turns quantisation off."""
    camera_rate: ArrayLike = _whole(30.0, Limits(math.ulp(0.0), RATE_HZ, f"above 0 and at most {RATE_HZ:g}"))
    """Hz"""
    camera_latency: ArrayLike = _whole(0.015, NON_NEGATIVE)
    """s from exposure to the log, rounded to ticks; less than a frame period."""
    camera_noise: ArrayLike = _whole(0.0002, NON_NEGATIVE)
    """m: the standard deviation of the white part."""
    camera_drift: ArrayLike = _whole(0.00015, NON_NEGATIVE)
    """m: the standard deviation of the coloured part."""
    camera_drift_time: ArrayLike = _whole(1.0, POSITIVE)
    """s"""
    camera_step: ArrayLike = _whole(0.0001, NON_NEGATIVE)
    """m. Zero turns quantisation off."""
    frame_loss: ArrayLike = _whole(0.008, FRACTION)
    """The chance of losing a frame after a good one. The log then holds its last values."""
    marker_loss: ArrayLike = _whole(0.001, FRACTION)
    """The chance of losing a marker that the last frame saw. Its x and y are then NaN."""
    loss_persistence: ArrayLike = _whole(0.25, FRACTION)
    """The chance that either loss lasts another frame."""

    # The twin lacks these effects. Fitting them would remove the mismatch that they exist to provide.
    valve_overlap: ArrayLike = _each(0.0, FRACTION)
    """The share of the spool's travel, on either side of centre, that passes no air."""
    supply_sag: ArrayLike = _whole(0.0, NON_NEGATIVE)
    """kPa of supply lost for each kPa/s that the chambers draw together."""
    lens_distortion: ArrayLike = _whole(0.0, FINITE)
    """1/m²: radial, about the base."""

    def records(self, count: int) -> NDArray[np.void]:
        """Check the parameters, and lay them out for the kernel: (count,)."""
        records = np.zeros(count, _RECORD)
        for spec in fields(self):
            values = spec.metadata["limits"].check(f"The robot's {spec.name}", getattr(self, spec.name))
            try:
                records[spec.name] = values
            except ValueError:
                raise InputError(
                    f"The robot's {spec.name} has shape {values.shape}. With {count} seed(s), "
                    f"give a shape that broadcasts to {records[spec.name].shape}."
                ) from None
        if np.any(np.rint(records["camera_latency"] * RATE_HZ) >= RATE_HZ // records["camera_rate"]):
            raise InputError(
                "The robot's camera_latency reaches the next frame, and only one frame can be on its way. "
                "Lower camera_latency or camera_rate."
            )
        return records


_RECORD = np.dtype([(spec.name, "f8", spec.metadata["shape"]) for spec in fields(Robot)], align=True)

NOMINAL = Robot()
"""The twin: what an engineer would write down from the drawings and data sheets."""

STAND_IN = replace(
    NOMINAL,
    supply=190.0,
    valve_lag=(0.031, 0.027, 0.034, 0.029),
    valve_flow=(295.0, 375.0, 360.0, 465.0),
    swelling=(0.23, 0.21, 0.18, 0.22),
    mass=(0.047, 0.036, 0.030, 0.023),
    tilt=0.015,
    actuation=(0.00348, 0.00281, 0.00172, 0.00114),
    stiffness=(0.43, 0.26, 0.205, 0.112),
    hardening=(0.58, 0.45, 0.55, 0.62),
    damping=(0.0135, 0.0074, 0.0061, 0.0032),
    relaxation=(0.29, 0.27, 0.22, 0.31),
    relaxation_time=(1.0, 0.9, 0.7, 1.1),
    friction=(0.014, 0.008, 0.0072, 0.0045),
    coupling=0.036,
    pressure_noise=(0.13, 0.11, 0.15, 0.12),
    camera_rate=29.97,
    camera_latency=0.02,
    camera_noise=0.00024,
    valve_overlap=(0.015, 0.02, 0.012, 0.018),
    supply_sag=0.06,
    lens_distortion=-0.08,
)
"""Plays the real robot: other parameters than the twin's, and three effects that the twin lacks."""
