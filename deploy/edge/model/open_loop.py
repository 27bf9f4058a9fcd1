"""A forecast that runs beside the robot, from the commands alone.

A model that sees each reading follows a worn robot, and its residuals hardly grow. The shadow is the same model with
its eyes shut. It starts again from the sighted state once a horizon, so that it stays within what was trained.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel
from softgate.edge.model.linear import (
    InputHistory,
    LinearModel,
    absorb,
    apply_command,
    new_input_history,
    overlook,
    predict,
)
from softgate.edge.model.network import (
    Activations,
    Network,
    advance,
    advance_both,
    distribute,
    new_activations,
)

_SETTLING = 10  # into the horizon: training gives the model that much sight before it asks for a forecast


class OpenLoop(NamedTuple):
    track: InputHistory
    activations: Activations
    ticks: NDArray[np.int64]
    """(2,) since the episode began, and left until the next start"""


def new_open_loop(prior: LinearModel, network: Network) -> OpenLoop:
    return OpenLoop(new_input_history(prior), new_activations(network), np.zeros(2, np.int64))


@kernel
def copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@kernel
def branch(
    track: InputHistory, activations: Activations, to_track: InputHistory, to_activations: Activations
) -> None:
    """Copy all that a forecast depends on."""
    copy(track.memory, to_track.memory)
    copy(track.age, to_track.age)
    copy(track.phase, to_track.phase)
    copy(track.surprise, to_track.surprise)
    copy(activations.units, to_activations.units)


@kernel
def expect(
    prior: LinearModel,
    network: Network,
    track: InputHistory,
    activations: Activations,
    command: NDArray[np.float64],
) -> bool:
    """Begin a tick: leave its forecast in the activity. Returns whether the command was believable."""
    sound = apply_command(prior, track, command)
    predict(prior, track)
    advance(network, activations, track.inputs)
    distribute(prior, network, track, activations)
    return sound


@kernel
def expect_both(
    prior: LinearModel,
    network: Network,
    track: InputHistory,
    activations: Activations,
    open_loop: OpenLoop,
    command: NDArray[np.float64],
) -> bool:
    """`expect` for the model and its shadow."""
    sound = apply_command(prior, track, command)
    apply_command(prior, open_loop.track, command)
    predict(prior, track)
    predict(prior, open_loop.track)
    advance_both(network, activations, open_loop.activations, (track.inputs, open_loop.track.inputs))
    distribute(prior, network, track, activations)
    distribute(prior, network, open_loop.track, open_loop.activations)
    return sound


@kernel
def mask_readings(prior: LinearModel, track: InputHistory) -> None:
    for c in range(len(track.fresh)):
        overlook(track, c)
    absorb(prior, track)


@kernel
def is_settled(prior: LinearModel, open_loop: OpenLoop) -> bool:
    """An episode may begin in mid-motion, and until the model has found the state its misses say nothing of wear."""
    return open_loop.ticks[0] > (len(prior.error) - 1) // _SETTLING


@kernel
def keep_pace(prior: LinearModel, open_loop: OpenLoop, track: InputHistory, activations: Activations) -> None:
    """For a tick that has been counted: start again from the sighted state if it is time."""
    if open_loop.ticks[1] <= 0:
        branch(track, activations, open_loop.track, open_loop.activations)
        open_loop.ticks[1] = len(prior.error) - 1 if is_settled(prior, open_loop) else 1
    open_loop.ticks[1] -= 1
