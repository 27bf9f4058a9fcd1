"""What the training logs say of each channel: its scale, and how often it is read."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Corpus
from softgate.edge.errors import InputError
from softgate.edge.freshness import fresh_readings
from softgate.edge.prior import NEVER

_FEWEST_CHANGES = 20
_NEVER_STALE = NEVER // 2  # for a sensor that hardly ever changes, such as a limit switch
_NORMAL_TIME_SHARE = 0.998
_HOLD_MARGIN = 2


@dataclass(frozen=True)
class Channels:
    """The fields of the same names in `softgate.edge.prior.Prior`."""

    centre: NDArray[np.float64]
    spread: NDArray[np.float64]
    interval: NDArray[np.int64]
    hold: NDArray[np.int64]


def _scale(values: NDArray[np.float64]) -> tuple[float, float]:
    """Mean and standard deviation, with stray values pulled in. A constant channel is scaled by its size."""
    if len(values) == 0:
        return 0.0, 1.0
    for candidate in (np.clip(values, *np.quantile(values, [0.001, 0.999])), values):
        if np.ptp(candidate) > 0:
            return float(candidate.mean()), float(candidate.std())
    return float(values[0]), abs(float(values[0])) or 1.0


def _hold(gaps: NDArray[np.int64], interval: int) -> int:
    """Gaps count by their length, so that a rig's rare long rests are normal too."""
    ordered = np.sort(gaps)
    usual = ordered[np.searchsorted(np.cumsum(ordered), _NORMAL_TIME_SHARE * ordered.sum())]
    return int(_HOLD_MARGIN * max(usual, 2 * interval))


def measure_channels(corpus: Corpus) -> Channels:
    fresh = [fresh_readings(episode.sensors, corpus.sentinels) for episode in corpus.episodes]
    scales, intervals, holds = [], [], []
    for c in range(len(corpus.sensors)):
        ticks = [np.flatnonzero(mask[:, c]) for mask in fresh]
        readings = [episode.sensors[each, c] for episode, each in zip(corpus.episodes, ticks, strict=True)]
        scales.append(_scale(np.concatenate(readings)))
        gaps = np.concatenate([np.diff(each) for each in ticks])
        moves = len(gaps) >= _FEWEST_CHANGES
        intervals.append(int(np.quantile(gaps, 0.6, method="higher")) if moves else 1)
        holds.append(_hold(gaps, intervals[-1]) if moves else _NEVER_STALE)
    if min(holds) == _NEVER_STALE:
        raise InputError(
            f"Too little data: no sensor changes {_FEWEST_CHANGES} times within the training episodes. "
            "Add logs in which the robot moves."
        )
    for j in range(len(corpus.commands)):
        values = np.concatenate([episode.commands[:, j] for episode in corpus.episodes])
        scales.append(_scale(values[np.isfinite(values)]))
    centre, spread = np.array(scales).T.copy()
    return Channels(centre, spread, np.array(intervals, np.int64), np.array(holds, np.int64))
