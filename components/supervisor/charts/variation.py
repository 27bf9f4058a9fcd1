"""How much a healthy robot's charts vary: from visit to visit, and from one run or day to the next.

A chart's held-out deviations are cut into windows within each run. What varies inside a window is noise, which a CUSUM
averages away. What is left in the windows' means does not average away, and becomes the chart's *slack*.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from softgate.components.supervisor.charts.frames import Floats
from softgate.components.supervisor.units import PRIOR_UNITS

WINDOW = 32  # visits
FEWEST_VISITS = 10
_MOST_MEMORY = 0.8  # the correlation of one visit with the next
_BORROWED = 8.0  # visits' worth of the partition's variance
_QUICKLY_SURE = 1.5  # a correlation is shrunk by exp(-this × samples / sensors)


class Variation(NamedTuple):
    """(cells, ...) each, NaN where too little was seen."""

    noise: Floats
    """The long-run variance for each visit."""
    between: Floats
    """The variance of a run's or a day's own mean."""
    furthest: Floats
    """The largest of their deviations."""
    units: Floats
    """How many runs or days have shown it."""


def window_starts(runs: NDArray[np.int64], length: int = WINDOW) -> NDArray[np.int64]:
    """`runs` numbers each visit's run, in time order. Each run is cut into equal windows of about `length`."""
    edges = np.flatnonzero(np.diff(runs, prepend=-1, append=-1))
    cuts = (
        np.linspace(start, stop, max(round((stop - start) / length), 1), endpoint=False)
        for start, stop in pairwise(edges)
    )
    return np.concatenate(list(cuts)).astype(np.int64)


def _of_cell(values: Floats, runs: NDArray[np.int64], units: NDArray[np.int64]) -> tuple[Floats, ...]:
    """Noise, the variance between units and its largest, and the visits and the units that show each."""
    starts, present, values = window_starts(runs), np.isfinite(values), np.nan_to_num(values)
    window = np.searchsorted(starts, np.arange(len(values)), side="right") - 1
    counts = np.add.reduceat(present, starts, dtype=np.float64)
    means = np.add.reduceat(values, starts) / np.maximum(counts, 1)
    inside, freedom = (values - means[window]) * present, np.maximum(counts - 1, 0).sum(axis=0)
    squares = np.square(inside).sum(axis=0)
    memory = ((inside[1:] * inside[:-1]).sum(axis=0) / np.maximum(squares, 1e-30)).clip(0, _MOST_MEMORY)
    noise = squares / np.maximum(freedom, 1) * (1 + memory) / (1 - memory)
    # Each unit counts alike, however long it is, unless it hardly saw the cell.
    member = (units[starts] == np.unique(units)[:, None]).astype(np.float64)
    seen = np.tensordot(member, counts, 1)
    own = np.tensordot(member, counts * np.square(means) - noise * (counts > 0), 1) / np.maximum(seen, 1)
    weight = seen / (seen + 4)
    between = (weight * own).sum(axis=0) / np.maximum(weight.sum(axis=0), 1e-30)
    # What chance alone could have hidden in so few windows.
    windows = np.maximum((counts > 0).sum(axis=0), 1)
    unseen = noise * windows / np.maximum(counts.sum(axis=0), 1) * np.sqrt(0.5 / windows)
    shown = np.square(weight.sum(axis=0)) / np.maximum(np.square(weight).sum(axis=0), 1e-30)
    return noise, np.maximum(between, 0) + unseen, (weight * own).max(axis=0).clip(min=0), freedom, shown


def _median(values: Floats, axis: int) -> Floats:
    """It keeps the axis, and is NaN where all are. NumPy would warn of that, and threads cannot silence a warning."""
    none = np.isnan(values).all(axis, keepdims=True)
    return np.where(none, np.nan, np.nanmedian(np.where(none, 0.0, values), axis, keepdims=True))


