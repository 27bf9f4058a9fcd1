"""How well each part of a split covers what the robot was asked to do."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode, held_values, walk

_SAMPLES = 4000
_MOST_CHANNELS = 32
_BIN_EDGES = (0.1, 0.3, 0.5, 0.7, 0.9)
_PACE_S = 0.5


class Regimes:
    """Samples of runs laid end to end, each sorted by the level and the pace of every command.

    Sensors stand in where there are no commands.
    """

    def __init__(self, runs: Sequence[Episode], rate_hz: float) -> None:
        firsts = np.cumsum([0, *map(len, runs)])
        self.ticks = np.unique(np.linspace(0, firsts[-1] - 1, _SAMPLES).astype(np.int64))
        lag = max(1, round(_PACE_S * rate_hz))
        features = []
        for run, first, ticks in zip(
            walk(runs), firsts, np.split(self.ticks, np.searchsorted(self.ticks, firsts[1:-1])), strict=False
        ):
            values = held_values((run.commands if run.commands.shape[1] else run.sensors)[:, :_MOST_CHANNELS])
            now, before = (
                np.nan_to_num(values[np.maximum(ticks - first - back, 0)], posinf=0, neginf=0)
                for back in (0, lag)
            )
            features.append(np.hstack([now, np.abs(now - before)]))
        table = np.vstack(features)
        bins = np.sum(table[:, :, None] > np.quantile(table, _BIN_EDGES, axis=0).T, axis=2)
        self._features = table.shape[1]
        self._in_bin = np.eye(len(_BIN_EDGES) + 1)[bins].reshape(len(table), -1)

    def mismatch(self, parts: NDArray[np.int64]) -> float:
        """From 0 to 1: the total variation distance between a part's regimes and the whole's, on average.

        `parts` is (samples,), the part at each of `ticks`.
        """
        member = (parts == np.unique(parts)[:, None]).astype(np.float64)
        histograms = member @ self._in_bin / member.sum(axis=1, keepdims=True)
        distances = np.abs(histograms - self._in_bin.mean(axis=0)).sum(axis=1) / (2 * self._features)
        return float(distances.mean())
