"""Giving each signal of a long table a column of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.column_names import is_counter_name, words
from softgate.components.logs.ingest import channels
from softgate.components.logs.ingest.clocks import find_clock
from softgate.components.logs.ingest.missing import is_flag_name, without_no_readings
from softgate.components.logs.ingest.rates import sample_rate
from softgate.components.logs.ingest.runs import extended
from softgate.components.logs.ingest.series_keys import (
    JUDGED_ROWS,
    PIECE_ROWS,
    codes_of,
    find_key,
    keys_in,
    value_column,
    with_signal,
)
from softgate.components.logs.ingest.ticks import keep_time
from softgate.components.logs.ingest.time_columns import clock_columns
from softgate.components.logs.readers.files import check_shape
from softgate.components.logs.readers.table import (
    Stamps,
    Table,
    holds_numbers,
    is_numeric,
    is_text,
    listing,
    printable,
)
from softgate.components.logs.settings import Hints

Floats = NDArray[np.float64]

_SAME_RATE, _MOST_CLASHES = 0.03, 0.01


def split_series(tables: list[Table], hints: Hints, labels: Sequence[str]) -> Iterator[Table]:
    """The tables, with each long one as streams. It empties the list, so that their rows are never in memory twice."""
    while tables:
        own = replace(hints, time=hints.time and channels.find(tables[0], hints.time))
        if find_key(tables[0], own, labels) is None:
            yield with_signal(tables.pop(0), labels)
        else:
            title, keys = tables[0].title, list[str]()
            groups = list(_groups([tables.pop(0)], own, labels, keys, ()))
            note = f"signals that are told apart by the column {listing(list(dict.fromkeys(keys)))}: {len(groups)}"
            first, *others = _streams(groups, own, labels, title)
            yield from (replace(first, notes=(*first.notes, note)), *others)


def _groups(
    holder: list[Table], hints: Hints, labels: Sequence[str], used: list[str], above: tuple[str, ...]
) -> Iterator[tuple[str, Table]]:
    """Each signal's name and rows. A signal may have several keys, such as a field and a device."""
    if (key := find_key(holder[0], hints, labels)) is None:
        yield ".".join(above), holder.pop()
        return
    used.append(key)
    table = holder.pop()
    at, keys = table.names.index(key), keys_in(table.columns[table.names.index(key)])
    check_shape(table.name, 0, len(keys))
    columns, counted = list(table.columns), is_text(table.columns[at])
    codes = codes_of(columns.pop(at), keys)
    columns += [pa.chunked_array([table.stamps.seconds])] if table.stamps else []
    trials = np.array(
        [np.bincount(codes[:row] + 1, minlength=len(keys) + 1)[1:] for row in (0, *table.trials)]
    ).T
    table, stamps, nameless = replace(table, columns=(), stamps=None), table.stamps, int(np.sum(codes < 0))
    pieces = [list[pa.ChunkedArray]() for _ in keys]
    while columns:
        for own, column in zip(pieces, _by_code(columns.pop(0).chunks, codes, len(keys)), strict=True):
            own.append(column)
    del codes, column
    notes = table.notes + (f"rows with no {key!r} that are left out: {nameless}",) * bool(nameless)
    names = tuple(name for name in table.names if name != key)
    for each, own_trials in zip(keys.to_pylist(), trials.tolist(), strict=True):
        own = pieces.pop(0)
        label = printable(each.strip()) if counted else f"{key}{each:.15g}"
        holder.append(
            Table(
                table.file,
                names,
                tuple(own[: len(names)]),
                locate=lambda row: f"sample {row + 1}",
                units=table.units,
                decimal_mark=table.decimal_mark,
                notes=notes,
                stamps=stamps and replace(stamps, seconds=own[-1].to_numpy()),
                trials=tuple(sorted(set(own_trials) - {0, len(own[0])})),
                named=table.named,
            )
        )
        del own
        yield from _groups(holder, hints, labels, used, (*above, label))


