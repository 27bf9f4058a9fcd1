"""Preprocessing and the linear model: what turns raw rows into the network's inputs, in training and in `step`.

Every channel is divided by σ, its standard deviation in training. It feeds a chain of low-pass filters whose lags grow
geometrically, so that a few numbers remember seconds at any rate. When it takes a value x, p ticks after the last:

    m[0] = x,    m[k] += p / (p + lag[k]) · (m[k-1] - m[k])

A ramp then leaves the same memory however it is sampled, so slow and irregular channels need no other care. The
linear estimate of a sensor is m[0] + p · (weights · m + bias). A sensor whose reading is overdue takes that
estimate as its value; a forecast is the case in which all of them are.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel, shared
from softgate.edge.model.freshness import mark_fresh
from softgate.edge.model.rotations import (
    GAIN,
    NO_ROTATIONS,
    SHIFT,
    forget_rotations,
    new_rotation_state,
    respell,
)

ABSURD = 1e3
"""A value this many standard deviations from its channel's centre is ignored."""
_JUMP_ERRORS, _JUMP_STDS = 10.0, 1.0  # a reading that misses by more than both is a jump
_ESTIMATE_LIMIT = 30.0
_INPUT_LIMIT = 8.0
_RECALLS = 3
NEVER = 1 << 40
"""The age of a sensor that has not been read in this episode."""


class LinearModel(NamedTuple):
    """S sensors and C commands make N channels, sensors first. Times are in ticks."""

    centre: NDArray[np.float64]
    """(N,) in the log's units"""
    spread: NDArray[np.float64]
    """(N,) the standard deviation σ, in the log's units"""
    sentinels: NDArray[np.float64]
    """(S, any), padded with NaN"""
    interval: NDArray[np.int64]
    """(S,) the usual time between fresh readings"""
    hold: NDArray[np.int64]
    """(S,) the longest time without a fresh reading that is still normal"""
    rests: NDArray[np.bool_]
    """(S,) whether the sensor repeats its value for longer than that when the robot is still"""
    lags: NDArray[np.float64]
    """(K,) of the filter chain; the first is 0"""
    weights: NDArray[np.float64]
    """(S, K·N): change for each tick, in σ"""
    bias: NDArray[np.float64]
    """(S,)"""
    error: NDArray[np.float64]
    """(horizon + 1, S): the linear model's typical error by the age of the last reading, in σ"""
    rotations: NDArray[np.float64] = NO_ROTATIONS
    """One `rotations.table_row` for each."""


class InputHistory(NamedTuple):
    """What the linear model remembers of one episode."""

    memory: NDArray[np.float64]
    """(K·N,) one row of N for each filter"""
    last: NDArray[np.float64]
    """(S,) the latest fresh reading, in the log's units"""
    age: NDArray[np.int64]
    """(N,) since the latest fresh reading"""
    lead: NDArray[np.int64]
    """(S,) the age with which this tick's estimate was made: `absorb` clears `age`, and not this"""
    phase: NDArray[np.float64]
    """(N,) since the channel last took a value, read or estimated"""
    due: NDArray[np.float64]
    """(N,) the p with which the channel takes a value in this tick, or 0"""
    estimate: NDArray[np.float64]
    """(S,) for this tick, in σ"""
    rate: NDArray[np.float64]
    """(S,) the estimated change for each tick, in σ"""
    reading: NDArray[np.float64]
    """(S,) of this tick, in σ; NaN where there is none that can be scored"""
    shown: NDArray[np.float64]
    """(S,) this tick's value in σ, whether or not it is plausible"""
    surprise: NDArray[np.float64]
    """(S,) the latest reading less its estimate, in typical errors; 0 once overdue"""
    unit: NDArray[np.float64]
    """(S,) the typical error of this tick's estimate, in σ"""
    fresh: NDArray[np.bool_]
    """(S,)"""
    repeated: NDArray[np.bool_]
    """(S,) whether this tick's value is the last reading again"""
    jump: NDArray[np.float64]
    """(S,) the direction in which this tick's reading jumped, or 0"""
    leap: NDArray[np.float64]
    """(S,) the least size that such a jump is known to have, in σ"""
    doubted: NDArray[np.bool_]
    """(S,) whether the latest reading was a jump, and was withheld"""
    inputs: NDArray[np.float32]
    """(inputs,) for the network"""
    axes: NDArray[np.int64]
    """(S, 2) the other axes of a pose's marker"""
    turn: NDArray[np.float64]
    """(S, 3) a tare's rotation: the weights of the pose itself and of those two, all in σ"""
    spelling: NDArray[np.float64]
    """The rotations' state."""


def input_count(linear: LinearModel) -> int:
    """Each sensor's estimate, surprise and age; then each command, now and from its slowest filters."""
    sensors = len(linear.bias)
    return 3 * sensors + (1 + _RECALLS) * (len(linear.centre) - sensors)


