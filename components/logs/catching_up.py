"""Whether stamps are those of a loop, or of rows that come at no steady rate and so have only a mean one.

In a loop, step = period + slip + noise of the later stamp - noise of the earlier one. So a late stamp shortens the
step after it. Rows at no steady rate never catch up: their steps are independent.
"""

import math

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.slips import usual

Floats = NDArray[np.float64]

_FEW = 400  # steps. With few, their correlation is too weak a sign.
_ODDS = 1.0  # the logarithm of those in favour of a loop
_MOST_TIED = 0.3  # of the steps. On a fine clock, only stamps that overtook each other tie so often.
_CELLS = 40
_EVEN = 0.08  # the variance of a step, in mean steps squared
# All of these are in mean steps.
_PERIODS = np.arange(0.58, 1.1, 0.03)[:, None]
_LATENESS = np.array([0.06, 0.12, 0.22, 0.35, 0.55, 0.85, 1.3])[:, None]
_JITTER = np.array([0.14, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.9, 1.3, 2])[:, None]
_TIED, _SHORTEST = 0.01, 0.035
_OVERRUN = 1.3  # periods, on average


def catches_up(steps: Floats, tick: float) -> bool:
    """`tick` is that of a coarse clock, or 0."""
    if tick and steps.var() < tick**2 / 6 + _EVEN * steps.mean() ** 2:
        return True  # too even for anything else, though the rounding hides the rest
    if len(steps) > _FEW:
        median, spread = usual(steps)
        unslipped = steps <= median + max(2.5 * spread, 1.2 * tick)
        return (
            min(_correlation(steps, unslipped), _correlation(steps, steps >= 0))
            < -0.1 - 2 / len(steps) ** 0.5
        )
    if tick and _correlation(steps, steps >= 0) < -0.1 - 1.5 / len(steps) ** 0.5:
        return True
    tied = (steps < _TIED * steps.mean()) & (not tick)
    if tied.mean() > _MOST_TIED:
        return True
    # Whole ticks would fit a loop at the clock's rate, whatever was stamped.
    steps = np.abs(steps + tick * np.diff(np.random.default_rng(0).random(len(steps) + 1)))
    steps = steps / steps.mean()
    return bool(np.logaddexp(*_as_a_loop(steps, tied)) - math.log(2) - _as_independent(steps) > _ODDS)


def may_overrun(steps: Floats) -> bool:
    """Whether overruns explain a short log's steps better than lost rows do. A few may keep a phase by chance."""
    if len(steps) > _FEW:
        return False
    losing, overrunning = _as_a_loop(steps / steps.mean(), steps < _TIED * steps.mean())
    return overrunning > losing + _ODDS


def _correlation(steps: Floats, among: NDArray[np.bool_]) -> float:
    off, pairs = (steps - steps[among].mean()) * among, np.sum(among[1:] & among[:-1])
    return float(off[1:] @ off[:-1] * among.sum() / (pairs * (off @ off))) if pairs and off.any() else 0.0


def _as_a_loop(steps: Floats, tied: NDArray[np.bool_]) -> tuple[float, float]:
    """The log likelihoods if rows are lost and if cycles overrun, averaged over periods and kinds of noise.

    Each stamp's noise is the hidden state of a Markov chain.
    """
    cell = float(np.clip(usual(steps)[1] / 5, 0.05, 0.13))
    noise = cell * (np.arange(_CELLS) + 0.5)
    kinds = np.vstack([np.exp(-noise / _LATENESS), np.clip((_JITTER - noise) / cell + 0.5, 1e-3, 1)])
    kinds = (kinds / kinds.sum(axis=1, keepdims=True)).astype(np.float32)
    slips = steps[:, None, None] - _PERIODS - cell * np.arange(1 - _CELLS, _CELLS)
    density = _slip_density(slips, cell).astype(np.float32)
    moves = np.lib.stride_tricks.sliding_window_view(density, _CELLS, axis=2)[:, :, ::-1]
    belief = np.tile(kinds, (density.shape[1], 1, 1))  # (periods and slips, kinds of noise, cells)
    total = np.zeros((*belief.shape[:2], 1))
    for move, is_tie in zip(moves, tied, strict=True):
        # A tie is a stamp that overtook another, and says only that one of the two was late enough.
        belief = belief @ np.ascontiguousarray(move) * (15 * cell if is_tie else kinds) + 1e-4 * kinds
        chance = belief.sum(axis=2, keepdims=True)
        belief, total = belief / chance, total + np.log(chance)
    losing, overrunning = np.logaddexp.reduce(total.reshape(2, -1), axis=1) - math.log(total.size / 2)
    return float(losing), float(overrunning)


def _slip_density(slips: Floats, cell: float) -> Floats:
    """(steps, 2 * periods, shifts) for loops that mostly lose rows, then for those that overrun."""

    def near(off: Floats) -> Floats:
        return np.maximum(1 - np.abs(off) / cell, 0) / cell

    share, cycles = np.maximum(1 - _PERIODS, 0.02), np.rint(slips / _PERIODS).clip(0)
    lost = (1 - share) * share**cycles * near(slips - cycles * _PERIODS)
    share, scale = np.maximum((1 / _PERIODS - 1) / _OVERRUN, 0.02), _OVERRUN * _PERIODS / 2
    longer = slips.clip(0) / scale
    overran = (1 - share) * near(slips) + share * longer * np.exp(-longer) / scale
    return np.concatenate([0.98 * lost + 0.02 * overran, overran], axis=1)


def _as_independent(steps: Floats) -> float:
    """The log likelihood of the best of a gamma, a normal, a log-normal and a uniform law, less the cost of fitting."""
    steps = np.maximum(steps, _SHORTEST)
    count, logs = len(steps), np.log(steps)
    gap = max(math.log(steps.mean()) - logs.mean(), 1e-9)
    shape = (3 - gap + math.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    gamma = shape * math.log(shape / steps.mean()) - math.lgamma(shape) + (shape - 1) * logs.mean() - shape
    normal, of_logs = (-0.5 * math.log(2 * math.pi * math.e * (each.var() + 1e-12)) for each in (steps, logs))
    uniform = -math.log(np.ptp(steps) * (1 + 2 / count) + 1e-6)
    return count * max(gamma, normal, of_logs - logs.mean(), uniform) - math.log(count)
