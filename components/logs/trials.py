"""Tables with the same columns are trials, one after another, unless their clocks show that they ran together."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa

from softgate.components.logs.readers.table import Stamps, Table, holds_numbers

_DATED_S = 1e8  # a later origin is a date, and not a clock that starts with each trial


def stack_trials(tables: Sequence[Table]) -> list[Table]:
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
