"""Delimited text, with or without a header: CSV and its kin, such as PlotJuggler's exports and serial captures."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from softgate.components.logs.readers import text
from softgate.components.logs.readers.files import LEAVE_OUT, LogFile
from softgate.components.logs.readers.layout import find_layout
from softgate.components.logs.readers.rows import read_rows
from softgate.components.logs.readers.table import Contents, Table, holds_numbers
from softgate.edge.errors import InputError

FORMAT = "delimited text"

_HEAD_LINES = 200
_BARE_LIST = re.compile(
    rb"(?m)(?:^|(?<=,)) ?([\[(][-+ \d.]+[^\[\]()\n]*,[^\[\]()\n]*[\])])(?=,|$)"
)  # as Python prints one
_is_summary = re.compile(r"(?i)(?:grand )?(?:totals?|sum|mean|average):?").fullmatch


def matches(file: LogFile) -> bool:
    return text.is_text(file)


def read(file: LogFile) -> Contents:
    return Contents([read_table(file)])


def read_table(file: LogFile) -> Table:
    lines = text.first_lines(file, _HEAD_LINES)
    if not any(line.strip() for line in lines):
        raise InputError(f"{file.name} is empty. {LEAVE_OUT}")
    quoted: Callable[[bytes], bytes] = bytes
    if all('"' not in line and _BARE_LIST.search(line.encode()) for line in lines[-3:] if line.strip()):
        quoted = partial(_BARE_LIST.sub, rb'"\1"')
    layout = find_layout(file.name, [quoted(line.encode()).decode() for line in lines])
    table = read_rows(file, lambda: map(quoted, text.blocks(file, layout.data_line)), layout)
    # Its label may stand in a column that nobody selects, and its sums would then pass for a sample.
    if len(table) and _is_summary(label := str(table.columns[0][-1]).strip()):
        raise InputError(
            f"{file.name}, {table.locate(len(table) - 1)}: {label!r} is not a sample. Take that row out."
        )
    return table if layout.named else _without_cut_start(table)


def _without_cut_start(table: Table) -> Table:
    """A capture that starts within a line's first number has all its cells, but that number is far too small."""
    if len(table) < 10 or not holds_numbers(table.columns[0]):
        return table
    first, *rest = replace(table, columns=(table.columns[0][:10],)).numbers(table.names[0])
    steps = np.diff(rest)
    if not (np.all(steps > 0) and rest[0] - first > max(10 * steps.max(), first)):
        return table
    return replace(
        table,
        columns=tuple(column[1:] for column in table.columns),
        locate=lambda row: table.locate(row + 1),
        notes=(*table.notes, "first lines that were cut short and are left out: 1"),
    )
