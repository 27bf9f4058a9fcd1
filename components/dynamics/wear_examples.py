"""What wear does to the student's residuals: the examples from which its two wear heads learn.

A copy's target is its residual less that of the same rows without wear, so the robot's noise and the student's own
errors cancel. A recorded run has no such partner, and its target is the residual as it stands.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.copies import Stretch
from softgate.components.augmentation.runs import WornRun
from softgate.components.logs.episodes import Episode
from softgate.edge.effects import clock
from softgate.edge.model import Model
from softgate.edge.network import Activity, new_activity
from softgate.edge.prior import Track, new_track
from softgate.edge.signatures import WILDEST
from softgate.edge.tracing import Observation, observe

_ROWS = 64  # from each stretch: neighbouring ticks say much the same
_RECORDED_STRETCHES = 200

State = tuple[Track, Activity]


class Examples(NamedTuple):
    """F faults and S sensors."""

    features: NDArray[np.float32]
    """(rows, features)"""
    severity: NDArray[np.float32]
    """(rows, F)"""
    target: NDArray[np.float32]
    """(rows, F, S); NaN where nothing is known"""
    weight: NDArray[np.floating]
    """(rows, S) on the miss, before it is squared"""


def joined(parts: Sequence[Examples]) -> Examples:
    return Examples(*(np.concatenate(each, dtype=np.float32) for each in zip(*parts, strict=True)))


def _observe(model: Model, state: State, episode: Episode, rows: slice, dark: bool = False) -> Observation:
    return observe(
        model.prior, model.network, state, episode.sensors[rows], episode.last_commands[rows], dark
    )


def _branch(model: Model, state: State, episode: Episode, rows: slice, dark: bool = False) -> Observation:
    return _observe(model, copy.deepcopy(state), episode, rows, dark)


def _shadow(model: Model, state: State, episode: Episode, start: int, dark: int) -> Observation:
    """A forecast to the episode's end, from a branch that has seen the rows from `start` to `dark`."""
    state = copy.deepcopy(state)
    _observe(model, state, episode, slice(start, dark))
    return _observe(model, state, episode, slice(dark, None), dark=True)


