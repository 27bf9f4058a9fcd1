"""NumPy's `.npy` and `.npz` files. An array of Python objects is a pickle, and is never opened."""

import math
import zipfile
from collections.abc import Iterator
from typing import IO

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from softgate.components.logs.column_names import is_time_name
from softgate.components.logs.readers.files import LogFile, check_shape
from softgate.components.logs.readers.table import Contents, Table
from softgate.components.logs.readers.tree import Array, Node, Unread, is_image, node_of
from softgate.components.logs.readers.variables import tabulate
from softgate.edge.errors import InputError

FORMAT = "NumPy file"

_LONE = "data"
"""The name of an array that has a file to itself."""
_LONG = 32  # an axis as long as this may be time, or the side of an image
_WIDEST = 1024


def matches(file: LogFile) -> bool:
    packed = bool(file.zipped) and all(name.endswith(".npy") for name in file.zipped)
    return packed or file.head.startswith(b"\x93NUMPY")


def read(file: LogFile) -> Contents:
    with file.refusing_damage(FORMAT):
        arrays = dict(_arrays(file))
    lone = None if file.zipped else arrays[_LONE]
    if lone is Unread.PICKLE:
        raise InputError(
            f"{file.name} holds Python objects as a pickle, and opening one can run code. Save its arrays with "
            "numpy.savez, each under its own name."
        )
    if isinstance(lone, np.ndarray) and lone.dtype.kind in "fiub" and lone.squeeze().ndim in (1, 2):
        return Contents([_nameless(file, np.atleast_2d(lone.squeeze()))])
    notes: list[str] = []
    contents = tabulate(file, _tree(arrays, notes))
    return Contents(contents.tables, [*notes, *contents.notes])


def _arrays(file: LogFile) -> Iterator[tuple[str, NDArray | Unread]]:
    if not file.zipped:
        with file.path.open("rb") as source:
            yield _LONE, _array(file, source)
        return
    check_shape(file.name, 0, len(file.zipped))
    with zipfile.ZipFile(file.path) as archive:
        for name in file.zipped:
            with archive.open(name) as member:
                yield name.removesuffix(".npy"), _array(file, member)


def _array(file: LogFile, source: IO[bytes]) -> NDArray | Unread:
    """Its header is read first, so that an image or an array past the limit costs no memory."""
    first = npy_format.read_magic(source) == (1, 0)
    shape, _, dtype = (npy_format.read_array_header_1_0 if first else npy_format.read_array_header_2_0)(
        source
    )
    if dtype.hasobject:
        return Unread.PICKLE
    axes = sorted(length for length in shape if length != 1)
    stack = len(axes) == 3 and dtype.itemsize > 1 and axes[0] < _LONG
    if is_image(shape, dtype) and not stack:
        return Unread.IMAGE
    file.allowance.spend(math.prod(shape) * dtype.itemsize)
    source.seek(0)
    return npy_format.read_array(source, allow_pickle=False)


def _nameless(file: LogFile, values: NDArray) -> Table:
    """Like text with no header. The longer axis is time."""
    columns = values.T if len(values) >= values.shape[1] else values
    check_shape(file.name, columns.shape[1], len(columns))
    return Table.of(file, {f"column{k + 1}": each for k, each in enumerate(columns)}, named=False)


def _tree(arrays: dict[str, NDArray | Unread], notes: list[str]) -> dict[str, Node]:
    """Arrays shaped (trials, samples, channels) become a struct for each trial, with all else beside them."""
    plain = {name: each for name, each in arrays.items() if isinstance(each, np.ndarray)}
    lengths = {each.size for name, each in plain.items() if is_time_name(name) and each.squeeze().ndim == 1}
    stacks = {name: each.squeeze() for name, each in plain.items() if each.squeeze().ndim == 3}
    axes = {name: _time_axis(each, lengths) for name, each in stacks.items() if each.dtype.kind in "fiub"}
    batch = next((stacks[name].shape[:2] for name, axis in axes.items() if axis == 1), None)
    batched = {name: each for name, each in plain.items() if each.shape[:2] == batch}
    shared: dict[str, Node] = {}
    for name, each in arrays.items():
        if isinstance(each, Unread):
            shared[name] = each
        elif name in batched:
            continue
        elif name not in stacks:
            shared[name] = node_of(each)
        elif axes.get(name, 1) == 1 or each.size > _WIDEST * stacks[name].shape[axes[name]]:
            shared[name] = Unread.IMAGE
        else:
            by_sample = np.moveaxis(stacks[name], axes[name], 0)
            shared |= {f"{name}[{k}]": Array(by_sample[:, k]) for k in range(by_sample.shape[1])}
    if batch is None:
        return _nested(shared)
    notes.append(f"arrays of {batch[0]} × {batch[1]} × channels are read as {batch[0]} trials")
    trials = ({name: node_of(each[k]) for name, each in batched.items()} | shared for k in range(batch[0]))
    return {"trials": [_nested(each) for each in trials]}


def _time_axis(values: NDArray, lengths: set[int]) -> int:
    """That of a time vector's length. Otherwise the longest, or among long ones that along which it changes least."""
    if len(fitting := [axis for axis, length in enumerate(values.shape) if length in lengths]) == 1:
        return fitting[0]
    long = [axis for axis, length in enumerate(values.shape) if length >= min(_LONG, max(values.shape))]
    corner = np.nan_to_num(values[:200, :200, :200].astype(np.float64))
    return min(long, key=lambda axis: np.abs(np.diff(corner, axis=axis)).mean())


def _nested(members: dict[str, Node]) -> dict[str, Node]:
    """A name such as `demo_0/obs` lies in a group."""
    tree: dict[str, Node] = {}
    for name, node in members.items():
        group, _, rest = name.partition("/")
        if rest and group not in members and isinstance(inner := tree.setdefault(group, {}), dict):
            inner[rest.replace("/", ".")] = node
        else:
            tree[name] = node
    return tree
