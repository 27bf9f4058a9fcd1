"""A number that is eight numbers, so that one kernel simulates eight rods in the processor's vector registers.

The compiler does not vectorise loops as long as a rod's step on its own. With this type the step reads as scalar code.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

from softgate.edge.jit import emitted, kernel

WIDTH = 8
Lanes = Any
"""In a kernel: `WIDTH` floats, with + − × ÷ among them and with plain numbers."""
Vector = tuple[Lanes, Lanes, Lanes]
Quaternion = tuple[Vector, Lanes]

_PLAIN = types.Number, types.Boolean
_REGISTER = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("RodLanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _REGISTER)


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    plain, index = context.cast(builder, value, kind, types.float64), ir.IntType(32)
    first = builder.insert_element(_REGISTER(ir.Undefined), plain, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, WIDTH)([0] * WIDTH))


def _define(operation: Callable[..., Any], instruction: str) -> None:
    def typer(one: Any, other: Any) -> Any:
        fits = all(isinstance(each, (_LanesType, *_PLAIN)) for each in (one, other))
        return _LANES if fits and _LANES in (one, other) else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        both = (_spread(context, builder, *each) for each in zip(values, signature.args, strict=True))
        return getattr(builder, instruction)(*both, flags=("contract",))

    type_callable(operation)(lambda _: typer)
    lower_builtin(operation, _LanesType, _LanesType)(emit)
    for kind in _PLAIN:
        lower_builtin(operation, _LanesType, kind)(emit)
        lower_builtin(operation, kind, _LanesType)(emit)


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)


@emitted
def spread(_: Any, value: Any) -> Any:
    """The same number in every lane."""
    return _LANES(value), lambda context, builder, _, values: _spread(context, builder, values[0], value)


@emitted
def root(_: Any, value: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(_REGISTER, [_REGISTER])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f64"), values
        )

    return _LANES(value), emit


@emitted
def positive(_: Any, value: Any) -> Any:
    """max(value, 0)"""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        zero = _REGISTER([0.0] * WIDTH)
        return builder.select(builder.fcmp_ordered(">", values[0], zero), values[0], zero)

    return _LANES(value), emit


@emitted
def in_lanes(_: Any, array: Any) -> Any:
    """A view of a contiguous (..., WIDTH) array of floats as (...) lanes. The caller keeps the array alive."""
    if array.layout != "C" or array.dtype != types.float64:
        return None
    kind = types.Array(_LANES, array.ndim - 1, "C", aligned=False)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        whole, view = (
            context.make_array(array)(context, builder, values[0]),
            context.make_array(kind)(context, builder),
        )
        shape, strides = (cgutils.unpack_tuple(builder, each)[:-1] for each in (whole.shape, whole.strides))
        populate_array(view, builder.bitcast(whole.data, view.data.type), shape, strides, 8 * WIDTH, None)
        return view._getvalue()

    return kind(array), emit


@kernel
def get(table: Any, row: int, column: int) -> Vector:
    return table[row, column], table[row, column + 1], table[row, column + 2]


@kernel
def put(table: Any, row: int, column: int, value: Vector) -> None:
    table[row, column], table[row, column + 1], table[row, column + 2] = value


@kernel
def plus(a: Vector, b: Vector, times: Lanes) -> Vector:
    """a + times b"""
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@kernel
def scaled(a: Vector, times: Lanes) -> Vector:
    return times * a[0], times * a[1], times * a[2]


@kernel
def dot(a: Vector, b: Vector) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def product(p: Quaternion, q: Quaternion) -> Quaternion:
    return plus(plus(cross(p[0], q[0]), p[0], q[1]), q[0], p[1]), p[1] * q[1] - dot(p[0], q[0])


@kernel
def rotated(q: Quaternion, a: Vector) -> Vector:
    return plus(a, cross(q[0], plus(cross(q[0], a), a, q[1])), 2.0)
