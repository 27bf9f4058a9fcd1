"""Random worn runs, made from healthy logs."""

import math
from collections.abc import Iterator
from itertools import repeat

import numpy as np

from softgate.components.augmentation.augmenter import Augmenter
from softgate.components.augmentation.drift import SensorDrift
from softgate.components.augmentation.runs import Pair, WornRun
from softgate.components.logs.episodes import Corpus, Episode, walk
from softgate.edge.faults import STIFFNESS, Fault

_QUICKEST_S, _QUICKEST_TICKS = 100.0, 800  # from onset to the limit; the slowest takes ten times as long
_BEFORE, _AFTER = (0.1, 0.3), 0.35  # in those quickest times
_NARROWEST_RANGE = 4.0
_PAIR_SEVERITY = (0.25, 1.0)
_LEAD_HORIZONS = 2

Wearing = Augmenter | SensorDrift


def direction(fault: Fault, rng: np.random.Generator) -> float:
    """Only stiffness can go either way."""
    return float(rng.choice((-1.0, 1.0))) if fault.kind == STIFFNESS else 1.0


def _faults_in_turn(augmenter: Wearing, count: int, rng: np.random.Generator) -> Iterator[Fault]:
    """Each kind as often as the others, in a random part."""
    kinds = list(dict.fromkeys(fault.kind for fault in augmenter.faults))
    for index in range(count if kinds else 0):
        faults = [fault for fault in augmenter.faults if fault.kind == kinds[index % len(kinds)]]
        yield faults[rng.integers(len(faults))]


def window(corpus: Corpus, ticks: int, rng: np.random.Generator) -> Episode:
    """A random stretch of one episode, shorter only if the episode is."""
    ends = np.cumsum([len(each) for each in corpus.episodes])
    episode = corpus.episodes[np.searchsorted(ends, rng.integers(ends[-1]), side="right")]
    start = int(rng.integers(max(len(episode) - ticks, 0) + 1))
    return episode.cut(start, start + ticks)


def windows(corpus: Corpus, ticks: int, horizon: int, rng: np.random.Generator) -> Iterator[Episode]:
    """Random stretches without end, each longer than `horizon`."""
    drawn = (window(corpus, ticks, rng) for _ in repeat(None))
    return walk(each for each in drawn if len(each) > horizon)


def _stretch(corpus: Corpus, ticks: int, rng: np.random.Generator) -> Iterator[Episode]:
    """`ticks` of operation from a random moment on, going round the episodes."""
    ends, moment = np.cumsum([len(each) for each in corpus.episodes]), int(rng.integers(corpus.ticks))
    index = int(np.searchsorted(ends, moment, side="right"))
    start = moment - int(ends[index]) + len(corpus.episodes[index])
    while ticks > 0:
        piece = corpus.episodes[index].cut(start, start + ticks)
        yield piece
        ticks, index, start = ticks - len(piece), (index + 1) % len(ends), 0


def draw_ramps(
    augmenter: Wearing, corpus: Corpus, count: int, rng: np.random.Generator, reach: float = 1.0
) -> Iterator[WornRun]:
    """Wear that grows evenly from nothing, to the severity `reach` and a little further.

    No run uses a row twice, so on short logs the wear is quicker.
    """
    usual = max(_QUICKEST_S * corpus.rate_hz, _QUICKEST_TICKS)
    margin = min(usual, corpus.ticks / 2 / (_BEFORE[1] + _AFTER))
    slowest = min(10 * usual, (corpus.ticks - (_BEFORE[1] + _AFTER) * margin) / reach)
    quickest = min(usual, slowest / _NARROWEST_RANGE)
    for fault in _faults_in_turn(augmenter, count, rng):
        onset = max(round(rng.uniform(*_BEFORE) * margin), 1)
        span = max(round(math.exp(rng.uniform(math.log(quickest), math.log(slowest)))), 1)
        ticks = onset + round(reach * span + _AFTER * margin)
        # Far past its limit, wear leaves the range in which the physics holds.
        severity = direction(fault, rng) * ((np.arange(ticks) - onset) / span).clip(0, 1.5)
        episodes = []
        for piece in walk(_stretch(corpus, ticks, rng)):
            episodes.append(augmenter.wear(piece, fault, severity[: len(piece)], rng))
            severity = severity[len(piece) :]
        yield WornRun(tuple(episodes), fault, onset, onset + span)


def switch_on(
    augmenter: Augmenter,
    healthy: Episode,
    fault: Fault,
    severity: float,
    onset: int,
    rng: np.random.Generator,
) -> Pair:
    worn = augmenter.wear(healthy, fault, severity * (np.arange(len(healthy)) >= onset - 1), rng)
    return Pair(healthy, worn, fault, severity, onset)


def draw_pairs(
    augmenter: Augmenter, corpus: Corpus, count: int, horizon: int, rng: np.random.Generator
) -> Iterator[Pair]:
    """Wear that is switched on for the last horizon of a stretch."""
    stretches = windows(corpus, (_LEAD_HORIZONS + 1) * horizon, horizon, rng)
    for fault, healthy in zip(_faults_in_turn(augmenter, count, rng), stretches, strict=False):
        severity = direction(fault, rng) * rng.uniform(*_PAIR_SEVERITY)
        yield switch_on(augmenter, healthy, fault, severity, len(healthy) - horizon, rng)
