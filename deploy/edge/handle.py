"""Passing a record of arrays to compiled code as one pointer.

By value, the cycle's state is two thousand words: converting it at each call would cost more than the cycle does, and
compiling its way from kernel to kernel would take minutes. Through a handle, a kernel fetches only what it reads.
"""

import zlib
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, models, register_model, unbox

_WORD = ir.IntType(64)
_LONGEST = 1 << 40


class HandleType(types.Type):
    """Its attributes are those of the record. One that is a record itself is a handle too."""

    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"{record.instance_class.__name__}_{zlib.crc32(record.name.encode()):08x}")

    @property
    def key(self) -> types.Type:
        return self.record


register_model(HandleType)(models.OpaqueModel)


class Handle:
    """A named tuple of arrays, numbers and other such tuples, laid out once in 64-bit words.

    A number takes one word. An array takes its address and its shape, and its strides too unless it is C-contiguous.
    """

    def __init__(self, record: tuple[Any, ...]) -> None:
        self._record, self._words = record, np.fromiter(_words(record), np.int64)
        self._numba_type_ = HandleType(numba.typeof(record))
        self.address = self._words.ctypes.data

    def __reduce__(self) -> tuple[Any, ...]:
        return Handle, (self._record,)  # a copy points at its own arrays


def _words(value: Any) -> Iterator[int]:
    if isinstance(value, np.ndarray):
        yield from (value.ctypes.data, *value.shape, *(() if value.flags.c_contiguous else value.strides))
    elif isinstance(value, tuple):
        for each in value:
            yield from _words(each)
    else:
        yield int.from_bytes(np.asarray(value).tobytes(), "little", signed=True)


def _word_count(kind: Any) -> int:
    if isinstance(kind, types.Array):
        return 1 + kind.ndim * (1 if kind.layout == "C" else 2)
    return sum(map(_word_count, kind.types)) if hasattr(kind, "fields") else 1


@unbox(HandleType)
def _unbox(kind: HandleType, handle: Any, call: Any) -> NativeValue:
    address = call.pyapi.object_getattr_string(handle, "address")
    pointer = call.pyapi.long_as_voidptr(address)
    call.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _Fields(AttributeTemplate):
    key = HandleType

    def generic_resolve(self, handle: HandleType, name: str) -> types.Type | None:  # type: ignore[override]
        if name not in handle.record.fields:
            return None
        kind = handle.record[handle.record.fields.index(name)]
        return HandleType(kind) if isinstance(kind, types.BaseNamedTuple) else kind


@lower_getattr_generic(HandleType)
def _fetch(context: Any, builder: Any, handle: HandleType, pointer: Any, name: str) -> Any:
    index = handle.record.fields.index(name)
    kind, first = handle.record[index], sum(map(_word_count, handle.record.types[:index]))

    def place(word: int, pointee: ir.Type) -> Any:
        return builder.bitcast(builder.gep(pointer, [_WORD(8 * (first + word))], True), pointee.as_pointer())

    def unchanging(word: int, held: ir.Type) -> Any:
        value = builder.load(place(word, held), align=8)
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(kind, types.BaseNamedTuple):
        return place(0, ir.IntType(8))
    if not isinstance(kind, types.Array):
        return context.unpack_value(builder, kind, place(0, context.get_data_type(kind)))
    array, shape = (
        context.make_array(kind)(context, builder),
        [unchanging(1 + k, _WORD) for k in range(kind.ndim)],
    )
    item_bytes = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [item_bytes]
    for length in reversed(shape):
        length.set_metadata("range", builder.module.add_metadata([_WORD(0), _WORD(_LONGEST)]))
        strides.insert(0, builder.mul(strides[0], length, flags=["nuw", "nsw"]))
    if kind.layout != "C":
        strides[1:] = [unchanging(1 + kind.ndim + k, _WORD) for k in range(kind.ndim)]
    data = unchanging(0, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides[1:], itemsize=item_bytes, meminfo=None
    )
    return array._getvalue()
