"""What one run holds, as `softgate inspect` shows it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.column_names import is_bookkeeping_name, is_command_name, is_trial_name, words
from softgate.components.logs.delay import apparent_delay
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.logs.folders import find_logs
from softgate.components.logs.ingest import channels
from softgate.components.logs.ingest.channels import match
from softgate.components.logs.ingest.missing import is_flag_name
from softgate.components.logs.ingest.rates import round_rate
from softgate.components.logs.ingest.resample import Recording, read_recording
from softgate.components.logs.ingest.rotations import continuous, describe_rotations, find_rotations
from softgate.components.logs.ingest.streams import Log, open_log
from softgate.components.logs.readers.table import Table, holds_numbers, listing
from softgate.components.logs.settings import HIGHEST_RATE_HZ, Hints
from softgate.edge.errors import InputError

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
    counts: bool
    """Whether it is a counter, a clock or a label."""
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
    reading: str
    """How that time is read."""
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
    episode: str | None
    """The column that labels episodes: as given, or else guessed from its name."""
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
    trial = episode or next(
        (n for stream in log.streams for n in stream.names if _labels_trials(stream, n)), None
    )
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
    found = LogSummary(log.formats, streams, names, [], [], trial, None, tuple(notes))
    return _with_roles(found, log, channels.select(log, sensors, "sensor", reserved), commands, episode)


def _labels_trials(table: Table, name: str) -> bool:
    if not is_trial_name(name) or pa.types.is_nested((column := table.column(name)).type):
        return False
    return 1 < sum(len(each.values) for each in pc.run_end_encode(column.drop_null()).chunks) < len(table) / 5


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
    times, units = recording.elapsed(rate_hz or 1.0), rows.table.units
    values, on_rotations = _continuous(recording, names, units, rate_hz or 1.0)
    summaries = {
        name: _channel(name, own, times, units.get(name, "").strip("()[] "), duration_s, recording)
        for name, own in zip(names, values.T, strict=True)
    }
    time, reading = (rows.clock.column, rows.clock.reading) if rows.clock else (None, "")
    title = table.title or Path(table.name).name
    notes = (*recording.notes, *on_rotations)
    if recording.doubt and not log.hints.rate_hz:  # or it would be offered as the control rate
        rate_hz = duration_s = None
    return StreamSummary(
        title, len(times), rate_hz, duration_s, time, reading, len(runs), holes, summaries, notes
    )


def _continuous(
    recording: Recording, names: Sequence[str], units: Mapping[str, str], rate_hz: float
) -> tuple[NDArray[np.float64], list[str]]:
    """(rows, names) with the rotations made continuous, and the notes that say which they are."""
    commands = [c for c, name in enumerate(names) if is_command_name(name)]
    sensors = [c for c in range(len(names)) if c not in commands]
    roles = (tuple(names[c] for c in own) for own in (sensors, commands))
    episodes = tuple(
        Episode("", recording.sensors[run.rows, sensors], recording.sensors[run.rows, commands])
        for run in recording.runs
    )
    corpus = Corpus(next(roles), next(roles), rate_hz, ((),) * len(sensors), episodes)
    corpus, values = replace(corpus, rotations=find_rotations(corpus, units, {})), recording.sensors
    if corpus.rotations:
        values = np.vstack(
            [np.c_[own.sensors, own.commands] for own in (continuous(e, corpus) for e in episodes)]
        )
        values = values[:, np.argsort(sensors + commands)]
    return values, describe_rotations(corpus)


def _channel(
    name: str,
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
        return ChannelSummary(None, None, len(values), unit, None, None, False, outline)
    finite, missing = values[rows], len(values) - len(rows)
    updates_hz = (1 + np.count_nonzero(np.diff(finite))) / duration_s if duration_s else None
    blank_rows = np.diff(rows, prepend=-1, append=len(values)).max() - 1
    gap_s = float(blank_rows * duration_s / len(values)) if duration_s else None
    counts = _is_bookkeeping(name, finite, times[rows] if duration_s else None)
    ends = float(finite.min()), float(finite.max())
    return ChannelSummary(*ends, missing, unit, updates_hz, gap_s, counts, outline)


def _is_bookkeeping(name: str, values: NDArray[np.float64], seconds: NDArray[np.float64] | None) -> bool:
    """By its steps, and with such a name by much less: a current `id` and an index finger are signals."""
    steps = np.diff(values)
    if len(steps) < 3 or np.mean(steps == 1) > 0.9:
        return len(steps) >= 3
    if is_bookkeeping_name(name) and name != "T":
        own = set(words(name))
        is_duration = bool(own & {"time", "dt", "elapsed"}) and values.min() >= 0
        return is_duration or bool(
            np.sum(steps < 0) < 0.1 * np.sum(steps > 0) or ("done" in own and np.ptp(values) == 1)
        )
    every = max(len(values) // 10, 1)
    paces = np.diff(values[::every]) / np.diff(
        np.arange(len(values))[::every] if seconds is None else seconds[::every]
    ).clip(1e-9)
    if seconds is None:  # a nameless row of an array may be its time
        return bool(np.all(steps > 0) and np.ptp(steps) < 1e-4 * steps.min())
    return any(np.allclose(paces, per_second, 0.01) for per_second in (1, 1e3, 1e6, 1e9))


def _why_no_signal(name: str, own: ChannelSummary, episode: str | None) -> str | None:
    if own.min == own.max:
        return "they never change"
    if own.counts or name == episode:
        return "they are clocks, counters or labels"
    return (
        "they say whether other columns are valid" if is_flag_name(name) and own.max in (1, 2, 192) else None
    )


def _with_roles(
    found: LogSummary, log: Log, sensors: list[str], patterns: Sequence[str], episode: str | None
) -> LogSummary:
    causes = {name: _why_no_signal(name, own, found.episode) for name, own in found.channels.items()}
    moving, notes = [name for name, cause in causes.items() if cause is None], found.notes
    for cause in dict.fromkeys(filter(None, causes.values())) if not sensors else ():
        own = [name for name in causes if causes[name] == cause]
        notes += (f"columns that are not suggested, since {cause}: {listing(own)}",)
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
        found,
        sensors=sensors,
        commands=commands,
        notes=notes,
        delay=delay and (delay.seconds, sensors[delay.sensor]),
    )
