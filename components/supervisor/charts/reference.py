"""The healthy reference of one model, from its training logs, and how other logs deviate from it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.supervisor.charts.frames import Floats, Frames, Visits, located, visits_in
from softgate.components.supervisor.charts.operating_points import Layout, with_levels
from softgate.components.supervisor.units import FEWEST_UNITS
from softgate.edge.monitor.chart_limits import blank_charts
from softgate.edge.monitor.control_charts import HEALTHY, Charts
from softgate.edge.monitor.frames import SIZE
from softgate.edge.monitor.operating_points import OperatingPoints

LONGEST_MEMORY = 1200  # blocks
LEAST_NOISE = np.array([0.02, 0.02, 1e-4, 0.02])[:, None]  # by view
_STRIDE = 2.25  # times the step from one visit to the next that nine in ten stay within
_FEWEST_CENTRE = 4  # visits


class Reference(NamedTuple):
    """Its tables are (cells, views, S)."""

    points: OperatingPoints
    centre: Floats
    stride: Floats
    slips: Floats
    """Two tables: what the means move by if the place in the duty cycle is a step early, or late."""
    known: NDArray[np.bool_]
    """Whether those logs show it."""


@dataclass(frozen=True)
class HeldOut:
    """One fold's visits. The unmixed rows of their deviations are not yet filled in."""

    visits: Visits
    runs: NDArray[np.int64]
    days: NDArray[np.int64]
    """Of each visit. The numbers are the same in all folds."""


def _blank(layout: Layout, sensors: int) -> Charts:
    return blank_charts(layout.visit, sensors)._replace(fewest=layout.fewest)


def _plain_visits(layout: Layout, points: OperatingPoints, episodes: Sequence[Frames]) -> Visits:
    charts = _blank(layout, episodes[0].views.shape[2])
    return visits_in(charts, [located(points, layout.cycle, each) for each in episodes])


def _means(visits: Visits, cells: int) -> tuple[Floats, Floats]:
    values = visits.deviations[:, HEALTHY, : SIZE + 1]
    totals, counts = np.zeros((2, cells, *values.shape[1:]))
    np.add.at(totals, visits.cell, np.nan_to_num(values).astype(np.float64))
    np.add.at(counts, visits.cell, np.isfinite(values).astype(np.float64))
    return totals / np.maximum(counts, 1), counts


def cell_means(layout: Layout, points: OperatingPoints, episodes: Sequence[Frames]) -> tuple[Floats, Floats]:
    """(cells, views, S), and the visits in each."""
    return _means(_plain_visits(layout, points, episodes), len(layout.visit))


def _slipped(layout: Layout, points: OperatingPoints, step: int) -> OperatingPoints:
    places = np.arange(len(points.place_cells)).reshape(-1, len(layout.cycle.usual))
    rows = np.roll(places, step, axis=1).ravel()
    return points._replace(place_cells=points.place_cells[rows], level_by_place=points.level_by_place[rows])


def fit_reference(layout: Layout, learned: Sequence[Frames]) -> Reference:
    points = with_levels(layout, learned)
    visits = _plain_visits(layout, points, learned)
    centre, counts = _means(visits, len(layout.visit))
    stride, slips = np.zeros(centre.shape), np.zeros((2, *centre.shape))
    for cell in np.unique(visits.cell):
        steps = np.abs(np.diff(visits.deviations[visits.cell == cell, HEALTHY, : SIZE + 1], axis=0))
        stride[cell] = _STRIDE * np.quantile(np.nan_to_num(steps), 0.9, axis=0) if len(steps) else 0.0
    for index, step in enumerate((-1, 1) if len(layout.cycle.usual) else ()):
        means, seen = cell_means(layout, _slipped(layout, points, step), learned)
        slips[index] = (means - centre) * (seen > 0)
    return Reference(points, centre, np.maximum(stride, LEAST_NOISE), slips, counts >= _FEWEST_CENTRE)


class Memory(NamedTuple):
    """(cells,) each, in visits."""

    longest: Floats
    usual: Floats


def _typical(lengths: Sequence[int]) -> int:
    """The length of the piece in which a typical frame lies."""
    ordered = np.sort(lengths)
    return int(ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)])


def episode_memory(layout: Layout, held_out: Sequence[Frames]) -> Memory:
    """No longer than the logs can justify: a typical episode, or a day's logs if they show how runs differ."""
    days = Counter[str]()
    for each in held_out:
        days[each.day] += len(each.views)
    episode, runs = _typical([len(each.views) for each in held_out]), len({each.run for each in held_out})
    longest = _typical(list(days.values())) if runs - len(days) >= FEWEST_UNITS else episode
    frames = np.minimum([max(longest, episode), episode], LONGEST_MEMORY * layout.frames_a_block)
    return Memory(*np.maximum(frames[:, None] * layout.share / layout.visit, layout.fewest + 1.0))


def held_out_visits(
    layout: Layout, memory: Memory, reference: Reference, episodes: Sequence[Frames], labels: Sequence[str]
) -> HeldOut:
    """`labels` lists every run and day."""
    charts = _blank(layout, reference.centre.shape[2])
    charts = charts._replace(centre=reference.centre, stride=reference.stride, memory=memory.longest)
    visits = visits_in(charts, [located(reference.points, layout.cycle, each) for each in episodes])
    visits.deviations[:, :, : SIZE + 1] += np.where(reference.known[visits.cell, None], 0.0, np.nan)
    numbers = {label: number for number, label in enumerate(labels)}
    runs, days = np.array([(numbers[each.run], numbers[each.day]) for each in episodes], np.int64).T
    return HeldOut(visits, runs[visits.episode], days[visits.episode])
