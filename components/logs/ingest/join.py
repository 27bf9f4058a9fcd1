"""Joining tables: end to end as trials, or side by side as streams that ran together."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from softgate.components.logs.column_names import is_bookkeeping_name, is_counter_name
from softgate.components.logs.ingest import channels, runs
from softgate.components.logs.ingest.clocks import Clock, find_clock
from softgate.components.logs.ingest.rates import measure_rate
from softgate.components.logs.readers.files import check_shape
from softgate.components.logs.readers.table import Stamps, Table, holds_numbers, is_numeric
from softgate.components.logs.settings import Hints
from softgate.edge.errors import InputError

_DATED_S = 1e8  # a later origin is a date, and not a clock that starts with each trial

_PER_UNIT = 1e6  # keys that agree within a microsecond are one moment
_LOOP_ROWS = 50
_UNLIKE = 4.0  # standard deviations
_SLACK_S = 1.0


def stack_trials(tables: Sequence[Table], hints: Hints, patterns: Sequence[str]) -> list[Table]:
    """Join tables with the same columns end to end as trials, unless they are of different sensors."""
    groups: dict[tuple[tuple[str, ...], bool], list[Table]] = {}
    for table in tables:
        groups.setdefault((table.names, table.stamps is None), []).append(table)
    apart = (
        len(own) == 1 or _ran_together(own, hints) or _are_unlike(own, patterns) for own in groups.values()
    )
    return [
        each
        for own, stay in zip(groups.values(), apart, strict=True)
        for each in (own if stay else [_stacked(own)])
    ]


def _ran_together(tables: Sequence[Table], hints: Hints) -> bool:
    """Whether their dates overlap. Files that were given one by one may be copies, and are left to the split."""
    if tables[0].stamps is None and len({each.title for each in tables}) < len(tables):
        return False
    try:
        dated = [clock for each in tables if (clock := find_clock(each, hints)) and clock.origin_s > _DATED_S]
    except InputError:  # it is reported if they are used
        return False
    spans = sorted((clock.origin_s, clock.origin_s + np.nanmax(clock.seconds)) for clock in dated)
    return any(start < (first + end) / 2 for (first, end), (start, _) in pairwise(spans))


def _are_unlike(tables: Sequence[Table], patterns: Sequence[str]) -> bool:
    """Whether sheets or files with names of their own hold far different values, and are not asked for as one."""
    titles = {re.sub(r"\d+", "", each.title) for each in tables}
    names = [
        n
        for n in tables[0].names
        if not is_bookkeeping_name(n) and all(is_numeric(t.column(n)) for t in tables)
    ]
    if len(titles) < len(tables) or any(channels.match(each, names) for each in patterns if each != "*"):
        return False
    for name in names:
        values = [np.ma.masked_invalid(each.numbers(name)) for each in tables]
        means, spreads = np.array(
            [(each.mean(), each.std()) if each.count() else (0, 0) for each in values]
        ).T
        if np.ptp(means) > _UNLIKE * spreads.max() > 0:
            return True
    return False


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
        as_written=lambda name: None,
        trials=tuple(
            start + row for start, each in zip(starts, tables, strict=True) for row in (0, *each.trials)
        )[1:],
    )


def _end_to_end(tables: Sequence[Table], index: int) -> pa.ChunkedArray:
    columns = [each.columns[index] for each in tables]
    if len({(each.columns[index].type, each.decimal_mark) for each in tables}) > 1:
        columns = [each.column(each.names[index]) for each in tables]
        if all(map(holds_numbers, columns)):
            return pa.chunked_array([each.numbers(each.names[index]) for each in tables])
        if len({column.type for column in columns}) > 1:
            columns = [column.cast(pa.string()) for column in columns]
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)


class _Piece(NamedTuple):
    """One stream's rows between two restarts, in order."""

    rows: NDArray[np.int64]
    keys: NDArray[np.int64]
    coarse: NDArray[np.float64] | None
    """The stamps as they were logged, if rows share them."""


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
    pieces = [_pieces(stream, own, columns, on_time) for stream, own in zip(streams, keys, strict=True)]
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
        seconds = (merged - merged[0]) / (np.nan_to_num(runs.usual_step(merged), nan=1.0) * hints.rate_hz)

    notes = [note for own in (*(s.notes for s in streams), *(c.notes for c in timed)) for note in own]
    if swapped := sum(int(np.sum(np.diff(piece.rows) < 0)) for own in pieces for piece in own):
        notes.append(f"rows out of order were sorted by {key}: {swapped}")
    if repeated := sum(int(np.sum(np.diff(piece.keys) == 0)) for own in pieces for piece in own):
        notes.append(f"rows that repeat a {key} and count once: {repeated}")
    table = Table(
        replace(streams[0].file, name=name),
        tuple(joined),
        tuple(joined.values()),
        locate=lambda row: f"at {key} {merged[row]:g}",
        units={column: unit for stream in streams for column, unit in stream.units.items()},
        notes=(*dict.fromkeys(notes), f"streams that are joined on {key}: {len(streams)}"),
        trials=tuple(starts[1:-1].tolist()),
    )
    if seconds is None or not on_time:
        return table, None if seconds is None else Clock(key, seconds - seconds[0])
    fullest = max(pieces, key=lambda own: sum(len(piece.rows) for piece in own))
    rate = measure_rate([piece.coarse for piece in fullest if piece.coarse is not None], hints.rate_hz)
    return table, Clock(key, seconds - seconds[0], joined_s=timed[0].origin_s + seconds[0], coarse_rate=rate)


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


def _pieces(stream: Table, keys: NDArray[np.float64], columns: Sequence[str], on_time: bool) -> list[_Piece]:
    rows = np.flatnonzero(np.isfinite(keys))
    if not len(rows):
        raise InputError(f"{stream.name}: no row has a time. Name another time column with --time.")
    starts = runs.find_restarts(keys[rows]) | np.isin(rows, stream.trials)
    pieces, is_loop = [], on_time and len(rows) > _LOOP_ROWS
    for own in np.split(rows, np.flatnonzero(starts[1:]) + 1):
        moments = keys[own]
        if is_loop and (np.diff(moments) < 0).any() and runs.are_late([moments]):
            moments = runs.in_file_order(moments)
        order = np.argsort(moments, kind="stable")
        own, moments = own[order], moments[order]
        coarse = None
        if step := runs.coarseness([moments]):
            coarse, moments = moments, runs.spread_stamps(moments, step)
        elif is_loop and len(tied := np.flatnonzero(np.diff(moments) == 0)):
            # Rows of a loop that share a stamp are one moment only if they say the same.
            values = stream.matrix([name for name in stream.names if name in columns])
            differ = (np.abs(values[own[tied]] - values[own[tied + 1]]) > 0).any(axis=1)
            new = ~np.isin(np.arange(len(own)) - 1, tied[~differ])
            moments = runs.in_file_order(moments[new])[np.cumsum(new) - 1]
        pieces.append(_Piece(own, np.rint(moments * _PER_UNIT).astype(np.int64), coarse))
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
    return runs.extended(counts, counts[known], seconds[known])
