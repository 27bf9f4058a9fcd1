"""The logs as the baselines see them: scaled, with slow sensors filled in between their readings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from softgate.components.dynamics.channels import WILD_SPREADS, Channels
from softgate.components.logs.episodes import Episode, held_values
from softgate.edge.compiling import long_driver, plain
from softgate.edge.freshness import fresh_readings

Rows = NDArray[np.float32]
"""(ticks, S + C) in spreads from the centre: the sensors, then the commands."""


@long_driver
def _fill(values: NDArray[np.float64], hold: NDArray[np.int64], rows: Rows) -> None:
    last = np.full(values.shape[1], -1)
    for t in range(len(values)):
        for c in range(values.shape[1]):
            before, value = last[c], values[t, c]
            if not abs(value) < WILD_SPREADS:
                rows[t, c] = rows[t - 1, c] if t else 0.0
                continue
            if before < 0:
                rows[:t, c] = value
            elif t - before <= hold[c]:
                slope = (value - values[before, c]) / (t - before)
                for k in range(before + 1, t):
                    rows[k, c] = value - slope * (t - k)
            rows[t, c], last[c] = value, t


@dataclass(frozen=True)
class Signals:
    """A line is drawn between readings that follow at the usual pace, since a held value's steps would be most of
    a linear model's error. That looks one reading ahead, and the baselines are not charged for it.
    """

    channels: Channels
    sentinels: tuple[tuple[float, ...], ...]

    def rows(self, episode: Episode) -> Rows:
        fresh = fresh_readings(episode.sensors, self.sentinels)
        values = np.c_[np.where(fresh, episode.sensors, np.nan), held_values(episode.commands)]
        values -= self.channels.centre
        values /= self.channels.spread
        hold = np.r_[self.channels.hold, np.zeros(episode.commands.shape[1])]
        rows = np.empty(values.shape, np.float32)
        _fill(plain(values), plain(hold, np.int64), rows)
        return rows


def pooled(table: NDArray[np.float32], size: int) -> NDArray[np.float32]:
    """The means of (rows, K) in groups of `size` rows. A last group that is not full is dropped."""
    groups = table[: len(table) // size * size].reshape(len(table) // size, size, table.shape[1])
    return np.full(size, 1 / size, np.float32) @ groups
