"""The caller's memory, as compiled code sees it. Addresses are integers, so that one source serves 32 and 64 bits."""

import zlib
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from softgate.components.native.layout import (
    ANY_VALUE,
    AXES,
    B1,
    BLANK_MACHINE,
    BLANK_SHELL,
    BOUND,
    CONSTANT,
    DTYPE,
    F4,
    F8,
    FLAGS,
    I8,
    ITEM_BYTES,
    LEAVES,
    POSITIVE,
    SIZES,
    WORDS_BEFORE,
)
from softgate.edge.handle import HandleType
from softgate.edge.jit import emitted, shared
from softgate.edge.runtime.packed_state import SEAL

(
    OK,
    BAD_BUFFER,
    WRONG_FILE,
    OTHER_FORMAT,
    WRONG_SIZE,
    ALTERED,
    BAD_SHAPE,
    BAD_VALUE,
    UNKNOWN_PART,
    VECTORS_DIFFER,
) = range(10)
"""The statuses of `softgate.h`."""

LEVEL, SHELL, MACHINE, SCRATCH, RECALIBRATION, SIZES_AT = range(6)
HEAD_WORDS = SIZES_AT + SIZES
"""A gate begins with these words: the processor's level, three handles, the ticks between the temperature's updates,
and the sizes. The handles of the shell, the machine and the forecast's scratch machine follow, and then the arrays."""

_SEAL_BYTES, _LARGEST_CONSTANT, _LARGEST_COUNT = SEAL.size, 1 << 31, 1 << 48
_CRC = np.array([zlib.crc32(bytes([byte]), 0xFFFFFFFF) ^ 0xFFFFFFFF for byte in range(256)], np.uint32)

pointer_bytes: Any = types.ExternalFunction("softgate.pointer_bytes", types.int64())
processor_level: Any = types.ExternalFunction("softgate.processor_level", types.int64())
"""Each target defines these two."""


def _from_address(kind: types.Type) -> Any:
    @emitted
    def convert(typing: Any, address: types.Integer) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(kind))

        return kind(types.int64), emit

    return convert


_shell = _from_address(HandleType(numba.typeof(BLANK_SHELL)))
_machine = _from_address(HandleType(numba.typeof(BLANK_MACHINE)))


@emitted
def room_for_sizes(typing: Any) -> Any:
    """An address on the stack of the function that calls this."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once(builder, cgutils.intp_t, SIZES), cgutils.intp_t)

    return types.int64(), emit


def _array_at(dtype: Any, axes: int) -> tuple[types.Array, Any]:
    """Numba's `carray` cannot be used where nothing may be allocated."""
    kind = types.Array(dtype, max(axes, 1), "C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = cgutils.unpack_tuple(builder, arguments[1]) if axes else [arguments[1]]
        strides = [context.get_constant(types.intp, dtype.bitwidth // 8)]
        for length in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], length))
        array = context.make_array(kind)(context, builder)
        data = builder.inttoptr(arguments[0], array.data.type)
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()

    return kind, emit


@emitted
def view(typing: Any, address: types.Integer, shape: types.Type, dtype: types.NumberClass) -> Any:
    axes = len(shape) if isinstance(shape, types.BaseTuple) else 0
    kind, emit = _array_at(dtype.dtype, axes)
    return kind(types.int64, types.UniTuple(types.int64, axes) if axes else types.int64, dtype), emit


@emitted
def words_at(typing: Any, address: types.Integer, count: types.Integer) -> Any:
    kind, emit = _array_at(types.int64, 0)
    return kind(types.int64, types.int64), emit


@emitted
def bytes_at(typing: Any, address: types.Integer, count: types.Integer) -> Any:
    kind, emit = _array_at(types.uint8, 0)
    return kind(types.int64, types.int64), emit


@shared
def address_of(array: NDArray[Any]) -> int:
    return np.int64(array.ctypes.data)  # type: ignore[return-value]


