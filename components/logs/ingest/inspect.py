"""What one run holds, as `softgate inspect` shows it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.column_names import is_command_name, is_counter_name
from softgate.components.logs.episodes import Episode, filled
from softgate.components.logs.folders import find_logs
from softgate.components.logs.ingest import channels
from softgate.components.logs.ingest.channels import match
from softgate.components.logs.ingest.resample import Recording, read_recording
from softgate.components.logs.ingest.streams import Log, open_log
from softgate.components.logs.ingest.timestamps import round_rate
from softgate.components.logs.readers.table import Table, holds_numbers, listing
from softgate.components.logs.settings import HIGHEST_RATE_HZ, Hints
from softgate.edge.errors import InputError

# Of the apparent delay, which `softgate inspect` shows and no model uses.
_LONGEST_S, _MOST_LAGS = 1.0, 200
_MOST_TICKS, _MOST_CHANNELS = 20_000, 32
_LEAST_SHARE, _NEARLY_AS_CLEAR = 0.3, 0.95
_LEAST_PEAK = 0.02
_RIDGE = 1e-6

_NO_HINTS = Hints()
_SPANS = 1500  # in a channel's outline


def patterns_for(chosen: Sequence[str], names: Sequence[str]) -> list[str]:
    """A few patterns for `softgate init` that select `chosen` among `names`, and nothing else. None holds a comma."""
    patterns: list[str] = []
    wanted, covered = set(chosen), set[str]()
    for name in chosen:
        if name in covered:
            continue
        cuts = (found.start() for found in re.finditer(r"(?<=[/._:\[ ])|(?<=\D)(?=\d)", name))
        globs = (f"{_literal(name[:cut])}*" for cut in cuts)
        fitting = (
            glob for glob in globs if len(found := match(glob, names)) > 1 and wanted.issuperset(found)
        )
        patterns.append(next(fitting, _literal(name) if "," in name else name))
        covered.update(match(patterns[-1], names))
    return patterns


def _literal(text: str) -> str:
    return re.sub(r"[,*?]", "?", text)


class Delay(NamedTuple):
    seconds: float
    sensor: int


def apparent_delay(episode: Episode, rate_hz: float) -> Delay | None:
    """The lag at which the commands best explain a sensor: its dead time, and most of its settling time.

    It is the shortest lag among the best explained sensors. If no sensor's level is explained, their rates of change
    are tried.
    """
    part = episode.cut(0, _MOST_TICKS)
    commands, sensors = (_scaled(each[:, :_MOST_CHANNELS]) for each in (part.commands, part.sensors))
    most = min(max(round(_LONGEST_S * rate_hz), 5), len(part) // 5)
    if len(part) - most < 20 * (commands.shape[1] + 1):
        return None
    lags = np.unique(np.linspace(0, most, _MOST_LAGS).round().astype(int))
    for targets in (sensors, np.diff(sensors, axis=0, prepend=sensors[:1])):
        shares = np.array(
            [_explained(commands[most - lag : len(part) - lag], targets[most:]) for lag in lags]
        )
        best = shares.max(axis=0)
        if best.max() >= _LEAST_SHARE:
            # Several commands at one frequency explain a sensor as well at any lag.
            peaked = best - shares.min(axis=0) > _LEAST_PEAK
            if not len(clear := np.flatnonzero(peaked & (best >= _NEARLY_AS_CLEAR * best.max()))):
                return None
            sensor = min(clear, key=lambda each: (shares[:, each].argmax(), -best[each]))
            return Delay(lags[shares[:, sensor].argmax()] / rate_hz, int(sensor))
    return None


def _scaled(values: NDArray[np.float64]) -> NDArray[np.float64]:
    values = filled(np.where(np.abs(values) < 1e38, values, np.nan))
    return (values - values.mean(axis=0)) / np.where((std := values.std(axis=0)) > 0, std, 1.0)


def _explained(inputs: NDArray[np.float64], targets: NDArray[np.float64]) -> NDArray[np.float64]:
    """(targets,) the share of each one's variance that a linear fit explains."""
    inputs, targets = inputs - inputs.mean(axis=0), targets - targets.mean(axis=0)
    gram, cross = inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1]), inputs.T @ targets
    return (cross * np.linalg.solve(gram, cross)).sum(axis=0) / (np.square(targets).sum(axis=0) + _RIDGE)


@dataclass(frozen=True)
class ChannelSummary:
    min: float | None
    max: float | None
    missing: int
    """Rows of its stream with no finite value."""
    unit: str
    updates_hz: float | None
    """How often its value changes."""
    gap_s: float | None
    """The longest time with no value."""
    outline: NDArray[np.float64]
    """(spans, 3): the time, and the lowest and highest value, of each short span of the log."""


@dataclass(frozen=True)
class StreamSummary:
    title: str
    rows: int
    rate_hz: float | None
    duration_s: float | None
    """Operating time: holes are left out, and each row counts for one period."""
    time: str | None
    episodes: int
    holes_s: list[tuple[float, float]]
    """Each hole's start and length."""
    channels: dict[str, ChannelSummary]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class LogSummary:
    formats: tuple[str, ...]
    streams: list[StreamSummary]
    names: list[str]
    """The columns that a pattern could select."""
    sensors: list[str]
    commands: list[str]
    """Both as given, or else guessed from the names."""
    delay: tuple[float, str] | None
    """In seconds, and the sensor that shows it."""
    notes: tuple[str, ...]
    """What was repaired, inferred or left out."""

    @property
    def main(self) -> StreamSummary:
        return max(self.streams, key=lambda stream: stream.rows)

    @property
    def channels(self) -> dict[str, ChannelSummary]:
        return {name: channel for stream in self.streams for name, channel in stream.channels.items()}

    def to_json(self) -> dict[str, object]:
        return {
            "rows": self.main.rows,
            "rate_hz": self.main.rate_hz,
            "duration_s": self.main.duration_s,
            "channels": {
                n: {"min": c.min, "max": c.max, "missing": c.missing} for n, c in self.channels.items()
            },
        }


