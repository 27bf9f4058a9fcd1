"""Logs at the control rate, as every later stage sees them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Episode:
    """An unbroken stretch of operation, one row for each control tick.

    Row k's commands are applied after row k's sensors were measured. Sensors stand as they were logged, in
    the log's units, with held values, placeholder rows and sentinels left in: the edge kernel alone decides
    what is a fresh reading. NaN means that no sample arrived in that tick.
    """

    source: str
    """The log that it came from, for messages."""
    sensors: NDArray[np.float64]
    """(ticks, sensors)"""
    commands: NDArray[np.float64]
    """(ticks, commands); there may be no columns. NaN means that the last command still holds."""

    def __len__(self) -> int:
        return len(self.sensors)


@dataclass(frozen=True)
class Corpus:
    """Episodes of one robot that share their channels and rate."""

    sensors: tuple[str, ...]
    commands: tuple[str, ...]
    rate_hz: float
    sentinels: tuple[tuple[float, ...], ...]
    """For each sensor, the values that its logger writes in place of a reading."""
    episodes: tuple[Episode, ...]

    @property
    def ticks(self) -> int:
        return sum(len(episode) for episode in self.episodes)

    @property
    def duration_s(self) -> float:
        return self.ticks / self.rate_hz