@shared
def u32_at(address: int) -> int:
    return np.int64(view(address, 1, np.uint32)[0])  # type: ignore[return-value]


@shared
def pointer_at(address: int, index: int) -> int:
    return words_at(address + 8 * index, 1)[0] if pointer_bytes() == 8 else u32_at(address + 4 * index)


@shared
def set_pointer(address: int, index: int, value: int) -> None:
    if pointer_bytes() == 8:
        words_at(address + 8 * index, 1)[0] = value
    else:
        view(address + 4 * index, 1, np.uint32)[0] = value


@shared
def rounded_up(size: int, power_of_two: int) -> int:
    return (size + power_of_two - 1) & -power_of_two


@shared
def shell_of(gate: int) -> Any:
    return _shell(words_at(gate, HEAD_WORDS)[SHELL])


@shared
def machine_of(gate: int) -> Any:
    return _machine(words_at(gate, HEAD_WORDS)[MACHINE])


@shared
def scratch_of(gate: int) -> Any:
    return _machine(words_at(gate, HEAD_WORDS)[SCRATCH])


@shared
def entry_of(gate: int, leaf: int) -> int:
    """Where a leaf's entry begins in its handle."""
    return gate + 8 * (HEAD_WORDS + LEAVES[leaf, WORDS_BEFORE])


@shared
def contents_of(gate: int, leaf: int) -> tuple[int, int, int]:
    """An array's length, the bytes of one item, and its address."""
    entry, count = words_at(entry_of(gate, leaf), 1 + LEAVES[leaf, AXES]), 1
    for length in entry[1:]:
        count *= length
    return count, ITEM_BYTES[LEAVES[leaf, DTYPE]], entry[0]


@shared
def checksum(start: int, size: int) -> int:
    """The CRC-32 of all that follows a file's seal."""
    crc = np.uint32(0xFFFFFFFF)
    for byte in bytes_at(start + _SEAL_BYTES, size - _SEAL_BYTES):
        crc = np.uint32(_CRC[(crc ^ byte) & 0xFF] ^ (crc >> 8))
    return np.int64(crc) ^ 0xFFFFFFFF  # type: ignore[return-value]


@shared
def check_seal(start: int, size: int, magic: int, form: int, least: int) -> int:
    """The status of an aligned file whose size follows its seal. `least` is the size of its head."""
    if size < 8 or words_at(start, 1)[0] != magic:
        return WRONG_FILE
    if size >= _SEAL_BYTES and u32_at(start + 8) != form:
        return OTHER_FORMAT
    if size < least or u32_at(start + _SEAL_BYTES) != size:
        return WRONG_SIZE
    return OK if u32_at(start + 12) == checksum(start, size) else ALTERED


@shared
def are_sound(leaf: int, start: int, count: int, sizes: NDArray[np.int64]) -> bool:
    """Whether these may be a leaf's values."""
    flags, dtype, bound = LEAVES[leaf, FLAGS], LEAVES[leaf, DTYPE], LEAVES[leaf, BOUND]
    sound = True
    if dtype == I8:
        least, largest = (
            1 if flags & POSITIVE else 0,
            _LARGEST_CONSTANT if flags & (CONSTANT | ANY_VALUE) == CONSTANT else _LARGEST_COUNT,
        )
        limit = sizes[bound] if bound >= 0 else largest
        for whole in words_at(start, count):
            sound &= least <= whole < limit
    elif dtype == B1:
        for byte in bytes_at(start, count):
            sound &= byte <= 1
    elif dtype == F4 and not flags & ANY_VALUE:
        for single in view(start, count, np.float32):
            sound &= np.isfinite(single)
    elif dtype == F8 and not flags & ANY_VALUE:
        for double in view(start, count, np.float64):
            sound &= np.isfinite(double) and (double > 0.0 or not flags & POSITIVE)
    return sound
