"""Checking `gate.bin`, and laying a gate out in the caller's memory. This runs only as compiled code."""

import numpy as np
from numpy.typing import NDArray

from softgate.components.native import layout
from softgate.components.native.layout import (
    ALIGNMENT,
    AXES,
    CONSTANT,
    DIMENSIONS_AT,
    DTYPE,
    END,
    FIRST_AXIS,
    FIRST_OF_MACHINE,
    FLAGS,
    HEAD_BYTES,
    ITEM_BYTES,
    LEAVES,
    PRIVATE,
    SIGNATURE_AT,
    SIZES,
    derive_sizes,
    leaf_at,
    size_at,
)
from softgate.components.native.memory import (
    BAD_BUFFER,
    BAD_SHAPE,
    BAD_VALUE,
    HEAD_WORDS,
    MACHINE,
    OK,
    OTHER_FORMAT,
    SCRATCH,
    SHELL,
    SIZES_AT,
    are_sound,
    bytes_at,
    check_seal,
    entry_of,
    room_for_sizes,
    rounded_up,
    u32_at,
    view,
    words_at,
)
from softgate.components.native.shapes import DIMENSIONS
from softgate.edge.jit import assign, shared
from softgate.edge.model.rotations import NO_ROTATIONS, is_within
from softgate.edge.monitor.duty_cycle import MOVES
from softgate.edge.monitor.operating_points import BANDS

_MAGIC, _FREE, _TOO_MANY = int.from_bytes(layout.MAGIC, "little"), len(DIMENSIONS), 1 << 31
_S, _C, _N, _FEATURES, _HEAD_INPUTS, _TEXTS = map(
    size_at, ("S", "C", "N", "features", "inputs+hidden", "texts")
)
_AGES, _STIRRED, _PLACES, _CELLS, _BANDS = map(size_at, ("ages", "stirred", "places", "cells", "bands"))
_CLUSTERS, _MOUNTINGS, _POSES = size_at("clusters"), size_at("mountings"), leaf_at("about.poses")
_NEVER_EMPTY = tuple(map(size_at, ("S", "filters", "lags", "classes", "mountings")))
_ROTATIONS, _TEXT, _ROTATION = leaf_at("linear.rotations"), leaf_at("about.text"), NO_ROTATIONS.shape[1]


@shared
def _read_sizes(bundle: int, sizes: NDArray[np.int64]) -> bool:
    """Returns whether the kernels can work with them."""
    for at in range(_FREE):
        sizes[at] = u32_at(bundle + DIMENSIONS_AT + 4 * at)
    if not derive_sizes(sizes):
        return False
    sound = sizes[_AGES] >= 2 and sizes[_STIRRED] <= sizes[_C] and sizes[_FEATURES] <= sizes[_HEAD_INPUTS]
    for at in _NEVER_EMPTY:
        sound &= sizes[at] > 0
    cells_suffice = sizes[_CELLS] == 0 or sizes[_CELLS] > BANDS * sizes[_BANDS] + sizes[_CLUSTERS]
    return sound and cells_suffice and not 0 < sizes[_PLACES] < MOVES


@shared
def _count(leaf: int, sizes: NDArray[np.int64]) -> int:
    count = 1
    for axis in range(LEAVES[leaf, AXES]):
        count = min(count * sizes[LEAVES[leaf, FIRST_AXIS + axis]], _TOO_MANY)
    return count


@shared
def _room(leaf: int, sizes: NDArray[np.int64]) -> int:
    return rounded_up(_count(leaf, sizes) * ITEM_BYTES[LEAVES[leaf, DTYPE]], ALIGNMENT)


@shared
def _handles_bytes() -> int:
    return rounded_up(2 * entry_of(0, END) - entry_of(0, FIRST_OF_MACHINE), ALIGNMENT)


