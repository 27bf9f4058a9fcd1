"""One run as it was saved: a file or several, as streams of rows that each have their own clock."""

import hashlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.column_names import is_counter_name, is_time_name, words
from softgate.components.logs.folders import log_name
from softgate.components.logs.ingest import channels, timestamps
from softgate.components.logs.ingest.timestamps import Clock, clock_columns, find_clock
from softgate.components.logs.readers import recorder
from softgate.components.logs.readers.csv import is_value
from softgate.components.logs.readers.files import LogFile, check_shape
from softgate.components.logs.readers.formats import read_file
from softgate.components.logs.readers.table import Stamps, Table, holds_numbers, listing
from softgate.components.logs.settings import Hints
from softgate.edge.errors import InputError

# Of the search for interleaved sources.
_ROWS, _FEWEST_ROWS, _CHANGING, _TURNS = 2000, 20, 0.8, 5
_SOURCE_WORDS = {"id", "marker", "sensor", "body", "channel", "device", "node"}

_DATED_S = 1e8  # a later origin is a date, and not a clock that starts with each trial

_PER_UNIT = 1e6  # keys that agree within a microsecond are one moment
_COARSE_CLOCK = 0.2
_SLACK_S = 1.0


def refuse_interleaved(table: Table, labels: Sequence[str]) -> None:
    """Refuse rows that take turns among several sources, such as markers: as one channel they would be nonsense.

    The sign is a column of text, or of whole numbers with a name such as `id`, that keeps changing among a few values.
    """
    for name, whole in zip(table.names, table.columns, strict=True):
        numbered = pa.types.is_integer(whole.type) and _SOURCE_WORDS.issuperset(words(name))
        if name in labels or not (numbered or pa.types.is_string(whole.type)):
            continue
        keys = whole[:_ROWS].drop_null()
        if len(keys) >= _FEWEST_ROWS and _TURNS * len(sources := pc.unique(keys)) <= len(keys):
            cells = keys.to_pylist()
            changing = sum(a != b for a, b in pairwise(cells)) > _CHANGING * len(cells)
            if changing and (numbered or not is_value(cells[0].strip())):
                among = listing(list(map(str, sources.to_pylist())))
                raise InputError(
                    f"{table.name}: its rows take turns among {among} in the column {name!r}. Give each its own "
                    "columns, or a file of its own."
                )


def stack_trials(tables: Sequence[Table]) -> list[Table]:
    """Join tables with the same columns end to end as trials, unless their clocks show that they ran together."""
    groups: dict[tuple[tuple[str, ...], bool], list[Table]] = {}
    for table in tables:
        groups.setdefault((table.names, table.stamps is None), []).append(table)
    return [each for own in groups.values() for each in (own if _stay_apart(own) else [_stacked(own)])]


def _stay_apart(tables: Sequence[Table]) -> bool:
    dated = (each.stamps for each in tables if each.stamps and each.stamps.origin_s > _DATED_S)
    spans = sorted((stamps.origin_s, stamps.origin_s + stamps.seconds[-1]) for stamps in dated)
    return len(tables) == 1 or any(start < (first + end) / 2 for (first, end), (start, _) in pairwise(spans))


def _stacked(tables: Sequence[Table]) -> Table:
    first, starts = tables[0], [0, *accumulate(map(len, tables[:-1]))]
    stamps, own = None, [each.stamps for each in tables if each.stamps]
    if own:
        seconds = np.concatenate([each.seconds + (each.origin_s - own[0].origin_s) for each in own])
        stamps = Stamps(own[0].source, seconds, own[0].origin_s)

    def locate(row: int) -> str:
        index = bisect_right(starts, row) - 1
        other = tables[index].name != first.name
        return f"then {tables[index].name}, " * other + tables[index].locate(row - starts[index])

    notes = [*dict.fromkeys(note for each in tables for note in each.notes)]
    return replace(
        first,
        columns=tuple(_end_to_end(tables, index) for index in range(len(first.names))),
        locate=locate,
        notes=(*notes, f"parts with the same columns that are read as trials: {len(tables)}"),
        stamps=stamps,
        trials=tuple(
            start + row for start, each in zip(starts, tables, strict=True) for row in (0, *each.trials)
        )[1:],
    )


def _end_to_end(tables: Sequence[Table], index: int) -> pa.ChunkedArray:
    columns = [each.columns[index] for each in tables]
    if len({(each.columns[index].type, each.decimal_mark) for each in tables}) > 1:
        if all(map(holds_numbers, columns)):
            return pa.chunked_array([each.numbers(each.names[index]) for each in tables])
        if len({column.type for column in columns}) > 1:
            columns = [column.cast(pa.string()) for column in columns]
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)


