"""Preprocessing and the linear prior: what turns raw rows into the network's inputs, in training and in `step`.

Every channel, scaled to unit spread, feeds a chain of low-pass filters whose lags grow geometrically, so that a
few numbers remember seconds at any rate. When a channel takes a value x, p ticks after its previous one:

    m[0] = x,    m[k] += p / (p + lag[k]) · (m[k-1] - m[k])

A ramp then leaves the same memory however it is sampled, so slow and irregular channels need no other care. The
prior's estimate of a sensor is m[0] + p · (weights · m + bias). A sensor whose reading is overdue takes that
estimate as its value; a forecast is the case in which all of them are.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.compiling import kernel
from softgate.edge.freshness import mark_fresh

ABSURD = 1e3
"""A value this many spreads from its channel's centre is not believed."""
_ESTIMATE_LIMIT = 30.0
_INPUT_LIMIT = 8.0
_RECALLS = 3
NEVER = 1 << 40
"""The age of a sensor that has not been read in this episode."""


class Prior(NamedTuple):
    """S sensors and C commands make N channels, sensors first. Times are in ticks."""

    centre: NDArray[np.float64]
    """(N,) in the log's units"""
    spread: NDArray[np.float64]
    """(N,) in the log's units"""
    sentinels: NDArray[np.float64]
    """(S, any), padded with NaN"""
    interval: NDArray[np.int64]
    """(S,) the usual time between fresh readings"""
    hold: NDArray[np.int64]
    """(S,) the longest time without a fresh reading that is still normal"""
    lags: NDArray[np.float64]
    """(K,) of the filter chain; the first is 0"""
    weights: NDArray[np.float64]
    """(S, K·N): change for each tick, in spreads"""
    bias: NDArray[np.float64]
    """(S,)"""
    error: NDArray[np.float64]
    """(horizon + 1, S): the prior's typical error by the age of the last reading, in spreads"""


class Track(NamedTuple):
    """What the prior remembers of one episode."""

    memory: NDArray[np.float64]
    """(K·N,) one row of N for each filter"""
    last: NDArray[np.float64]
    """(S,) the latest fresh reading, in the log's units"""
    age: NDArray[np.int64]
    """(N,) since the latest fresh reading"""
    phase: NDArray[np.float64]
    """(N,) since the channel last took a value, read or estimated"""
    due: NDArray[np.float64]
    """(N,) the p with which the channel takes a value in this tick, or 0"""
    estimate: NDArray[np.float64]
    """(S,) for this tick, in spreads"""
    rate: NDArray[np.float64]
    """(S,) the estimated change for each tick, in spreads"""
    reading: NDArray[np.float64]
    """(S,) of this tick, in spreads; NaN where there is none that can be scored"""
    surprise: NDArray[np.float64]
    """(S,) the latest reading less its estimate, in typical errors; 0 once overdue"""
    unit: NDArray[np.float64]
    """(S,) the typical error of this tick's estimate, in spreads"""
    fresh: NDArray[np.bool_]
    """(S,)"""
    inputs: NDArray[np.float32]
    """(inputs,) for the network"""


def input_count(prior: Prior) -> int:
    """Each sensor's estimate, surprise and age; then each command, now and as its slowest filters recall it."""
    sensors = len(prior.bias)
    return 3 * sensors + (1 + _RECALLS) * (len(prior.centre) - sensors)


def new_track(prior: Prior) -> Track:
    sensors, channels = len(prior.bias), len(prior.centre)
    track = Track(
        memory=np.zeros(prior.weights.shape[1]),
        last=np.zeros(sensors),
        age=np.zeros(channels, np.int64),
        phase=np.zeros(channels),
        due=np.zeros(channels),
        estimate=np.zeros(sensors),
        rate=np.zeros(sensors),
        reading=np.zeros(sensors),
        surprise=np.zeros(sensors),
        unit=np.ones(sensors),
        fresh=np.zeros(sensors, np.bool_),
        inputs=np.zeros(input_count(prior), np.float32),
    )
    forget(track)
    return track


def forget(track: Track) -> None:
    """Start a new episode."""
    track.memory[:] = track.phase[:] = track.surprise[:] = 0.0
    track.last[:] = np.nan
    track.age[:] = NEVER


