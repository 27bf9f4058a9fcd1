"""Control charts for change of any kind: a CUSUM for each cell, view and direction.

A *cell* is one operating point. The mean of a fixed number of its frames, a *visit*, is compared with two references:

    healthy    the cell's mean in the training logs, which never adapts
    episode    the cell's own mean earlier in this episode, against which a day's offsets and gains cancel.
               A move counts only as far as it leaves the *band* in which healthy runs of one day lie: warming up
               does not, nor does a change from one run's conditions to another's.

The directions are each sensor, and its *remainder*: what is left after regressing it on the others. The remainder
is quiet where sensors move together. With x such a deviation in standard deviations, each test keeps

    evidence = max(0, evidence + (|x| − slack − allowance) / limit)

with the sign of x, and raises the alarm at 1. The slack is what healthy runs and days differ by. Where x scatters more
from visit to visit than it did in the logs, as in a new task, its excess counts for that much less. Evidence may grow
only so much in a visit, and takes at least its test's *shortest change* to reach 1, so a brief upset raises no alarm.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel, routine, shared
from softgate.edge.monitor.frames import INNOVATION, SIZE
from softgate.edge.monitor.operating_points import EVERYWHERE, FINE, NO_CELL

HEALTHY, EPISODE = range(2)
ROWS = 2 * SIZE + 1
"""Each row has S directions. The rows are the views, and then the remainder of each view except the size."""
ALLOWANCE, LIMIT, MOST, SLACKS, SHORTEST = range(5)
"""A test's entries. `MOST` is what one visit counts for, `SLACKS` multiplies the slack, and the last is in blocks."""
_SETTLING_BLOCKS = 10  # are left out of an episode's mean, since the model is still finding the state
_REFERENCE_ERRORS, _TWO_RUNS = 2.5, math.sqrt(2.0)
_SCATTER_PACE, _MOST_SCATTER = 0.1, 50.0
_RECENT_BLOCKS = 120.0
_LEAP = 8.0  # standard deviations


class Charts(NamedTuple):
    """N cells, or none; T tests. A table's last three axes are (references, rows, S)."""

    visit: NDArray[np.int64]
    """(N,) frames in a visit"""
    memory: NDArray[np.float64]
    """(N,) the most visits that the episode's mean spans"""
    usual: NDArray[np.float64]
    """(N,) the visits that it spanned in the logs, which is no more"""
    fewest: NDArray[np.int64]
    """(N,) the fewest visits that can raise the alarm. It takes one more to make an episode's mean a reference."""
    centre: NDArray[np.float64]
    """(N, views, S)"""
    stride: NDArray[np.float64]
    """(N, views, S) the cap on how far from the episode's mean one outlying visit counts, when it updates that mean"""
    unmixing: NDArray[np.float64]
    """(references, views − 1, S, S): gives each sensor's remainder"""
    gain: NDArray[np.float64]
    """(N, ...) 1 over the standard deviation within a run; 0 where nothing is tested"""
    slack: NDArray[np.float64]
    """(2, N, ...) without a tare, and with one"""
    band: NDArray[np.float64]
    """(N, rows, S) about the healthy mean, in the episode's directions and standard deviations"""
    caution: NDArray[np.float64]
    """(N, ...) multiplies the limits where healthy logs came near them"""
    tests: NDArray[np.float64]
    """(T, 5)"""


class ChartState(NamedTuple):
    """It is kept across episodes: only an acknowledgement clears it."""

    totals: NDArray[np.float64]
    """(N, 2, views, S) of each visit in progress: sums, and counts"""
    frames: NDArray[np.int64]
    """(N,) of that visit"""
    visited: NDArray[np.float64]
    """(N,) the block in which the last visit ended"""
    evidence: NDArray[np.float64]
    """(N, references, rows, S, T)"""
    ceiling: NDArray[np.float64]
    """The cap on each evidence, which grows with the time since it was 0."""
    levels: NDArray[np.float64]
    """(N, S) the highest evidence"""
    recent: NDArray[np.float64]
    """(N, 4, references, rows, S): a fading sum of x, its weight, the last x, and the scatter"""