def _pick(seen: Observation, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Rows at random, and mostly those in which the rarest sensors were read."""
    present = np.isfinite(seen.miss)
    chances = (present / np.maximum(present.sum(axis=0), 1)).sum(axis=1)
    count = min(count, int(np.count_nonzero(chances)))
    return rng.choice(len(chances), count, False, chances / chances.sum()) if count else np.arange(0)


def _near(seen: Observation, rows: NDArray[np.intp], severity: NDArray, change: NDArray) -> Examples:
    """`change` is (rows, F, S) in spreads. Targets are in the prior's typical errors, and weighed by the scale."""
    limit = WILDEST * seen.scale[rows, None]
    target = change.clip(-limit, limit) / seen.unit[rows, None]
    severity = np.broadcast_to(severity, target.shape[:2])
    return Examples(seen.features[rows], severity, target, seen.unit[rows] / seen.scale[rows])


def _far(
    seen: Observation, rows: NDArray[np.intp], horizon: int, severity: NDArray, change: NDArray
) -> Examples:
    features = np.c_[seen.features[rows], clock(rows + 1, horizon)]
    return Examples(
        features, np.broadcast_to(severity, change.shape[:2]), change, np.ones_like(seen.unit[rows])
    )


def _at_onset(model: Model, stretch: Stretch, faults: int) -> tuple[State, Episode, list[Episode], NDArray]:
    """The model's state, the healthy rows, each worn copy, and the severities. The stretch's faults come first."""
    sensors, state = len(model.sensors), (new_track(model.prior), new_activity(model.network))
    healthy, copies = (
        stretch.episode(sensors),
        [stretch.episode(sensors, k) for k in range(len(stretch.severity))],
    )
    _observe(model, state, healthy, slice(stretch.onset))
    return state, healthy, copies, np.pad(stretch.severity, (0, faults - len(copies)), constant_values=1.0)


def signature_examples(model: Model, stretch: Stretch, faults: int, rng: np.random.Generator) -> Examples:
    """For wear that has long been there."""
    sensors, onset = len(model.sensors), stretch.onset
    state, healthy, copies, severity = _at_onset(model, stretch, faults)
    settled = (onset + len(healthy) + 1) // 2  # by then the jolt of switching on has passed
    well, *worn = (_shadow(model, state, each, onset, settled) for each in (healthy, *copies))
    rows = _pick(well, _ROWS, rng)
    change = np.full((len(rows), faults, sensors), np.nan)
    change[:, : len(worn)] = np.stack([each.miss[rows] - well.miss[rows] for each in worn], axis=1)
    # Each row's features come from a copy drawn at random, so that no wear changes what the head expects of another.
    choices = np.stack([each.features[rows] for each in (well, *worn)])
    features = choices[rng.integers(len(choices), size=len(rows)), np.arange(len(rows))]
    return _near(well, rows, severity, change)._replace(features=features)


def effect_examples(model: Model, stretch: Stretch, faults: int, rng: np.random.Generator) -> Examples:
    """For wear that sets in."""
    sensors, horizon, onset = len(model.sensors), len(model.prior.error) - 1, stretch.onset
    state, healthy, copies, severity = _at_onset(model, stretch, faults)
    ahead = slice(onset, onset + horizon)
    well, far = _branch(model, state, healthy, ahead, dark=True), []
    rows = _pick(well, _ROWS, rng)
    shared = np.full((len(rows), faults, sensors), np.nan)
    for k, each in enumerate(copies):
        if np.array_equal(each.commands, healthy.commands):
            moved = (each.sensors - healthy.sensors)[ahead][rows] / model.prior.spread[:sensors]
            shared[:, k] = np.where(np.isnan(well.miss[rows]), np.nan, moved)
        else:
            seen, few = _branch(model, state, each, ahead, dark=True), rng.permutation(rows)[: _ROWS // 4]
            change = np.full((len(few), faults, sensors), np.nan)
            change[:, k] = seen.miss[few] - well.miss[few]
            far.append(_far(seen, few, horizon, severity, change))
    return joined([*far, _far(well, rows, horizon, severity, shared)])


def severity_of(run: WornRun) -> NDArray[np.float64]:
    """For each tick. With neither a severity nor a limit in the label, wear that has an onset is taken to reach
    the limit at the run's end, and wear that was there from the first row to stand at it.
    """
    since = np.arange(run.ticks, dtype=np.float64) - run.onset
    if run.severity is not None or (run.limit is None and run.onset == 0):
        return np.where(since >= 0, 1.0 if run.severity is None else run.severity, 0.0)
    return since.clip(min=0) / max((run.ticks if run.limit is None else run.limit) - run.onset, 1)


def recorded_examples(
    model: Model, run: WornRun, fault: int, faults: int, near: bool, rng: np.random.Generator
) -> Iterator[Examples]:
    """For the signature head if `near`, and else for the effect head."""
    horizon, severities, first = len(model.prior.error) - 1, severity_of(run), 0
    step = max(horizon, (run.ticks - run.onset) // _RECORDED_STRETCHES)

    for episode in run.episodes:
        state, lead = (new_track(model.prior), new_activity(model.network)), min(horizon, len(episode) // 3)
        _observe(model, state, episode, slice(lead))
        for start in range(lead, len(episode), step):
            dark = _branch(model, state, episode, slice(start, start + horizon), dark=True)
            _observe(model, state, episode, slice(start, start + step))
            severity = severities[first + start : first + start + len(dark.miss), None]
            if severity[0] != 0:
                rows = _pick(dark, _ROWS, rng)
                change = np.where(np.arange(faults)[:, None] == fault, dark.miss[rows, None], np.nan)
                own = severity[rows]
                yield _near(dark, rows, own, change) if near else _far(dark, rows, horizon, own, change)
        first += len(episode)
