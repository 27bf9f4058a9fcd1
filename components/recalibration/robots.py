"""Robots that can run a probe by themselves."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from softgate.components.asbi.beliefs import Floats
from softgate.components.augmentation.settings import Limits
from softgate.components.logs.episodes import Corpus
from softgate.components.recalibration.settings import STAND_IN, RecalibrateSettings
from softgate.components.twin.loading.sources import load_stand_in
from softgate.components.twin.loading.user_code import load_function
from softgate.edge.errors import InputError

RunProbe = Callable[[Floats], Floats]
"""From commands (ticks, C) to readings (ticks, S). Row k is read before row k's command is applied."""


def load_robot(
    settings: RecalibrateSettings, limits: Limits, corpus: Corpus, root: Path, seed: int
) -> RunProbe | None:
    """None means that a person runs the probes."""
    if settings.robot is None:
        return None
    if settings.robot == STAND_IN:
        return load_stand_in(settings.stand_in_wear, limits.model_dump(), corpus, seed)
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