class Baseline(NamedTuple):
    """What an episode has shown so far, and scratch space for a visit."""

    means: NDArray[np.float64]
    """(N, 3, views, S): each cell's mean, the visits in it, and the last of them"""
    deviations: NDArray[np.float64]
    """(references, rows, S) of the last visit, in the views' own units"""
    blocks: NDArray[np.int64]
    """(1,)"""
    tared: NDArray[np.int64]
    """(1,) 0 or 1"""


class Backlog(NamedTuple):
    """Visits that a frame has completed. They are weighed over the next ticks, so that no one cycle pays for all."""

    cells: NDArray[np.int64]
    """(partitions,) in order"""
    counts: NDArray[np.int64]
    """(2,) of the visits, and of those that have been weighed"""
    block: NDArray[np.float64]
    """(1,) when they ended"""


def new_backlog(partitions: int) -> Backlog:
    return Backlog(np.zeros(partitions, np.int64), np.zeros(2, np.int64), np.zeros(1))


def new_chart_state(charts: Charts) -> ChartState:
    cells, views, sensors = charts.centre.shape
    return ChartState(
        np.zeros((cells, 2, views, sensors)),
        np.zeros(cells, np.int64),
        np.zeros(cells),
        np.zeros((*charts.gain.shape, len(charts.tests))),
        np.zeros((*charts.gain.shape, len(charts.tests))),
        np.zeros((cells, sensors)),
        np.zeros((cells, 4, *charts.gain.shape[1:])),
    )


def new_baseline(charts: Charts) -> Baseline:
    cells, views, sensors = charts.centre.shape
    blocks, tared = np.zeros((2, 1), np.int64)
    return Baseline(np.zeros((cells, 3, views, sensors)), np.zeros(charts.gain.shape[1:]), blocks, tared)


@shared
def forget_baseline(baseline: Baseline) -> None:
    baseline.means[:] = baseline.blocks[:] = 0


@kernel
def add_frame(
    charts: Charts, state: ChartState, cells: NDArray[np.int64], at: int, views: NDArray[np.float64]
) -> bool:
    """Add a frame to the cell of one partition, and return whether it completes a visit.

    A level that may be a spike counts only at its own place in the duty cycle, where chance will not bring it again.
    """
    cell = cells[at]
    if cell == NO_CELL:
        return False
    for view in range(len(views)):
        for c in range(views.shape[1]):
            if math.isfinite(views[view, c]) and (
                at == len(cells) + FINE or not math.isinf(views[INNOVATION, c])
            ):
                state.totals[cell, 0, view, c] += views[view, c]
                state.totals[cell, 1, view, c] += 1.0
    state.frames[cell] += 1
    return state.frames[cell] >= charts.visit[cell]


@routine
def end_visit(charts: Charts, state: ChartState, baseline: Baseline, cell: int) -> None:
    """Set the visit's `deviations`, which are NaN where it had no data, and update the episode's mean."""
    totals, means, out = state.totals[cell], baseline.means[cell], baseline.deviations
    state.frames[cell] = 0
    baseline.blocks[0] += cell == EVERYWHERE
    for view in range(totals.shape[1]):
        for c in range(totals.shape[2]):
            x = totals[0, view, c] / totals[1, view, c] - charts.centre[cell, view, c]
            totals[0, view, c] = totals[1, view, c] = 0.0
            out[HEALTHY, view, c] = x
            out[EPISODE, view, c] = (
                x - means[0, view, c] if means[1, view, c] > charts.fewest[cell] else np.nan
            )
            if not math.isnan(x) and baseline.blocks[0] > _SETTLING_BLOCKS:
                mean, count, last = means[0, view, c], means[1, view, c], means[2, view, c]
                if count == 2:  # the median of the first three is the start
                    means[0, view, c] = min(max(x, min(mean, last)), max(mean, last))
                elif count > 2:
                    stride = charts.stride[cell, view, c]
                    step = min(max(x - mean, min(last - mean, -stride)), max(last - mean, stride))
                    means[0, view, c] += step / min(count + 1.0, charts.memory[cell])
                elif count == 0:
                    means[0, view, c] = x
                means[2, view, c] = x
                means[1, view, c] += 1.0
    for reference in range(len(out)):
        for view in range(SIZE):
            for c in range(out.shape[2]):
                left = 0.0
                for other in range(out.shape[2]):
                    left += charts.unmixing[reference, view, c, other] * out[reference, view, other]
                out[reference, SIZE + 1 + view, c] = left


