"""The shapes as tables of integers, from which the library lays out `gate.bin` and a gate's memory."""

import zlib
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.native import shapes
from softgate.components.native.shapes import CONSTANTS, DERIVED, DIMENSIONS, STATE, Shell
from softgate.edge.jit import shared
from softgate.edge.runtime.cycle import CycleState
from softgate.edge.runtime.packed_state import DTYPES, SEAL
from softgate.edge.runtime.restarts import cleared_with_the_alarm, kept_over_restarts

MAGIC, FORMAT, ALIGNMENT = b"SOFTGATE", 1, 64
SIZE_AT, SIGNATURE_AT, DIMENSIONS_AT = range(SEAL.size, SEAL.size + 12, 4)
HEAD_BYTES = DIMENSIONS_AT + 4 * len(DIMENSIONS)
LONGEST_AXIS = 1 << 24

F8, F4, I8, B1, U1 = range(len(DTYPES))
ITEM_BYTES = tuple(np.dtype(each).itemsize for each in DTYPES)
CONSTANT, ANY_VALUE, POSITIVE, PRIVATE, CLEARED = (1 << bit for bit in range(5))
FLAGS, DTYPE, BOUND, WORDS_BEFORE, AXES, FIRST_AXIS = range(6)
"""The columns of `LEAVES`. `BOUND` and each axis are places among the sizes; a bound of -1 is none."""
_MOST_AXES = 5


class Leaf(NamedTuple):
    """One array or number of a record."""

    path: str
    dtype: str
    axes: tuple[str, ...]
    flags: int


def _leaves(record: Any, prefix: str = "") -> Iterator[Leaf]:
    for name, kind in record.__annotations__.items():
        if hasattr(kind, "_fields"):
            yield from _leaves(kind, f"{prefix}{name}.")
            continue
        path, constant = prefix + name, name in CONSTANTS.get(record, ())
        dtype, *axes = (CONSTANTS if constant else STATE)[record][name].split()
        flags = CONSTANT * constant + ANY_VALUE * dtype.endswith("?") + POSITIVE * (path in shapes.POSITIVE)
        private = any(f"{path}.".startswith(f"{each}.") for each in shapes.PRIVATE)
        yield Leaf(path, dtype.rstrip("?"), tuple(axes), flags + PRIVATE * private)


def _build(record: Any, values: Iterator[Any]) -> Any:
    kinds = record.__annotations__.values()
    return record(*(_build(kind, values) if hasattr(kind, "_fields") else next(values) for kind in kinds))


def _blank(record: Any) -> Any:
    """A record that has the library's types, and no content."""
    empty = (np.zeros((0,) * len(leaf.axes), leaf.dtype) for leaf in _leaves(record))
    return _build(record, (each if each.ndim else each.item() for each in empty))


SHELL_LEAVES, MACHINE_LEAVES = list(_leaves(Shell)), list(_leaves(CycleState))
BLANK_SHELL, BLANK_MACHINE = _blank(Shell), _blank(CycleState)
FIRST_OF_MACHINE, _ALL = len(SHELL_LEAVES), SHELL_LEAVES + MACHINE_LEAVES


def leaf_at(path: str) -> int:
    return [leaf.path for leaf in _ALL].index(path)


def _leaf_of(array: NDArray[Any]) -> int:
    return leaf_at(
        next(leaf.path for leaf in MACHINE_LEAVES if attrgetter(leaf.path)(BLANK_MACHINE) is array)
    )


_places = {name: at for at, name in enumerate(DIMENSIONS)}
_steps: list[tuple[int, ...]] = []


def size_at(formula: str) -> int:
    """Its place among the sizes. After the dimensions, each is a · b + c · d + e, of earlier sizes and a number e."""
    if formula not in _places:
        if formula.isdigit():
            step: tuple[int, ...] = (-1, -1, -1, -1, int(formula))
        else:
            terms = [[*term.split("*"), "1"][:2] for term in DERIVED.get(formula, formula).split("+")]
            step = (*[*(size_at(factor) for term in terms for factor in term), -1, -1][:4], 0)
        _places[formula] = len(_places)
        _steps.append(step)
    return _places[formula]


def _table() -> NDArray[np.int16]:
    """One row for each leaf, and a last one for the end. The two records' handles lie one after the other."""
    rows, words = [], 0
    cleared = set(map(_leaf_of, cleared_with_the_alarm(BLANK_MACHINE)))
    for at, leaf in enumerate([*_ALL, Leaf("", "f8", (), 0)]):
        bound = size_at(shapes.INDICES[leaf.path]) if leaf.path in shapes.INDICES else -1
        axes = [*map(size_at, leaf.axes), *[0] * _MOST_AXES][:_MOST_AXES]
        flags = leaf.flags + CLEARED * (at in cleared)
        rows.append([flags, DTYPES.index(leaf.dtype), bound, words, len(leaf.axes), *axes])
        words += 1 + len(leaf.axes)
    return np.array(rows, np.int16)


LEAVES, END = _table(), len(_ALL)
SAVED = np.array([*map(_leaf_of, kept_over_restarts(BLANK_MACHINE).values())], np.int64)
SAVED_NAMES = " ".join(kept_over_restarts(BLANK_MACHINE))
_STEPS, _FREE, SIZES = np.array(_steps, np.int32), len(DIMENSIONS), len(_places)
SIGNATURE = zlib.crc32(
    repr([DIMENSIONS, DERIVED, *(each[:3] for each in _ALL if each.flags & CONSTANT)]).encode()
)
"""Of what `gate.bin` holds, so that a library refuses a file that is laid out otherwise."""


@shared
def derive_sizes(sizes: NDArray[np.int64]) -> bool:
    """Fill in what follows from the dimensions. Returns whether all are small enough to multiply."""
    for at in range(len(sizes)):
        if at >= _FREE:
            step = _STEPS[at - _FREE]
            sizes[at] = step[4]
            for term in (0, 2):
                sizes[at] += sizes[step[term]] * sizes[step[term + 1]] if step[term] >= 0 else 0
        if sizes[at] > LONGEST_AXIS:
            return False
    return True


def measure(value_of: Callable[[Leaf], Any]) -> NDArray[np.int64]:
    """The sizes of a gate whose leaves have these values.

    Raises:
        ValueError: A leaf has another shape than `shapes.py` says.
    """
    found = [(leaf, np.shape(value)) for leaf in _ALL if (value := value_of(leaf)) is not None]
    lengths = {axis: length for leaf, shape in found for axis, length in zip(leaf.axes, shape, strict=True)}
    lengths["width"] = lengths["2*width"] // 2
    sizes = np.array([lengths[name] for name in DIMENSIONS] + [0] * (SIZES - _FREE))
    derive_sizes(sizes)
    for leaf, shape in found:
        if shape != (stated := tuple(sizes[[_places[axis] for axis in leaf.axes]].tolist())):
            raise ValueError(f"{leaf.path} has the shape {shape}, where the native library expects {stated}")
    return sizes
