"""Dividing the robot's work into operating points, or *cells*, each of which has its own control charts."""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

from softgate.components.dynamics.envelope import usual_settings
from softgate.components.supervisor.charts.duty_cycle import find_cycle
from softgate.components.supervisor.charts.frames import Floats, Frames, located
from softgate.components.supervisor.charts.levels import fit_levels
from softgate.components.supervisor.units import FEWEST_UNITS
from softgate.edge.jit import plain
from softgate.edge.model.student import Model
from softgate.edge.monitor.chart_limits import no_points
from softgate.edge.monitor.duty_cycle import DutyCycle
from softgate.edge.monitor.operating_points import BANDS, LEAST_MOVE, SPEED_FRAMES, OperatingPoints

_LAGS = (0.0, 0.15, 0.5, 1.5, 5.0)  # blocks
_LONG_LAGS, _LEVEL_UNITS = (15.0,), 32  # for logs of several days
_PACE = _LAGS.index(0.5)
_MOST_COMMANDS = 8
_MOST_CLUSTERS, _BLOCKS_A_CLUSTER, _MOST_DIMENSIONS = 24, 80, 10
_REACH, _LEAST_REACH = 1.5, 0.3  # times the furthest point of a cluster, and in standard deviations
_MOST_CLASSES = 4
_FINE_CELLS, _COARSE_CELLS = 128, 15
_FEWEST_VISITS, _LASTING_S = (3, 7), 55.0
_MOST_ROWS = 20_000
_SLOWER = 0.7  # times the speed that 99% of the logs exceed


class Layout(NamedTuple):
    points: OperatingPoints
    cycle: DutyCycle
    names: list[str]
    """Of the cells."""
    partition: NDArray[np.int64]
    """(cells,) which each belongs to"""
    visit: NDArray[np.int64]
    """(cells,) frames in a visit"""
    fewest: NDArray[np.int64]
    """(cells,) visits that make a lasting change"""
    share: Floats
    """(cells,) of the frames"""
    frames_a_block: int
    block_s: float


