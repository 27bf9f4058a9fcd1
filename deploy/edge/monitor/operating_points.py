"""The robot's operating point, so that a fault which shows at only one is not averaged away over all the others.

Each of several *partitions* puts a frame in one *cell*, or in none:

    everywhere   one cell
    commands     each command's level, low to high, and whether it falls, stands or rises
    clusters     the nearest of the usual combinations of the commands, their recent past and the context
    duty cycle   the place in it, finely and coarsely, for each class of context

None but the last, on a robot without commands, looks at a reading. So noise cannot choose the cell that judges it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel, shared
from softgate.edge.monitor.duty_cycle import (
    NO_PLACE,
    DutyCycle,
    PhaseTracker,
    follow,
    lose_place,
    new_phase_tracker,
)
from softgate.edge.monitor.frames import FORECAST, INNOVATION, LEVEL, SIZE, VIEWS

NO_CELL, EVERYWHERE = -1, 0
FINE = -2
"""The partition by place in the duty cycle; the coarse one is the last."""
BANDS = 3
_HALF_CREDIT = 0.4  # σ
_NEARLY_ALL = 0.9
_AWAY_BLOCKS, _MOSTLY = 60.0, 0.5
SPEED_FRAMES, LEAST_MOVE = 60.0, 1e-5  # the second in σ: less is rounding


class OperatingPoints(NamedTuple):
    """C commands and context channels, each in K low-pass filters, make a memory of M = K·C numbers, in σ."""

    lags: NDArray[np.float64]
    """(K,) in frames; the first is 0"""
    axes: NDArray[np.float64]
    """(A, M), each cut into three bands"""
    edges: NDArray[np.float64]
    """(A, 2)"""
    metric: NDArray[np.float64]
    """(D, M): into the space of the clusters"""
    centroids: NDArray[np.float64]
    """(clusters, D)"""
    reach: NDArray[np.float64]
    """(clusters,) the squared distance within which the training logs lie"""
    settings: NDArray[np.float64]
    """(settings, C): the training logs' combinations of commands and context"""
    spans: NDArray[np.float64]
    """(settings,) the distance from each within which those logs lie"""
    classes: NDArray[np.float64]
    """(classes, C): the context's few values, and NaN for a command. With many values, one class is all NaN."""
    place_cells: NDArray[np.int64]
    """(classes·places, 2): the fine cell and the coarse one"""
    level_by_place: NDArray[np.float64]
    """(classes·places, S): a healthy level is this plus a network's output for the memory; NaN if it is not known"""
    level_hidden: NDArray[np.float64]
    """(H, M) into the network's units, of which there may be none"""
    level_bias: NDArray[np.float64]
    level_weights: NDArray[np.float64]
    """(S, M + H) from the memory and those units"""
    level_settling: NDArray[np.int64]
    """(S,) the frames of an episode in which the memory is too short to give the level"""
    slowest: NDArray[np.float64]
    """(1,) the least `PositionState.speed` that the training logs cover; 0 if there is none"""


class PositionState(NamedTuple):
    memory: NDArray[np.float64]
    """(M,) NaN until the commands are known"""
    frames: NDArray[np.int64]
    """(1,) of this episode"""
    speed: NDArray[np.float64]
    """(1,) in σ a frame: a fading geometric mean over the frames in which the commands moved; NaN before any"""
    away: NDArray[np.float64]
    """(1,) the share of the recent work that was outside what training covered"""
    units: NDArray[np.float64]
    """(H,)"""
    point: NDArray[np.float64]
    """(D,)"""
    cells: NDArray[np.int64]
    """(partitions,) of the last frame"""
    place: NDArray[np.int64]
    """(1,) its row in `place_cells`, or `NO_PLACE`"""
    following: PhaseTracker
    held_views: NDArray[np.float64]
    held_cells: NDArray[np.int64]
    """Of the frame before, which is yet to be charted."""


def new_position(points: OperatingPoints, cycle: DutyCycle) -> PositionState:
    return PositionState(
        np.full(points.level_hidden.shape[1], np.nan),
        np.zeros(1, np.int64),
        np.full(1, np.nan),
        np.zeros(1),
        np.zeros(len(points.level_bias)),
        np.zeros(len(points.metric)),
        np.zeros(len(points.axes) + 4, np.int64),
        np.zeros(1, np.int64),
        new_phase_tracker(cycle),
        np.zeros((len(VIEWS), len(points.level_weights))),
        np.full(len(points.axes) + 4, NO_CELL),
    )


@shared
def forget_position(cycle: DutyCycle, where: PositionState) -> None:
    where.memory[:] = where.speed[:] = np.nan
    where.away[:], where.frames[:], where.held_cells[:] = 0.0, 0, NO_CELL
    lose_place(cycle, where.following)


