"""Eight numbers that a kernel treats as one, in the processor's own vectors.

Left to itself, the compiler does not vectorise a loop that adds to rows chosen by an index, as forces along edges do.
These names work only within compiled code. Arithmetic mixes lanes with plain numbers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from softgate.edge.jit import emitted

LANES = 8
_VECTOR, _INDEX = ir.VectorType(ir.DoubleType(), LANES), ir.IntType(32)
_FLAGS = ("contract", "nsz")


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


_KIND = _Lanes()


def _spread(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _KIND:
        return value
    first = builder.insert_element(
        _VECTOR(None), context.cast(builder, value, kind, types.float64), _INDEX(0)
    )
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _lanewise(compute: Callable[..., Any]) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return compute(builder, *(_spread(context, builder, *pair) for pair in pairs))

    return emit


def _place(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    row, column = (context.cast(builder, values[k], signature.args[k], types.intp) for k in (1, 2))
    index = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [index], True)


def _holds_lanes(array: Any) -> bool:
    return (array.dtype, array.ndim, array.layout) == (types.float64, 3, "C")


@emitted
def get(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column]`, of a dense (rows, columns, LANES) float64 array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_place(context, builder, signature, values), align=8)

    return (_KIND(array, row, column), emit) if _holds_lanes(array) else None


@emitted
def put(typing: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """`array[row, column] = value`"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        own = _spread(context, builder, signature.args[3], values[3])
        builder.store(own, _place(context, builder, signature, values), align=8)

    return (types.void(array, row, column, value), emit) if _holds_lanes(array) else None


@emitted
def spread(typing: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _KIND(number), _lanewise(lambda _, own: own)


@emitted
def root(typing: Any, value: Any) -> Any:
    def compute(builder: Any, own: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f64"), [own]
        )

    return _KIND(value), _lanewise(compute)


@emitted
def if_above(typing: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """`then if value > limit else otherwise`, in each lane."""
    return _KIND(value, limit, then, otherwise), _lanewise(
        lambda builder, a, b, c, d: builder.select(builder.fcmp_ordered(">", a, b), c, d)
    )


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @emitted
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _KIND(a, b), _lanewise(lambda builder, *own: getattr(builder, instruction)(*own, flags=_FLAGS))

    @overload(operation)
    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba wants the signature of the lambda
        return (lambda a, b: apply(a, b)) if _KIND in (a, b) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
