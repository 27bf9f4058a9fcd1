"""Carrying logs over to a robot that has changed: add what the simulator says the change does under their commands.

The logs keep their own noise, and most of the simulator's own error cancels in the difference.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from softgate.components.augmentation.from_twin import difference
from softgate.components.augmentation.sensor_response import SensorResponse
from softgate.components.logs.episodes import Corpus, Episode, filled, thinned
from softgate.components.recalibration.simulators import Simulator, load_simulator
from softgate.components.twin.fit_file import Acceptance
from softgate.components.twin.interface import Parameter
from softgate.components.twin.loading.settings import TwinSettings
from softgate.edge.errors import InputError

_SETTLING_S, _SAMPLE_TICKS, _PIECE_TICKS = 3.0, 100_000, 5000
_ANY = Parameter(low=0.0, high=1.0)  # a simulator's bounds play no part here


def _simulator(change: Acceptance, logs: Corpus, root: Path) -> Simulator:
    if change.twin:
        return load_simulator(TwinSettings.model_validate(change.twin), {}, logs, root)
    return load_simulator(change.simulator, dict.fromkeys(change.before, _ANY), logs, root)


class Carrier:
    """Adjusts an episode for each accepted change that came after it."""

    def __init__(self, accepted: Sequence[Acceptance], training: Corpus, root: Path) -> None:
        sample = replace(training, episodes=tuple(thinned(training.episodes, _SAMPLE_TICKS, _PIECE_TICKS)))
        self._sensing, self._settling = SensorResponse.of(sample), round(_SETTLING_S * training.rate_hz)
        self._changes = [(each, set(each.logs), _simulator(each, training, root)) for each in accepted]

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
                simulator.checked(
                    np.array([values.get(name, each.guess) for name, each in simulator.parameters.items()]),
                    commands,
                )
                for values in (change.before, change.after)
            )
            shift += difference(before, after)[self._settling :]
            if np.isnan(shift).any():
                raise InputError(
                    f"{simulator.name} gives no finite reading of a sensor under a log's commands. Mend it."
                )
        rng = np.random.default_rng([int(digest[:8], 16), len(episode)])
        return replace(episode, sensors=self._sensing.shifted(episode.sensors, shift, rng))