def new_input_history(linear: LinearModel) -> InputHistory:
    sensors, channels = len(linear.bias), len(linear.centre)
    history = InputHistory(
        memory=np.zeros(linear.weights.shape[1]),
        last=np.zeros(sensors),
        age=np.zeros(channels, np.int64),
        lead=np.zeros(sensors, np.int64),
        phase=np.zeros(channels),
        due=np.zeros(channels),
        estimate=np.zeros(sensors),
        rate=np.zeros(sensors),
        reading=np.zeros(sensors),
        shown=np.zeros(sensors),
        surprise=np.zeros(sensors),
        unit=np.ones(sensors),
        fresh=np.zeros(sensors, np.bool_),
        repeated=np.zeros(sensors, np.bool_),
        jump=np.zeros(sensors),
        leap=np.zeros(sensors),
        doubted=np.zeros(sensors, np.bool_),
        inputs=np.zeros(input_count(linear), np.float32),
        axes=np.zeros((sensors, 2), np.int64),
        turn=np.tile([1.0, 0.0, 0.0], (sensors, 1)),
        spelling=new_rotation_state(channels),
    )
    forget(history)
    return history


@shared
def forget(history: InputHistory) -> None:
    """Start a new episode."""
    history.memory[:] = history.phase[:] = history.surprise[:] = 0.0
    history.last[:] = np.nan
    history.age[:] = NEVER
    history.doubted[:] = False
    forget_rotations(history.spelling)


@kernel
def _filter(linear: LinearModel, history: InputHistory, first: int, stop: int) -> None:
    memory, due, channels = history.memory, history.due, np.uint64(len(history.due))
    for k in range(1, len(linear.lags)):
        period = share = 0.0
        for c in range(np.uint64(first), np.uint64(stop)):  # unsigned indices are not checked for wrapping
            if due[c] != period:  # most channels share one, and dividing is slow
                period, share = due[c], due[c] / (due[c] + linear.lags[k])
            at = np.uint64(k) * channels + c
            memory[at] += share * (memory[at - channels] - memory[at])


@kernel
def _shift(history: InputHistory, channel: int, amount: float) -> None:
    """Move a channel's whole memory, which changes its level and not its apparent speed."""
    for i in range(channel, len(history.memory), len(history.due)):
        history.memory[i] += amount


@kernel
def latest_fold(linear: LinearModel, history: InputHistory, channel: int) -> tuple[float, float]:
    """Its gain, and its shift in σ."""
    gain, shift = history.spelling[GAIN, channel], history.spelling[SHIFT, channel]
    return gain, ((gain - 1.0) * linear.centre[channel] + shift) / linear.spread[channel]


@kernel
def fold(
    linear: LinearModel, history: InputHistory, levels: NDArray[np.float64], first: int, stop: int
) -> None:
    """Fold rows of channels in σ, such as a memory, as channels `first` to `stop` of `history` just were."""
    for c in range(first, stop):
        gain, shift = latest_fold(linear, history, c)
        for i in range(c, len(levels), len(history.due)):
            levels[i] = gain * levels[i] + shift


@kernel
def follow_rotations(
    linear: LinearModel, history: InputHistory, values: NDArray[np.float64], first: int
) -> bool:
    """Respell a tick's sensors or commands in place, before the tick begins. Returns whether any was folded."""
    if len(linear.rotations) == 0 or not respell(
        linear.rotations, linear.sentinels, history.spelling, values, first
    ):
        return False
    fold(linear, history, history.memory, first, first + len(values))
    for c in range(first, min(first + len(values), len(history.last))):
        history.last[c] = history.spelling[GAIN, c] * history.last[c] + history.spelling[SHIFT, c]
    return True


@kernel
def apply_command(linear: LinearModel, history: InputHistory, command: NDArray[np.float64]) -> bool:
    """Take the command of the past tick; NaN keeps the one before. Returns whether all were plausible."""
    sensors, sound = len(linear.bias), True
    for j in range(len(command)):
        c = sensors + j
        value = (command[j] - linear.centre[c]) / linear.spread[c]
        if abs(value) < ABSURD:
            if history.age[c] >= NEVER:
                _shift(history, c, value)
            history.memory[c] = value
            history.age[c] = 0
        elif not math.isnan(value):
            sound = False
        history.due[c] = 1.0
    _filter(linear, history, sensors, len(history.due))
    return sound


