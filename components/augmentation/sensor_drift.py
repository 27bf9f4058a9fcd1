"""A sensor that drifts: the one change that can be added to the logs of any robot, even one with no parts."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.sensor_response import SensorResponse
from softgate.components.augmentation.worn_runs import Truth
from softgate.components.logs.episodes import Episode
from softgate.edge.faults import Fault

DRIFT = "drift"
_LIMIT = 3.0  # standard deviations: by then a plain limit on the sensor's range would find it


@dataclass(frozen=True)
class SensorDrift:
    """Used only to test the alarm. No gate learns or names it."""

    sensors: tuple[str, ...]
    spread: NDArray[np.float64]
    sensing: SensorResponse

    @property
    def faults(self) -> tuple[Fault, ...]:
        return tuple(Fault(DRIFT, name) for name in self.sensors)

    def truth_of(self, fault: Fault) -> Truth:
        return "augmentation"

    def wear(
        self, episode: Episode, fault: Fault, severity: NDArray[np.floating], rng: np.random.Generator
    ) -> Episode:
        shift = np.outer(_LIMIT * severity, self.spread * [name == fault.part for name in self.sensors])
        return replace(episode, sensors=self.sensing.shifted(episode.sensors, shift, rng))
