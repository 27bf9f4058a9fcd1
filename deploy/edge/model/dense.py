"""A dense layer, y = x · weights + bias, in the processor's own vectors.

Left to the compiler, each sum goes to memory and back for every few rows. Here some vectors of columns stay in
registers through all the rows, for one input or for two, so the weights are fetched once. Each sum is taken in the
order of the rows, whatever the width of a vector.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from softgate.edge.jit import emitted

_FLOAT, _WORD = ir.FloatType(), ir.IntType(64)
_VECTORS, _WIDE_VECTORS = 4, 12


def _lanes_of(features: str) -> int:
    return 16 if "+avx512f" in features else 8 if "+avx" in features else 4


def _columns(builder: ir.IRBuilder, lanes: int, vectors: int, arguments: list[Any]) -> None:
    """Where the last vector would overhang, it is moved back, and computes some columns again."""
    weights, bias, rows, columns, *ends = arguments
    vector = ir.VectorType(_FLOAT, lanes) if lanes > 1 else _FLOAT

    def at(floats: Any, index: Any) -> Any:
        return builder.bitcast(builder.gep(floats, [index], True), vector.as_pointer())

    def spread(number: Any) -> Any:
        if lanes == 1:
            return number
        first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes)(None))

    last = builder.sub(columns, _WORD(lanes))
    with cgutils.for_range_slice(builder, _WORD(0), columns, _WORD(vectors * lanes)) as (first, _):
        starts = [builder.add(first, _WORD(k * lanes)) for k in range(vectors)]
        starts = [builder.select(builder.icmp_signed("<", start, last), start, last) for start in starts]
        biases = [builder.load(at(bias, start), align=4) for start in starts]
        sums = [[cgutils.alloca_once_value(builder, each) for each in biases] for _ in ends[::2]]
        with cgutils.for_range(builder, rows) as loop:
            row = builder.gep(weights, [builder.mul(loop.index, columns)], True)
            fetched = [builder.load(at(row, start), align=4) for start in starts]
            for x, own in zip(ends[::2], sums, strict=True):
                value = spread(builder.load(builder.gep(x, [loop.index], True)))
                for total, weight in zip(own, fetched, strict=True):
                    product = builder.fmul(value, weight, flags=["contract"])
                    builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for y, own in zip(ends[1::2], sums, strict=True):
            for start, total in zip(starts, own, strict=True):
                builder.store(builder.load(total), at(y, start), align=4)


def define_layer(module: ir.Module, copies: int, lanes: int) -> ir.Function:
    """It takes the weights, the bias, the rows and the columns; and then x and y for each copy."""
    floats = _FLOAT.as_pointer()
    kind = ir.FunctionType(ir.VoidType(), [floats, floats, _WORD, _WORD, *[floats] * 2 * copies])
    function = cgutils.get_or_insert_function(module, kind, f"softgate.dense.{copies}")
    if function.is_declaration:
        function.attributes.add("noinline")
        builder = ir.IRBuilder(function.append_basic_block())
        columns, ways = function.args[3], []
        if (
            lanes == 16
        ):  # there are registers enough for a whole row of the usual GRU, which is then read in order
            rest = builder.urem(columns, _WORD(_WIDE_VECTORS * lanes))
            ways.append((builder.icmp_signed("==", rest, _WORD(0)), _WIDE_VECTORS))
        if lanes > 1:
            ways.append((builder.icmp_signed(">", columns, _WORD((_VECTORS - 1) * lanes)), _VECTORS))
            ways.append((builder.icmp_signed(">=", columns, _WORD(lanes)), _VECTORS - 1))
        for fits, vectors in ways:
            with builder.if_then(fits):
                _columns(builder, lanes, vectors, list(function.args))
                builder.ret_void()
        _columns(builder, 1, _VECTORS, list(function.args))
        builder.ret_void()
    return function


@emitted
def dense(typing: Any, weights: types.Array, bias: types.Array, *ends: types.Array) -> Any:
    """`dense(weights, bias, x, y)`, or `dense(weights, bias, x, y, u, v)` for two inputs. All are dense float32."""
    if not all(each.layout == "C" and each.dtype == types.float32 for each in (weights, bias, *ends)):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = (*arguments[:2], *cgutils.unpack_tuple(builder, arguments[2]))
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip((weights, bias, *ends), values, strict=True)
        ]
        layer = define_layer(builder.module, len(ends) // 2, _lanes_of(context.codegen().magic_tuple()[2]))
        layer.linkage = "linkonce_odr"
        data = [array.data for array in arrays]
        builder.call(layer, [*data[:2], *cgutils.unpack_tuple(builder, arrays[0].shape), *data[2:]])

    return types.void(weights, bias, types.StarArgTuple.from_types(ends)), emit
