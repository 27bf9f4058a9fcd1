"""Cross-fitting: each training log is held out once, from a model that learns from all the others.

The shipped model learns from every log, so it has no errors of its own to measure. Its intervals, its thresholds and
its validation scores come from the folds' models, each on the logs that it never saw. Days differ more than runs do,
and runs more than stretches of one run, so the largest unit that the logs allow is held out whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from softgate.components.dynamics.envelope import unfamiliar_shares
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.logs.folders import GATE_JUDGED, category_of
from softgate.components.logs.split.balance import Regimes
from softgate.edge.atomic import atomic_folder
from softgate.edge.model.student import Model

_FOLDS = 3
MOST_UNFAMILIAR = 0.2
_LARGEST_SHARE = 0.6  # of the logs. Holding out a larger day or run leaves too little to learn from.
_BLOCKS, _SHORTEST_BLOCK = 6, 5  # the second in horizons
_DRAWS = 100


def save_fold_models(folder: Path, models: Sequence[Model]) -> None:
    with atomic_folder(folder) as scratch:
        for number, model in enumerate(models):
            model.save(scratch / str(number))


def load_fold_models(folder: Path) -> list[Model]:
    return [Model.load(folder / str(number)) for number in range(len(list(folder.iterdir())))]


@dataclass(frozen=True)
class Fold:
    fitting: tuple[Episode, ...]
    held_out: tuple[Episode, ...]
    unit: str = "run"
    """What is held out whole: "day", "run" or "block"."""


class _Piece(NamedTuple):
    episode: int
    start: int
    stop: int


def make_folds(corpus: Corpus, horizon: int) -> list[Fold]:
    """The same corpus always gives the same folds. Logs that only the gate has called healthy are never held out."""
    episodes = corpus.episodes
    scored = [i for i, each in enumerate(episodes) if category_of(each.source) != GATE_JUDGED]
    scored = scored or list(range(len(episodes)))
    pieces, own = [_Piece(i, 0, len(episodes[i])) for i in scored], [episodes[i] for i in scored]
    lengths, whole = np.array([len(each) for each in own]), _whole_days(corpus, own, horizon)
    keys = [(each.mounting, "" if each.mounting in whole else each.source) for each in own]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    groups, unit = np.array([numbers[key] for key in keys]), "day" if whole else "run"
    if len(numbers) >= _FOLDS and np.bincount(groups, lengths).max() <= _LARGEST_SHARE * lengths.sum():
        places = _deal(own, groups, _FOLDS, corpus.rate_hz)
    else:
        unit = "block"
        pieces, places = _blocks(pieces, horizon)
    held = ([piece for piece, at in zip(pieces, places, strict=True) if at == k] for k in range(_FOLDS))
    return [_fold(episodes, each, horizon, unit) for each in held]


def _whole_days(corpus: Corpus, episodes: Sequence[Episode], horizon: int) -> set[str]:
    """The days that can be held out whole. Not one whose work no other day has: its fold would be untypical."""
    days: dict[str, list[Episode]] = {}
    for episode in episodes:
        days.setdefault(episode.mounting, []).append(episode)
    if len(days) < _FOLDS:
        return set()
    most = _LARGEST_SHARE * sum(map(len, episodes))
    shares = unfamiliar_shares(corpus, list(days.values()), horizon)
    return {
        day
        for day, share in zip(days, shares, strict=True)
        if share <= MOST_UNFAMILIAR and sum(map(len, days[day])) <= most
    }


def _deal(episodes: Sequence[Episode], groups: np.ndarray, count: int, rate_hz: float) -> list[int]:
    """Each episode's fold. Groups stay whole, and the folds come out alike in length and in their commands."""
    lengths, regimes = np.array([len(each) for each in episodes]), Regimes(episodes, rate_hz)
    sampled, rng = np.searchsorted(np.cumsum(lengths), regimes.ticks, side="right"), np.random.default_rng(0)
    sizes = np.bincount(groups, lengths)

    def draw() -> tuple[float, list[int]]:
        held, places = np.zeros(count), np.empty(len(sizes), np.int64)
        for group in np.argsort(-sizes * rng.uniform(0.5, 1.0, len(sizes))):
            places[group] = held.argmin()
            held[places[group]] += sizes[group]
        imbalance = float(held.std() / held.mean()) + regimes.mismatch(places[groups][sampled])
        return imbalance, places[groups].tolist()

    return min(draw() for _ in range(_DRAWS))[1]


def _blocks(pieces: Sequence[_Piece], horizon: int) -> tuple[list[_Piece], list[int]]:
    """The episodes end to end, cut into equal blocks that go to the folds in turn."""
    firsts = np.cumsum([0, *(piece.stop for piece in pieces)]).tolist()
    count = _BLOCKS if firsts[-1] >= _BLOCKS * _SHORTEST_BLOCK * horizon else _FOLDS
    cuts, blocks, places = np.linspace(0, firsts[-1], count + 1).round().astype(int).tolist(), [], []
    for number, (start, stop) in enumerate(pairwise(cuts)):
        for piece, first in zip(pieces, firsts, strict=False):
            block = _Piece(piece.episode, max(start - first, 0), min(stop - first, piece.stop))
            if block.stop > block.start + 1:
                blocks.append(block)
                places.append(number % _FOLDS)
    return blocks, places


def _fold(episodes: Sequence[Episode], held: Sequence[_Piece], horizon: int, unit: str) -> Fold:
    """Half a horizon on either side of a held-out block is not learned from."""
    by_episode = {index: list(own) for index, own in groupby(sorted(held), lambda piece: piece.episode)}
    fitting, guard = [], max(horizon // 2, 1)
    for index, episode in enumerate(episodes):
        edges = (
            edge for each in by_episode.get(index, ()) for edge in (each.start - guard, each.stop + guard)
        )
        bounds = [0, *edges, len(episode)]
        spans = zip(bounds[::2], bounds[1::2], strict=True)
        fitting += [episode.cut(start, stop) for start, stop in spans if stop > start + 1]
    return Fold(tuple(fitting), tuple(episodes[index].cut(start, stop) for index, start, stop in held), unit)