def inspect_log(
    paths: Sequence[Path], hints: Hints = _NO_HINTS, sensors: Sequence[str] = (), commands: Sequence[str] = ()
) -> LogSummary:
    """Summarise every column of numbers in one run, each stream at its own rate."""
    if hints.rate_hz is not None and not 0 < hints.rate_hz < np.inf:
        raise InputError(f"The rate is {hints.rate_hz:g} Hz. Give a positive number.")
    log = open_log(find_logs(paths), hints, [*sensors, *commands, "*"])
    reserved = log.clocks([*sensors, *commands])
    episode = log.episode_column()
    names = [name for name in log.names if name not in reserved and name != episode]
    numeric = {
        n for stream in log.streams for n in stream.names if n in names and holds_numbers(stream.column(n))
    }
    if not numeric:
        raise InputError(f"{log.name} has no numeric channels. Its columns are {listing(log.names)}.")
    streams = [
        _stream(log, each, numeric, episode) for each in log.streams if not numeric.isdisjoint(each.names)
    ]
    notes = [*log.notes]
    for stream in streams:
        notes += (f"{stream.title}: {note}" if streams[1:] else note for note in stream.notes)
    if text := [name for name in names if name not in numeric]:
        notes.append(f"columns that do not hold numbers: {listing(text)}")
    found = LogSummary(log.formats, streams, names, [], [], None, tuple(notes))
    return _with_roles(found, log, channels.select(log, sensors, "sensor", reserved), commands, episode)


def _stream(log: Log, table: Table, numeric: set[str], episode: str | None) -> StreamSummary:
    names, labels = [n for n in table.names if n in numeric], [n for n in table.names if n == episode]
    rows = replace(log, notes=()).rows(names, labels, only=table)
    recording = read_recording(rows, names, (), next(iter(labels), None), log.hints.hole_s)
    seconds, runs, rate_hz, duration_s, holes = recording.seconds, recording.runs, log.hints.rate_hz, None, []
    if seconds is None:
        duration_s = len(recording.sensors) / rate_hz if rate_hz else None
    elif recording.rate_hz:
        rate_hz = round_rate(recording.rate_hz)
        spans = (seconds[run.stop - 1] - seconds[run.start] for run in runs)
        duration_s = round(float(sum(spans)) + len(runs) / rate_hz, 6)
        holes = [
            (seconds[r.start - 1], seconds[r.start] - seconds[r.start - 1]) for r in runs if r.after_hole
        ]
    times = recording.elapsed(rate_hz or 1.0)
    summaries = {
        name: _channel(values, times, table.units.get(name, "").strip("()[] "), duration_s, recording)
        for name, values in zip(names, recording.sensors.T, strict=True)
    }
    time = rows.clock.column if rows.clock else None
    title = table.title or Path(table.name).name
    return StreamSummary(
        title, len(times), rate_hz, duration_s, time, len(runs), holes, summaries, recording.notes
    )


def _channel(
    values: NDArray[np.float64],
    times: NDArray[np.float64],
    unit: str,
    duration_s: float | None,
    log: Recording,
) -> ChannelSummary:
    values = np.where(np.isfinite(values), values, np.nan)
    starts = np.union1d(np.arange(0, len(values), -(-len(values) // _SPANS)), [run.start for run in log.runs])
    outline = np.c_[times[starts], np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)]
    holes = np.searchsorted(starts, [run.start for run in log.runs if run.after_hole])
    outline = np.insert(outline, holes, np.nan, axis=0)
    if not len(rows := np.flatnonzero(~np.isnan(values))):
        return ChannelSummary(None, None, len(values), unit, None, None, outline)
    finite, missing = values[rows], len(values) - len(rows)
    updates_hz = (1 + np.count_nonzero(np.diff(finite))) / duration_s if duration_s else None
    blank_rows = np.diff(rows, prepend=-1, append=len(values)).max() - 1
    gap_s = float(blank_rows * duration_s / len(values)) if duration_s else None
    return ChannelSummary(float(finite.min()), float(finite.max()), missing, unit, updates_hz, gap_s, outline)


def _is_signal(name: str, stream: StreamSummary) -> bool:
    """It moves, and does not merely count the rows."""
    own = stream.channels[name]
    if own.min is None or own.max is None or own.min == own.max or is_counter_name(name):
        return False
    return not (own.max - own.min == stream.rows - 1 and np.all(np.diff(own.outline[:, 1]) > 0))


def _with_roles(
    found: LogSummary, log: Log, sensors: list[str], patterns: Sequence[str], episode: str | None
) -> LogSummary:
    moving = [name for stream in found.streams for name in stream.channels if _is_signal(name, stream)]
    commands = channels.select(
        log, patterns, "command", [name for name in log.names if name not in found.names]
    )
    commands = commands or [name for name in moving if is_command_name(name) and name not in sensors]
    sensors = sensors or [name for name in moving if name not in commands]
    delay, rate_hz = None, min(found.main.rate_hz or 0.0, HIGHEST_RATE_HZ)
    if sensors and commands and rate_hz:
        with suppress(InputError):  # streams that cannot be joined can still be shown
            labels = [episode] if episode else []
            recording = read_recording(
                log.rows(sensors + commands, labels), sensors, commands, episode, log.hints.hole_s
            )
            delay = apparent_delay(max(recording.episodes(rate_hz), key=len), rate_hz)
    return replace(
        found, sensors=sensors, commands=commands, delay=delay and (delay.seconds, sensors[delay.sensor])
    )