def measure_variation(
    deviations: NDArray[np.floating],
    cells: NDArray[np.int64],
    runs: NDArray[np.int64],
    units: NDArray[np.int64],
    partition: NDArray[np.int64],
    kin: NDArray[np.int64],
) -> Variation:
    """`deviations` (visits, ...) with each visit's cell, run, and independent unit, which is its day or its run.

    A few units may happen to agree. So a chart borrows from the same sensor's other cells, from the typical sensor,
    and from the sensors that are its `kin` (S,), such as p1 to p6.
    """
    noise, between, largest, freedom, shown = np.zeros((5, len(partition), *deviations.shape[1:]))
    for cell in np.unique(cells):
        rows = np.flatnonzero(cells == cell)
        noise[cell], between[cell], largest[cell], freedom[cell], shown[cell] = _of_cell(
            deviations[rows].astype(np.float64), runs[rows], units[rows]
        )
    for group in np.unique(partition):
        own = partition == group
        weight = freedom[own] / np.maximum(freedom[own].sum(axis=0), 1)
        # A cell may borrow more variance from its neighbours, and never less.
        borrowed = _BORROWED / (freedom[own] + _BORROWED)
        typical = np.exp((weight * np.log(noise[own] + 1e-30)).sum(axis=0))
        noise[own] = np.maximum(noise[own], noise[own] + borrowed * (typical - noise[own]))
    enough = freedom >= FEWEST_VISITS
    noise, between = np.where(enough, noise, np.nan), np.where(enough, between, np.nan)
    alike, ratios = _median(between, 0), _median(between / (noise + 1e-30), 0)
    of_kin = np.stack([np.fmax.reduce(ratios[..., kin == each], axis=-1) for each in kin], -1)
    linear = np.maximum(alike, np.maximum(_median(ratios, -1), of_kin) * noise)
    between = np.maximum(between, (shown * between + PRIOR_UNITS * linear) / (shown + PRIOR_UNITS))
    return Variation(noise, between, np.sqrt(largest), shown)


def less_group_means(values: NDArray[np.floating], groups: NDArray[np.int64]) -> NDArray[np.floating]:
    """(visits, ...) with each group's mean taken off. What is missing stays so."""
    rows = pd.DataFrame(values.reshape(len(values), -1))
    return values - rows.groupby(groups).transform("mean").to_numpy().reshape(values.shape)


def _means_by(values: Floats, groups: NDArray[np.int64]) -> Floats:
    """Each row's group's mean."""
    own = np.unique(groups, return_inverse=True)[1]
    return np.stack([np.bincount(own, column) / np.bincount(own) for column in values.T], axis=1)[own]


def unmixing(
    deviations: NDArray[np.floating], runs: NDArray[np.int64], units: NDArray[np.int64], floor: Floats
) -> Floats:
    """(S, S), from one cell's (visits, S): each sensor less what the others predict of it, over a stretch of visits.

    A few runs or days show only a few of the directions in which they differ. So the correlations between visits,
    between windows and between units are each trusted as far as there are enough of them. `floor` (S,) is a variance
    of each sensor's own.
    """
    whole, sensors = np.isfinite(deviations).all(axis=1), deviations.shape[1]
    if whole.sum() < max(2 * sensors, FEWEST_VISITS):
        return np.eye(sensors)
    values, starts = deviations[whole].astype(np.float64), window_starts(runs[whole])
    by_window = _means_by(values, np.searchsorted(starts, np.arange(len(values)), side="right"))
    count = len(np.unique(units[whole]))
    by_unit = _means_by(values, units[whole]) * (count > 1)
    covariance = np.diag(floor + 1e-12)
    for part, weight, samples in (
        (values - by_window, 1 / WINDOW, len(values)),
        (by_window - by_unit, 1.0, max(len(starts) - count, 0)),
        (by_unit, 1.0, count),
    ):
        own, doubt = weight * part.T @ part / len(part), np.exp(-_QUICKLY_SURE * samples / sensors) + 1e-4
        covariance += (1 - doubt) * own + doubt * np.diag(np.diag(own))
    precision = np.linalg.inv(covariance)
    return precision / np.diag(precision)[:, None]
