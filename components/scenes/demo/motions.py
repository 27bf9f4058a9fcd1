"""What the gripper does: it comes down, closes, and then drags, lifts or folds."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from softgate.components.scenes.demo.objects import Thing

_GRASP_AT, _RELEASE_AT, _RETREAT_M = 0.1, 0.85, 0.09


class Motion(NamedTuple):
    path: PchipInterpolator
    """From the share of the sequence to the pinch's position and yaw, (4,)."""
    grasp_at: float
    release_at: float
    """Past 1 if it holds on."""


def plan(name: str, thing: Thing, rng: np.random.Generator) -> Motion:
    start, up = np.r_[thing.grasp, 0.0], np.array([0, 0, _RETREAT_M, 0])
    releases = name == "tshirt" or rng.random() < 0.3
    if name == "tshirt":  # the sleeve goes over the body, and is laid down on it
        end = thing.grasp + rng.uniform(1.1, 1.5) * (thing.centre - thing.grasp) * (rng.uniform(0.2, 1), 1, 0)
        stops = np.array(
            [(thing.grasp + end) / 2 + (0, 0, rng.uniform(0.07, 0.13)), end + np.array([0, 0, 0.02])]
        )
    else:
        steps = rng.normal(0, 1, (3, 2))
        steps *= rng.uniform(0.08, 0.17, (3, 1)) / np.linalg.norm(steps, axis=1, keepdims=True)
        places = (thing.grasp[:2] + np.cumsum(steps, axis=0)).clip((-0.2, -0.12), (0.16, 0.27))
        stops = np.c_[places, thing.grasp[2] + rng.uniform(0.01, 0.16, 3)]
    last = _RELEASE_AT if releases else 1.0
    times = np.linspace(_GRASP_AT + 0.04, last, len(stops) + 1)
    poses = np.c_[stops, np.cumsum(rng.normal(0, 0.25, len(stops)))]
    knots = [(0.0, start + up), (_GRASP_AT, start), (times[0], start), *zip(times[1:], poses, strict=True)]
    knots += [(last + 0.04, poses[-1]), (1.0, poses[-1] + up)] if releases else []
    return Motion(
        PchipInterpolator(*map(np.array, zip(*knots, strict=True))), _GRASP_AT, last + (not releases)
    )