@kernel
def _from_healthy(charts: Charts, baseline: Baseline, row: int, sensor: int) -> float:
    """The visit's deviation from the healthy reference, in one of the episode's directions."""
    if row <= SIZE:
        return baseline.deviations[HEALTHY, row, sensor]
    view, left = row - SIZE - 1, 0.0
    for c in range(baseline.deviations.shape[2]):
        left += charts.unmixing[EPISODE, view, sensor, c] * baseline.deviations[HEALTHY, view, c]
    return left


@kernel
def _beyond_band(
    charts: Charts, baseline: Baseline, cell: int, row: int, c: int, x: float, slack: float
) -> float:
    """How much of a move x lies outside the band or, if the mean could be healthy, exceeds what two runs differ by.

    The second counts only outwards, since a burst that has passed leaves the episode's mean further out than the robot.
    """
    gain, band = charts.gain[cell, EPISODE, row, c], charts.band[cell, row, c]
    away = _from_healthy(charts, baseline, row, c) * gain
    beyond = math.copysign(1.0, x) * away - max(band - slack, 0.0)
    healthy = charts.slack[0, cell, HEALTHY, row, c] / charts.gain[cell, HEALTHY, row, c] * gain
    if abs(away - x) < healthy and abs(away - x) < abs(away):
        beyond = max(beyond, abs(x) - max(_TWO_RUNS * band - slack, 0.0))
    return math.copysign(min(max(beyond, 0.0), abs(x)), x)


@kernel
def _episode_slack(charts: Charts, cell: int, count: float, slack: float, band: float) -> float:
    """The longer the episode, the further its mean lags a drift: up to what two runs of a day differ by."""
    usual, memory = charts.usual[cell], charts.memory[cell]
    span = min(count, memory)
    lag = span / usual * max(2.0 - memory / count, 1.0)
    drift = max(slack * max(2.0 - usual / count, 1.0), min(slack * lag, band))
    return drift + _REFERENCE_ERRORS / math.sqrt(span)


@kernel
def _pass_over_leaps(charts: Charts, state: ChartState, deviations: NDArray[np.float64], cell: int) -> None:
    """Drop the remainders after a spike. It shows in all of them, so spikes of different sensors would add up."""
    for reference in range(len(deviations)):
        for view in range(SIZE):
            leapt = False
            for c in range(deviations.shape[2]):
                x = deviations[reference, view, c] * charts.gain[cell, reference, view, c]
                leapt |= abs(x) > _LEAP and state.recent[cell, 2, reference, view, c] / x < 0.5
            for c in range(deviations.shape[2] if leapt else 0):
                deviations[reference, SIZE + 1 + view, c] = np.nan


@kernel
def _note(recent: NDArray[np.float64], reference: int, row: int, c: int, x: float, kept: float) -> None:
    at = reference, row, c
    total, weight, last, scatter = recent[0], recent[1], recent[2], recent[3]
    if weight[at]:
        scatter[at] += _SCATTER_PACE * (min(0.5 * (x - last[at]) ** 2, _MOST_SCATTER) - scatter[at])
    total[at], weight[at], last[at] = kept * total[at] + x, kept * weight[at] + 1.0, x


