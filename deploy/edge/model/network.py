"""One step of the student: a GRU and a gated head that correct the linear model and give its uncertainty.

    h' = GRU(x, h)
    a, b = head · (x, h')
    near, far = out · (h', silu(a) ⊙ b)

`near` serves a sensor that was read as recently as usual and `far` one that has long had no reading. Their blend
gives the centre and log scale of a Student-t distribution, in units of the linear model's typical error. A second
output layer gives the loadings from which `correlation.py` makes the sensors' joint distribution.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from softgate.edge.jit import aligned, kernel
from softgate.edge.model.dense import dense
from softgate.edge.model.linear import InputHistory, LinearModel

Pair = tuple[NDArray[np.float32], NDArray[np.float32]]

LOG_SCALE_LIMIT = 7.0
_ONE, _HALF = np.float32(1.0), np.float32(0.5)


class Network(NamedTuple):
    """Matrices are (from, to). The GRU's gates are in PyTorch's order: reset, update, new."""

    input_weights: NDArray[np.float32]
    """(inputs, 3·hidden)"""
    input_bias: NDArray[np.float32]
    state_weights: NDArray[np.float32]
    """(hidden, 3·hidden)"""
    state_bias: NDArray[np.float32]
    head_weights: NDArray[np.float32]
    """(inputs + hidden, 2·width)"""
    head_bias: NDArray[np.float32]
    out_weights: NDArray[np.float32]
    """(hidden + width, 4·S): near centre, far centre, near log scale, far log scale"""
    out_bias: NDArray[np.float32]
    far_share: NDArray[np.float64]
    """(horizon + 1, S) by the age of the last reading, as are the next two"""
    widening: NDArray[np.float64]
    """Multiplies the scale. It is measured on data that the network did not train on."""
    freedom: NDArray[np.float64]
    """Degrees of freedom, above 2."""
    loading_weights: NDArray[np.float32]
    """(hidden + width, 2·S·rank): each sensor's loadings, near and then far. At rank 0 the sensors are independent."""
    loading_bias: NDArray[np.float32]


class Activations(NamedTuple):
    """The network's state, and its scratch arrays."""

    units: NDArray[np.float32]
    """(inputs + hidden + width,): x, h and the head's units, so that each layer reads one slice"""
    from_inputs: NDArray[np.float32]
    from_state: NDArray[np.float32]
    head: NDArray[np.float32]
    out: NDArray[np.float32]
    mean: NDArray[np.float64]
    """(S,) in σ"""
    scale: NDArray[np.float64]
    """(S,) in σ"""
    freedom: NDArray[np.float64]
    """(S,)"""


def new_activations(network: Network) -> Activations:
    sensors = network.freedom.shape[1]
    activations = Activations(
        units=np.zeros(len(network.input_weights) + len(network.out_weights), np.float32),
        from_inputs=np.zeros_like(network.input_bias),
        from_state=np.zeros_like(network.state_bias),
        head=np.zeros_like(network.head_bias),
        out=np.zeros_like(network.out_bias),
        mean=np.zeros(sensors),
        scale=np.ones(sensors),
        freedom=np.ones(sensors),
    )
    return aligned(activations)


def _lambert(depth: int) -> tuple[tuple[np.float32, ...], ...]:
    """tanh(x) / x = 1 / (1 + x² / (3 + x² / (5 + ...))) as two polynomials in x², highest power first."""
    above, below = Polynomial([1.0]), Polynomial([2.0 * depth + 1])
    for k in reversed(range(depth)):
        above, below = below, (2 * k + 1) * below + Polynomial([0.0, 1.0]) * above
    return tuple(tuple(np.float32(c / below.coef[0]) for c in each.coef[::-1]) for each in (above, below))


_ABOVE, _BELOW = _lambert(12)
_SATURATED = np.float32(8.5)


@kernel
def _tanh(x: np.float32) -> np.float32:
    """Within 4e-7 of tanh. Unlike the C library's, it vectorises."""
    x = min(max(x, -_SATURATED), _SATURATED)
    square = x * x
    above, below = _ABOVE[0], _BELOW[0]
    for k in range(1, len(_ABOVE)):
        above, below = above * square + _ABOVE[k], below * square + _BELOW[k]
    return min(max(x * above / below, -_ONE), _ONE)


@kernel
def sigmoid(x: np.float32) -> np.float32:
    return _HALF + _HALF * _tanh(_HALF * x)


@kernel
def _recur(activations: Activations, inputs: NDArray[np.float32], size: int) -> None:
    """From the GRU's two sums to x and h'."""
    state, gates, recalled = activations.units[len(inputs) :], activations.from_inputs, activations.from_state
    for i in range(len(inputs)):
        activations.units[i] = inputs[i]
    for j in range(2 * size):
        gates[j] = sigmoid(gates[j] + recalled[j])
    keep, drive, echo = gates[size:], gates[2 * size :], recalled[2 * size :]
    for j in range(size):
        new = _tanh(drive[j] + gates[j] * echo[j])
        state[j] = new + keep[j] * (state[j] - new)


@kernel
def _gate(activations: Activations, first: int) -> None:
    gated = activations.units[first:]
    a, b = activations.head, activations.head[len(gated) :]
    for j in range(len(gated)):
        gated[j] = a[j] * sigmoid(a[j]) * b[j]


@kernel
def advance(network: Network, activations: Activations, inputs: NDArray[np.float32]) -> None:
    """Take one recurrent step and set `out`. This much is what `model.onnx` holds."""
    units, count, stop = activations.units, len(inputs), len(network.head_weights)
    dense(network.input_weights, network.input_bias, inputs, activations.from_inputs)
    dense(network.state_weights, network.state_bias, units[count:], activations.from_state)
    _recur(activations, inputs, stop - count)
    dense(network.head_weights, network.head_bias, units, activations.head)
    _gate(activations, stop)
    dense(network.out_weights, network.out_bias, units[count:], activations.out)


@kernel
def advance_both(n: Network, a: Activations, b: Activations, inputs: Pair) -> None:
    """`advance` for two copies of the network."""
    count, stop = len(inputs[0]), len(n.head_weights)
    dense(n.input_weights, n.input_bias, inputs[0], a.from_inputs, inputs[1], b.from_inputs)
    dense(n.state_weights, n.state_bias, a.units[count:], a.from_state, b.units[count:], b.from_state)
    _recur(a, inputs[0], stop - count)
    _recur(b, inputs[1], stop - count)
    dense(n.head_weights, n.head_bias, a.units, a.head, b.units, b.head)
    _gate(a, stop)
    _gate(b, stop)
    dense(n.out_weights, n.out_bias, a.units[count:], a.out, b.units[count:], b.out)


@kernel
def distribute(
    linear: LinearModel, network: Network, history: InputHistory, activations: Activations
) -> None:
    """Turn `out` into each sensor's `mean`, `scale` and `freedom`."""
    sensors, out = len(activations.mean), activations.out
    for c in range(sensors):
        age = min(history.age[c], len(linear.error) - 1)
        far = network.far_share[age, c]
        centre = (1.0 - far) * out[c] + far * out[sensors + c]
        log_scale = (1.0 - far) * out[2 * sensors + c] + far * out[3 * sensors + c]
        scale = math.exp(np.float32(min(max(log_scale, -LOG_SCALE_LIMIT), LOG_SCALE_LIMIT)))
        activations.mean[c] = history.estimate[c] + history.unit[c] * centre
        activations.scale[c] = history.unit[c] * network.widening[age, c] * scale
        activations.freedom[c] = network.freedom[age, c]
