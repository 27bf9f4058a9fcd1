"""One run as it was saved: a file or several, as streams of rows that each have their own clock."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from softgate.components.logs.column_names import is_counter_name, is_time_name
from softgate.components.logs.folders import log_name
from softgate.components.logs.ingest import channels
from softgate.components.logs.ingest.clocks import Clock, find_clock
from softgate.components.logs.ingest.join import join, stack_trials
from softgate.components.logs.ingest.missing import without_no_readings, without_unused_rows
from softgate.components.logs.ingest.series import split_series
from softgate.components.logs.ingest.time_columns import clock_columns
from softgate.components.logs.readers import recorder
from softgate.components.logs.readers.bag_parts import group_parts, read_parts
from softgate.components.logs.readers.cells import split_lists
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.formats import read_file
from softgate.components.logs.readers.table import (
    Table,
    listing,
    numbered_apart,
)
from softgate.components.logs.settings import Hints
from softgate.edge.errors import InputError


@dataclass(frozen=True)
class StreamRows:
    """The streams that hold the chosen columns, as one table."""

    name: str
    digest: str
    """Of the files' bytes, and of the streams whose rows these are."""
    table: Table
    clock: Clock | None
    codes: dict[str, tuple[float, ...]]
    """By column, the values that were found to mean "no reading"."""
    signals: tuple[str, ...]
    """Of the long tables of one signal each, whose columns of values are among the chosen."""
    parts: tuple[tuple[str, float], ...]
    """For a split bag, each file's digest if it were read alone, and its start in the clock's seconds."""
    stated_hz: float | None
    """The control rate, if the user gave it."""


@dataclass(frozen=True)
class Log:
    files: tuple[LogFile, ...]
    formats: tuple[str, ...]
    streams: tuple[Table, ...]
    notes: tuple[str, ...]
    hints: Hints
    part_starts_s: tuple[float, ...] = ()
    """If the files are the parts of a split bag, when each begins."""

    @property
    def name(self) -> str:
        if self.part_starts_s:
            return self.files[0].name
        return " + ".join(file.name for file in self.files)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for stream in self.streams for name in stream.names))

    def episode_column(self) -> str | None:
        """A recorder's log marks its episodes itself."""
        if self.hints.episode is None or self.formats == (recorder.FORMAT,):
            return None
        return channels.require(self, self.hints.episode, "episode")

    def clocks(self, named: Sequence[str]) -> list[str]:
        """The columns that serve as time, or as a counter that joins streams. Those in `named` are channels."""
        if self.hints.time and not any(stream.stamps for stream in self.streams):
            channels.require(self, self.hints.time, "time")
        found = [name for stream in self.streams for name in clock_columns(stream, self.hints.time, named)]
        shared = Counter(name for stream in self.streams for name in set(stream.names))
        counters = [name for name, count in shared.items() if count > 1 and name not in named]
        timed = found or any(stream.stamps for stream in self.streams)
        seconds = [name for name in shared if len(name) > 2 and name not in named and is_time_name(name)]
        return list(dict.fromkeys(found + counters + (seconds if timed else [])))

    def rows(
        self, columns: Sequence[str], labels: Sequence[str] = (), only: Table | None = None
    ) -> StreamRows:
        """`columns` hold numbers; a label holds until its stream gives another."""
        used = [only] if only else [each for each in self.streams if not set(columns).isdisjoint(each.names)]
        extra = [name for name in labels if not any(name in stream.names for stream in used)]
        used += [stream for stream in self.streams if not set(extra).isdisjoint(stream.names)]
        clocks = [find_clock(stream, self.hints, columns, self._pace(stream, columns)) for stream in used]
        titles, codes = sorted(each.title for each in used if each.title), dict[str, tuple[float, ...]]()
        signals = tuple(each.signal[1] for each in used if each.signal and each.signal[0] in columns)
        for index, stream in enumerate(used):
            own = [name for name in stream.names if name in columns]
            used[index], found = without_no_readings(stream, own, self.hints.sentinels)
            codes |= found
        table, clock = (
            join(self.name, used, clocks, columns, labels, self.hints) if used[1:] else (used[0], clocks[0])
        )

        def digest(files: Sequence[LogFile]) -> str:
            parts = sorted(file.digest for file in files) + titles
            return hashlib.sha256("\n".join(parts).encode()).hexdigest() if parts[1:] else parts[0]

        first_s = clock.origin_s + clock.joined_s if clock else 0.0
        parts = tuple(
            (digest([file]), at - first_s) for file, at in zip(self.files, self.part_starts_s, strict=False)
        )
        table = replace(table, notes=self.notes + table.notes)
        return StreamRows(
            self.name, digest(self.files), table, clock, codes, signals, parts, self.hints.rate_hz
        )

    def _pace(self, stream: Table, columns: Sequence[str]) -> Clock | None:
        """The fullest stream's clock, for a sparser one."""
        fullest = max(self.streams, key=len)
        if len(fullest) > len(stream) and not stream.stamps:
            with suppress(InputError):  # it is reported if that stream is used
                return find_clock(fullest, self.hints, columns)
        return None


