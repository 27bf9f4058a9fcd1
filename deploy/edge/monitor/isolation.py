"""Fault isolation from the control charts: where a change shows, and whether a labelled fault or a re-mounting fits.

A *pattern* is every chart's recent mean deviation from the healthy reference, divided by the largest healthy one, and
squashed so that no single chart decides.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel, routine
from softgate.edge.monitor.control_charts import HEALTHY, ROWS, Charts, ChartState
from softgate.edge.monitor.frames import LEVEL, SIZE
from softgate.edge.monitor.operating_points import EVERYWHERE

Floats = NDArray[np.float64]

MOST_NAMED = 3
NO_PATTERN = -1
_KNEE = 2.0
_DOUBT_VISITS = 1.0
_NOTABLE = 0.4  # of the evidence that raises the alarm
_RUNNER_UP = 0.5  # of the strongest
_LEAST_OVERLAP = 0.5


class Patterns(NamedTuple):
    """E labelled runs, or none."""

    examples: Floats
    """(E, N, rows, S); 0 in a cell that the run did not visit"""
    faults: NDArray[np.int64]
    """(E,) each one's index among the bundle's faults"""
    least: Floats
    """(1,) the cosine similarity below which an alarm matches no example"""


class Remounting(NamedTuple):
    """A re-mounting moves the levels of the poses together, and leaves the other sensors alone."""

    precision: Floats
    """(S,) of a healthy frame's level"""
    shifts: Floats
    """(directions, S): the ways in which it can move the levels, orthonormal in that precision"""


@kernel
def pattern_at(charts: Charts, state: ChartState, cell: int, row: int, sensor: int) -> float:
    total, visits = state.recent[cell, 0, HEALTHY, row, sensor], state.recent[cell, 1, HEALTHY, row, sensor]
    mean = total / (visits + _DOUBT_VISITS) / (1.0 + charts.slack[0, cell, HEALTHY, row, sensor])
    return mean / (_KNEE + abs(mean))


@routine
def likest_pattern(patterns: Patterns, charts: Charts, state: ChartState) -> tuple[int, float]:
    """The fault of the example that is most like the present, and their cosine, over the cells that both have seen."""
    best, highest = NO_PATTERN, 0.0
    for e in range(len(patterns.faults)):
        product = theirs = shared = ours = 0.0
        for cell in range(len(state.levels)):
            both = own = other = 0.0
            for row in range(ROWS):
                for c in range(state.levels.shape[1]):
                    x, y = pattern_at(charts, state, cell, row, c), patterns.examples[e, cell, row, c]
                    both, own, other = both + x * y, own + x * x, other + y * y
            ours += own
            if own > 0.0 and other > 0.0:
                product, theirs, shared = product + both, theirs + other, shared + own
        # An example of other work, such as another load, shares few cells and counts for less.
        cosine = product / math.sqrt(max(theirs * shared, 1e-30)) * min(shared / (_LEAST_OVERLAP * ours), 1.0)
        if cosine > highest:
            best, highest = patterns.faults[e], cosine
    return best if highest >= patterns.least[0] else NO_PATTERN, highest


@kernel
def _strength(charts: Charts, state: ChartState, cell: int, sensor: int, levels_only: bool) -> float:
    """The largest recent deviation that has gathered evidence, divided by the largest healthy one."""
    strength = 0.0
    for reference in range(state.evidence.shape[1]):
        for row in range(ROWS):
            notable = False
            for test in range(len(charts.tests)):
                notable |= abs(state.evidence[cell, reference, row, sensor, test]) > _NOTABLE
            if notable and (not levels_only or row % (SIZE + 1) == LEVEL):
                recent = state.recent[cell, :, reference, row, sensor]
                strength = max(
                    strength,
                    abs(recent[0]) / recent[1] / (1.0 + charts.slack[0, cell, reference, row, sensor]),
                )
    return strength


@kernel
def _strongest(strengths: Floats, named: Floats) -> None:
    """Each entry of `named` is an index plus 1, or 0. `strengths` is used up."""
    least = 0.0
    for rank in range(len(named)):
        best = 0
        for i in range(len(strengths)):
            best = i if strengths[i] > strengths[best] else best
        named[rank] = best + 1 if strengths[best] > least else 0
        least, strengths[best] = max(least, _RUNNER_UP * strengths[best]), 0.0


@routine
def localise(charts: Charts, state: ChartState, work: Floats, sensors: Floats, cells: Floats) -> None:
    """Name the sensors and the cells in which the change shows most. `work` is (S + cells,) scratch space.

    The model carries one sensor's fault into its forecasts of the others, but not their levels, so those come first.
    """
    by_sensor, by_cell = work[: state.levels.shape[1]], work[state.levels.shape[1] :]
    for attempt in range(2):
        for i in range(len(work)):
            work[i] = 0.0
        found = False
        for cell in range(len(by_cell)):
            for c in range(len(by_sensor)):
                if state.levels[cell, c] > _NOTABLE:
                    strength = _strength(charts, state, cell, c, attempt == 0)
                    by_sensor[c], by_cell[cell] = max(by_sensor[c], strength), max(by_cell[cell], strength)
                    found |= strength > 0.0
        if found:
            break
    _strongest(by_sensor, sensors)
    _strongest(by_cell, cells)


@kernel
def most_deviant(charts: Charts, state: ChartState) -> int:
    """The sensor whose level is furthest from healthy, for an alarm in which no chart has gathered evidence."""
    sensor, furthest = 0, 0.0
    for c in range(state.levels.shape[1]):
        deviation = abs(pattern_at(charts, state, EVERYWHERE, LEVEL, c))
        if deviation > furthest:
            sensor, furthest = c, deviation
    return sensor


@kernel
def remounted_share(remounting: Remounting, moments: Floats) -> float:
    """Of the levels' excess power, what one steady shift explains. `moments` (3, S) are counts, sums and squares."""
    explained = excess = 0.0
    for direction in range(len(remounting.shifts)):
        along = 0.0
        for c in range(moments.shape[1]):
            along += (
                remounting.shifts[direction, c]
                * remounting.precision[c]
                * moments[1, c]
                / max(moments[0, c], 1.0)
            )
        explained += along * along
    for c in range(moments.shape[1]):
        excess += max(remounting.precision[c] * moments[2, c] / max(moments[0, c], 1.0) - 1.0, 0.0)
    return explained / max(excess, 1.0)