@kernel
def _dot(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    total = 0.0
    for i in range(len(b)):
        total += a[i] * b[i]
    return total


@kernel
def _follow_speed(points: OperatingPoints, where: PositionState, commands: NDArray[np.float64]) -> None:
    moved = 0.0
    for j in range(len(commands)):
        moved += abs(commands[j] - where.memory[j])
    if moved > LEAST_MOVE and points.slowest[0] > 0.0:
        speed = 2.0 * points.slowest[0] if math.isnan(where.speed[0]) else where.speed[0]
        where.speed[0] = speed * (moved / speed) ** (1.0 / SPEED_FRAMES)


@kernel
def is_crawling(points: OperatingPoints, where: PositionState) -> bool:
    """Below the speeds that a model has seen, creep and sticking look like a known fault."""
    return where.speed[0] < points.slowest[0]


@kernel
def count_unfamiliar(where: PositionState, unfamiliar: bool, blocks: float) -> None:
    where.away[0] += blocks / _AWAY_BLOCKS * (unfamiliar - where.away[0])


@kernel
def _remember(points: OperatingPoints, where: PositionState, commands: NDArray[np.float64]) -> None:
    """A filter that is slower than the episode is long holds the episode's mean."""
    memory = where.memory
    for k in range(len(points.lags)):
        for j in range(len(commands)):
            i = k * len(commands) + j
            step = (commands[j] - memory[i]) / (1.0 + min(points.lags[k], where.frames[0]))
            memory[i] = commands[j] if math.isnan(step) else memory[i] + step
    where.frames[0] += 1
    for h in range(len(where.units)):
        drive = points.level_bias[h] + _dot(points.level_hidden[h], memory)
        where.units[h] = drive / math.sqrt(1.0 + drive * drive)


@kernel
def _cluster(points: OperatingPoints, where: PositionState) -> int:
    """`NO_CELL` for work that is unlike any in the training logs."""
    for d in range(len(where.point)):
        where.point[d] = _dot(points.metric[d], where.memory)
    nearest, least = NO_CELL, np.inf
    for n in range(len(points.centroids)):
        distance = 0.0
        for d in range(len(where.point)):
            distance += (where.point[d] - points.centroids[n, d]) ** 2
        if distance < least:
            nearest, least = n, distance
    return nearest if nearest != NO_CELL and least <= points.reach[nearest] else NO_CELL


@kernel
def _credit(points: OperatingPoints, commands: NDArray[np.float64]) -> float:
    """The *credit*: the share of a residual that is blamed on the robot. It falls at commands that training lacked."""
    beyond = np.inf if len(points.spans) else 0.0
    for n in range(len(points.spans)):
        distance = 0.0
        for j in range(len(commands)):
            distance += 0.0 if math.isnan(commands[j]) else (commands[j] - points.settings[n, j]) ** 2
        if distance <= points.spans[n] ** 2:
            return 1.0
        beyond = min(beyond, math.sqrt(distance) - points.spans[n])
    return 1.0 / (1.0 + (beyond / _HALF_CREDIT) ** 2)


@kernel
def _class_of(classes: NDArray[np.float64], commands: NDArray[np.float64]) -> int:
    nearest, least = 0, np.inf
    for n in range(len(classes)):
        distance = 0.0
        for j in range(len(commands)):
            distance += 0.0 if math.isnan(classes[n, j]) else abs(commands[j] - classes[n, j])
        if distance < least:
            nearest, least = n, distance
    return nearest


@kernel
def doubt_last_place(where: PositionState, views: NDArray[np.float64]) -> None:
    """A command is known a tick late. So if it rules out a frame's place, the `views` before were out of place too."""
    for c in range(views.shape[1] if where.following.ruled_out[0] else 0):
        views[LEVEL, c] = np.nan


@kernel
def locate(
    points: OperatingPoints,
    cycle: DutyCycle,
    where: PositionState,
    channels: NDArray[np.float64],
    views: NDArray[np.float64],
) -> float:
    """Set a frame's cells, and take the healthy level off its level view. Where none is known, that view is NaN.

    Returns the credit, by which the views have been multiplied.
    """
    commands, cells, axes = channels[views.shape[1] :], where.cells, len(points.axes)
    _follow_speed(points, where, commands)
    _remember(points, where, commands)
    cells[0] = EVERYWHERE
    for a in range(axes):
        along = _dot(points.axes[a], where.memory)
        band = (along > points.edges[a, 0]) + (along > points.edges[a, 1])
        cells[1 + a] = NO_CELL if math.isnan(along) else 1 + BANDS * a + band
    cluster = _cluster(points, where)
    cells[1 + axes] = NO_CELL if cluster == NO_CELL else 1 + BANDS * axes + cluster
    place = follow(cycle, where.following, channels, views.shape[1])
    if place != NO_PLACE:
        place += len(cycle.usual) * _class_of(points.classes, commands)
    where.place[0] = place
    for size in range(2):
        cells[2 + axes + size] = NO_CELL if place == NO_PLACE else points.place_cells[place, size]
    unknown = (cluster == NO_CELL and len(points.centroids) > 0) or (
        place == NO_PLACE and len(cycle.usual) > 0
    )
    # Work that is mostly unfamiliar only touches the edge of the envelope, where the model is at its worst.
    credit = _credit(points, commands) * min((1.0 - where.away[0]) / (1.0 - _MOSTLY), 1.0)
    for c in range(views.shape[1]):
        usual = 0.0 if place == NO_PLACE else points.level_by_place[place, c]
        weights = points.level_weights[c]
        usual += _dot(weights, where.memory) + _dot(weights[len(where.memory) :], where.units)
        views[LEVEL, c] -= np.nan if unknown or where.frames[0] <= points.level_settling[c] else usual
        views[INNOVATION, c], views[FORECAST, c] = credit * views[INNOVATION, c], credit * views[FORECAST, c]
        if credit < _NEARLY_ALL:
            views[LEVEL, c] = views[SIZE, c] = np.nan
    return credit
