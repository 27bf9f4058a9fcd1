"""Robots that can run a probe by themselves."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from softgate.components.asbi.beliefs import Floats
from softgate.components.augmentation.settings import Limits
from softgate.components.logs.episodes import Corpus
from softgate.components.recalibration.settings import STAND_IN, RecalibrateSettings, StandInWear
from softgate.components.recalibration.user_code import load_function
from softgate.components.twin import robot
from softgate.components.twin.fitted import twin_channels
from softgate.components.twin.kernel import SEGMENTS
from softgate.components.twin.robot import PARTS
from softgate.components.twin.simulator import Simulator, Wear
from softgate.components.twin.wear import segment_wear
from softgate.edge.errors import InputError

RunProbe = Callable[[Floats], Floats]
"""From commands (ticks, C) to readings (ticks, S). Row k is read before row k's command is applied."""


def stand_in_wear(faults: Sequence[StandInWear], limits: Limits) -> Wear:
    leak, stiffness, passing = np.zeros((1, SEGMENTS)), np.ones((1, SEGMENTS)), np.ones((1, SEGMENTS))
    for each in faults:
        if each.severity < 0 and each.kind != "stiffness":
            raise InputError(
                f"params.yaml: recalibrate.stand_in_wear has a negative {each.kind}. Only stiffness can be."
            )
        severity, limit = np.array([each.severity]), getattr(limits, each.kind)
        wear = segment_wear(robot.STAND_IN, each.kind, PARTS.index(each.part), severity, limit)
        leak, stiffness = leak + np.asarray(wear.leak), stiffness * np.asarray(wear.stiffness)
        passing = passing * (1 - np.asarray(wear.occlusion))
    return Wear(leak, stiffness, 1 - passing)


def load_robot(
    settings: RecalibrateSettings, limits: Limits, corpus: Corpus, root: Path, seed: int
) -> RunProbe | None:
    """None means that a person runs the probes."""
    if settings.robot is None:
        return None
    if settings.robot == STAND_IN:
        commands, sensors = twin_channels(corpus, "recalibrate.robot")
        wear = stand_in_wear(settings.stand_in_wear, limits)
        return lambda probe: (
            Simulator(robot.STAND_IN, [seed]).run(probe[:, commands], wear).sensors[0][:, sensors]
        )
    function = load_function(settings.robot, root, "recalibrate.robot")

    def run(probe: Floats) -> Floats:
        try:
            readings = np.array(function(probe.copy()), np.float64)
        except Exception as error:  # the user's code may fail in any way
            raise InputError(
                f"{settings.robot} failed ({type(error).__name__}: {error}). Nothing is lost: run this command again."
            ) from error
        if readings.shape != (wanted := (len(probe), len(corpus.sensors))):
            raise InputError(
                f"{settings.robot} returned the shape {readings.shape}. Return (ticks, sensors) = {wanted}."
            )
        if not np.isfinite(readings).any():
            raise InputError(
                f"{settings.robot} returned no finite reading. Check the rig, and run this command again."
            )
        return np.where(np.isfinite(readings), readings, np.nan)

    return run
