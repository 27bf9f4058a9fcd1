"""From a tree of named arrays to tables: one for each trial and clock."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.column_names import is_time_name
from softgate.components.logs.readers.descriptions import described, timed
from softgate.components.logs.readers.files import LogFile, check_shape
from softgate.components.logs.readers.signals import with_named_signals
from softgate.components.logs.readers.table import Contents, Table, listing, numbered_apart
from softgate.components.logs.readers.tree import Array, Node, Rate, Unread, is_series
from softgate.components.logs.readers.trial_groups import with_trials

_Path = tuple[str, ...]
_Trial = dict[_Path, Array]


class _Column(NamedTuple):
    name: str
    values: NDArray
    array: Array


def tabulate(file: LogFile, variables: dict[str, Node]) -> Contents:
    left_out: list[str] = []
    tree = with_trials(file, described(file, with_named_signals(file, variables)), left_out)
    trials, notes = _trials(tree, left_out), []
    by_rows = _by_rows(trials)
    tables = [
        table
        for k, trial in enumerate(trials)
        for table in _tables(file, trial, by_rows, f"trial {k + 1}, " * (len(trials) > 1))
    ]
    if left_out:
        notes.append(
            f"variables that are no series of samples in each trial are left out: {listing(sorted(set(left_out)))}"
        )
    unread = set(_unread(variables, ""))
    for kind in Unread:
        if names := sorted(name for name, why in unread if why is kind):
            notes.append(kind.value.format(listing(names)))
    return Contents(tables, notes)


def _unread(node: Node, name: str) -> Iterator[tuple[str, Unread]]:
    if isinstance(node, Unread):
        yield name, node
    elif isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else ((name, each) for each in node):
            yield from _unread(child, key)


def _trials(node: Node, left_out: list[str]) -> list[_Trial]:
    if isinstance(node, Array):
        return [{(): node}] if is_series(node) else []
    if isinstance(node, list):
        return [trial for each in node for trial in _trials(each, left_out)]
    if not isinstance(node, dict):
        return []
    parts = {key: _trials(child, left_out) for key, child in node.items()}
    left_out += (key for key, own in parts.items() if not own and not isinstance(node[key], Unread))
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
    # Beside one time vector they are channels, each named by its place.
    merged = {
        (f"{key}[{k}]" if len(own) > 1 else key, *path): values
        for key, own in parts.items()
        for k, trial in enumerate(own)
        for path, values in trial.items()
    }
    return [merged] if merged else []


def _by_rows(trials: list[_Trial]) -> set[_Path]:
    """The matrices whose rows are samples, however few, since only the number of rows differs between trials."""
    shapes: dict[_Path, set[tuple[int, ...]]] = {}
    for trial in trials:
        for path, array in trial.items():
            shapes.setdefault(path, set()).add(array.values.shape)
    return {
        path
        for path, own in shapes.items()
        if len(own) > 1 and len({shape[1:] for shape in own}) == 1 and len(min(own)) == 2
    }


def _tables(file: LogFile, trial: _Trial, by_rows: set[_Path], place: str) -> Iterator[Table]:
    """An array goes with the nearest time vector of its length. Otherwise its longer axis is time."""
    clocks = {
        path: array.values.size
        for path, array in trial.items()
        if path and is_time_name(path[-1]) and array.values.squeeze().ndim == 1
    }
    groups: dict[tuple[_Path, int, float], list[_Column]] = {}
    titles: dict[_Path, str] = {}
    for path, array in trial.items():
        values = array.values if path in by_rows else np.atleast_2d(array.values.squeeze())
        near = [c for c, size in clocks.items() if path[: len(c) - 1] == c[:-1] and size in values.shape]
        clock = max(near, key=len, default=())
        rows = clocks[clock] if clock else len(values) if path in by_rows else max(values.shape)
        values = values if len(values) == rows else values.T
        check_shape(file.name, *values.shape)
        name = path[-1] if path in clocks or array.bare else ".".join(path)
        rate = None if clock else array.rate or array.shared_rate
        groups.setdefault((clock[:-1], rows, rate.hz if rate else 0.0), []).extend(
            _Column(f"{name}[{k}]" if values.shape[1] > 1 else name, column, array)
            for k, column in enumerate(values.T)
        )
        # A title goes into the log's digest, so it must not depend on how the columns of a matrix are named.
        if clock and not trial[clock].unpacked:
            titles[clock[:-1]] = ".".join(clock[:-1])
    for (owner, rows, rate_hz), columns in groups.items():
        names = numbered_apart([each.name for each in columns])
        table = Table.of(
            file,
            {name: each.values for name, each in zip(names, columns, strict=True)},
            units={
                name: each.array.unit for name, each in zip(names, columns, strict=True) if each.array.unit
            },
            title=titles.get(owner, ""),
            locate=lambda row: f"{place}row {row + 1}",
        )
        longest = max(length for _, length, other_hz in groups if other_hz == rate_hz)
        yield timed(table, _rate(columns, rows + 1 >= longest and not clocks))


def _rate(columns: list[_Column], fullest: bool) -> Rate | None:
    """A group's rate is that of its longest arrays, and of those one row short, as actions may be."""
    own = next((each.array.rate for each in columns if each.array.rate), None)
    return own or (columns[0].array.shared_rate if fullest else None)
