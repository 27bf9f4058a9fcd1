"""Recorded frames, and the edge runtime's own kernels run over them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import long_driver, plain
from softgate.edge.monitor.control_charts import (
    Baseline,
    Charts,
    ChartState,
    add_frame,
    end_visit,
    forget_baseline,
    new_baseline,
    new_chart_state,
    weigh_visit,
)
from softgate.edge.monitor.duty_cycle import DutyCycle
from softgate.edge.monitor.operating_points import (
    OperatingPoints,
    PositionState,
    doubt_last_place,
    locate,
    new_position,
)

Floats = NDArray[np.float64]


class Frames(NamedTuple):
    """One episode, as a gate with blank charts records it."""

    views: NDArray[np.float32]
    """(frames, views, S); NaN in a frame that is no evidence"""
    channels: NDArray[np.float32]
    """(frames, S + C)"""
    run: str
    day: str
    late: int = 0
    """The frames of the episode that went by before the gate was started."""


class Located(NamedTuple):
    views: Floats
    """With the healthy level taken off."""
    cells: NDArray[np.int64]
    """(frames, partitions)"""
    places: NDArray[np.int64]
    memory: Floats
    """(frames, M)"""


class Visits(NamedTuple):
    """Episodes end to end, with a row for each visit of a cell."""

    deviations: NDArray[np.float32]
    """(visits, references, rows, S)"""
    cell: NDArray[np.int64]
    episode: NDArray[np.int64]
    frame: NDArray[np.int64]
    """Counted through the episodes."""
    counts: NDArray[np.float32]
    """(visits, views, S) of the visits in the episode's own mean"""


@long_driver
def _locate_all(
    points: OperatingPoints, cycle: DutyCycle, where: PositionState, channels: Floats, out: Located
) -> None:
    for t in range(len(channels)):
        locate(points, cycle, where, channels[t], out.views[t])
        doubt_last_place(where, out.views[max(t - 1, 0)])
        out.places[t] = where.place[0]
        for i in range(len(where.cells)):
            out.cells[t, i] = where.cells[i]
        for i in range(len(where.memory)):
            out.memory[t, i] = where.memory[i]


def located(points: OperatingPoints, cycle: DutyCycle, frames: Frames) -> Located:
    cycle = cycle._replace(first=np.roll(cycle.first, round(frames.late / cycle.step[0])))
    where, count = new_position(points, cycle), len(frames.views)
    out = Located(
        frames.views.astype(np.float64),
        np.empty((count, len(where.cells)), np.int64),
        np.empty(count, np.int64),
        np.empty((count, len(where.memory))),
    )
    _locate_all(points, cycle, where, plain(frames.channels), out)
    return out


@long_driver
def _visit_all(
    charts: Charts,
    state: ChartState,
    baseline: Baseline,
    seen: Located,
    usable: NDArray[np.bool_],
    out: Visits,
) -> int:
    count = 0
    for t in range(len(usable)):
        for at, cell in enumerate(seen.cells[t]):
            if usable[t] and add_frame(charts, state, seen.cells[t], at, seen.views[t]):
                end_visit(charts, state, baseline, cell)
                out.cell[count], out.frame[count] = cell, t
                for c in range(out.counts.shape[2]):
                    for view in range(out.counts.shape[1]):
                        out.counts[count, view, c] = baseline.means[cell, 1, view, c]
                    for row in range(out.deviations.shape[2]):
                        for reference in range(out.deviations.shape[1]):
                            out.deviations[count, reference, row, c] = baseline.deviations[reference, row, c]
                count += 1
    return count


def visits_in(charts: Charts, episodes: Sequence[Located]) -> Visits:
    state, baseline, parts, first = new_chart_state(charts), new_baseline(charts), [], 0
    for index, seen in enumerate(episodes):
        forget_baseline(baseline)
        waiting = state.frames + np.bincount(seen.cells[seen.cells >= 0], minlength=len(charts.visit))
        most = int((waiting // charts.visit).sum())
        out = Visits(
            np.empty((most, *baseline.deviations.shape), np.float32),
            np.empty(most, np.int64),
            np.full(most, index),
            np.empty(most, np.int64),
            np.empty((most, *charts.centre.shape[1:]), np.float32),
        )
        usable = np.asarray(np.isfinite(seen.views).any(axis=(1, 2)))
        count = _visit_all(charts, state, baseline, seen, usable, out)
        parts.append([each[:count] for each in out._replace(frame=out.frame + first)])
        first += len(seen.views)
    return Visits(*map(np.concatenate, zip(*parts, strict=True)))


@long_driver
def _weigh_all(
    charts: Charts, state: ChartState, baseline: Baseline, visits: Visits, frames_a_block: int, peaks: Floats
) -> None:
    for i in range(len(visits.cell)):
        cell, deviations = visits.cell[i], baseline.deviations
        for c in range(deviations.shape[2]):
            for view in range(visits.counts.shape[1]):
                baseline.means[cell, 1, view, c] = visits.counts[i, view, c]
            for row in range(deviations.shape[1]):
                for reference in range(len(deviations)):
                    deviations[reference, row, c] = visits.deviations[i, reference, row, c]
        weigh_visit(charts, state, baseline, cell, (visits.frame[i] + 1) / frames_a_block)
        for c in range(deviations.shape[2]):
            for row in range(deviations.shape[1] if state.levels[cell, c] > 0.0 else 0):
                for reference in range(len(deviations)):
                    for each in state.evidence[cell, reference, row, c]:
                        peaks[cell, reference, row, c] = max(peaks[cell, reference, row, c], abs(each))


def peak_evidence(charts: Charts, visits: Visits, frames_a_block: int) -> Floats:
    """The highest that each chart reaches, in the shape of `charts.gain`."""
    peaks = np.zeros(charts.gain.shape)
    _weigh_all(charts, new_chart_state(charts), new_baseline(charts), visits, frames_a_block, peaks)
    return peaks
