"""Streams of training ticks, in which the sensors are masked now and then.

While they are masked the model sees commands alone and is still scored on the hidden readings, so one loss trains
the next tick, forecasts of every length up to the horizon, and dropouts.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode, walk
from softgate.edge.model.linear import LinearModel, new_input_history
from softgate.edge.model.offline import trace

# Lengths in horizons. Stretches are long so that the GRU learns a state that lasts.
_UNMASKED = (0.1, 1.0)
_SETTLED = (1.5, 3.0)  # as on the robot, whose forecasts start from a state that has long seen the readings
_MASKED = (0.3, 1.3)
_STRETCH = (2.0, 20.0)
_PARTIAL_SHARE = 0.1
_CHUNKS_A_TRACE = 8


class Ticks(NamedTuple):
    """Arrays with one leading axis or more. The last axis is the network's inputs, or the sensors."""

    inputs: NDArray[np.float32]
    target: NDArray[np.float32]
    """The reading less the linear model's estimate, in typical errors; NaN where there is nothing to score."""
    age: NDArray[np.int32]
    """Ticks since the last reading that the model saw, at most the horizon."""


class Chunk(NamedTuple):
    ticks: Ticks
    """(ticks, streams, ...)"""
    restarted: NDArray[np.bool_]
    """(streams,): the stream begins a new stretch with this chunk."""


def _random_mask(
    rng: np.random.Generator, ticks: int, sensors: int, horizon: int, settled: bool
) -> NDArray[np.bool_]:
    hidden = np.zeros((ticks, sensors), np.bool_)
    start = 0
    while start < ticks:
        unmasked = (
            min(rng.uniform(*_SETTLED) * horizon, ticks / 3) if settled else rng.uniform(*_UNMASKED) * horizon
        )
        start += max(2, round(unmasked))
        length = horizon if settled else max(1, round(rng.uniform(*_MASKED) * horizon))
        partial = rng.random() < _PARTIAL_SHARE and not settled
        hidden[start : start + length] = rng.random(sensors) < 0.5 if partial else True
        start += length
    return hidden


def _traced(
    linear: LinearModel, episode: Episode, rng: np.random.Generator, length: int, settled: bool = False
) -> Iterator[Ticks]:
    """An episode from a cold start, with random masking, in pieces of at most `length` ticks."""
    horizon = len(linear.error) - 1
    hidden = _random_mask(rng, len(episode), len(linear.bias), horizon, settled)
    history, commands = new_input_history(linear), episode.last_commands
    for start in range(0, len(episode), length):
        rows = slice(start, start + length)
        seen = trace(linear, history, episode.sensors[rows], commands[rows], hidden[rows])
        target = ((seen.reading - seen.estimate) / seen.unit).astype(np.float32)
        yield Ticks(seen.inputs, target, np.minimum(seen.age, horizon).astype(np.int32))


def _padded(ticks: Ticks, start: int, length: int) -> Ticks:
    inputs, target, age = Ticks._make(array[start : start + length] for array in ticks)
    if missing := length - len(inputs):
        rows = ((0, missing), (0, 0))
        return Ticks(np.pad(inputs, rows), np.pad(target, rows, constant_values=np.nan), np.pad(age, rows))
    return Ticks(inputs, target, age)


def stretches(episodes: Sequence[Episode], horizon: int, rng: np.random.Generator) -> Iterator[Episode]:
    """Random stretches of the episodes, without end. Every tick is about equally likely."""
    ends = np.cumsum([len(episode) for episode in episodes])
    while True:
        episode = episodes[np.searchsorted(ends, rng.integers(ends[-1]), side="right")]
        length = round(rng.uniform(*_STRETCH) * horizon)
        if length >= len(episode):
            yield episode
        else:
            start = rng.integers(-length // 2, len(episode) - length // 2)
            yield episode.cut(max(start, 0), start + length)


def sample_ticks(linear: LinearModel, episodes: Sequence[Episode], count: int, seed: int) -> Ticks:
    """At least `count` ticks of random stretches, end to end."""
    rng = np.random.default_rng(seed)
    pieces: list[Ticks] = []
    for stretch in stretches(episodes, len(linear.error) - 1, rng):
        pieces.extend(_traced(linear, stretch, rng, len(stretch)))
        count -= len(stretch)
        if count <= 0:
            break
    return Ticks(*map(np.concatenate, zip(*pieces, strict=True)))


def chunks(
    linear: LinearModel,
    episodes: Sequence[Episode],
    streams: int,
    length: int,
    seed: int,
    settled: bool = False,
) -> Iterator[Chunk]:
    """Consecutive chunks of parallel streams without end, for a GRU that carries its state between them."""
    rng = np.random.default_rng(seed)
    source = walk(stretches(episodes, len(linear.error) - 1, rng))

    def stream() -> Iterator[tuple[Ticks, bool]]:
        for stretch in source:
            restarted = True
            for piece in _traced(linear, stretch, rng, _CHUNKS_A_TRACE * length, settled):
                for start in range(0, len(piece.inputs), length):
                    yield _padded(piece, start, length), restarted
                    restarted = False

    for row in zip(*(stream() for _ in range(streams)), strict=True):
        pieces, restarted = zip(*row, strict=True)
        yield Chunk(
            Ticks(*(np.stack(each, axis=1) for each in zip(*pieces, strict=True))), np.array(restarted)
        )
