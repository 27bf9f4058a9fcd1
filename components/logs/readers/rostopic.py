"""What `rostopic echo -p` prints: one topic, with the arrival time first."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from softgate.components.logs.readers import csv, text
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.layout import split_cells
from softgate.components.logs.readers.ros_publishers import Mingled, Publisher, find_publishers
from softgate.components.logs.readers.ros_series import Messages, Sender
from softgate.components.logs.readers.ros_stamps import Arrivals, Times, choose_stamps
from softgate.components.logs.readers.ros_tables import streams_of, tables_of
from softgate.components.logs.readers.rostopic_rows import (
    ARRIVAL,
    STAMP,
    Rows,
    is_bookkeeping,
    names_a_source,
)
from softgate.components.logs.readers.table import Contents, Table, is_numeric, listing
from softgate.edge.errors import InputError

FORMAT = "rostopic CSV"


def matches(file: LogFile) -> bool:
    return any(line.startswith(f"{ARRIVAL},field") for line in text.opening(file)[:5])


def read(file: LogFile) -> Contents:
    if not _is_rectangular(file):
        return _by_message(file)
    table = csv.read_table(file)
    sources = {name: pc.unique(table.column(name)) for name in table.names if names_a_source(name)}
    if all(len(seen) <= 1 for seen in sources.values()):
        # Another file may list them in another order.
        listed = [
            f"{name} is {seen[0]}" for name, seen in sources.items() if name[-1].isdigit() and len(seen)
        ]
        return _as_one_table(table, [f"in every row, {listing(listed)}"] * bool(listed)) or _by_message(file)
    apart = _by_message(file)
    # A frame that was renamed leaves every column in its place, and only the whole table has the columns of text.
    unmoved = len(apart.tables) == 1 and set(apart.tables[0].names) <= set(table.names)
    return (unmoved and _as_one_table(table, list(apart.notes))) or apart


def _is_rectangular(file: LogFile) -> bool:
    """Whether there is one header, and every whole row has as many cells."""
    headers, commas = set(), set()
    for block in text.blocks(file):
        for line in block.split(b"\n")[:-1]:
            if line.startswith(ARRIVAL.encode()):
                headers.add(line)
            elif not line[:1].isdigit():
                continue
            commas.add(len(split_cells(line.decode(), ",")) - 1 if b'"' in line else line.count(b","))
    return len(headers) <= 1 and len(commas) <= 1


def _as_one_table(table: Table, notes: list[str]) -> Contents | None:
    """None if its rows are of several publishers."""
    names = [name for name in table.names if not is_bookkeeping(name)]
    clocks = [name for name in (ARRIVAL, STAMP) if name in table.names]
    times = list(map(table.column, clocks))
    if not times or any(column.type != pa.int64() or column.null_count for column in times):
        # It was saved again by a spreadsheet: the time column is read as in any other text.
        return Contents([table.keeping(clocks + names)], notes)
    arrived = times[0].to_numpy()
    stamped = times[1].to_numpy() if times[1:] else np.zeros_like(arrived)
    if _publishers(table.file, _messages(table.keeping(names), arrived, stamped))[0][1:]:
        return None
    (stamps,), on_time = choose_stamps([Arrivals("the topic", arrived, stamped)], alone=True)
    return Contents([replace(table.keeping(names), stamps=stamps)], [*dict.fromkeys(on_time + notes)])


def _messages(table: Table, arrived: Times, stamped: Times) -> Messages:
    columns = {name: table.numbers(name) for name in table.names if is_numeric(table.column(name))}
    same = np.zeros_like(arrived)
    return Messages("field", arrived, stamped, columns, same, same, [Sender()], same, [frozenset(columns)])


def _publishers(file: LogFile, topic: Messages) -> tuple[list[Publisher], list[str]]:
    try:
        return find_publishers(topic, ".", sparse=False)
    except Mingled as cause:
        raise InputError(f"{file.name}: the topic {cause}.") from None


def _by_message(file: LogFile) -> Contents:
    rows, streams, notes = Rows(file), [], []
    for name in sorted(rows.series):
        topic = rows.series[name].messages(file.name)
        publishers, own = _publishers(file, topic)
        streams += streams_of(topic, publishers)
        notes += own
    tables, on_time = tables_of(file, streams, lambda _, lines, row: f"line {lines[row]}", alone=True)
    notes += on_time + rows.notes([name for table in tables for name in table.names])
    return Contents([replace(tables[0], title="")] if len(tables) == 1 else tables, notes)
