"""From a tree of named arrays, as MATLAB and HDF5 files hold, to tables: one for each trial and clock."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.column_names import is_time_name
from softgate.components.logs.readers.files import LogFile, check_shape
from softgate.components.logs.readers.table import Contents, Table, listing

Node = NDArray | str | list["Node"] | dict[str, "Node"] | None
"""Numbers, text, a cell or struct array, or a struct. None is an object that only MATLAB can open."""
_Trial = dict[tuple[str, ...], NDArray]
"""Arrays by their path."""


def tabulate(file: LogFile, variables: dict[str, Node]) -> Contents:
    left_out: list[str] = []
    trials, notes = _trials(variables, left_out), []
    tables = [table for k, trial in enumerate(trials) for table in _tables(file, trial, k, len(trials) > 1)]
    if left_out:
        notes.append(
            f"variables that are no series of samples are left out: {listing(sorted(set(left_out)))}"
        )
    if objects := sorted(set(_objects(variables, ""))):
        notes.append(
            f"only MATLAB can open its tables and timeseries ({listing(objects)}): save them as structs of arrays"
        )
    return Contents(tables, notes)


def _objects(node: Node, name: str) -> Iterator[str]:
    if node is None:
        yield name
    elif isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else ((name, each) for each in node):
            yield from _objects(child, key)


def _trials(node: Node, left_out: list[str]) -> list[_Trial]:
    if isinstance(node, np.ndarray):
        return (
            [{(): node}] if node.size > 1 and node.squeeze().ndim <= 2 and node.dtype.kind in "fiub" else []
        )
    if isinstance(node, list):
        return [trial for each in node for trial in _trials(each, left_out)]
    if not isinstance(node, dict):
        return []
    parts = {key: _trials(child, left_out) for key, child in node.items()}
    left_out += (key for key, own in parts.items() if not own and node[key] is not None)
    parts = {key: own for key, own in parts.items() if own}
    structs = [key for key, own in parts.items() if () not in own[0]]
    timed = any(is_time_name(key) for key in parts if key not in structs)

    # Cells of structs are trials, and so is a lone struct with the same fields: `train` and `val`, say.
    if not timed and (cells := [key for key in structs if isinstance(node[key], list)]):
        fields = parts[cells[0]][0].keys()
        if len({len(parts[key]) for key in cells}) > 1 or all(
            parts[key][0].keys() == fields for key in cells
        ):
            left_out += (key for key, own in parts.items() if own[0].keys() != fields)
            return [trial for own in parts.values() if own[0].keys() == fields for trial in own]
    if len(parts) == 1 and structs:
        return parts[structs[0]]
    if len(clock := next((own for key, own in parts.items() if is_time_name(key)), [])) > 1:
        left_out += (key for key, own in parts.items() if len(own) != len(clock))
        parts = {key: own for key, own in parts.items() if len(own) == len(clock)}
    # Cells of equal length hold the same trials, as `u{k}` and `y{k}` do.
    if len(counts := {len(own) for own in parts.values()}) == 1:
        return [
            {(key, *path): values for key, own in parts.items() for path, values in own[k].items()}
            for k in range(counts.pop())
        ]
    # Beside one time vector they are channels, as Simulink's `signals` are.
    merged = {
        (f"{key}[{k}]" if len(own) > 1 else key, *path): values
        for key, own in parts.items()
        for k, trial in enumerate(own)
        for path, values in trial.items()
    }
    return [merged] if merged else []


def _tables(file: LogFile, trial: _Trial, index: int, several: bool) -> Iterator[Table]:
    """An array goes with the nearest time vector of its length. Otherwise its longer axis is time."""
    clocks = [path for path, v in trial.items() if path and is_time_name(path[-1]) and v.squeeze().ndim == 1]
    groups: dict[tuple[tuple[str, ...], int], dict[str, NDArray]] = {}
    for path, stored in trial.items():
        values = np.atleast_2d(stored.squeeze())
        near = [c for c in clocks if path[: len(c) - 1] == c[:-1] and trial[c].size in values.shape]
        clock = max(near, key=len, default=())
        rows = trial[clock].size if clock else max(values.shape)
        values = values if len(values) == rows else values.T
        check_shape(file.name, *values.shape)
        name = path[-1] if path in clocks else ".".join(path)
        columns = groups.setdefault((clock[:-1], rows), {})
        for k, column in enumerate(values.T):
            columns[f"{name}[{k}]" if values.shape[1] > 1 else name] = column
    place = f"trial {index + 1}, " * several
    for (owner, _), columns in groups.items():
        yield Table.of(file, columns, title=".".join(owner), locate=lambda row: f"{place}row {row + 1}")
