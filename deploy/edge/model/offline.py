"""Steps of the cycle run over recorded rows: the linear model and the student for training, the network for export."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import driver, plain, routine
from softgate.edge.model.dense import dense
from softgate.edge.model.envelope import (
    OUTSIDE,
    Envelope,
    EnvelopeState,
    allow_commands,
    fold_commands,
    new_envelope_state,
)
from softgate.edge.model.linear import (
    InputHistory,
    LinearModel,
    absorb,
    apply_command,
    follow_rotations,
    new_input_history,
    overlook,
    predict,
    read,
)
from softgate.edge.model.network import Activations, Network, advance, distribute, new_activations


class Trace(NamedTuple):
    """One row for each tick. All but `reading` were known before that tick's sensors were seen."""

    inputs: NDArray[np.float32]
    """(ticks, inputs)"""
    estimate: NDArray[np.float64]
    """(ticks, S) in σ"""
    rate: NDArray[np.float64]
    """(ticks, S) in σ for each tick"""
    unit: NDArray[np.float64]
    """(ticks, S) in σ"""
    reading: NDArray[np.float64]
    """(ticks, S) in σ, hidden ones included; NaN where there is nothing to score"""
    age: NDArray[np.int64]
    """(ticks, S) since the last reading that was not hidden"""
    memory: NDArray[np.float64]
    """(ticks, K·N), or no rows unless asked for"""


def _own(linear: LinearModel, rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Rotations are respelled in place."""
    return plain(rows.copy() if len(linear.rotations) else rows)


@routine
def _follow(
    linear: LinearModel, history: InputHistory, row: NDArray[np.float64], command: NDArray[np.float64]
) -> None:
    follow_rotations(linear, history, row, 0)
    follow_rotations(linear, history, command, len(row))


def trace(
    linear: LinearModel,
    history: InputHistory,
    sensors: NDArray[np.float64],
    last_commands: NDArray[np.float64],
    hidden: NDArray[np.bool_] | None = None,
    keep_memory: bool = False,
) -> Trace:
    """Advance `history` over rows in the log's units, withholding the readings marked in `hidden`."""
    ticks = len(sensors)
    result = Trace(
        inputs=np.empty((ticks, len(history.inputs)), np.float32),
        estimate=np.empty(sensors.shape),
        rate=np.empty(sensors.shape),
        unit=np.empty(sensors.shape),
        reading=np.empty(sensors.shape),
        age=np.empty(sensors.shape, np.int64),
        memory=np.empty((ticks if keep_memory else 0, len(history.memory))),
    )
    hidden = np.zeros(sensors.shape, np.bool_) if hidden is None else hidden
    _trace(
        linear, history, _own(linear, sensors), _own(linear, last_commands), plain(hidden, np.bool_), result
    )
    return result


@driver
def _trace(
    linear: LinearModel,
    history: InputHistory,
    sensors: NDArray[np.float64],
    last_commands: NDArray[np.float64],
    hidden: NDArray[np.bool_],
    out: Trace,
) -> None:
    for t in range(len(sensors)):
        if len(linear.rotations):
            _follow(linear, history, sensors[t], last_commands[t])
        apply_command(linear, history, last_commands[t])
        predict(linear, history)
        read(linear, history, sensors[t])
        for i in range(len(history.inputs)):
            out.inputs[t, i] = history.inputs[i]
        if len(out.memory):
            for i in range(len(history.memory)):
                out.memory[t, i] = history.memory[i]
        for c in range(sensors.shape[1]):
            out.estimate[t, c], out.rate[t, c] = history.estimate[c], history.rate[c]
            out.unit[t, c], out.age[t, c] = history.unit[c], history.age[c]
            if hidden[t, c]:
                overlook(history, c)
        absorb(linear, history)
        for c in range(sensors.shape[1]):
            out.reading[t, c] = history.reading[c]


def covered_ticks(
    linear: LinearModel, envelope: Envelope, last_commands: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Whether the gate would take each tick of an episode for work that training covered."""
    covered = np.empty(len(last_commands), np.bool_)
    _cover(
        linear,
        envelope,
        new_envelope_state(envelope),
        new_input_history(linear),
        _own(linear, last_commands),
        covered,
    )
    return covered


@driver
def _cover(
    linear: LinearModel,
    envelope: Envelope,
    state: EnvelopeState,
    history: InputHistory,
    last_commands: NDArray[np.float64],
    covered: NDArray[np.bool_],
) -> None:
    for t in range(len(covered)):
        if follow_rotations(linear, history, last_commands[t], len(linear.bias)):
            fold_commands(linear, state, history)
        apply_command(linear, history, last_commands[t])
        allow_commands(linear, envelope, state, history)
        covered[t] = state.ticks[OUTSIDE] == 0


class Observation(NamedTuple):
    """What the student made of each tick."""

    features: NDArray[np.float32]
    """(ticks, inputs + hidden)"""
    miss: NDArray[np.float64]
    """(ticks, S): the reading less the student's mean, in σ; NaN where there is nothing to score"""
    scale: NDArray[np.float64]
    """(ticks, S) in σ"""
    unit: NDArray[np.float64]
    """(ticks, S) the linear model's typical error, in σ"""


def observe(
    linear: LinearModel,
    network: Network,
    state: tuple[InputHistory, Activations],
    sensors: NDArray[np.float64],
    last_commands: NDArray[np.float64],
    masked: bool = False,
) -> Observation:
    """Advance `state` over rows in the log's units. If `masked`, it runs open-loop: readings are only scored."""
    features = np.empty((len(sensors), len(network.head_weights)), np.float32)
    result = Observation(features, *np.empty((3, *sensors.shape)))
    _observe(linear, network, *state, _own(linear, sensors), _own(linear, last_commands), masked, result)
    return result


@driver
def _observe(
    linear: LinearModel,
    network: Network,
    history: InputHistory,
    activations: Activations,
    sensors: NDArray[np.float64],
    last_commands: NDArray[np.float64],
    masked: bool,
    out: Observation,
) -> None:
    for t in range(len(sensors)):
        if len(linear.rotations):
            _follow(linear, history, sensors[t], last_commands[t])
        apply_command(linear, history, last_commands[t])
        predict(linear, history)
        advance(network, activations, history.inputs)
        distribute(linear, network, history, activations)
        read(linear, history, sensors[t])
        for i in range(out.features.shape[1]):
            out.features[t, i] = activations.units[i]
        for c in range(sensors.shape[1] if masked else 0):
            overlook(history, c)
        absorb(linear, history)
        for c in range(sensors.shape[1]):
            out.miss[t, c] = history.reading[c] - activations.mean[c]
            out.scale[t, c], out.unit[t, c] = activations.scale[c], history.unit[c]


def run_network(network: Network, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
    """The network's `out`, and then its loadings, for each row of (ticks, inputs), from a zero state."""
    if inputs.shape[1:] != network.input_weights.shape[:1]:
        raise ValueError(f"the network takes {len(network.input_weights)} inputs, not {inputs.shape[1:]}")
    out = np.empty((len(inputs), len(network.out_bias) + len(network.loading_bias)), np.float32)
    _run_network(network, new_activations(network), plain(inputs, np.float32), out)
    return out


@driver
def _run_network(
    network: Network, activations: Activations, inputs: NDArray[np.float32], out: NDArray[np.float32]
) -> None:
    for t in range(len(inputs)):
        advance(network, activations, inputs[t])
        for i in range(len(activations.out)):
            out[t, i] = activations.out[i]
        loadings = out[t, len(activations.out) :]
        dense(network.loading_weights, network.loading_bias, activations.units[inputs.shape[1] :], loadings)
