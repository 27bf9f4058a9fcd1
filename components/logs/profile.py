"""The measurements of each channel in each log that validation sets limits on. It judges nothing."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Corpus, Episode, held_values, walk
from softgate.edge.freshness import fresh_readings

# A driver counts as moving during a hold if it covers this share of its usual range.
_MOVING = 0.25
_FLICKER = 2.5  # of a sensor's smallest step
_FEWEST_FOR_SCALE = 20
_SAMPLED_TICKS, _SAMPLED_WINDOWS = 100_000, 16
_MOST_VALUES = 8_000_000


@dataclass(frozen=True)
class Stretch:
    """Ticks from the start of a log, counted through all its episodes."""

    start: int = 0
    ticks: int = 0


@dataclass(frozen=True)
class ChannelProfile:
    values: int
    """Ticks that hold a reading, fresh or repeated."""
    low: float
    high: float
    """Both NaN when there is no reading."""
    gap: Stretch
    """The longest with no reading."""
    stuck: Stretch
    """The longest at one value while the robot moved."""
    swings: tuple[bool, ...]
    """Whether it went both up and down, in some of the stretches in which it changed. Each lasts the shortest hold."""
    magnitude: float
    """The 95th percentile of the absolute readings; NaN when there are too few."""
    grain: float
    """The size of the noise or the quantisation; NaN when there are too few readings."""


@dataclass(frozen=True)
class LogProfile:
    name: str
    first_tick: int
    ticks: int
    channels: tuple[ChannelProfile, ...]
    """Sensors, then commands."""


@dataclass(frozen=True)
class Profile:
    readings: NDArray[np.float64]
    """(rows, sensors + commands) of all logs end to end: fresh readings and infinities, otherwise NaN.

    Long logs are `thinned` to the lowest and the highest of every few ticks, which a range passes only if it
    passes them all.
    """
    ticks: NDArray[np.int64]
    """The tick of each of `readings`."""
    thinned: bool
    logs: tuple[LogProfile, ...]


def profile_corpus(corpus: Corpus, shortest_hold: int) -> Profile:
    """One log is in memory at a time. Holds of fewer than `shortest_hold` ticks are not examined."""
    span = math.ceil(2 * corpus.ticks * (len(corpus.sensors) + len(corpus.commands)) / _MOST_VALUES)
    usual_range = cache(partial(_usual_range, corpus))  # it takes a pass of its own, and holds are rare
    logs, kept, first = [], [], 0
    for name, block, present in _blocks(corpus):
        motion = _Motion(block, usual_range, len(corpus.sensors))
        channels = (_measure(block, present, c, motion, shortest_hold) for c in range(block.shape[1]))
        logs.append(LogProfile(name, first, len(block), tuple(channels)))
        values, ticks = _extremes(block, span) if span > 2 else (block, np.indices(block.shape)[0])
        kept.append((values, first + ticks))
        first += len(block)
        del block, present, motion, channels  # before the next log's are made
    readings, ticks = map(np.concatenate, zip(*kept, strict=True))
    return Profile(readings, ticks, span > 2, tuple(logs))


def _blocks(corpus: Corpus) -> Iterator[tuple[str, NDArray[np.float64], NDArray[np.bool_]]]:
    """Each log's name, its readings, and where it has a value, both (ticks, channels)."""
    for name, group in groupby(corpus.episodes, lambda episode: episode.source):
        episodes = list(group)
        block = np.empty((sum(map(len, episodes)), len(corpus.sensors) + len(corpus.commands)), order="F")
        yield name, block, _fill(block, episodes, corpus)
        del block