@shared
def _extents(sizes: NDArray[np.int64]) -> tuple[int, int]:
    """The bytes of the file, and of a gate's memory."""
    file, memory = rounded_up(HEAD_BYTES, ALIGNMENT), _handles_bytes()
    for leaf in range(END):
        if LEAVES[leaf, FLAGS] & CONSTANT:
            file += _room(leaf, sizes)
        else:
            memory += _room(leaf, sizes) * (2 if LEAVES[leaf, FLAGS] & PRIVATE else 1)
    return file, memory


@shared
def _values_are_sound(bundle: int, sizes: NDArray[np.int64]) -> bool:
    at, sound = bundle + rounded_up(HEAD_BYTES, ALIGNMENT), True
    for leaf in range(END):
        if LEAVES[leaf, FLAGS] & CONSTANT:
            count = _count(leaf, sizes)
            sound &= are_sound(leaf, at, count, sizes)
            if leaf == _ROTATIONS:
                sound &= is_within(
                    view(at, (count // _ROTATION, _ROTATION), np.float64), sizes[_S], sizes[_N]
                )
            if leaf == _POSES:
                for is_pose in bytes_at(at, count):
                    sound &= is_pose < sizes[_MOUNTINGS]
            if leaf == _TEXT:
                ends = 0
                for byte in bytes_at(at, count):
                    ends += byte == 0
                sound &= ends == sizes[_TEXTS]
            at += _room(leaf, sizes)
    return sound


@shared
def inspect(bundle: int, size: int) -> tuple[int, int]:
    """The bundle's status, and the bytes of memory that it needs, which are 0 unless it is sound."""
    if bundle == 0 or bundle % ALIGNMENT:
        return BAD_BUFFER, 0
    status = check_seal(bundle, size, _MAGIC, layout.FORMAT, HEAD_BYTES)
    if status:
        return status, 0
    if u32_at(bundle + SIGNATURE_AT) != layout.SIGNATURE:
        return OTHER_FORMAT, 0
    sizes = words_at(room_for_sizes(), SIZES)
    if not _read_sizes(bundle, sizes):
        return BAD_SHAPE, 0
    file, memory = _extents(sizes)
    if file != size or max(file, memory) >= _TOO_MANY:
        return BAD_SHAPE, 0
    return (OK, memory) if _values_are_sound(bundle, sizes) else (BAD_VALUE, 0)


@shared
def _describe(entry: int, leaf: int, sizes: NDArray[np.int64], data: int) -> None:
    """Write an entry of a handle, as `Handle` does in Python."""
    words = words_at(entry, 1 + LEAVES[leaf, AXES])
    words[0] = data if len(words) > 1 else words_at(data, 1)[0]
    for axis in range(len(words) - 1):
        words[1 + axis] = sizes[LEAVES[leaf, FIRST_AXIS + axis]]


@shared
def lay_out(bundle: int, gate: int, memory_size: int) -> None:
    """Point the three handles at a sound bundle's arrays, and at state that is all zero."""
    words_at(gate, memory_size // 8)[:] = 0
    head = words_at(gate, HEAD_WORDS)
    sizes = head[SIZES_AT:]
    _read_sizes(bundle, sizes)
    head[SHELL], head[MACHINE] = entry_of(gate, 0), entry_of(gate, FIRST_OF_MACHINE)
    head[SCRATCH] = entry_of(gate, END)
    constant, free = bundle + rounded_up(HEAD_BYTES, ALIGNMENT), gate + _handles_bytes()
    for leaf in range(END):
        if LEAVES[leaf, FLAGS] & CONSTANT:
            _describe(entry_of(gate, leaf), leaf, sizes, constant)
            constant += _room(leaf, sizes)
        else:
            _describe(entry_of(gate, leaf), leaf, sizes, free)
            free += _room(leaf, sizes)
    further = head[SCRATCH] - head[MACHINE]
    assign(words_at(head[SCRATCH], further // 8), words_at(head[MACHINE], further // 8))
    for leaf in range(FIRST_OF_MACHINE, END):
        if LEAVES[leaf, FLAGS] & PRIVATE:
            _describe(entry_of(gate, leaf) + further, leaf, sizes, free)
            free += _room(leaf, sizes)
