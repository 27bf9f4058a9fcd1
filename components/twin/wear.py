"""From a fault and its severity to the condition of the tentacle's segments."""

import math

import numpy as np
from numpy.typing import NDArray

from softgate.components.twin.kernel import LAMINAR_KPA, SEGMENTS
from softgate.components.twin.operation import WORKING_KPA
from softgate.components.twin.robot import Robot
from softgate.components.twin.simulator import Wear
from softgate.edge.faults import LEAK, OCCLUSION, STIFFNESS

LIMITS = {LEAK: 0.1, STIFFNESS: 0.25, OCCLUSION: 0.5}
"""The wear at which a run of the stand-in counts as worn out. They equal the defaults in `params.yaml`."""


def _flow(drop: float) -> float:
    return drop / math.sqrt(drop + LAMINAR_KPA)


def leak_area(robot: Robot, segment: int, loss: float) -> float:
    """The hole that costs the share `loss` of the highest working pressure, once the valve has settled."""
    settled, record = (1 - loss) * WORKING_KPA, robot.records(1)[0]
    opening = loss * WORKING_KPA / record["valve_band"][segment] - record["valve_overlap"][segment]
    return float(max(opening, 0.0) * _flow(record["supply"] - settled) / _flow(settled))


def segment_wear(robot: Robot, kind: str, segment: int, severity: NDArray[np.floating], limit: float) -> Wear:
    """Wear of one segment, at `severity` (ticks,) times the `limit` of its kind."""
    amount = severity[:, None] * (np.arange(SEGMENTS) == segment)
    if kind == LEAK:
        return Wear(leak=amount * leak_area(robot, segment, limit))
    if kind == STIFFNESS:
        return Wear(stiffness=np.maximum(1 + amount * limit, 0.25))
    if kind == OCCLUSION:
        return Wear(occlusion=np.minimum(amount * limit, 0.95))
    raise ValueError(f"the tentacle's segments have no wear of the kind {kind!r}")


def wear_of_amounts(
    robot: Robot, leak: NDArray[np.float64], stiffness: NDArray[np.float64], occlusion: NDArray[np.float64]
) -> Wear:
    """From amounts (..., 4) in the units of `LIMITS`. A leak is the share of the pressure lost, as in `leak_area`."""
    loss = np.minimum(leak, 0.95) * WORKING_KPA
    drop, settled = np.asarray(robot.supply) - WORKING_KPA + loss, WORKING_KPA - loss
    opening = np.maximum(loss / np.asarray(robot.valve_band) - np.asarray(robot.valve_overlap), 0.0)
    area = opening * drop / settled * np.sqrt((settled + LAMINAR_KPA) / (drop + LAMINAR_KPA))
    return Wear(area, np.maximum(1 + stiffness, 0.25), np.minimum(occlusion, 0.95))
