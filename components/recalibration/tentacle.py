"""The twin as a black box: the parameters that recalibration fits, and their ranges."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from softgate.components.asbi.beliefs import Floats
from softgate.components.recalibration.settings import Parameter
from softgate.components.twin.fitted import fitted_twin
from softgate.components.twin.robot import NOMINAL, PARTS
from softgate.components.twin.simulator import Simulator

_EACH = {
    "stiffness": (0.65, 1.65, "N m/rad"),
    "valve_flow": (0.35, 1.35, "kPa/s"),
}
"""As factors on the nominal twin's."""

PARAMETERS: Mapping[str, Parameter] = {
    **{
        f"{part}.{name}": Parameter(
            low=round(low * value, 4), high=round(high * value, 4), unit=unit, part=part
        )
        for name, (low, high, unit) in _EACH.items()
        for part, value in zip(PARTS, getattr(NOMINAL, name), strict=True)
    },
    **{f"{part}.leak": Parameter(low=0.0, high=0.4, unit="of the valve's area", part=part) for part in PARTS},
    "valve_lag": Parameter(low=0.015, high=0.06, unit="s"),
    "hardening": Parameter(low=0.2, high=0.9, unit="1/rad²"),
    "relaxation": Parameter(low=0.1, high=0.5, unit="of the stiffness"),
    "payload": Parameter(low=-0.005, high=0.03, unit="kg"),
    "tilt": Parameter(low=-0.06, high=0.06, unit="rad"),
}

_UNFITTED = {"valve_band": 0.1, "swelling": 0.15, "damping": 0.15, "friction": 0.15, "relaxation_time": 0.2}
"""Drawn afresh for each run with this relative standard deviation, so the fit does not rely on their nominal values."""
_SUPPLY_KPA = (140.0, 210.0)


def respond(theta: Floats, commands: Floats, rng: np.random.Generator) -> Floats:
    """(n, ticks, 12) readings under (ticks, 4) set-points, from rest."""
    robot, wear = fitted_twin(dict(zip(PARAMETERS, theta.T, strict=True)))
    shape = len(theta), len(PARTS)
    drawn = {
        name: getattr(robot, name) * rng.lognormal(0, spread, shape) for name, spread in _UNFITTED.items()
    }
    robot = replace(robot, supply=rng.uniform(*_SUPPLY_KPA, len(theta)), **drawn)
    wear = replace(wear, leak=np.asarray(wear.leak)[:, None])
    return Simulator(robot, rng.integers(2**63, size=len(theta))).run(commands, wear).sensors