class _Piece(NamedTuple):
    """One stream's rows between two restarts, in order."""

    rows: NDArray[np.int64]
    keys: NDArray[np.int64]


def join(
    name: str,
    streams: Sequence[Table],
    clocks: Sequence[Clock | None],
    columns: Sequence[str],
    labels: Sequence[str],
    hints: Hints,
) -> tuple[Table, Clock | None]:
    """Streams with their own clocks as one table, with a row for each moment at which any has a sample.

    Nothing is interpolated or moved. A cell is blank where its stream has no sample.
    """
    timed = [clock for clock in clocks if clock]
    on_time = len(timed) == len(clocks) and _meet(timed)
    if on_time:
        key, keys = "time", [clock.seconds + (clock.origin_s - timed[0].origin_s) for clock in timed]
    else:
        key, keys = _counters(name, streams, timed)
    pieces = [_pieces(stream, own) for stream, own in zip(streams, keys, strict=True)]
    if len(counts := {len(own) for own in pieces}) > 1:
        raise InputError(
            f"{name}: {key} starts again {min(counts) - 1} times in one stream and {max(counts) - 1} times in "
            "another, so they cannot be joined. Save each run apart."
        )
    moments = [np.unique(np.concatenate([each.keys for each in own])) for own in zip(*pieces, strict=True)]
    starts, merged = np.cumsum([0, *map(len, moments)]), np.concatenate(moments) / _PER_UNIT
    check_shape(name, len(merged), len(columns))

    joined: dict[str, pa.ChunkedArray] = {}
    seconds = merged if on_time else None
    for stream, clock, own in zip(streams, clocks, pieces, strict=True):
        latest, fresh = map(np.concatenate, zip(*map(_latest, own, moments), strict=True))
        for column in stream.names:
            if column in columns:
                joined[column] = pa.chunked_array([np.where(fresh, stream.numbers(column)[latest], np.nan)])
            elif column in labels:
                joined.setdefault(column, stream.column(column).take(latest))
        if seconds is None and clock:
            spans = (slice(*ends) for ends in pairwise(starts))
            seconds = np.concatenate(
                [_times(merged[at], fresh[at], clock.seconds[latest[at]]) for at in spans]
            )
    if seconds is None and hints.rate_hz:
        seconds = (merged - merged[0]) / (
            np.nan_to_num(timestamps.usual_step(merged), nan=1.0) * hints.rate_hz
        )

    notes = [note for own in (*(s.notes for s in streams), *(c.notes for c in timed)) for note in own]
    if swapped := sum(int(np.sum(np.diff(piece.rows) < 0)) for own in pieces for piece in own):
        notes.append(f"rows out of order were sorted by {key}: {swapped}")
    if repeated := sum(int(np.sum(np.diff(piece.keys) == 0)) for own in pieces for piece in own):
        notes.append(f"repeated rows that count once: {repeated}")
    table = Table(
        replace(streams[0].file, name=name),
        tuple(joined),
        tuple(joined.values()),
        locate=lambda row: f"at {key} {merged[row]:g}",
        notes=(*dict.fromkeys(notes), f"streams that are joined on {key}: {len(streams)}"),
        trials=tuple(starts[1:-1].tolist()),
    )
    return table, None if seconds is None else Clock(key, seconds - seconds[0])


def _meet(clocks: Sequence[Clock]) -> bool:
    """Whether each overlaps the longest. One sample alone may come long before, as a latched command does."""
    spans = [
        clock.origin_s + np.array([np.nanmin(clock.seconds), np.nanmax(clock.seconds)]) for clock in clocks
    ]
    first, last = max(spans, key=np.ptp)
    return all(start <= last + _SLACK_S and (end >= first - _SLACK_S or start == end) for start, end in spans)


def _counters(
    name: str, streams: Sequence[Table], timed: Sequence[Clock]
) -> tuple[str, list[NDArray[np.float64]]]:
    for column in filter(is_counter_name, streams[0].names):
        if all(column in stream.names and holds_numbers(stream.column(column)) for stream in streams):
            values = [stream.numbers(column) for stream in streams]
            paces = [
                c.seconds[-1] / np.ptp(each) for c, each in zip(timed, values, strict=False) if np.ptp(each)
            ]
            # Counters that run at different rates only number their own stream's rows.
            own_rows = len(timed) == len(streams) and paces and max(paces) > 1.1 * min(paces)
            if not own_rows and all(np.sum(np.diff(each) > 0) >= 0.9 * (len(each) - 1) for each in values):
                return column, values
    one_file = len({stream.name for stream in streams}) == 1
    if one_file and len(timed) < len(streams) and len(set(map(len, streams))) == 1:
        return "row", [np.arange(len(stream), dtype=np.float64) for stream in streams]
    cause = (
        "their clocks do not overlap" if len(timed) == len(streams) else "not all of them have a time column"
    )
    raise InputError(
        f"{name}: the channels lie in {len(streams)} streams that cannot be joined, since {cause} and they share "
        "no counter. Give them a common clock or a column such as frame, and name it with --time or ingest.time."
    )


