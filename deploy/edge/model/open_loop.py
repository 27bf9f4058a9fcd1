"""A forecast that runs beside the robot, from the commands alone.

A model that sees each reading follows a worn robot, and its residuals hardly grow. The shadow is the same model with
its eyes shut. It starts again from the sighted state once a horizon, so that it stays within what was trained.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel
from softgate.edge.model.linear import Prior, Track, absorb, apply_command, new_track, overlook, predict
from softgate.edge.model.network import Activity, Network, advance, advance_both, distribute, new_activity

_SETTLING = 10  # into the horizon: training gives the model that much sight before it asks for a forecast


class Shadow(NamedTuple):
    track: Track
    activity: Activity
    ticks: NDArray[np.int64]
    """(2,) since the episode began, and left until the next start"""


def new_shadow(prior: Prior, network: Network) -> Shadow:
    return Shadow(new_track(prior), new_activity(network), np.zeros(2, np.int64))


@kernel
def copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@kernel
def branch(track: Track, activity: Activity, to_track: Track, to_activity: Activity) -> None:
    """Copy all that a forecast depends on."""
    copy(track.memory, to_track.memory)
    copy(track.age, to_track.age)
    copy(track.phase, to_track.phase)
    copy(track.surprise, to_track.surprise)
    copy(activity.units, to_activity.units)


@kernel
def expect(
    prior: Prior, network: Network, track: Track, activity: Activity, command: NDArray[np.float64]
) -> bool:
    """Begin a tick: leave its forecast in the activity. Returns whether the command was believable."""
    sound = apply_command(prior, track, command)
    predict(prior, track)
    advance(network, activity, track.inputs)
    distribute(prior, network, track, activity)
    return sound


@kernel
def expect_both(
    prior: Prior,
    network: Network,
    track: Track,
    activity: Activity,
    shadow: Shadow,
    command: NDArray[np.float64],
) -> bool:
    """`expect` for the model and its shadow."""
    sound = apply_command(prior, track, command)
    apply_command(prior, shadow.track, command)
    predict(prior, track)
    predict(prior, shadow.track)
    advance_both(network, activity, shadow.activity, (track.inputs, shadow.track.inputs))
    distribute(prior, network, track, activity)
    distribute(prior, network, shadow.track, shadow.activity)
    return sound


@kernel
def see_nothing(prior: Prior, track: Track) -> None:
    for c in range(len(track.fresh)):
        overlook(track, c)
    absorb(prior, track)


@kernel
def is_settled(prior: Prior, shadow: Shadow) -> bool:
    """An episode may begin in mid-motion, and until the model has found the state its misses say nothing of wear."""
    return shadow.ticks[0] > (len(prior.error) - 1) // _SETTLING


@kernel
def keep_pace(prior: Prior, shadow: Shadow, track: Track, activity: Activity) -> None:
    """For a tick that has been counted: start again from the sighted state if it is time."""
    if shadow.ticks[1] <= 0:
        branch(track, activity, shadow.track, shadow.activity)
        shadow.ticks[1] = len(prior.error) - 1 if is_settled(prior, shadow) else 1
    shadow.ticks[1] -= 1
