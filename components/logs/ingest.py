"""From log files to a corpus at the control rate."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from softgate.components.logs import channels
from softgate.components.logs.clock import find_clock, is_time_name
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.logs.overlaps import Fingerprint, find_overlaps, fingerprints
from softgate.components.logs.readers.formats import read_table
from softgate.components.logs.readers.table import Table, listing
from softgate.components.logs.recording import Recording, read_recording
from softgate.components.logs.settings import (
    HIGHEST_RATE_HZ,
    HOLE_S,
    LOWEST_RATE_HZ,
    IngestSettings,
    TimeUnit,
)
from softgate.components.logs.store import spool
from softgate.components.logs.timeline import round_rate
from softgate.edge.errors import InputError

_is_no_log = re.compile(
    r"\.|~\$|__MACOSX$|(?:readme|licen[cs]e|copying|changelog|notes?)(?:\.txt)?$|thumbs\.db$|desktop\.ini$"
    r"|.*\.(?:md|rst|pdf|png|jpe?g|svg|mp4|html|py|ipynb|json|ya?ml|toml|dvc)$",
    re.IGNORECASE,
).match
_SET_RATE = "Give the control rate with --rate, or ingest.rate_hz in params.yaml."


def find_logs(paths: Sequence[Path]) -> list[Path]:
    """The files given, and those in the folders given, less hidden files and notes. Sorted."""
    found: set[Path] = set()
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Give the path of a log, or of a folder of logs.")
        logs = list(_walk(path, frozenset())) if path.is_dir() else [path]
        if not logs:
            raise InputError(f"{path} holds no logs. Put CSV or Parquet files in it.")
        found.update(logs)
    return sorted(found)


class LabelReader(Protocol):
    """Sees each log once, while it is in memory."""

    column: str | None
    """It holds labels, and so is no channel."""

    def read(
        self, path: Path, table: Table, recording: Recording, episodes: Sequence[Episode], rate_hz: float
    ) -> None: ...


class _Summary(NamedTuple):
    """What is kept of a recording."""

    name: str
    rows: int
    timed: bool
    rate_hz: float | None
    notes: tuple[str, ...]

    @classmethod
    def of(cls, log: Recording) -> "_Summary":
        return cls(log.name, len(log.sensors), log.seconds is not None, log.rate_hz, log.notes)


class _Reader:
    """Reads each log with the channels of the first, in that log's order."""

    def __init__(self, settings: IngestSettings, root: Path | None, labels: str | None) -> None:
        self.settings, self.root, self.labels = settings, root, labels
        self.first = ""
        self.sensors: list[str] = []
        self.commands: list[str] = []

    def read(self, path: Path) -> tuple[Table, Recording]:
        settings, table = self.settings, read_table(path, _name(path, self.root))
        clock = find_clock(
            table, settings.time, settings.time_unit, settings.rate_hz, settings.sensors + settings.commands
        )
        episode = channels.require(table, settings.episode, "episode") if settings.episode else None
        labels = channels.find(table, self.labels) if self.labels else None
        sensors, commands = _choose(
            table, settings, [n for n in (clock and clock.column, episode, labels) if n]
        )
        if not self.first:
            self.first, self.sensors, self.commands = table.file.name, sensors, commands
        sensors = _in_order(sensors, table.file.name, self.sensors, self.first)
        commands = _in_order(commands, table.file.name, self.commands, self.first)
        return table, read_recording(table, sensors, commands, clock, episode, settings.hole_s)


def ingest_logs(
    paths: Sequence[Path],
    settings: IngestSettings,
    root: Path | None = None,
    scratch: Path | None = None,
    labels: LabelReader | None = None,
) -> Corpus:
    """Read files, or folders of them. Messages and `Episode.source` name each relative to `root`.

    One log is in memory at a time. The episodes lie in nameless files in `scratch`, as `spool` describes.
    """
    logs = find_logs(paths)
    if not logs:
        raise InputError("No logs were given. Give the path of a log, or of a folder of logs.")
    reader = _Reader(settings, root, labels.column if labels else None)
    rate_hz = settings.rate_hz or _common_rate([_Summary.of(reader.read(path)[1]) for path in logs])
    summaries: list[_Summary] = []
    prints: list[Fingerprint] = []

    def episodes_of(path: Path) -> list[Episode]:
        table, recording = reader.read(path)
        summaries.append(_Summary.of(recording))
        prints.extend(fingerprints(recording))
        episodes = recording.episodes(rate_hz)
        if labels:
            labels.read(path, table, recording, episodes, rate_hz)
        return episodes

    episodes = spool(chain.from_iterable(map(episodes_of, logs)), scratch)
    return Corpus(
        sensors=tuple(reader.sensors),
        commands=tuple(reader.commands),
        rate_hz=rate_hz,
        sentinels=_sentinels(settings, reader.sensors),
        episodes=episodes,
        overlaps=find_overlaps(prints),
        notes=_gather_notes(summaries, rate_hz),
    )