def _pieces(stream: Table, keys: NDArray[np.float64]) -> list[_Piece]:
    rows = np.flatnonzero(np.isfinite(keys))
    if not len(rows):
        raise InputError(f"{stream.name}: no row has a time. Fill the column in, or remove it.")
    starts = timestamps.find_restarts(keys[rows]) | np.isin(rows, stream.trials)
    pieces = []
    for own in np.split(rows, np.flatnonzero(starts[1:]) + 1):
        own = own[np.argsort(keys[own], kind="stable")]
        moments = keys[own]
        if np.sum(np.diff(moments) == 0) > _COARSE_CLOCK * len(own) and np.ptp(moments):
            moments = timestamps.spread_stamps(moments, timestamps.usual_step(moments))
        pieces.append(_Piece(own, np.rint(moments * _PER_UNIT).astype(np.int64)))
    return pieces


def _latest(piece: _Piece, moments: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """(moments,) the stream's latest row, and whether it is of that very moment."""
    places = np.maximum(np.searchsorted(piece.keys, moments, side="right") - 1, 0)
    return piece.rows[places], piece.keys[places] == moments


def _times(
    counts: NDArray[np.float64], known: NDArray[np.bool_], seconds: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The time of each count, from the one stream that has both."""
    known = known & np.isfinite(seconds)
    return timestamps.extended(counts, counts[known], seconds[known])


@dataclass(frozen=True)
class StreamRows:
    """The streams that hold the chosen columns, as one table."""

    name: str
    digest: str
    """Of the files' bytes, and of the streams whose rows these are."""
    table: Table
    clock: Clock | None


@dataclass(frozen=True)
class Log:
    files: tuple[LogFile, ...]
    formats: tuple[str, ...]
    streams: tuple[Table, ...]
    notes: tuple[str, ...]
    hints: Hints

    @property
    def name(self) -> str:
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
        seconds = [name for name in shared if len(name) > 1 and name not in named and is_time_name(name)]
        return list(dict.fromkeys(found + counters + (seconds if timed else [])))

    def rows(
        self, columns: Sequence[str], labels: Sequence[str] = (), only: Table | None = None
    ) -> StreamRows:
        """`columns` hold numbers; a label holds until its stream gives another."""
        used = [only] if only else [each for each in self.streams if not set(columns).isdisjoint(each.names)]
        extra = [name for name in labels if not any(name in stream.names for stream in used)]
        used += [stream for stream in self.streams if not set(extra).isdisjoint(stream.names)]
        clocks = [find_clock(stream, self.hints, columns, self._pace(stream, columns)) for stream in used]
        for stream in used:
            refuse_interleaved(stream, labels)
        table, clock = (
            join(self.name, used, clocks, columns, labels, self.hints) if used[1:] else (used[0], clocks[0])
        )
        parts = sorted(file.digest for file in self.files) + sorted(s.title for s in used if s.title)
        digest = hashlib.sha256("\n".join(parts).encode()).hexdigest() if parts[1:] else parts[0]
        return StreamRows(self.name, digest, replace(table, notes=self.notes + table.notes), clock)

    def _pace(self, stream: Table, columns: Sequence[str]) -> Clock | None:
        """The fullest stream's clock, for a sparser one."""
        fullest = max(self.streams, key=len)
        if len(fullest) > len(stream) and not stream.stamps:
            with suppress(InputError):  # it is reported if that stream is used
                return find_clock(fullest, self.hints, columns)
        return None


def open_log(
    paths: Sequence[Path], hints: Hints, patterns: Sequence[str] = (), root: Path | None = None
) -> Log:
    """The files of one run. Messages name them relative to `root`. `patterns` are the columns that will be used."""
    files = [LogFile(log_name(path, root), path, hints.decimal, tuple(patterns)) for path in paths]
    formats, contents = zip(*map(read_file, files), strict=True)
    tables = [
        _prefixed(table, table.title if each.tables[1:] else file.name, patterns)
        for file, each in zip(files, contents, strict=True)
        for table in each.tables
    ]
    notes = tuple(dict.fromkeys(note for each in contents for note in each.notes))
    return Log(tuple(files), tuple(dict.fromkeys(formats)), _apart(stack_trials(tables), hints), notes, hints)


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
