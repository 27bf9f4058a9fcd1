"""The measurements of each channel in each log that validation sets limits on."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Corpus, Episode, held_values, walk
from softgate.edge.model.freshness import fresh_readings

# A channel counts as moving during a hold if it covers this share of its usual range.
_MOVING = 0.25
_FLICKER = 2.5  # of a sensor's smallest step
_FEWEST_FOR_SCALE = 20
_SAMPLED_TICKS, _SAMPLED_WINDOWS = 100_000, 16
_MOST_VALUES = 8_000_000

# One short episode may lose a marker from start to end without the rig being at fault.
_SHORT_LOG_S = 3.0
_SHORT_LOG_TICKS = 10
# Commands have no noise to tell a gentle experiment from another unit, so their ratio counts for less.
_COMMAND_LENIENCY = 10.0
_FEW_SWINGS, _FEWEST_STRETCHES = 0.1, 3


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
    """For some of the windows in which it changed, each one shortest hold long: whether it went both up and down."""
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
    parts = np.split(values, np.flatnonzero(np.diff(windows)) + 1)
    flicker = _FLICKER * np.abs(np.diff(values)).min()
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

    The logs are divided where their magnitudes are furthest apart, and the smaller group is the odd one. A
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


@dataclass(frozen=True)
class Finding:
    """One channel in one log, as validation checks it. A measure that does not apply is NaN, which passes."""

    log: str
    channel: str
    readings: float = math.nan
    spread: float = math.nan
    """Highest reading less lowest, over all logs."""
    level: float = math.nan
    gap_s: float = math.nan
    gap_from_s: float = math.nan
    stuck_s: float = math.nan
    stuck_from_s: float = math.nan
    scale_ratio: float = math.nan
    """At least 1."""
    magnitude: float = math.nan
    usual_magnitude: float = math.nan
    usual_log: str = ""


def _is_coarse(channels: Sequence[ChannelProfile]) -> bool:
    """Whether long holds are usual for a sensor, as for a switch or a coarse thermometer."""
    swings = [swung for each in channels for swung in each.swings]
    return len(swings) >= _FEWEST_STRETCHES and sum(swings) <= _FEW_SWINGS * len(swings)


def tabulate(corpus: Corpus, profile: Profile, may_be_constant: Collection[str]) -> list[Finding]:
    """For each channel, a row for all logs together and then one for each log."""
    logs, rate_hz = profile.logs, corpus.rate_hz
    everywhere = logs[0].name + (f" and all {len(logs) - 1} other logs" if logs[1:] else "")
    long_enough = max(_SHORT_LOG_S * rate_hz, _SHORT_LOG_TICKS)
    findings, turns = [], {c: each.period for each in corpus.rotations if each.period for c in each.channels}
    for index, name in enumerate(corpus.sensors + corpus.commands):
        is_sensor = index < len(corpus.sensors)
        must_move = is_sensor and name not in may_be_constant
        channels = [log.channels[index] for log in logs]
        values = sum(channel.values for channel in channels)
        # A sensor whose only values are leading zeros has no fresh reading, and so no lowest or highest.
        seen = [end for c in channels for end in (c.low, c.high) if not math.isnan(end)] or [0.0]
        spread = max(seen) - min(seen) if must_move and values else math.nan
        findings.append(Finding(everywhere, name, readings=values, spread=spread, level=seen[0]))
        if not values or spread == 0:
            continue  # each log would only repeat that

        ratios, brisk = scale_ratios(channels, by_grain=is_sensor), must_move and not _is_coarse(channels)
        if spread > turns.get(index, math.inf) or (not is_sensor and index in turns):
            ratios[:] = 1  # it goes on turning, and so is larger in a longer log
        sized = [k for k in np.flatnonzero(ratios == 1) if not math.isnan(channels[k].magnitude)]
        usual = sorted(sized, key=lambda k: channels[k].magnitude)[len(sized) // 2] if sized else 0
        for log, channel, ratio in zip(logs, channels, ratios, strict=True):
            findings.append(
                Finding(
                    log.name,
                    name,
                    readings=channel.values if log.ticks >= long_enough else math.nan,
                    gap_s=channel.gap.ticks / rate_hz if is_sensor and channel.values else math.nan,
                    gap_from_s=channel.gap.start / rate_hz,
                    stuck_s=channel.stuck.ticks / rate_hz if brisk else math.nan,
                    stuck_from_s=channel.stuck.start / rate_hz,
                    scale_ratio=max(1.0, max(ratio, 1 / ratio) / (1 if is_sensor else _COMMAND_LENIENCY)),
                    magnitude=channel.magnitude,
                    usual_magnitude=channels[usual].magnitude,
                    usual_log=logs[usual].name,
                )
            )
    return findings