def _by_code(chunks: list[pa.Array], codes: NDArray[np.int16], count: int) -> list[pa.ChunkedArray]:
    """A column's rows for each code. It empties the list, and puts numbers in whole arrays, which can be freed."""
    kind, row, pieces = chunks[0].type, 0, [list[pa.Array]() for _ in range(count)]
    plain = pa.types.is_floating(kind) or (
        pa.types.is_primitive(kind) and not any(each.null_count for each in chunks)
    )
    sizes = sum(np.bincount(each + 1, minlength=count + 1) for each in np.array_split(codes, 64))
    arrays = [np.empty(size * plain, np.asarray(chunks[0][:0]).dtype) for size in np.asarray(sizes)[1:]]
    filled = [0] * count
    while chunks:
        chunk = chunks.pop(0)
        if len(chunk) > PIECE_ROWS:
            chunk, chunks[:0] = chunk[:PIECE_ROWS], [chunk[PIECE_ROWS:]]
        own, values = codes[row : row + len(chunk)], np.asarray(chunk) if plain else np.zeros(0)
        ends = np.cumsum(np.bincount(own + 1, minlength=count + 1))
        for code, rows in enumerate(np.split(np.argsort(own, kind="stable"), ends)[1:-1]):
            if plain:
                arrays[code][filled[code] : filled[code] + len(rows)] = values[rows]
                filled[code] += len(rows)
            elif len(rows):
                pieces[code].append(chunk.take(rows))
        row += len(chunk)
        pa.default_memory_pool().release_unused()
    return [
        pa.chunked_array([pa.array(a, kind)] if plain else p, kind)
        for a, p in zip(arrays, pieces, strict=True)
    ]


def _streams(groups: list[tuple[str, Table]], hints: Hints, labels: Sequence[str], title: str) -> list[Table]:
    """One stream for the signals that are scanned together, and one for each other. It empties the list."""
    fullest = max(range(len(groups)), key=lambda at: len(groups[at][1]))
    pace, streams = find_clock(groups[fullest][1], hints), list[Table]()
    # With no clock, a counter joins the signals if they share its values.
    heads = [table.head(JUDGED_ROWS) for _, table in groups[:2]] if pace is None else []
    counters = [
        name
        for name in filter(is_counter_name, groups[0][1].names)
        if heads[1:] and all(name in each.names and is_numeric(each.column(name)) for each in heads)
        if np.isin(heads[0].numbers(name), heads[1].numbers(name)).any()
    ]
    while groups:
        (key, table), is_fullest = groups.pop(0), len(streams) == fullest
        clock = pace if is_fullest else find_clock(table, hints, beside=pace)
        clocks, value = clock_columns(table, hints.time), value_column(table)
        shared = [n for n in table.names if n.casefold() in map(str.casefold, labels) or n in counters]
        numbers = [n for n in table.names if n not in (*clocks, *shared) and holds_numbers(table.column(n))]
        numbers = [
            n for n in numbers if not (is_counter_name(n) and pa.types.is_integer(table.column(n).type))
        ]
        value = value or ("state" if numbers == ["state"] else None)
        if value:  # the rest mostly describe the signal
            numbers = [n for n in numbers if n == value or len(pc.unique(table.column(n))) > 1]
            if units := [
                n for n in table.names if words(n) in (["unit"], ["units"]) and is_text(table.column(n))
            ]:
                table = replace(table, units={value: table.column(units[0])[0].as_py() or ""})
        if any(map(is_flag_name, table.names)):
            numbers = [name for name in numbers if name == value or not is_flag_name(name)]
            table = without_no_readings(table, numbers, hints.sentinels).table
        table = table.keeping(numbers + [n for n in shared if is_fullest or n not in labels])
        table = table.renamed({name: key if name == value else f"{key}.{name}" for name in numbers})
        stamps = Stamps(clock.column, clock.seconds, clock.origin_s) if clock else None
        stamps = next((each.stamps for each in streams if _are_equal(each.stamps, stamps)), stamps)
        notes = table.notes + (clock.notes if clock and is_fullest else ())
        streams.append(
            replace(table, title=" ".join(filter(None, [title, key])), stamps=stamps, notes=notes, named=True)
        )
        pa.default_memory_pool().release_unused()
    leader = streams[fullest]
    together = (
        [leader] if leader.stamps is None else [each for each in streams if each.stamps is leader.stamps]
    )
    if leader.stamps and len(together) < len(streams) and (scan := _scanned(leader, streams)):
        together = scan
    rest = [each for each in streams if each.names and each.title not in {own.title for own in together}]
    if together[1:]:
        together = [
            replace(
                together[0],
                names=tuple(name for each in together for name in each.names),
                columns=tuple(column for each in together for column in each.columns),
                units={name: unit for each in together for name, unit in each.units.items()},
                notes=tuple(dict.fromkeys(note for each in together for note in each.notes)),
            )
        ]
    return together + rest


