"""The stretches of the logs that a twin is checked on, and how much of them a regression on the commands explains."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from softgate.components.logs.episodes import Corpus, Episode, filled, thinned
from softgate.components.twin.interface import Floats
from softgate.edge.errors import InputError
from softgate.edge.model.freshness import fresh_readings

_STRETCHES, _CANDIDATES = 8, 32
_STRETCH_S, _FEWEST_TICKS, _MOST_TICKS = 20.0, 400, 6000
_MEMORIES = 20  # in a stretch, of the time in which the sensors forget half of their past
_SETTLING = 0.25  # of a stretch, in which a twin that starts at rest catches up
_LAGS, _FOLDS, _MOST_CROSSED, _RIDGE = 7, 8, 6, 1e-4
_TONES, _HIGHEST_TONE, _TONE_STEP, _TONE_DAMPING = (
    16,
    0.25,
    1.35,
    0.12,
)  # in cycles a tick, and down from there


@dataclass(frozen=True, eq=False)
class Stretch:
    source: str
    commands: Floats
    """(ticks, commands)"""
    readings: Floats
    """(ticks, sensors), with NaN for all that is not a fresh reading."""

    @property
    def settling(self) -> int:
        """How many of its first ticks are not scored."""
        return int(_SETTLING * len(self.commands))


def _stretch(episode: Episode, corpus: Corpus) -> Stretch:
    sensors = np.array(episode.sensors, np.float64)
    readings = np.where(fresh_readings(sensors, corpus.sentinels), sensors, np.nan)
    return Stretch(episode.source, filled(np.array(episode.commands, np.float64)), readings)


def _pieces(corpus: Corpus, ticks: int, count: int) -> list[Stretch]:
    some = thinned(corpus.episodes, count * ticks, ticks)
    pieces = [each.cut(at, at + ticks) for each in some for at in range(0, len(each), ticks)]
    longest = max(map(len, pieces), default=0)
    pieces = [each for each in pieces if len(each) > longest / 2]
    return [_stretch(each, corpus) for each in pieces[:: max(len(pieces) // count, 1)]]


def _memory(stretches: Sequence[Stretch]) -> float:
    """The ticks after which a typical sensor's autocorrelation is under a half."""
    lags = []
    for column in (column for each in stretches for column in filled(each.readings).T if np.ptp(column)):
        centred = column - column.mean()
        correlation = signal.correlate(centred, centred, method="fft")[len(centred) - 1 :]
        lags.append(np.argmax(correlation < correlation[0] / 2))
    return float(np.median(lags)) if lags else 0.0