@kernel
def predict(linear: LinearModel, history: InputHistory) -> None:
    """Set `estimate`, `unit` and `inputs` for the tick that has begun, before its sensors are seen."""
    sensors, channels, filters = len(linear.bias), len(history.due), len(linear.lags)
    horizon = len(linear.error) - 1
    memory, inputs, usual_age, oldness = history.memory, history.inputs, -1, 0.0
    for c in range(sensors):
        weights, rate = linear.weights[c], linear.bias[c]
        for i in range(len(memory)):
            rate += weights[i] * memory[i]
        if history.age[c] >= NEVER:
            rate = 0.0
        history.rate[c] = rate
        history.age[c] += 1
        history.phase[c] += 1.0
        age = history.lead[c] = min(history.age[c], horizon)
        limit = max(_ESTIMATE_LIMIT, abs(memory[c]))
        history.estimate[c] = min(max(memory[c] + history.phase[c] * rate, -limit), limit)
        history.unit[c] = 1.0 if history.age[c] >= NEVER else linear.error[age, c]
        inputs[c] = history.estimate[c]
        inputs[sensors + c] = history.surprise[c]
        if age != usual_age:
            usual_age, oldness = age, 2.0 * math.sqrt(math.sqrt(np.float32(age / horizon))) - 1.0
        inputs[2 * sensors + c] = oldness
    i = 3 * sensors
    for c in range(sensors, channels):
        inputs[i] = memory[c]
        for k in range(1, 1 + _RECALLS):
            inputs[i + k] = memory[max(filters - k, 0) * channels + c]
        i += 1 + _RECALLS
    for i in range(len(inputs)):
        inputs[i] = min(max(inputs[i], -_INPUT_LIMIT), _INPUT_LIMIT)


@kernel
def _normalised(linear: LinearModel, history: InputHistory, sensor: int, value: float) -> float:
    """A value in the log's units, as the model sees it. The marker's other axes stand at their last readings."""
    total = history.turn[sensor, 0] * (value - linear.centre[sensor]) / linear.spread[sensor]
    for i in range(2):
        if history.turn[sensor, 1 + i] != 0.0:
            other = history.axes[sensor, i]
            along = (history.last[other] - linear.centre[other]) / linear.spread[other]
            total += history.turn[sensor, 1 + i] * (along if abs(along) < ABSURD else history.estimate[other])
    return total


@kernel
def read(linear: LinearModel, history: InputHistory, row: NDArray[np.float64]) -> bool:
    """Screen a row in the log's units. Returns whether all of it was plausible.

    One wild value would throw the memory off for seconds, so a jump is withheld until the next value confirms it.
    """
    mark_fresh(row, linear.sentinels, history.last, history.fresh)
    sound = True
    for c in range(len(row)):
        value = history.shown[c] = _normalised(linear, history, c, row[c])
        history.leap[c] = max(_JUMP_ERRORS * history.unit[c], _JUMP_STDS)
        history.repeated[c] = not history.fresh[c] and row[c] == history.last[c] and math.isfinite(row[c])
        history.jump[c] = 0.0
        withheld = math.isinf(row[c]) or (history.fresh[c] and abs(value) >= ABSURD)
        sound &= not withheld
        if history.fresh[c] and not withheld:
            miss = value - history.estimate[c]
            if history.age[c] < NEVER and abs(miss) > history.leap[c]:
                history.jump[c] = math.copysign(1.0, miss)
                withheld = not history.doubted[c]
            history.doubted[c] = withheld
        if withheld and history.fresh[c]:
            history.fresh[c], history.last[c] = (
                False,
                np.inf,
            )  # so that the same value again is looked at again
        history.reading[c] = value if history.fresh[c] else np.nan
    return sound


@kernel
def overlook(history: InputHistory, sensor: int) -> None:
    """Treat a sensor as missing in this tick, whatever `read` found."""
    history.fresh[sensor] = history.repeated[sensor] = False


@kernel
def last_reading(linear: LinearModel, history: InputHistory, sensor: int) -> float:
    """In σ from the centre."""
    return _normalised(linear, history, sensor, history.last[sensor])


@kernel
def absorb(linear: LinearModel, history: InputHistory) -> None:
    """Take each fresh `reading` into the memory, and the estimate in place of each that is overdue."""
    sensors, horizon = len(linear.bias), len(linear.error) - 1
    for c in range(sensors):
        value, age, phase = history.estimate[c], history.age[c], history.phase[c]
        unforeseeable = age >= NEVER or history.jump[c] != 0.0
        due = history.fresh[c] or phase >= linear.interval[c]
        if history.fresh[c]:
            value, miss = history.reading[c], history.reading[c] - value
            # A new level, or a miss that built up over a gap, must not look like a sudden movement.
            if unforeseeable or age > phase:
                _shift(history, c, miss if unforeseeable else miss * (1.0 - phase / age))
            scaled = 0.0 if unforeseeable else miss / history.unit[c]
            history.surprise[c] = scaled / math.sqrt(1.0 + scaled * scaled / 9.0)
            history.age[c] = 0
        elif due:
            history.surprise[c] = 0.0
            if history.repeated[c] and linear.rests[c] and horizon < age < NEVER:
                # In a long rest the estimate of an integrator would drift without end.
                value += (last_reading(linear, history, c) - value) * min(phase / horizon, 1.0)
        if unforeseeable:
            history.reading[c] = np.nan
        history.due[c] = phase if due else 0.0
        if due:
            history.memory[c], history.phase[c] = value, 0.0
    _filter(linear, history, 0, sensors)