def open_log(
    paths: Sequence[Path],
    hints: Hints,
    patterns: Sequence[str] = (),
    root: Path | None = None,
    labels: Sequence[str] = (),
) -> Log:
    """Read the files of one run. Messages name them relative to `root`.

    `patterns` are the columns that will be used. `labels` are columns that label rows, besides `hints.episode`.
    """
    labels, files, formats = [*labels, *filter(None, [hints.episode])], list[LogFile](), list[str]()
    tables, notes, starts = list[Table](), list[str](), list[float]()
    wanted = (*patterns, *filter(None, [hints.series, hints.time, hints.episode]))
    for parts in (groups := group_parts(paths)):
        own = [
            LogFile(log_name(path, root), path, hints.decimal, wanted if patterns else ()) for path in parts
        ]
        form, contents, starts = read_parts(own) if own[1:] else (*read_file(own[0]), [])
        read = [_tidied(own, labels) for each in contents.tables for own in _by_clock(each)]
        files, formats, notes, several = (
            files + own,
            [*formats, form],
            [*notes, *contents.notes],
            len(read) > 1,
        )
        del contents  # a long table is taken apart as it is split
        found = split_series(read, hints, labels)
        tables += (_prefixed(each, each.title if several else own[0].name, patterns) for each in found)
    streams = _apart(stack_trials(_by_signal(tables, patterns, hints, labels), hints, patterns), hints)
    starts = [] if groups[1:] else starts
    return Log(
        tuple(files),
        tuple(dict.fromkeys(formats)),
        streams,
        tuple(dict.fromkeys(notes)),
        hints,
        tuple(starts),
    )


def _by_clock(table: Table) -> list[Table]:
    """A table such as `Time, p, Time, x`, in which each channel has a time column before it, as one for each clock."""
    starts = [at for at, name in enumerate(table.names) if is_time_name(name) and name == table.names[0]]
    if all(table.columns[at].equals(table.columns[0]) for at in starts):
        kept = [at for at in range(len(table.names)) if at not in starts[1:]]
        return [
            replace(
                table,
                names=tuple(table.names[at] for at in kept),
                columns=tuple(table.columns[at] for at in kept),
            )
        ]
    tables = []
    for start, stop in pairwise([*starts, len(table.names)]):
        own = replace(
            table,
            names=table.names[start:stop],
            columns=table.columns[start:stop],
            as_written=lambda name: None,
        )
        timed = np.flatnonzero(own.columns[0].is_valid().to_numpy())
        tables += (
            [replace(own.head(timed[-1] + 1), title=f"{table.title} {own.names[-1]}".strip())]
            if len(timed)
            else []
        )
    return tables


def _tidied(table: Table, labels: Sequence[str]) -> Table:
    """With a column for each item of a list, no name twice, and no unused rows."""
    names, columns = list[str](), list[pa.ChunkedArray]()
    for name, column in zip(table.names, table.columns, strict=True):
        items = split_lists(column) if pa.types.is_string(column.type) and name not in labels else []
        names += [f"{name}[{index}]" for index in range(len(items))] or [name]
        columns += items or [column]
    apart = numbered_apart(names)
    repeated = [new for old, new in zip(names, apart, strict=True) if new != old]
    notes = table.notes + (f"columns whose name occurs before them: {listing(repeated)}",) * bool(repeated)
    return without_unused_rows(replace(table, names=tuple(apart), columns=tuple(columns), notes=notes))


def _by_signal(
    tables: Sequence[Table], patterns: Sequence[str], hints: Hints, labels: Sequence[str]
) -> list[Table]:
    """A long table of one signal takes that signal's name if it is asked for, or if others lie beside it."""
    several = len({each.signal[1] for each in tables if each.signal}) > 1

    def named(table: Table) -> Table:
        if table.signal is None:
            return table
        value, signal = (
            any(channels.match(pattern, [name]) for pattern in patterns) for name in table.signal
        )
        if not (several or signal > value):
            return table
        kept = [
            *clock_columns(table, hints.time),
            *filter(is_counter_name, table.names),
            *labels,
            table.signal[0],
        ]
        cleaned = without_no_readings(table, table.signal[:1], hints.sentinels).table
        own = cleaned.keeping([name for name in table.names if name in kept]).renamed(dict([table.signal]))
        return replace(own, signal=None)

    return list(map(named, tables))


def _prefixed(table: Table, source: str, patterns: Sequence[str]) -> Table:
    """The pattern `word:name` takes a column from the file, sheet or group whose own name holds that word."""
    new: dict[str, str] = {}
    for pattern in patterns:
        word, _, rest = pattern.partition(":")
        if (
            word
            and rest
            and word.casefold() in source.casefold()
            and not channels.match(pattern, table.names)
        ):
            new |= {name: f"{word}:{name}" for name in channels.match(rest, table.names)}
    return table.renamed(new)


def _apart(streams: Sequence[Table], hints: Hints) -> tuple[Table, ...]:
    """A name that several streams use gets each one's title before it, unless it is a clock's or a label's."""
    counts = Counter(name for stream in streams for name in set(stream.names))
    shared = {name for name, count in counts.items() if count > 1 and name not in (hints.time, hints.episode)}
    clashing = {name for name in shared if not is_time_name(name) and not is_counter_name(name)}
    return tuple(
        stream.renamed({name: f"{stream.title or Path(stream.name).stem}:{name}" for name in clashing})
        for stream in streams
    )
