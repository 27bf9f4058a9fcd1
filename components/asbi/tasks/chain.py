"""Six masses of 1 kg in a row, joined by springs and dampers, with the first tied to a wall. A shaker drives the last.

An action is the shaker's frequency (rad/s). Each mass's steady motion is then measured, in phase and in quadrature, to
2 cm. The shaker's force differs from probe to probe, and is a nuisance.
"""

import numpy as np

from softgate.components.asbi.beliefs import Floats
from softgate.components.asbi.tasks.task import Task

_MASSES, _NOISE_M = 6, 0.02


def simulate(theta: Floats, action: Floats, rng: np.random.Generator) -> Floats:
    links = theta[:, :_MASSES] + 1j * action * theta[:, _MASSES:-1]
    motion, tension = (
        [np.zeros(len(theta))],
        np.ones(len(theta)),
    )  # from the wall outwards, to a common factor
    for link in links.T:
        motion.append(motion[-1] + tension / link)
        tension = tension - action[:, 0] ** 2 * motion[-1]
    seen = np.transpose(motion[1:]) * (theta[:, -1] / tension)[:, None]
    return np.c_[seen.real, seen.imag] + _NOISE_M * rng.standard_normal((len(theta), 2 * _MASSES))


CHAIN = Task(
    simulate,
    (
        *(f"{name} {n + 1}" for name in ("stiffness, N/m,", "damping, N s/m,") for n in range(_MASSES)),
        "force, N",
    ),
    low=np.r_[np.repeat([5.0, 0.3], _MASSES), 9.0],
    high=np.r_[np.repeat([20.0, 3.0], _MASSES), 11.0],
    actions=np.array([[0.5], [1.0], [2.0], [3.0], [4.5]]),
    log=np.arange(2 * _MASSES + 1) < 2 * _MASSES,
    nuisance=np.arange(2 * _MASSES + 1) == 2 * _MASSES,
)
