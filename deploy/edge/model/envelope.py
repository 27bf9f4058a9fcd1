"""The operating envelope: the commands that training covered. Outside it, a large residual is the model's fault.

The commands and the context must lie within a range along each of several axes: each channel, and the principal
directions of the commands, which reveal combinations that never occurred. Each command also has a limit on its *stir*,
the recent mean size of the outputs of two high-pass filters in series. The first shows fast work, the second vibration.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel, shared
from softgate.edge.model.linear import NEVER, InputHistory, LinearModel, latest_fold

SMOOTHING = 0.01  # of the horizon, and at least a tick: the lag of those filters
STILL = 0.1  # σ: commands that stay this near to one value count as held
# The cap on stir, in multiples of its limit. Without it, one wild command would be remembered for ten horizons.
MOST_STIR = (2.5, 30.0)
STIR_HORIZONS = (2.0, 1.0)  # over which each is averaged
OUTSIDE, HELD, CALM = range(3)
_CALM_HORIZONS, _HOLD_MARGIN = 5, 1.25


class Envelope(NamedTuple):
    """A axes over C commands and context channels, in σ. With no axes, everything is covered."""

    axes: NDArray[np.float64]
    """(A, C)"""
    low: NDArray[np.float64]
    """(A,)"""
    high: NDArray[np.float64]
    """(A,)"""
    fade: NDArray[np.float64]
    """(A,) how far past either end the weight reaches 0"""
    stir: NDArray[np.float64]
    """(2, commands) the limit on stir. The weight reaches 0 at twice this. The context has none."""
    hold: NDArray[np.int64]
    """(1,) the ticks for which training shows the commands held"""


class EnvelopeState(NamedTuple):
    smooth: NDArray[np.float64]
    """(2, commands) what each filter takes away; NaN until the command is known"""
    stir: NDArray[np.float64]
    """(2, commands)"""
    anchor: NDArray[np.float64]
    """(commands,) where the commands have been held."""
    ticks: NDArray[np.int64]
    """(3,) until the last excursion has left the model's memory, since the commands moved, and of calm since then"""
    heeded: NDArray[np.bool_]
    """(1,) false for a worn copy, whose synthetic commands stand for commands that were covered"""


def no_envelope(channels: int) -> Envelope:
    none = np.zeros(0)
    return Envelope(np.zeros((0, channels)), none, none, none, np.zeros((2, 0)), np.array([NEVER]))


def new_envelope_state(envelope: Envelope) -> EnvelopeState:
    (smooth, stir), anchor = np.zeros((2, *envelope.stir.shape)), np.zeros(envelope.stir.shape[1])
    state = EnvelopeState(smooth, stir, anchor, np.zeros(3, np.int64), np.ones(1, np.bool_))
    start_afresh(state)
    return state


@shared
def start_afresh(state: EnvelopeState) -> None:
    state.smooth[:] = np.nan
    state.stir[:] = state.anchor[:] = state.ticks[:] = 0


@kernel
def fold_commands(linear: LinearModel, state: EnvelopeState, history: InputHistory) -> None:
    """A command that has just been folded has not moved."""
    for j in range(len(state.anchor)):
        gain, shift = latest_fold(linear, history, len(linear.bias) + j)
        state.smooth[0, j], state.smooth[1, j] = gain * state.smooth[0, j] + shift, gain * state.smooth[1, j]
        state.anchor[j] = gain * state.anchor[j] + shift


@kernel
def follow_commands(linear: LinearModel, state: EnvelopeState, history: InputHistory) -> None:
    sensors, horizon, moved = len(linear.bias), len(linear.error) - 1, len(state.anchor) == 0
    keep = 1.0 - 1.0 / (1.0 + max(SMOOTHING * horizon, 1.0))
    for j in range(len(state.anchor)):
        if history.age[sensors + j] < NEVER:
            value = gap = history.memory[sensors + j]
            for stage in range(2):
                passed = 0.0 if math.isnan(state.smooth[stage, j]) else keep * (gap - state.smooth[stage, j])
                state.smooth[stage, j], gap = gap - passed, passed
                state.stir[stage, j] += (abs(gap) - state.stir[stage, j]) / (STIR_HORIZONS[stage] * horizon)
            moved |= abs(value - state.anchor[j]) > STILL
    state.ticks[HELD] = 0 if moved else state.ticks[HELD] + 1
    for j in range(len(state.anchor) if moved else 0):
        state.anchor[j] = history.memory[sensors + j]


@kernel
def allow_commands(
    linear: LinearModel, envelope: Envelope, state: EnvelopeState, history: InputHistory
) -> float:
    """The weight that this tick's commands and context allow. Context that has not been given allows none."""
    follow_commands(linear, state, history)
    sensors, excess, known = len(linear.bias), 0.0, True
    commands, ages, unknown = history.memory[sensors:], history.age[sensors:], False
    for j in range(len(state.anchor)):
        unknown |= ages[j] >= NEVER
    for a in range(len(envelope.axes)):
        along = 0.0
        for j in range(envelope.axes.shape[1]):
            along += envelope.axes[a, j] * commands[j]
        for j in range(len(state.anchor) if unknown else 0):
            if ages[j] >= NEVER and envelope.axes[a, j] != 0.0:
                along = np.nan  # a command that is not known yet is no excursion
        if along > envelope.high[a] or along < envelope.low[a]:
            excess = max(excess, max(along - envelope.high[a], envelope.low[a] - along) / envelope.fade[a])
    for j in range(len(state.anchor)):
        for stage in range(2):
            most = envelope.stir[stage, j]
            state.stir[stage, j] = min(state.stir[stage, j], MOST_STIR[stage] * most)
            if state.stir[stage, j] > most:
                excess = max(excess, state.stir[stage, j] / most - 1.0)
    for j in range(len(state.anchor), envelope.axes.shape[1] if len(envelope.axes) else 0):
        known &= ages[j] < NEVER
    excess *= state.heeded[0]
    state.ticks[OUTSIDE] = len(linear.error) if excess > 0.0 else max(state.ticks[OUTSIDE] - 1, 0)
    return max(1.0 - excess, 0.0) if known else 0.0


@kernel
def is_idle(
    linear: LinearModel, envelope: Envelope, state: EnvelopeState, calm: bool, startled: bool
) -> bool:
    """Whether a tick is ignored because the commands have been held longer than in training, which repeats one error.

    A surprise still counts just beyond that length. So does a large one, once the model has followed the hold a while.
    """
    if state.ticks[HELD] <= _HOLD_MARGIN * envelope.hold[0]:
        state.ticks[CALM] = 0
        return calm and state.ticks[HELD] > envelope.hold[0]
    followed = state.ticks[CALM] > _CALM_HORIZONS * len(linear.error)
    if not followed:
        state.ticks[CALM] = state.ticks[CALM] + 1 if calm else 0
    return not (followed and startled)
