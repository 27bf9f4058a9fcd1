"""What one run holds, as Softgate understands it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs import channels
from softgate.components.logs.delay import apparent_delay
from softgate.components.logs.finding import find_logs
from softgate.components.logs.log import Log, open_log
from softgate.components.logs.names import is_command_name, is_counter_name
from softgate.components.logs.readers.table import Table, holds_numbers, listing
from softgate.components.logs.recording import Recording, read_recording
from softgate.components.logs.settings import HIGHEST_RATE_HZ, Hints
from softgate.components.logs.timeline import round_rate
from softgate.edge.errors import InputError

_NO_HINTS = Hints()
_SPANS = 1500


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