@kernel
def _test(
    charts: Charts, state: ChartState, baseline: Baseline, at: tuple[int, int, int, int], x: float, gap: float
) -> float:
    """Feed one chart's deviation to its tests, and return their highest evidence."""
    (cell, reference, row, c), tests, level = at, charts.tests, 0.0
    evidence, ceiling, slack = state.evidence[at], state.ceiling[at], charts.slack[baseline.tared[0]][at]
    calm, most = (
        1.0 / math.sqrt(max(state.recent[cell, 3, reference, row, c], 1.0)),
        1.02 / charts.fewest[cell],
    )
    if reference == EPISODE:
        count = baseline.means[cell, 1, row % (SIZE + 1), c]
        slack = _episode_slack(charts, cell, count, slack, charts.band[cell, row, c])
        if abs(x) > slack:
            x = _beyond_band(charts, baseline, cell, row, c, x, slack)
    for t in range(len(tests)):
        sign = 1.0 if row == SIZE else math.copysign(1.0, evidence[t] if evidence[t] else x)
        excess = calm * (sign * x - tests[t, SLACKS] * slack) - tests[t, ALLOWANCE]
        if evidence[t] or excess > 0.0:
            step = min(excess, tests[t, MOST]) / (tests[t, LIMIT] * charts.caution[at])
            ceiling[t] += min(gap / tests[t, SHORTEST], most)
            size = max(min(abs(evidence[t]) + min(step, most), ceiling[t]), 0.0)
            evidence[t], ceiling[t] = sign * size, ceiling[t] if size else 0.0
            level = max(level, size)
    return level


@routine
def weigh_visit(charts: Charts, state: ChartState, baseline: Baseline, cell: int, block: float) -> None:
    """Feed the `deviations` to the cell's tests. Charts that have no evidence and can gain none are passed over."""
    gap, state.visited[cell] = block - state.visited[cell] if state.visited[cell] else np.inf, block
    kept, tests, levels = math.exp(-gap / _RECENT_BLOCKS), charts.tests, state.levels[cell]
    if charts.fewest[cell] < charts.fewest[EVERYWHERE]:
        _pass_over_leaps(charts, state, baseline.deviations, cell)
    allowance = slacks = np.inf
    for t in range(len(tests)):
        allowance, slacks = min(allowance, tests[t, ALLOWANCE]), min(slacks, tests[t, SLACKS])
    for c in range(len(levels)):
        levels[c] = 0.0
    for reference in range(len(baseline.deviations)):
        for row in range(ROWS):
            for c in range(len(levels)):
                at, level = (cell, reference, row, c), 0.0
                x = baseline.deviations[reference, row, c] * charts.gain[at]
                for t in range(len(tests)):
                    level = max(level, abs(state.evidence[cell, reference, row, c, t]))
                if not math.isnan(x):
                    _note(state.recent[cell], reference, row, c, x, kept)
                    if level or abs(x) - slacks * charts.slack[baseline.tared[0]][at] > allowance:
                        level = _test(charts, state, baseline, at, x, gap)
                levels[c] = max(levels[c], level)


@kernel
def is_behind(backlog: Backlog) -> bool:
    return backlog.counts[1] < backlog.counts[0]


@kernel
def weigh_next(charts: Charts, state: ChartState, baseline: Baseline, backlog: Backlog) -> None:
    cell = backlog.cells[backlog.counts[1]]
    backlog.counts[1] += 1
    end_visit(charts, state, baseline, cell)
    weigh_visit(charts, state, baseline, cell, backlog.block[0])


@kernel
def highest_levels(state: ChartState, levels: NDArray[np.float64]) -> float:
    """Set each sensor's highest evidence, and return the highest of all."""
    worst = 0.0
    for c in range(len(levels)):
        levels[c] = 0.0
        for cell in range(len(state.levels)):
            levels[c] = max(levels[c], state.levels[cell, c])
        worst = max(worst, levels[c])
    return worst