def pick_stretches(corpus: Corpus) -> list[Stretch]:
    """A few from all over the logs, among those in which the commands move most. A slow robot gets long ones."""
    if not corpus.steered or not corpus.ticks:
        raise InputError("These logs have no commands to run a twin on. Name them under ingest.commands.")
    wanted = max(_STRETCH_S * corpus.rate_hz, _MEMORIES * _memory(_pieces(corpus, _MOST_TICKS, _STRETCHES)))
    pieces = _pieces(corpus, int(np.clip(wanted, _FEWEST_TICKS, _MOST_TICKS)), _CANDIDATES)
    moves = np.array([each.commands[each.settling :].std(axis=0) for each in pieces])
    lively = (moves / np.maximum(moves.mean(axis=0), np.finfo(float).tiny)).sum(axis=1)
    best = np.sort(np.argsort(-lively, kind="stable")[: max(len(pieces) // 2, _STRETCHES)])
    return [
        pieces[best[at]] for at in np.unique(np.linspace(0, len(best) - 1, _STRETCHES).round().astype(int))
    ]


def _lagged(commands: Floats, ticks: float) -> Floats:
    keep = np.exp(-1 / ticks)
    return commands[0] + signal.lfilter([0, 1 - keep], [1, -keep], commands - commands[0], axis=0)


def _ringing(commands: Floats, cycles: float) -> NDArray[np.complex128]:
    pole = np.exp(2 * np.pi * cycles * (1j - _TONE_DAMPING))
    return signal.lfilter([0, 1 - abs(pole)], [1, -pole], commands - commands[0], axis=0) - (
        commands - commands[0]
    ) * (1 - abs(pole)) / (1 - pole)


@dataclass(frozen=True, eq=False)
class Fitted:
    """The regression for one sensor."""

    unexplained: float
    """Its mean squared error on held-out rows."""
    missed: Callable[[NDArray[np.bool_]], float]
    """The same with some of the inputs."""
    inputs: Floats
    gram: Floats
    uses: NDArray[np.bool_]

    @property
    def gains(self) -> Floats:
        """(commands,): how much the error grows without each command."""
        return np.array([self.missed(~used) - self.unexplained for used in self.uses])

    def own_effects(self, values: Floats) -> Floats:
        """(commands,): the mean square of what each command explains of `values`, and the others do not."""
        moments = self.inputs.T @ (values - values.mean())

        def explained(kept: NDArray[np.bool_]) -> float:
            return float(moments[kept] @ _solve(self.gram, moments, kept)) / len(values)

        whole = explained(np.ones(len(moments), np.bool_))
        return np.array([max(whole - explained(~used), 0) for used in self.uses])


def _solve(gram: Floats, moments: Floats, kept: NDArray[np.bool_]) -> Floats:
    return np.linalg.solve(gram[np.ix_(kept, kept)] + _RIDGE * gram[0, 0] * np.eye(kept.sum()), moments[kept])


class Regression:
    """On the commands behind lags from a tick to a twentieth of a stretch, and on products of two of them."""

    def __init__(self, stretches: Sequence[Stretch], ringing: bool) -> None:
        """With `ringing`, also behind a bank of resonances. Short logs are explained better without."""
        every = np.concatenate([each.commands for each in stretches])
        centre, spread, count = (
            every.mean(axis=0),
            np.where(np.ptp(every, axis=0), every.std(axis=0), 1),
            every.shape[1],
        )
        lags = np.geomspace(0.5, max(max(len(each.commands) for each in stretches) / 20, 1), _LAGS)
        lagged = [
            np.concatenate(
                [_lagged((each.commands - centre) / spread, lag)[each.settling :] for each in stretches]
            )
            for lag in lags
        ]
        pairs = [
            (a, b)
            for a, b in combinations_with_replacement(range(count), 2)
            if a == b or count <= _MOST_CROSSED
        ]
        terms: list[tuple[Floats, tuple[int, ...]]] = [(np.ones(len(lagged[0])), ())]
        terms += [(each[:, at], (at,)) for each in lagged for at in range(count)]
        terms += [(each[:, a] * each[:, b], (a, b)) for each in lagged[2:-1] for a, b in pairs]
        for cycles in _HIGHEST_TONE / _TONE_STEP ** np.arange(_TONES if ringing else 0):
            rung = np.concatenate(
                [_ringing(each.commands / spread, cycles)[each.settling :] for each in stretches]
            )
            terms += [(part[:, at], (at,)) for part in (rung.real, rung.imag) for at in range(count)]
        self._inputs = np.column_stack([values for values, _ in terms])
        self._uses = np.array([[at in used for _, used in terms] for at in range(count)])

    def fit(self, rows: NDArray[np.bool_], values: Floats) -> Fitted:
        """`values` are one sensor's, in those of the scored `rows` that have any."""
        inputs, centred = self._inputs[rows], values - values.mean()
        folds = list(zip(np.array_split(inputs, _FOLDS), np.array_split(centred, _FOLDS), strict=True))
        grams, moments = [x.T @ x for x, _ in folds], [x.T @ y for x, y in folds]
        gram, moment = np.sum(grams, axis=0), np.sum(moments, axis=0)

        def missed(kept: NDArray[np.bool_]) -> float:
            total = centred @ centred
            for own_gram, own_moment in zip(grams, moments, strict=True):
                weights = _solve(gram - own_gram, moment - own_moment, kept)
                total += weights @ own_gram[np.ix_(kept, kept)] @ weights - 2 * weights @ own_moment[kept]
            return float(total) / len(values)

        return Fitted(max(missed(np.ones(len(moment), np.bool_)), 0.0), missed, inputs, gram, self._uses)