def _known(memory: Floats) -> Floats:
    memory = memory[np.isfinite(memory).all(axis=1)]
    return memory[:: len(memory) // _MOST_ROWS + 1]


def _setting(model: Model, channel: int, value: float) -> str:
    at = len(model.sensors) + channel
    return f"{round(model.linear.centre[at] + model.linear.spread[at] * value, 9):.3g}"


def _bands(model: Model, memory: Floats, steered: int) -> tuple[Floats, Floats, list[str]]:
    """Each command's level and pace. The levels are thirds of its range."""
    unit, axes, edges, names = np.eye(memory.shape[1]), [], [], []
    for j, name in enumerate(model.commands[: min(steered, _MOST_COMMANDS)]):
        low, high = np.quantile(memory[:, j], (0.02, 0.98))
        if high > low:
            cuts = low + (high - low) * np.array([1, 2]) / 3
            pace = unit[j] - unit[_PACE * len(model.commands) + j]
            moving = 0.3 * np.sqrt(np.mean(np.square(memory @ pace)))
            axes += [unit[j], pace]
            edges += [cuts, np.array([-moving, moving])]
            lower, upper = (_setting(model, j, each) for each in cuts)
            names += [
                f"{name} {words}"
                for words in (f"below {lower}", f"from {lower} to {upper}", f"above {upper}")
            ]
            names += [f"{name} {words}" for words in ("falling", "steady", "rising")]
    return np.reshape(axes, (-1, memory.shape[1])), np.reshape(edges, (-1, 2)), names


def _clusters(model: Model, memory: Floats, steered: int, count: int) -> tuple[Floats, Floats, list[str]]:
    """Cluster the levels of the commands and the context, which counts double, and the commands' rates of change."""
    width, unit = len(model.commands), np.eye(memory.shape[1])
    paces = unit[:steered] - unit[_PACE * width :][:steered]
    paces /= np.maximum((memory @ paces.T).std(axis=0), 0.02)[:, None]
    metric = np.r_[unit[:steered], paces, 2 * unit[steered:width]]
    if len(metric) > _MOST_DIMENSIONS:
        metric = np.linalg.eigh(np.cov((memory @ metric.T).T))[1].T[-_MOST_DIMENSIONS:] @ metric
    rows = memory @ metric.T
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a cluster that is left empty
        labels = kmeans2(rows, min(count, len(np.unique(rows.round(3), axis=0))), minit="++", seed=0)[1]
    members, names = [memory[labels == each].mean(axis=0) for each in np.unique(labels)], []
    for middle in members:
        pace = np.r_[paces @ middle, np.zeros(width - steered)]
        ways = np.select([pace > 0.5, pace < -0.5], [" and rising", " and falling"], "")
        telling = sorted(np.argsort(-np.hypot(middle[:width], pace))[:3])
        names.append(
            ", ".join(f"{model.commands[j]} near {_setting(model, j, middle[j])}{ways[j]}" for j in telling)
        )
    return metric, np.array(members) @ metric.T, names


def _classes(model: Model, memory: Floats, steered: int) -> tuple[Floats, list[str]]:
    """A context with a few values, such as three loads, has cells of the duty cycle for each."""
    width = len(model.commands)
    values = np.unique(memory[:, steered:width].round(4), axis=0)
    if not (model.context and 1 < len(values) <= _MOST_CLASSES):
        return np.full((1, width), np.nan), [""]
    names = [
        "".join(f", {model.commands[j]} {_setting(model, j, value)}" for j, value in enumerate(row, steered))
        for row in values
    ]
    return np.c_[np.full((len(values), steered), np.nan), values], names


def _place_cells(
    cycle: DutyCycle, classes: Sequence[str], first: int, frame_s: float
) -> tuple[NDArray, list[list[str]]]:
    count, columns, names = len(cycle.usual), [], []
    step_s = int(cycle.step[0]) * frame_s
    for most in (_FINE_CELLS, _COARSE_CELLS):
        size = max(math.ceil(count / most), 1)
        starts, own = range(0, count, size), np.arange(count) // size
        columns.append(first + (len(starts) * np.arange(len(classes))[:, None] + own).ravel())
        spans = [f"{start * step_s:.3g} to {min(start + size, count) * step_s:.3g} s" for start in starts]
        names.append(
            [f"{span} into the {count * step_s:.3g} s cycle{each}" for each in classes for span in spans]
        )
        first += len(names[-1])
    return np.stack(columns, axis=1), names


def lay_out(model: Model, episodes: Sequence[Frames], frames_a_block: int, frame_s: float) -> Layout:
    """The cells, with no healthy levels yet."""
    sensors, width = len(model.sensors), len(model.commands)
    steered = width - len(model.context)
    curved = width > 0 and len({each.day for each in episodes}) >= FEWEST_UNITS
    cycle, lags = find_cycle(episodes, steered), frames_a_block * np.array(_LAGS + _LONG_LAGS * curved)
    units = _LEVEL_UNITS * curved
    empty = np.zeros((0, len(lags) * width))
    points = no_points(sensors, width)._replace(
        lags=lags,
        axes=empty,
        metric=empty,
        place_cells=np.zeros((len(cycle.usual), 2), np.int64),
        level_by_place=np.zeros((len(cycle.usual), sensors)),
        level_hidden=np.zeros((units, empty.shape[1])),
        level_bias=np.zeros(units),
        level_weights=np.zeros((sensors, empty.shape[1] + units)),
    )
    memory = _known(np.concatenate([located(points, cycle, each).memory for each in episodes]))
    frames, groups, classes = sum(len(each.views) for each in episodes), [["everywhere"]], [""]
    if memory.size:
        axes, edges, bands = _bands(model, memory, steered)
        count = min(max(frames // frames_a_block // _BLOCKS_A_CLUSTER, 2), _MOST_CLUSTERS)
        metric, centroids, clusters = _clusters(model, memory, steered, count)
        values, classes = _classes(model, memory, steered)
        groups += [*(bands[at : at + BANDS] for at in range(0, len(bands), BANDS)), clusters]
        points = points._replace(
            axes=plain(axes),
            edges=plain(edges),
            metric=plain(metric),
            centroids=plain(centroids),
            reach=np.full(len(centroids), 1e30),
            classes=plain(values),
        )
    place_cells, places = _place_cells(cycle, classes, sum(map(len, groups)), frame_s)
    groups += places
    points = points._replace(
        place_cells=plain(place_cells, np.int64), level_by_place=np.zeros((len(place_cells), sensors))
    )
    cells = np.concatenate([located(points, cycle, each).cells for each in episodes])
    count = sum(map(len, groups))
    stays = np.bincount(cells[cells >= 0], minlength=count)
    entries = np.bincount(cells[(np.diff(cells, axis=0, prepend=-2) != 0) & (cells >= 0)], minlength=count)
    visit = np.maximum(stays / np.maximum(entries, 1), frames_a_block * stays / frames)
    visit = visit.round().clip(1, frames_a_block)
    partition = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    # A place in the cycle is visited once in each, so a long cycle must do with fewer.
    cycles = _LASTING_S // max(len(cycle.usual) * int(cycle.step[0]) * frame_s, 1.0)
    fewest = np.where(np.isin(range(count), place_cells), np.clip(cycles, *_FEWEST_VISITS), _FEWEST_VISITS[1])
    return Layout(
        points,
        cycle,
        [name for group in groups for name in group],
        partition,
        visit.astype(np.int64),
        fewest.astype(np.int64),
        stays / frames,
        frames_a_block,
        frames_a_block * frame_s,
    )


def _slowest(commands: Sequence[Floats]) -> Floats:
    """The least speed of the commands that still counts as familiar, from each episode's (frames, C)."""
    moves = np.concatenate([np.abs(np.diff(each, axis=0)).sum(axis=1) for each in commands])
    speeds = pd.Series(np.log(moves[moves > LEAST_MOVE])).ewm(
        alpha=1 / SPEED_FRAMES, min_periods=int(SPEED_FRAMES)
    )
    return np.nan_to_num([_SLOWER * np.exp(speeds.mean().quantile(0.01))])


def with_levels(layout: Layout, episodes: Sequence[Frames]) -> OperatingPoints:
    """The healthy levels, the clusters' reach and the least speed, as these episodes show them."""
    seen = [located(layout.points, layout.cycle, each) for each in episodes]
    points = fit_levels(layout.points, layout.cycle, episodes, seen)
    memory = np.concatenate([each.memory for each in seen])
    reach = points.reach
    if len(reach):
        distances = cdist(memory[np.isfinite(memory).all(axis=1)] @ points.metric.T, points.centroids)
        reach = np.full(len(reach), -1.0)
        np.maximum.at(
            reach, distances.argmin(axis=1), np.square(_REACH * distances.min(axis=1) + _LEAST_REACH)
        )
        settings, spans = usual_settings(_known(memory)[:, : points.classes.shape[1]])
        points = points._replace(settings=settings, spans=spans)
    commands = [each.memory[:, : points.classes.shape[1]] for each in seen]
    return points._replace(reach=reach, slowest=_slowest(commands))
