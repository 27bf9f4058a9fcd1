"""The open-loop predictor: a copy of the model that runs beside the robot, and sees only the commands.

A model that sees each reading follows a worn robot, so its residuals hardly grow. This copy's do. Once in each horizon
it restarts from the state of the *filtered* model, which sees the readings, so it never runs longer than in training.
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

_SETTLING = 10  # in training, the model sees readings for 1/10 of a horizon before it must forecast


class OpenLoop(NamedTuple):
    history: InputHistory
    activations: Activations
    ticks: NDArray[np.int64]
    """(2,) since the episode began, and left until the next restart"""


def new_open_loop(linear: LinearModel, network: Network) -> OpenLoop:
    return OpenLoop(new_input_history(linear), new_activations(network), np.zeros(2, np.int64))


@kernel
def copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@kernel
def branch(
    history: InputHistory, activations: Activations, to_history: InputHistory, to_activations: Activations
) -> None:
    """Copy all that a forecast depends on."""
    copy(history.memory, to_history.memory)
    copy(history.age, to_history.age)
    copy(history.phase, to_history.phase)
    copy(history.surprise, to_history.surprise)
    copy(activations.units, to_activations.units)


@kernel
def expect(
    linear: LinearModel,
    network: Network,
    history: InputHistory,
    activations: Activations,
    command: NDArray[np.float64],
) -> bool:
    """Begin a tick: leave its forecast in `activations`. Returns whether the command was plausible."""
    sound = apply_command(linear, history, command)
    predict(linear, history)
    advance(network, activations, history.inputs)
    distribute(linear, network, history, activations)
    return sound


@kernel
def expect_both(
    linear: LinearModel,
    network: Network,
    history: InputHistory,
    activations: Activations,
    open_loop: OpenLoop,
    command: NDArray[np.float64],
) -> bool:
    """`expect` for both the filtered model and the open-loop predictor."""
    sound = apply_command(linear, history, command)
    apply_command(linear, open_loop.history, command)
    predict(linear, history)
    predict(linear, open_loop.history)
    advance_both(network, activations, open_loop.activations, (history.inputs, open_loop.history.inputs))
    distribute(linear, network, history, activations)
    distribute(linear, network, open_loop.history, open_loop.activations)
    return sound


@kernel
def mask_readings(linear: LinearModel, history: InputHistory) -> None:
    for c in range(len(history.fresh)):
        overlook(history, c)
    absorb(linear, history)


@kernel
def is_settled(linear: LinearModel, open_loop: OpenLoop) -> bool:
    """An episode may begin in mid-motion, and until the model has found the state its misses say nothing of wear."""
    return open_loop.ticks[0] > (len(linear.error) - 1) // _SETTLING


@kernel
def keep_pace(
    linear: LinearModel, open_loop: OpenLoop, history: InputHistory, activations: Activations
) -> None:
    """Restart from the filtered state if it is time. The tick must have been counted already."""
    if open_loop.ticks[1] <= 0:
        branch(history, activations, open_loop.history, open_loop.activations)
        open_loop.ticks[1] = len(linear.error) - 1 if is_settled(linear, open_loop) else 1
    open_loop.ticks[1] -= 1
