"""Carrying logs over to a robot that has changed: add what the simulator says the change does under their commands.

The logs keep their own noise, and most of the simulator's own error cancels in the difference.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from softgate.components.asbi.beliefs import Floats
from softgate.components.augmentation.sensor_response import SensorResponse
from softgate.components.logs.episodes import Corpus, Episode, filled, thinned
from softgate.components.recalibration.settings import Parameter
from softgate.components.recalibration.simulators import load_simulator
from softgate.components.twin.fit_file import Acceptance
from softgate.edge.errors import InputError
from softgate.edge.model.freshness import fresh_readings

_SETTLING_S, _SAMPLE_TICKS, _PIECE_TICKS = 3.0, 100_000, 5000
_ANY = Parameter(low=0.0, high=1.0)  # a simulator's bounds play no part here


def _difference(before: Floats, after: Floats) -> Floats:
    """Between a slow sensor's readings it is interpolated, since the real one is read at other ticks."""
    none = ((),) * before.shape[1]
    known = (fresh_readings(before, none) | fresh_readings(after, none)) & np.isfinite(after - before)
    if not known.any(axis=0).all():
        raise InputError(
            "recalibrate.simulator gives no finite reading of a sensor under a log's commands. Mend it."
        )
    ticks = np.arange(len(before))
    return np.stack(
        [np.interp(ticks, ticks[at], each[at]) for each, at in zip((after - before).T, known.T, strict=True)],
        axis=1,
    )


class Carrier:
    """Adjusts an episode for each accepted change that came after it."""

    def __init__(self, accepted: Sequence[Acceptance], training: Corpus, root: Path) -> None:
        sample = replace(training, episodes=tuple(thinned(training.episodes, _SAMPLE_TICKS, _PIECE_TICKS)))
        self._sensing, self._settling = SensorResponse.of(sample), round(_SETTLING_S * training.rate_hz)
        self._changes = [
            (
                each,
                set(each.logs),
                load_simulator(each.simulator, dict.fromkeys(each.before, _ANY), training, root),
            )
            for each in accepted
        ]

    def __call__(self, episode: Episode) -> Episode:
        """One from after every change comes back as it is."""
        digest = episode.origin.digest if episode.origin else ""
        changes = [(each, simulator) for each, logs, simulator in self._changes if digest in logs]
        if not changes:
            return episode
        commands = np.pad(filled(episode.commands), ((self._settling, 0), (0, 0)), "edge")
        shift = np.zeros(episode.sensors.shape)
        for change, simulator in changes:
            before, after = (
                simulator.checked(np.array([values[name] for name in simulator.parameters]), commands)
                for values in (change.before, change.after)
            )
            shift += _difference(before, after)[self._settling :]
        rng = np.random.default_rng([int(digest[:8], 16), len(episode)])
        return replace(episode, sensors=self._sensing.shifted(episode.sensors, shift, rng))