@kernel
def _filter(prior: Prior, track: Track, first: int, stop: int) -> None:
    channels = len(track.due)
    for k in range(1, len(prior.lags)):
        above = track.memory[(k - 1) * channels + first : (k - 1) * channels + stop]
        here = track.memory[k * channels + first : k * channels + stop]
        due, lag = track.due[first:stop], prior.lags[k]
        for c in range(len(here)):
            here[c] += due[c] / (due[c] + lag) * (above[c] - here[c])


@kernel
def _shift(track: Track, channel: int, amount: float) -> None:
    """Move a channel's whole memory, which changes its level and not its apparent speed."""
    for i in range(channel, len(track.memory), len(track.due)):
        track.memory[i] += amount


@kernel
def apply_command(prior: Prior, track: Track, command: NDArray[np.float64]) -> bool:
    """Take the command of the past tick; NaN keeps the one before. Returns whether all were believable."""
    sensors, sound = len(prior.bias), True
    for j in range(len(command)):
        c = sensors + j
        value = (command[j] - prior.centre[c]) / prior.spread[c]
        if abs(value) < ABSURD:
            if track.age[c] >= NEVER:
                _shift(track, c, value)
            track.memory[c] = value
            track.age[c] = 0
        elif not math.isnan(value):
            sound = False
        track.due[c] = 1.0
    _filter(prior, track, sensors, len(track.due))
    return sound


@kernel
def predict(prior: Prior, track: Track) -> None:
    """Set `estimate`, `unit` and `inputs` for the tick that has begun, before its sensors are seen."""
    sensors, channels, filters = len(prior.bias), len(track.due), len(prior.lags)
    horizon = len(prior.error) - 1
    memory, inputs = track.memory, track.inputs
    for c in range(sensors):
        weights, rate = prior.weights[c], prior.bias[c]
        for i in range(len(memory)):
            rate += weights[i] * memory[i]
        if track.age[c] >= NEVER:
            rate = 0.0
        track.rate[c] = rate
        track.age[c] += 1
        track.phase[c] += 1.0
        age = min(track.age[c], horizon)
        limit = max(_ESTIMATE_LIMIT, abs(memory[c]))
        track.estimate[c] = min(max(memory[c] + track.phase[c] * rate, -limit), limit)
        track.unit[c] = 1.0 if track.age[c] >= NEVER else prior.error[age, c]
        inputs[c] = track.estimate[c]
        inputs[sensors + c] = track.surprise[c]
        inputs[2 * sensors + c] = 2.0 * math.sqrt(math.sqrt(np.float32(age / horizon))) - 1.0
    i = 3 * sensors
    for c in range(sensors, channels):
        inputs[i] = memory[c]
        for k in range(1, 1 + _RECALLS):
            inputs[i + k] = memory[max(filters - k, 0) * channels + c]
        i += 1 + _RECALLS
    for i in range(len(inputs)):
        inputs[i] = min(max(inputs[i], -_INPUT_LIMIT), _INPUT_LIMIT)


@kernel
def read(prior: Prior, track: Track, row: NDArray[np.float64]) -> bool:
    """Set `fresh` and `reading` from a row in the log's units. Returns whether all were believable."""
    mark_fresh(row, prior.sentinels, track.last, track.fresh)
    sound = True
    for c in range(len(row)):
        value = (row[c] - prior.centre[c]) / prior.spread[c]
        if math.isinf(row[c]) or (track.fresh[c] and abs(value) >= ABSURD):
            track.fresh[c] = sound = False
        track.reading[c] = value if track.fresh[c] else np.nan
    return sound


@kernel
def absorb(prior: Prior, track: Track) -> None:
    """Take each fresh `reading` into the memory, and the estimate in place of each that is overdue."""
    sensors = len(prior.bias)
    for c in range(sensors):
        track.due[c] = 0.0
        if track.fresh[c]:
            miss = track.reading[c] - track.estimate[c]
            # A miss that built up over a gap must not look like a sudden movement.
            if track.age[c] > track.phase[c]:
                _shift(track, c, miss * (1.0 - track.phase[c] / track.age[c]))
            if track.age[c] >= NEVER:
                track.reading[c], track.memory[c] = np.nan, track.reading[c]
            else:
                scaled = miss / track.unit[c]
                track.surprise[c] = scaled / math.sqrt(1.0 + scaled * scaled / 9.0)
                track.memory[c] = track.reading[c]
            track.age[c] = 0
        elif track.phase[c] >= prior.interval[c]:
            track.memory[c] = track.estimate[c]
            track.surprise[c] = 0.0
        else:
            continue
        track.due[c], track.phase[c] = track.phase[c], 0.0
    _filter(prior, track, 0, sensors)
