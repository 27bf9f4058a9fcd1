"""A table whose rows are messages of several kinds, as a table for each kind."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softgate.components.logs.column_names import is_time_name
from softgate.components.logs.readers.table import Table, holds_numbers, listing

_TOPICS = ("topic", "stream")
_KINDS = ("type", "kind", "msg_type", "mavpackettype", "event", "channel", "source", "sensor", "name")
"""These name a kind only if the keys differ with them. Otherwise they may be a label, or make a long table."""
_SHARED = ("ts", "episode", "trial", "run")
_PAYLOADS = ("data", "value", "msg", "message", "payload")
_MOST_KINDS = 1000

_Rows = NDArray[np.bool_]


def by_kind(table: Table, notes: list[str]) -> list[Table]:
    """By the column that names the topic, or else by which keys occur together."""
    filled = {name: table.column(name).is_valid().to_numpy() for name in table.names}
    clocks = [name for name in table.names if _is_clock(name)]
    signals = [name for name in table.names if name not in clocks and name not in _SHARED]
    if topics := _topics(table, filled, signals):
        parts = [_prefixed(_rows(table, rows, filled), topic, key, signals) for key, topic, rows in topics]
    elif clocks and len(kinds := _together({name: filled[name] for name in signals})) > 1:
        parts = [_rows(table, rows, filled) for rows in kinds]
        parts = [replace(each, title=next(n for n in each.names if n in signals)) for each in parts]
    else:
        return [table]
    # A line of settings has no time, and a line of news has no numbers.
    kept = [each for each in parts if (not clocks or set(clocks) & set(each.names)) and _is_wanted(each)]
    if lost := len(table) - sum(map(len, kept)):
        titles = listing([each.title for each in parts if not any(each is other for other in kept)])
        notes.append(
            f"records with no time, no numbers or no topic that are left out ({titles or 'unnamed'}): {lost}"
        )
    return kept


def _is_clock(name: str) -> bool:
    return name == "ts" or any(is_time_name(part) and part != "T" for part in name.split("."))


def _is_wanted(table: Table) -> bool:
    own = (name for name in table.names if not _is_clock(name))
    return any(holds_numbers(table.column(name)) or table.file.asks_for(name) for name in own)


def _topics(table: Table, filled: dict[str, _Rows], signals: list[str]) -> list[tuple[str, str, _Rows]]:
    """The naming column, each topic, and its rows."""
    for key in (*_TOPICS, *_KINDS):
        name = next((name for name in table.names if name.rpartition(".")[2].casefold() == key), None)
        if name is None or not pa.types.is_string(table.column(name).type) or filled[name].mean() < 0.5:
            continue
        column = table.column(name)
        if len(values := pc.unique(column.drop_null()).to_pylist()) > _MOST_KINDS:
            continue
        topics = [(name, each, pc.fill_null(pc.equal(column, each), False).to_numpy()) for each in values]
        keys = {frozenset(n for n in signals if filled[n][rows].any()) for _, _, rows in topics}
        if key in _TOPICS or len(keys) > 1:
            return topics
    return []


def _together(filled: dict[str, _Rows]) -> list[_Rows]:
    """The rows of each set of keys that are never seen with another set's."""
    kinds: list[_Rows] = []
    for rows in filled.values():
        meeting = [bool((rows & each).any()) for each in kinds]
        joined = np.logical_or.reduce(
            [rows, *(each for each, meets in zip(kinds, meeting, strict=True) if meets)]
        )
        kinds = [*(each for each, meets in zip(kinds, meeting, strict=True) if not meets), joined]
    return sorted(kinds, key=lambda rows: int(rows.argmax()))


def _rows(table: Table, rows: _Rows, filled: dict[str, _Rows]) -> Table:
    own, places = (
        table.keeping([name for name in table.names if filled[name][rows].any()]),
        np.flatnonzero(rows),
    )
    columns = tuple(column.take(places) for column in own.columns)
    return replace(own, columns=columns, locate=lambda row: table.locate(int(places[row])))


def _prefixed(table: Table, topic: str, key: str, signals: list[str]) -> Table:
    """`data.x` becomes `imu.x`, and a bare `value` takes the topic's own name."""
    table = table.keeping([name for name in table.names if name != key])
    own = [name for name in table.names if name in signals]
    heads = {name.partition(".")[0].partition("[")[0] for name in own}
    payload = heads.pop() if len(heads) == 1 and heads <= set(_PAYLOADS) else None
    names = {name: topic + (name.removeprefix(payload) if payload else f".{name}") for name in own}
    return replace(table.renamed(names), title=topic)
