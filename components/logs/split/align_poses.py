"""Bringing the poses of all mountings to the zero of one, before there is a model to tare them with.

The poses are regressed on the commands' recent past, within each training mounting. A mounting's offset is the
difference between its residuals and those of the mountings before it, at the moments when their commands were most
alike. Compared over all their work, two days with different motions would seem to have moved.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.spatial import KDTree

from softgate.components.logs.episodes import Corpus, Episode, filled, thinned
from softgate.components.logs.folders import GATE_JUDGED
from softgate.edge.model.freshness import fresh_readings
from softgate.edge.model.tare import Tare

Floats = NDArray[np.float64]

_TICKS, _PIECE_S, _ROWS = 200_000, 20.0, 4000  # of each mounting
_LAGS_S = (0.1, 0.3, 1.0)
_UNITS, _RIDGE = 200, 1e-4
_BATCHES, _STANDARD_ERRORS = 10, 3.0
_CLOSEST, _AS_GOOD = 0.1, 0.2  # the share of rows that are compared; a standardised distance that always is


def _sample(corpus: Corpus, episodes: Sequence[Episode]) -> tuple[Floats, Floats]:
    """(rows, inputs) and (rows, poses), in time order."""
    is_pose, inputs, poses = np.isin(corpus.sensors, corpus.poses), [], []
    for piece in thinned(episodes, _TICKS, round(_PIECE_S * corpus.rate_hz) + 1):
        fresh = fresh_readings(piece.sensors, corpus.sentinels)
        sensors = filled(np.where(fresh, piece.sensors, np.nan))
        # Other sensors have offsets of their own on each day, so they only stand in where there are no commands.
        commands = filled(np.where(np.isfinite(piece.commands), piece.commands, np.nan))
        now = commands if corpus.steered else np.c_[commands, sensors[:, ~is_pose]]
        keeps = (np.exp(-1 / (lag * corpus.rate_hz)) for lag in _LAGS_S if now.size)
        past = [now[0] + scipy.signal.lfilter([1 - keep], [1, -keep], now - now[0], axis=0) for keep in keeps]
        seen = np.maximum.accumulate(fresh[:, is_pose], axis=0).all(axis=1)
        inputs.append(np.hstack([now, *past])[seen])
        poses.append(sensors[seen][:, is_pose])
    every = max(sum(map(len, poses)) // _ROWS, 1)
    return np.concatenate(inputs)[::every], np.concatenate(poses)[::every]


def _regression(samples: Sequence[tuple[Floats, Floats]]) -> Callable[[Floats], Floats]:
    inputs = np.concatenate([each for each, _ in samples])
    centre, std = inputs.mean(axis=0), inputs.std(axis=0)
    std[std == 0] = np.inf
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(len(centre), _UNITS)) / np.sqrt(max(len(centre), 1))
    bias = rng.normal(size=_UNITS)

    def features(rows: Floats) -> Floats:
        standard = ((rows - centre) / std).clip(-10, 10)
        return np.c_[standard, np.tanh(standard @ weights + bias)]

    sides = zip(*((features(rows), poses) for rows, poses in samples), strict=True)
    x, y = (np.concatenate([each - each.mean(axis=0) for each in side]) for side in sides)
    solution = np.linalg.solve(x.T @ x + _RIDGE * len(x) * np.eye(x.shape[1]), x.T @ y)
    return lambda rows: features(rows) @ solution


def _medians(rows: Floats) -> Floats:
    return np.array([np.median(each, axis=0) for each in np.array_split(rows, min(_BATCHES, len(rows)))])


def _gaps(inputs: Floats, left: Floats, known_inputs: Floats, known_left: Floats) -> Floats:
    """(batches, poses): how far the residuals `left` lie from those of the nearest known rows."""
    if inputs.shape[1]:
        distances, nearest = KDTree(known_inputs).query(inputs)
    else:
        distances, nearest = np.zeros(len(inputs)), np.arange(len(inputs)) * len(known_left) // len(inputs)
    close = distances <= max(np.quantile(distances, _CLOSEST), _AS_GOOD * np.sqrt(inputs.shape[1]))
    return _medians((left - known_left[nearest])[close])


def mounting_offsets(subsets: Mapping[str, Corpus]) -> dict[str, Floats]:
    """The offset (S,) of each mounting that has moved. Those of the training mountings depend on no other set."""
    training = subsets["train"]
    episodes: dict[str, list[Episode]] = {}
    for subset in (training, *(each for each in subsets.values() if each is not training)):
        for mounting in set(subset.mountings) - episodes.keys() - {GATE_JUDGED}:  # which the gate has tared
            episodes[mounting] = [each for each in subset.episodes if each.mounting == mounting]
    if not training.poses or len(episodes) < 2:
        return {}
    samples = {name: _sample(training, episodes[name]) for name in sorted(episodes)}
    samples = {name: sample for name, sample in samples.items() if len(sample[0]) >= _BATCHES}
    if training.frame not in samples:
        return {}
    trained = [name for name in samples if name in training.mountings]
    predict = _regression([samples[name] for name in trained])
    std = np.concatenate([samples[name][0] for name in trained]).std(axis=0)
    scaled = {name: inputs / np.where(std > 0, std, np.inf) for name, (inputs, _) in samples.items()}
    left = {name: poses - predict(inputs) for name, (inputs, poses) in samples.items()}
    # Creep and hysteresis move a soft robot's poses within one mounting too. A re-mounting must move them further.
    wander = np.sqrt(np.mean([np.var(_medians(left[name]), axis=0, ddof=1) for name in trained], axis=0))
    offsets, known = {}, [training.frame]
    for name in sorted(samples.keys() - known, key=lambda name: (name not in trained, name)):
        gaps = _gaps(
            scaled[name], left[name], *(np.concatenate([each[n] for n in known]) for each in (scaled, left))
        )
        gap = np.median(gaps, axis=0)
        if (np.abs(gap) > _STANDARD_ERRORS * np.hypot(wander, gaps.std(axis=0) / np.sqrt(len(gaps)))).any():
            left[name] -= gap
            offsets[name] = np.zeros(len(training.sensors))
            offsets[name][np.isin(training.sensors, training.poses)] = gap
        known += [name] * (name in trained)
    return offsets


def aligned(episode: Episode, offsets: Mapping[str, Floats], corpus: Corpus) -> Episode:
    """The episode with its mounting's offset, from `mounting_offsets`, subtracted from its poses."""
    if episode.mounting not in offsets:
        return episode
    return replace(
        episode, sensors=Tare.shift(offsets[episode.mounting]).taken_off(episode.sensors, corpus.sentinels)
    )
