"""Steps of the cycle run over recorded rows: the linear model and the student for training, the network for export."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import driver, plain
from softgate.edge.model.envelope import OUTSIDE, Envelope, EnvelopeState, allow_commands, new_envelope_state
from softgate.edge.model.linear import (
    InputHistory,
    LinearModel,
    absorb,
    apply_command,
    new_input_history,
    overlook,
    predict,
    read,
)
from softgate.edge.model.network import Activations, Network, advance, affine, distribute, new_activations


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


def trace(
    prior: LinearModel,
    track: InputHistory,
    sensors: NDArray[np.float64],
    last_commands: NDArray[np.float64],
    hidden: NDArray[np.bool_] | None = None,
    keep_memory: bool = False,
) -> Trace:
    """Advance `track` over rows in the log's units, withholding the readings marked in `hidden`."""
    ticks = len(sensors)
    result = Trace(
        inputs=np.empty((ticks, len(track.inputs)), np.float32),
        estimate=np.empty(sensors.shape),
        rate=np.empty(sensors.shape),
        unit=np.empty(sensors.shape),
        reading=np.empty(sensors.shape),
        age=np.empty(sensors.shape, np.int64),
        memory=np.empty((ticks if keep_memory else 0, len(track.memory))),
    )
    hidden = np.zeros(sensors.shape, np.bool_) if hidden is None else hidden
    _trace(prior, track, plain(sensors), plain(last_commands), plain(hidden, np.bool_), result)
    return result


@driver
def _trace(
    prior: LinearModel,
    track: InputHistory,
    sensors: NDArray[np.float64],
    last_commands: NDArray[np.float64],
    hidden: NDArray[np.bool_],
    out: Trace,
) -> None:
    for t in range(len(sensors)):
        apply_command(prior, track, last_commands[t])
        predict(prior, track)
        read(prior, track, sensors[t])
        for i in range(len(track.inputs)):
            out.inputs[t, i] = track.inputs[i]
        if len(out.memory):
            for i in range(len(track.memory)):
                out.memory[t, i] = track.memory[i]
        for c in range(sensors.shape[1]):
            out.estimate[t, c], out.rate[t, c] = track.estimate[c], track.rate[c]
            out.unit[t, c], out.age[t, c] = track.unit[c], track.age[c]
            if hidden[t, c]:
                overlook(track, c)
        absorb(prior, track)
        for c in range(sensors.shape[1]):
            out.reading[t, c] = track.reading[c]


def covered_ticks(
    prior: LinearModel, envelope: Envelope, last_commands: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Whether the gate would take each tick of an episode for work that training covered."""
    covered = np.empty(len(last_commands), np.bool_)
    _cover(
        prior, envelope, new_envelope_state(envelope), new_input_history(prior), plain(last_commands), covered
    )
    return covered


@driver
def _cover(
    prior: LinearModel,
    envelope: Envelope,
    state: EnvelopeState,
    track: InputHistory,
    last_commands: NDArray[np.float64],
    covered: NDArray[np.bool_],
) -> None:
    for t in range(len(covered)):
        apply_command(prior, track, last_commands[t])
        allow_commands(prior, envelope, state, track)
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
    prior: LinearModel,
    network: Network,
    state: tuple[InputHistory, Activations],
    sensors: NDArray[np.float64],
    last_commands: NDArray[np.float64],
    dark: bool = False,
) -> Observation:
    """Advance `state` over rows in the log's units. If `dark`, it runs open-loop: readings are only scored."""
    features = np.empty((len(sensors), len(network.head_weights)), np.float32)
    result = Observation(features, *np.empty((3, *sensors.shape)))
    _observe(prior, network, *state, plain(sensors), plain(last_commands), dark, result)
    return result


@driver
def _observe(
    prior: LinearModel,
    network: Network,
    track: InputHistory,
    activations: Activations,
    sensors: NDArray[np.float64],
    last_commands: NDArray[np.float64],
    dark: bool,
    out: Observation,
) -> None:
    for t in range(len(sensors)):
        apply_command(prior, track, last_commands[t])
        predict(prior, track)
        advance(network, activations, track.inputs)
        distribute(prior, network, track, activations)
        read(prior, track, sensors[t])
        for i in range(out.features.shape[1]):
            out.features[t, i] = activations.units[i]
        for c in range(sensors.shape[1] if dark else 0):
            overlook(track, c)
        absorb(prior, track)
        for c in range(sensors.shape[1]):
            out.miss[t, c] = track.reading[c] - activations.mean[c]
            out.scale[t, c], out.unit[t, c] = activations.scale[c], track.unit[c]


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
        affine(activations.units[inputs.shape[1] :], network.loading_weights, network.loading_bias, loadings)
