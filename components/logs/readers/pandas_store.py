"""The data frames that pandas saves in HDF5, in its fixed and table layouts.

pandas itself would unpickle their attributes, which can run code. Here a pickle is only searched for its text.
"""

import pickletools
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.readers.table import numbered_apart
from softgate.components.logs.readers.tree import Array, Node, Unread, decoded

if TYPE_CHECKING:
    import h5py

_Stored = dict[str, "h5py.HLObject"]
_Load = Callable[["h5py.Dataset"], NDArray]
_Columns = Iterator[tuple[str, NDArray | None]]
"""None is a column of pickled objects."""


def columns_of(
    group: "h5py.Group", children: Callable[["h5py.Group"], _Stored], load: _Load
) -> dict[str, Node]:
    """Empty unless the group is a series, or a data frame with one row of column names."""
    kind = decoded(group.attrs.get("pandas_type"))
    stored = children(group) if kind else {}
    if kind == "frame" and "axis0" in stored:
        columns = list(_fixed(stored, load))
    elif kind == "series" and "index" in stored:
        name = _name(group) or "values"
        columns = [*_fixed_index(stored["index"], load), *_block([name], stored["values"], load)]
    elif kind in ("frame_table", "series_table") and "table" in stored:
        columns = list(_table(group, stored["table"], load))
    else:
        return {}
    return {
        name: Unread.PICKLE if values is None else Array(values, unpacked=True)
        for name, (_, values) in zip(numbered_apart([name for name, _ in columns]), columns, strict=True)
    }


def _fixed(stored: _Stored, load: _Load) -> _Columns:
    """The columns of each type lie together in a block."""
    if "axis1" in stored:
        yield from _fixed_index(stored["axis1"], load)
    columns: list[tuple[str, NDArray | None]] = []
    for key in (key for key in stored if re.fullmatch(r"block\d+_values", key)):
        columns += _block(_labels(load(stored[key.replace("values", "items")])), stored[key], load)
    order = _labels(load(stored["axis0"]))
    yield from sorted(columns, key=lambda each: order.index(each[0]))


def _block(names: list[str], block: "h5py.Dataset", load: _Load) -> _Columns:
    if block.dtype.kind == "O":
        yield from ((name, None) for name in names)
    else:
        values = _typed(load(block), block.attrs.get("value_type"))
        yield from zip(names, values.reshape(len(values), -1).T, strict=True)


def _fixed_index(stored: "h5py.Dataset", load: _Load) -> _Columns:
    return _index(_name(stored), _typed(load(stored), stored.attrs.get("kind")))


def _name(stored: "h5py.HLObject") -> str:
    name = decoded(stored.attrs.get("name"))
    return "" if name == "N." else name  # a pickled None


def _table(group: "h5py.Group", table: "h5py.Dataset", load: _Load) -> _Columns:
    rows, info = load(table), _pickled(group.attrs.get("info"))
    named = info[info.index("index_name") + 1] if "index_name" in info else ""
    yield from _index(named, _typed(rows["index"], table.attrs.get("index_kind")))
    for field in (rows.dtype.names or ())[1:]:
        values = _typed(rows[field], table.attrs.get(f"{field}_dtype")).reshape(len(rows), -1)
        yield from zip(_pickled(table.attrs.get(f"{field}_kind")) or [field], values.T, strict=True)


def _index(name: str, values: NDArray) -> _Columns:
    """Unless it has no name and merely counts the rows."""
    if values.dtype.kind in "Mm":
        yield name or "time", values
    elif name or values.dtype.kind == "f" or (values.dtype.kind in "iu" and np.any(np.diff(values) != 1)):
        yield name or "index", values


def _labels(values: NDArray) -> list[str]:
    return [decoded(each) or str(each) for each in values.tolist()]


def _typed(values: NDArray, kind: object) -> NDArray:
    """Dates and durations are stored as whole numbers, and text as bytes."""
    if found := re.match(r"(datetime64|timedelta64)(?:\[(\w+))?", decoded(kind)):
        return values.astype(f"{found[1]}[{found[2] or 'ns'}]")
    return np.char.decode(values, errors="replace") if values.dtype.kind == "S" else values


def _pickled(attribute: object) -> list[str]:
    """The texts and whole numbers in it, in order. None counts as blank."""
    content = attribute.encode() if isinstance(attribute, str) else attribute
    if not isinstance(content, bytes):
        return []
    return [
        "" if value is None else str(value)
        for code, value, _ in pickletools.genops(content)
        if re.search("UNICODE|STRING|INT|LONG$|NONE", code.name)
    ]