def read_episodes(
    path: Path,
    sensors: Sequence[str],
    commands: Sequence[str],
    rate_hz: float,
    time: str | None = None,
    episode: str | None = None,
    *,
    time_unit: TimeUnit | None = None,
    hole_s: float = HOLE_S,
) -> list[Episode]:
    """One log with exactly these channels, in this order. Without a time column, each row is one tick."""
    table = read_table(path, str(path))
    sensors = [channels.require(table, name, "sensor") for name in sensors]
    commands = [channels.require(table, name, "command") for name in commands]
    label = channels.require(table, episode, "episode") if episode else None
    clock = find_clock(table, time, time_unit, rate_hz, [*sensors, *commands])
    return read_recording(table, sensors, commands, clock, label, hole_s).episodes(rate_hz)


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Links are followed, save those that lead back up."""
    if (real := folder.resolve()) in above:
        return
    try:
        entries = [path for path in folder.iterdir() if not _is_no_log(path.name)]
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}. Check its permissions.") from error
    for path in entries:
        yield from _walk(path, above | {real}) if path.is_dir() else [path]


def _name(path: Path, root: Path | None) -> str:
    if root is not None and path.absolute().is_relative_to(root.absolute()):
        path = path.absolute().relative_to(root.absolute())
    return os.fsencode(path.as_posix()).decode(errors="replace")


def _choose(table: Table, settings: IngestSettings, reserved: list[str]) -> tuple[list[str], list[str]]:
    if reserved:  # a second clock is no sensor either, unless it is asked for by name
        named = settings.sensors + settings.commands
        reserved = reserved + [n for n in table.names if len(n) > 1 and n not in named and is_time_name(n)]
    sensors = channels.select(table, settings.sensors, "sensor", reserved)
    commands = channels.select(table, settings.commands, "command", reserved)
    if both := [name for name in sensors if name in commands]:
        raise InputError(
            f"{table.file.name}: {listing(both)} would be both sensor and command. Its columns are "
            f"{listing(table.names)}. Narrow the patterns so that each column has one role."
        )
    return sensors, commands


def _in_order(own: list[str], log: str, wanted: list[str], first_log: str) -> list[str]:
    """This log's names for the first log's channels."""
    if set(own) == set(wanted):
        return wanted
    by_fold = {name.casefold(): name for name in own}
    folded = [name.casefold() for name in wanted]
    if len(by_fold) == len(own) and sorted(by_fold) == sorted(folded):
        return [by_fold[name] for name in folded]
    lacking = [name for name in wanted if name not in own]
    if not lacking:
        log, first_log, lacking = first_log, log, [name for name in own if name not in wanted]
    raise InputError(
        f"{log}: the column {listing(lacking)} is missing, which {first_log} has. Every log needs the same "
        "channels: narrow the patterns, or leave one of the logs out."
    )


def _common_rate(recordings: list[_Summary]) -> float:
    for recording in recordings:
        if not recording.timed:
            raise InputError(
                f"{recording.name} has no column with an obvious name for time, so its rate is unknown. "
                f"{_SET_RATE} Or name the time column with --time, or ingest.time."
            )
    rated = sorted(((r.rate_hz, r.rows, r.name) for r in recordings if r.rate_hz), key=lambda r: r[0])
    if not rated:
        raise InputError(f"{recordings[0].name}: too little data to show a rate. Record a longer log.")
    rows = np.cumsum([count for _, count, _ in rated])
    rate_hz, _, typical = rated[int(np.searchsorted(rows, rows[-1] / 2))]
    for other_hz, count, name in rated:
        if count >= 20 and not 0.8 < other_hz / rate_hz < 1.25:
            raise InputError(
                f"{name} is logged at {round_rate(other_hz):g} Hz and {typical} at "
                f"{round_rate(rate_hz):g} Hz. {_SET_RATE}"
            )
    if not LOWEST_RATE_HZ <= round_rate(rate_hz) <= HIGHEST_RATE_HZ:
        raise InputError(
            f"{typical} is logged at {round_rate(rate_hz):g} Hz, outside {LOWEST_RATE_HZ:g} to "
            f"{HIGHEST_RATE_HZ:g} Hz. {_SET_RATE} If its time is misread, set ingest.time_unit."
        )
    return round_rate(rate_hz)


def _sentinels(settings: IngestSettings, sensors: list[str]) -> tuple[tuple[float, ...], ...]:
    declared = settings.sentinels if isinstance(settings.sentinels, dict) else {"*": settings.sentinels}
    lists = channels.by_channel(declared, sensors, "ingest.sentinels")
    return tuple(tuple(sorted({value for values in lists[name] for value in values})) for name in sensors)


def _gather_notes(recordings: list[_Summary], rate_hz: float) -> tuple[str, ...]:
    logs = defaultdict(list)
    for recording in recordings:
        for note in recording.notes:
            logs[note].append(recording.name)
        if recording.rate_hz and abs(recording.rate_hz / rate_hz - 1) > 0.05:
            logs[f"brought from {recording.rate_hz:.3g} Hz to {rate_hz:g} Hz"].append(recording.name)
    return tuple(
        f"{names[0]}{f' and {len(names) - 1} more' if names[1:] else ''}: {note}"
        for note, names in logs.items()
    )