def _are_equal(one: Stamps | None, other: Stamps | None) -> bool:
    return bool(
        one and other and one.origin_s == other.origin_s and np.array_equal(one.seconds, other.seconds)
    )


def _scanned(leader: Table, streams: list[Table]) -> list[Table]:
    """The streams at the leader's rate, with a row for each scan of them all, stamped when its last sample was.

    A logger stamps each signal a moment after the one before. A row for every stamp would be mostly blank.
    It rewrites them in `streams` too, which frees their rows.
    """

    assert leader.stamps
    source, origin_s = leader.stamps.source, leader.stamps.origin_s

    def seconds(stream: Table) -> Floats:
        assert stream.stamps
        return stream.stamps.seconds + (stream.stamps.origin_s - origin_s)

    own = seconds(leader)
    if leader.trials or not np.all(np.diff(own) > 0) or not (rate_hz := sample_rate([own])):
        return []
    ticks = keep_time(own, rate_hz, rate_hz).ticks
    alike = [
        at
        for at, each in enumerate(streams)
        if each.stamps and np.all(np.diff(times := seconds(each)) > 0)
        if abs((sample_rate([times[:JUDGED_ROWS]]) or 0) / rate_hz - 1) < _SAME_RATE
    ]
    turns = [
        np.exp(2j * np.pi * extended(seconds(streams[at])[:JUDGED_ROWS], own, ticks)).mean() for at in alike
    ]
    phases = np.sort(np.angle(turns) / (2 * np.pi))
    gaps = np.diff(phases, append=phases[:1] + 1)
    if len(alike) < 2 or min(map(abs, turns)) < 0.5:
        return []
    cut = (phases + gaps / 2)[gaps.argmax()] % 1

    def scans(at: int) -> NDArray[np.int32]:
        return np.ceil(extended(seconds(streams[at]), own, ticks) - cut).astype(np.int32)

    places = [scans(at) for at in alike]
    clashes = sum(int(np.sum(np.diff(each) == 0)) for each in places)
    if clashes > _MOST_CLASHES * sum(map(len, places)):
        return []
    first = min(each[0] for each in places)
    closing = np.full(max(each[-1] for each in places) + 1 - first, -np.inf)
    for at, each in zip(alike, places, strict=True):
        closing[each - first] = np.maximum(closing[each - first], seconds(streams[at]))
    kept = np.isfinite(closing)
    stamps = Stamps(source, closing[kept] - closing[kept][0], origin_s + closing[kept][0])
    note = (
        f"samples that are left out, since another of their signal came in the same scan: {clashes}",
    ) * bool(clashes)
    for at in alike:
        rows = np.full(len(closing), -1, np.int32)
        rows[places.pop(0) - first] = np.arange(len(streams[at]))
        indices = pa.array(rows[kept], mask=rows[kept] < 0)
        columns = tuple(
            each if np.all(np.diff(rows[kept], prepend=-1) == 1) else each.take(indices)
            for each in streams[at].columns
        )
        streams[at] = replace(streams[at], columns=columns, stamps=stamps, notes=streams[at].notes + note)
        pa.default_memory_pool().release_unused()
    return [streams[at] for at in alike]
