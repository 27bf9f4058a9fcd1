"""Can a classifier tell real logs from logs that went through augmentation and gained no wear?

Each window is described by its spectrum, the correlations of its increments, its quantisation, holds and dropouts.
A window and its copy are always on the same side of a split, and the splits are contiguous blocks.
"""

from collections.abc import Callable, Sequence

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy import special

from softgate.components.augmentation.augmenter import Augmenter
from softgate.components.benchmark.statistics import Estimate, ratio_of_sums
from softgate.components.logs.episodes import Corpus, Episode, filled

Floats = NDArray[np.float64]

NO_SEVERITY = 1e-9
"""Too little to show, but not so exactly zero that any step of the augmentation can be skipped."""
_WINDOW, _SHORTEST_WINDOW, _FEWEST_WINDOWS, _MOST_WINDOWS = 256, 16, 10, 400
_FOLDS = 5
_BANDS = 6
_MOST_CORRELATED = 24
_SHORTLISTS = (8, 400)
_SHRINKAGE = 0.1
_DECIMALS = 5  # of a standard deviation: about what the network's float32 inputs resolve


def _standardised(values: Floats) -> Floats:
    return (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)


def describe(rows: Floats) -> Floats:
    """Features of one window, (ticks, channels) in standard deviations, with NaN where a value is missing."""
    steps = np.diff(filled(rows), axis=0).round(_DECIMALS)
    sizes, held = np.abs(steps), steps == 0
    power = np.square(np.abs(np.fft.rfft(steps * np.hanning(len(steps))[:, None], axis=0)))
    bands = np.add.reduceat(power, np.unique(np.geomspace(1, len(power), _BANDS, endpoint=False).astype(int)))
    quantum = np.where(held, np.inf, sizes).min(axis=0, initial=1e9)
    levels = (np.diff(np.sort(sizes, axis=0), axis=0) > 0.25 * quantum).mean(axis=0)
    off_grid = np.abs(sizes / quantum - np.rint(sizes / quantum)).mean(axis=0)
    rough = _standardised(np.diff(steps, axis=0))
    shape = [(rough[1:] * rough[:-1]).mean(axis=0), np.abs(rough).mean(axis=0), np.abs(rough).max(axis=0)]
    holds = [held.mean(axis=0), (held[1:] != held[:-1]).mean(axis=0), np.isnan(rows).mean(axis=0)]
    both = (_standardised(steps)[:, :_MOST_CORRELATED], rough[:, :_MOST_CORRELATED])
    correlations = [(each.T @ each)[np.triu_indices(each.shape[1], 1)] / len(each) for each in both]
    return np.concatenate([*bands, quantum, levels, off_grid, *shape, *holds, *correlations])


def _discriminant(real: Floats, copies: Floats) -> Floats:
    """Fisher's direction, with the covariance shrunk."""
    deviations = np.r_[real - real.mean(axis=0), copies - copies.mean(axis=0)]
    covariance = deviations.T @ deviations / len(deviations) + _SHRINKAGE * np.eye(real.shape[1])
    return np.linalg.solve(covariance, (copies - real).mean(axis=0))


def _held_out_wins(features: Floats, shortlist: int) -> Floats:
    """For each copy, the share of its fold's real windows that it outscores. `features` is (2, windows, F)."""
    wins = []
    for fold in np.array_split(np.arange(features.shape[1]), _FOLDS):
        real, copies = np.delete(features, fold, axis=1)
        chosen = np.argsort(-np.abs((copies - real).mean(axis=0)), kind="stable")[:shortlist]
        scores = features[:, fold][..., chosen] @ _discriminant(real[:, chosen], copies[:, chosen])
        wins.append((1 + np.sign(scores[1][:, None] - scores[0])).mean(axis=1) / 2)
    return np.concatenate(wins)


def separability(real: Sequence[Floats], copies: Sequence[Floats]) -> Estimate:
    """The held-out AUC of the better of two classifiers: on the few features that differ most, and on many."""
    described = np.array([describe(rows) for rows in (*real, *copies)])
    # Ranks tame the features' scales, and their squares let a linear rule see a change of variance.
    ranks = special.ndtri(scipy.stats.rankdata(described, axis=0) / (len(described) + 1))
    features = np.c_[ranks, np.square(ranks) / 2].reshape(2, len(real), -1)
    wins = max((_held_out_wins(features, count) for count in _SHORTLISTS), key=np.mean)
    return ratio_of_sums(wins, np.ones(len(wins)), _FOLDS)


def measure_realism(
    corpus: Corpus, wear: Callable[[Episode, int], Episode], most: int = _MOST_WINDOWS
) -> Estimate | None:
    """`wear` makes a copy of the window with a given number. None if the logs hold too few windows."""
    length = _WINDOW
    while (
        sum(len(each) // length for each in corpus.episodes) < 4 * _FEWEST_WINDOWS
        and length > _SHORTEST_WINDOW
    ):
        length //= 2
    starts = [(each, start) for each in corpus.episodes for start in range(0, len(each) - length + 1, length)]
    if len(starts) < _FEWEST_WINDOWS:
        return None
    real = [each.cut(start, start + length) for each, start in starts[:: -(-len(starts) // most)]]
    copies = [wear(window, number) for number, window in enumerate(real)]
    rows = np.array([np.c_[each.sensors, each.commands] for each in (*real, *copies)])
    rows[~np.isfinite(rows)] = np.nan
    # Quantiles, because a logger's sentinels would decide a standard deviation.
    low, high = np.quantile(filled(np.concatenate(rows[: len(real)])), (0.05, 0.95), axis=0)
    rows /= np.where(high > low, (high - low) / 3, 1.0)
    return separability(list(rows[: len(real)]), list(rows[len(real) :]))


def augmentation_realism(augmenter: Augmenter, corpus: Corpus, rng: np.random.Generator) -> Estimate | None:
    """The AUC of real windows against copies with zero wear. The windows take the augmenter's faults in turn."""
    faults = augmenter.faults

    def wear(window: Episode, number: int) -> Episode:
        return augmenter.wear(window, faults[number % len(faults)], np.full(len(window), NO_SEVERITY), rng)

    return measure_realism(corpus, wear, augmenter.affordable(_MOST_WINDOWS, 4 * _FEWEST_WINDOWS, _WINDOW))
