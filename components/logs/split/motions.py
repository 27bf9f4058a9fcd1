"""Which runs ask the same kind of motion of the robot."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode, filled, walk

_SAMPLES = 2000  # of each run
_PACE_S = 0.5
_ALIKE = 0.5  # of a command's standard deviation over all the runs


def motions_of(runs: Sequence[Episode], rate_hz: float) -> NDArray[np.int64]:
    """(runs,) a number from 0, shared by runs in which every command has much the same range, mean and pace.

    Sensors stand in where there are no commands.
    """
    lag, summaries, variances = max(1, round(_PACE_S * rate_hz)), [], []
    for run in walk(runs):
        values = run.commands if run.commands.shape[1] else run.sensors
        values = filled(np.where(np.isfinite(values), values, np.nan))
        ticks = np.arange(0, len(run), len(run) // _SAMPLES + 1)
        now, before = values[ticks], values[np.maximum(ticks - lag, 0)]
        summaries.append(
            [now.mean(axis=0), *np.quantile(now, (0.1, 0.9), axis=0), np.abs(now - before).mean(axis=0)]
        )
        variances.append(now.var(axis=0))
    table = np.array(summaries)
    std = np.sqrt(np.mean(variances, axis=0) + table[:, 0].var(axis=0))
    # A command that never changes still differs by the rounding of its means.
    tolerance = _ALIKE * std + 1e-9 * np.abs(table[:, 0]).max(axis=0)

    motions, left, motion = np.empty(len(runs), np.int64), np.arange(len(runs)), 0
    while len(left):
        unlike = (np.abs(table[left] - table[left[0]]) > tolerance).any(axis=(1, 2))
        motions[left[~unlike]] = motion
        left, motion = left[unlike], motion + 1
    return motions