def _usual_range(corpus: Corpus) -> NDArray[np.float64]:
    stride = max(1, corpus.ticks // _SAMPLED_TICKS)
    return _ranges(np.vstack([_sampled(block, stride) for _, block, _ in _blocks(corpus)]))


def _sampled(block: NDArray[np.float64], stride: int) -> NDArray[np.float64]:
    return np.hstack([held_values(column[:, None])[::stride].copy() for column in block.T])


def _extremes(block: NDArray[np.float64], span: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The lowest and the highest reading of each `span` ticks, in order of time, and their ticks."""
    kept = [_column_extremes(column, span) for column in block.T]
    return np.column_stack([values for values, _ in kept]), np.column_stack([ticks for _, ticks in kept])


def _column_extremes(column: NDArray[np.float64], span: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    spans = np.pad(column, (0, -len(column) % span), constant_values=np.nan).reshape(-1, span)
    ends = [
        (spans == each.reduce(spans, axis=1, keepdims=True)).argmax(axis=1) for each in (np.fmin, np.fmax)
    ]
    places = np.sort(np.stack(ends, axis=1), axis=1)
    values = np.take_along_axis(spans, places, axis=1)
    values[places[:, 0] == places[:, 1], 1] = np.nan
    return values.ravel(), (places + span * np.arange(len(spans))[:, None]).ravel()


def _fill(block: NDArray[np.float64], episodes: Sequence[Episode], corpus: Corpus) -> NDArray[np.bool_]:
    """Write one log's readings into `block`, and return where it has a value, (ticks, channels)."""
    present, first, width = np.empty(block.shape, np.bool_, order="F"), 0, len(corpus.sensors)
    for episode in walk(episodes):
        rows, logged = slice(first, first + len(episode)), episode.sensors
        fresh = fresh_readings(logged, corpus.sentinels)
        block[rows, :width], block[rows, width:] = logged, episode.commands
        # Zeros before the first reading are placeholders or a robot at rest. Neither is a gap.
        waiting = ~np.logical_or.accumulate(fresh.any(axis=1))
        for channel, values in enumerate(block[rows, :width].T):  # one at a time, to spare memory
            readings = np.where(fresh[:, channel] | np.isinf(values), values, np.nan)
            held = held_values(readings[:, None])[:, 0]
            present[rows, channel], values[:] = (waiting & (values == 0)) | (values == held), readings
        present[rows, width:] = ~np.isnan(episode.commands)
        first = rows.stop
    return present


def _ranges(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """(channels,) from the 5th to the 95th percentile of (ticks, channels); 0 for an empty channel."""
    columns = (column[np.isfinite(column)] for column in values.T)
    return np.array([np.ptp(np.quantile(column, (0.05, 0.95))) if len(column) else 0.0 for column in columns])


@dataclass(frozen=True)
class _Motion:
    """Tells a stuck sensor from a robot at rest, or from a part of it that was not driven."""

    readings: NDArray[np.float64]
    usual_range: Callable[[], NDArray[np.float64]]
    sensors: int

    def during(self, hold: Stretch, channel: int) -> bool:
        """Whether every command that ever moves did; with no such command, half of the other sensors."""
        usual = self.usual_range()
        moves = usual > 0
        moves[channel] = False
        moved = _ranges(held_values(self.readings[hold.start :][: hold.ticks])) > _MOVING * usual
        if moves[self.sensors :].any():
            return bool(moved[self.sensors :][moves[self.sensors :]].all())
        return bool(moves.any() and moved[moves].mean() >= 0.5)


def _measure(
    block: NDArray[np.float64], present: NDArray[np.bool_], channel: int, motion: _Motion, shortest_hold: int
) -> ChannelProfile:
    ticks = np.flatnonzero(np.isfinite(block[:, channel]))
    values = block[ticks, channel]
    # Each episode's first reading is fresh, even if the sensor has been stuck since the episode before.
    changed = np.diff(values, prepend=np.nan) != 0
    ticks, values = ticks[changed], values[changed]

    gap = stuck = Stretch()
    swings = _swings(values[1:], ticks[1:] // max(shortest_hold, 1)) if len(block) >= shortest_hold else ()
    if channel < motion.sensors:
        edges = np.concatenate([[-1], np.flatnonzero(present[:, channel]), [len(block)]])
        widest = int(np.argmax(np.diff(edges)))
        gap = Stretch(int(edges[widest]) + 1, int(edges[widest + 1] - edges[widest]) - 1)
        edges = np.concatenate([[0], ticks, [len(block)]])
        holds = [
            Stretch(int(edges[k]), int(edges[k + 1] - edges[k]))
            for k in np.flatnonzero(np.diff(edges) >= shortest_hold)
        ]
        # A sensor that is silent for most of a hold has a gap, and is not also stuck.
        holds = [hold for hold in holds if not (hold.start <= gap.start + 1 and 2 * gap.ticks > hold.ticks)]
        moving = (hold for hold in holds if motion.during(hold, channel))
        stuck = max(moving, key=lambda hold: hold.ticks, default=stuck)
    low, high = (float(values.min()), float(values.max())) if len(values) else (math.nan, math.nan)
    return ChannelProfile(int(present[:, channel].sum()), low, high, gap, stuck, swings, *_scale(values))


def _swings(values: NDArray[np.float64], windows: NDArray[np.int64]) -> tuple[bool, ...]:
    """A flicker between neighbouring values is no swing."""
    if len(values) < 2:
        return ()
    parts, flicker = (
        np.split(values, np.flatnonzero(np.diff(windows)) + 1),
        _FLICKER * np.abs(np.diff(values)).min(),
    )
    return tuple(
        bool(
            min((each - np.minimum.accumulate(each)).max(), (np.maximum.accumulate(each) - each).max())
            > flicker
        )
        for each in parts[:: len(parts) // _SAMPLED_WINDOWS + 1]
    )


def _scale(values: NDArray[np.float64]) -> tuple[float, float]:
    if len(values) < _FEWEST_FOR_SCALE:
        return math.nan, math.nan
    magnitude = _quantile(np.abs(values), 0.95)
    # Second differences leave out smooth motion; those near zero are rounding in equal quantised steps.
    bends = np.abs(np.diff(values / magnitude, 2))
    bends = bends[bends > 1e-9]
    return magnitude, magnitude * _quantile(bends, 0.25) if len(bends) else math.nan


def _quantile(values: NDArray[np.float64], level: float) -> float:
    """A tenth of `np.quantile`'s cost on the short arrays of thousands of logs."""
    rank = int(level * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def scale_ratios(channels: Sequence[ChannelProfile], by_grain: bool) -> NDArray[np.float64]:
    """(logs,) how many times larger one channel is in each log than in the rest; 1 for the rest.

    The logs are parted where their magnitudes are furthest apart, and the smaller group is the odd one. A
    quiet log is small too, but its noise is not: with `by_grain`, only a ratio that the noise shares counts.
    """
    magnitude, grain = np.array([(channel.magnitude, channel.grain) for channel in channels]).T
    known = np.flatnonzero(np.isfinite(grain if by_grain else magnitude))
    ratios = np.ones(len(channels))
    if len(known) < 2:
        return ratios
    order = known[np.argsort(magnitude[known], kind="stable")]
    jumps = magnitude[order][1:] / magnitude[order][:-1]
    small, large = np.split(order, [int(np.argmax(jumps)) + 1])
    ratio = jumps.max()
    if by_grain:
        ratio = max(1.0, min(ratio, np.median(grain[large]) / np.median(grain[small])))
    if len(large) <= len(small):
        ratios[large] = ratio
    else:
        ratios[small] = 1 / ratio
    return ratios
