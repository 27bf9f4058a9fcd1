"""Vectors and quaternions of lanes, so that a kernel that reads as scalar code simulates eight rods at once."""

import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import overload
from numba.np.arrayobj import populate_array

from softgate.components.scenes.simulator.lanes import LANES, if_above
from softgate.edge.jit import emitted, kernel

Lanes = Any
Vector = tuple[Lanes, Lanes, Lanes]
Quaternion = tuple[Vector, Lanes]


@emitted
def in_lanes(_: Any, array: Any, like: Any) -> Any:
    """A view of a dense (..., LANES) array of floats as (...) lanes, `like` those. The caller keeps the array alive."""
    if array.layout != "C" or array.dtype != types.float64:
        return None
    kind = types.Array(like, array.ndim - 1, "C", aligned=False)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        view = context.make_array(kind)(context, builder)
        shape, strides = (cgutils.unpack_tuple(builder, each)[:-1] for each in (whole.shape, whole.strides))
        populate_array(view, builder.bitcast(whole.data, view.data.type), shape, strides, 8 * LANES, None)
        return view._getvalue()

    return kind(array, like), emit


def _allow_in_place(statement: Callable[..., Any], operation: Callable[..., Any]) -> None:
    @overload(statement)
    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba wants the signature of the lambda
        return (lambda a, b: operation(a, b)) if a.name == "Lanes" else None


_allow_in_place(operator.iadd, operator.add)
_allow_in_place(operator.isub, operator.sub)
_allow_in_place(operator.imul, operator.mul)


@kernel
def positive(value: Lanes) -> Lanes:
    return if_above(value, 0.0, value, 0.0)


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
