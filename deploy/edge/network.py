"""One step of the student: a GRU and a gated head that correct the prior and say how sure the result is.

    h' = GRU(x, h)
    a, b = head · (x, h')
    near, far = out · (h', silu(a) ⊙ b)

`near` serves a sensor that was read as recently as usual and `far` one that has long been dark. Their blend
gives the centre and log scale of a Student-t distribution, in units of the prior's typical error. A second output
layer gives the loadings from which `correlation.py` makes the sensors' joint distribution.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from softgate.edge.compiling import kernel
from softgate.edge.prior import Prior, Track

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


class Activity(NamedTuple):
    """The network's state, and room for its work."""

    units: NDArray[np.float32]
    """(inputs + hidden + width,): x, h and the head's units, so that each layer reads one slice"""
    from_inputs: NDArray[np.float32]
    from_state: NDArray[np.float32]
    head: NDArray[np.float32]
    out: NDArray[np.float32]
    mean: NDArray[np.float64]
    """(S,) in spreads"""
    scale: NDArray[np.float64]
    """(S,) in spreads"""
    freedom: NDArray[np.float64]
    """(S,)"""


def new_activity(network: Network) -> Activity:
    sensors = network.freedom.shape[1]
    return Activity(
        units=np.zeros(len(network.input_weights) + len(network.out_weights), np.float32),
        from_inputs=np.zeros_like(network.input_bias),
        from_state=np.zeros_like(network.state_bias),
        head=np.zeros_like(network.head_bias),
        out=np.zeros_like(network.out_bias),
        mean=np.zeros(sensors),
        scale=np.ones(sensors),
        freedom=np.ones(sensors),
    )


def _lambert(depth: int) -> tuple[tuple[np.float32, ...], ...]:
    """_tanh(x) / x = 1 / (1 + x² / (3 + x² / (5 + ...))) as two polynomials in x², highest power first."""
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
def affine(
    x: NDArray[np.float32], weights: NDArray[np.float32], bias: NDArray[np.float32], y: NDArray[np.float32]
) -> None:
    for j in range(len(y)):
        y[j] = bias[j]
    whole = len(x) - len(x) % 4
    for i in range(0, whole, 4):  # four rows at a time, so that y is loaded and stored a quarter as often
        x0, x1, x2, x3 = x[i], x[i + 1], x[i + 2], x[i + 3]
        w0, w1, w2, w3 = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for j in range(len(y)):
            y[j] += x0 * w0[j] + x1 * w1[j] + x2 * w2[j] + x3 * w3[j]
    for i in range(whole, len(x)):
        x0, w0 = x[i], weights[i]
        for j in range(len(y)):
            y[j] += x0 * w0[j]


@kernel
def advance(network: Network, activity: Activity, inputs: NDArray[np.float32]) -> None:
    """Take one recurrent step and set `out`. This much is what `model.onnx` holds."""
    count, size = len(inputs), len(network.state_weights)
    units = activity.units
    state, gated = units[count : count + size], units[count + size :]
    for i in range(count):
        units[i] = inputs[i]
    affine(inputs, network.input_weights, network.input_bias, activity.from_inputs)
    affine(state, network.state_weights, network.state_bias, activity.from_state)
    gates, recalled = activity.from_inputs, activity.from_state
    for j in range(2 * size):
        gates[j] = sigmoid(gates[j] + recalled[j])
    keep, drive, echo = gates[size:], gates[2 * size :], recalled[2 * size :]
    for j in range(size):
        new = _tanh(drive[j] + gates[j] * echo[j])
        state[j] = new + keep[j] * (state[j] - new)
    affine(units[: count + size], network.head_weights, network.head_bias, activity.head)
    a, b = activity.head, activity.head[len(gated) :]
    for j in range(len(gated)):
        gated[j] = a[j] * sigmoid(a[j]) * b[j]
    affine(units[count:], network.out_weights, network.out_bias, activity.out)


@kernel
def distribute(prior: Prior, network: Network, track: Track, activity: Activity) -> None:
    """Turn `out` into each sensor's `mean`, `scale` and `freedom`."""
    sensors, out = len(activity.mean), activity.out
    for c in range(sensors):
        age = min(track.age[c], len(prior.error) - 1)
        far = network.far_share[age, c]
        centre = (1.0 - far) * out[c] + far * out[sensors + c]
        log_scale = (1.0 - far) * out[2 * sensors + c] + far * out[3 * sensors + c]
        scale = math.exp(np.float32(min(max(log_scale, -LOG_SCALE_LIMIT), LOG_SCALE_LIMIT)))
        activity.mean[c] = track.estimate[c] + track.unit[c] * centre
        activity.scale[c] = track.unit[c] * network.widening[age, c] * scale
        activity.freedom[c] = network.freedom[age, c]
