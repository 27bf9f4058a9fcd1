"""A challenger beside the champion: the same forecasts, the same healthy cycles and the same worn runs.

A figure counts as better or worse only if its one-sided 95% bound says so, and by a margin that matters.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

from softgate.components.augmentation.runs import WornRun
from softgate.components.benchmark.cases import choose_cases, gate_forecasts
from softgate.components.benchmark.estimates import Estimate, poisson_rate, ratio_of_sums
from softgate.components.benchmark.replay import count_alarms, replay
from softgate.components.benchmark.settings import ReleaseSettings
from softgate.components.benchmark.wear.figures import caught
from softgate.components.benchmark.wear.outcomes import judge
from softgate.components.logs.episodes import Corpus, walk
from softgate.components.logs.ledger import Ledger
from softgate.edge.decision import TRUST, WARMING_UP
from softgate.edge.gate import Gate

Standing = Literal["better", "level", "worse"]
Pair = tuple[Gate, Gate]
"""The challenger, and then the champion."""
Views = tuple[Corpus, Corpus]
"""The same logs, as each of the two has tared them."""

_FORECASTS, _FEWEST_FORECASTS = 300, 3
_ERROR_MARGIN, _TRUST_MARGIN = 0.05, 0.05
_TRUST_BINS = 200
_CHANCE = 0.05


@dataclass(frozen=True)
class Figure:
    name: str
    challenger: float
    champion: float
    standing: Standing
    """The challenger's."""
    detail: str
    champion_fails: bool = False
    """Whether the champion clearly breaks a release limit on these logs."""


def unseen_by(ledger: Ledger, corpus: Corpus) -> Corpus:
    """Without the rows that a model was trained or calibrated on under that ledger."""
    used: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for log in (*ledger.logs, *ledger.degraded):
        used[log.digest] += [span[:2] for span in log.spans if span[2] in ("train", "calibration")]
    kept = []
    for episode in corpus.episodes:
        fresh = np.ones(len(episode), bool)
        if origin := episode.origin:
            for start, stop in used[origin.digest]:
                fresh &= (origin.rows < start) | (origin.rows >= stop)
        edges = np.flatnonzero(np.diff(fresh, prepend=False, append=False)).reshape(-1, 2)
        kept += [episode.cut(start, stop) for start, stop in edges.tolist()]
    return replace(corpus, episodes=tuple(kept))


def compare(gates: Pair, healthy: Views, worn: Iterable[WornRun], limits: ReleaseSettings) -> list[Figure]:
    """Neither gate may have learned from these logs. A figure that they are too short for is left out."""
    horizon = min(len(gate.engine.machine.prior.error) - 1 for gate in gates)
    independent = healthy[0].ticks / (2 * horizon)
    figures = (
        _forecasts(gates, healthy, horizon, independent),
        _trust(gates, healthy, independent, limits),
        _false_alarms(gates, healthy, limits),
        _wear(gates, worn),
    )
    return [figure for figure in figures if figure]


def _standing(loss: Estimate, margin: float) -> Standing:
    if loss.low is not None and loss.low > 0 and loss.value > margin:
        return "worse"
    return "better" if loss.high is not None and loss.high < 0 and loss.value < -margin else "level"


def _sign_test(losses: int, wins: int) -> Standing:
    if special.bdtr(min(losses, wins), losses + wins, 0.5) > _CHANCE:
        return "level"
    return "worse" if losses > wins else "better"


def _forecasts(gates: Pair, views: Views, horizon: int, independent: float) -> Figure | None:
    corpus, prior, ahead = views[0], gates[0].engine.machine.prior, horizon
    while len(cases := choose_cases(corpus, prior, ahead, horizon, _FORECASTS)) < _FEWEST_FORECASTS:
        if (ahead := ahead // 2) == 0:
            return None
    others = choose_cases(views[1], prior, ahead, horizon, _FORECASTS)
    own_cases = cases, others if len(others) == len(cases) else cases  # a tare can make a reading wild
    truths = [np.array([case.truth for case in each]) for each in own_cases]
    present, spread = np.isfinite(truths[0]), prior.spread[: len(corpus.sensors)]
    weight = present / np.maximum(present.sum(axis=(0, 1)), 1) / len(corpus.sensors)
    squares = [
        np.nansum(weight * np.square((gate_forecasts(gate, each).mean - truth) / spread), axis=(1, 2))
        for gate, each, truth in zip(gates, own_cases, truths, strict=True)
    ]
    ratio = ratio_of_sums(squares[0], squares[1], independent).root()
    low, high = (None if bound is None else bound - 1 for bound in (ratio.low, ratio.high))
    new, old = (float(np.sqrt(each.sum())) for each in squares)
    detail = f"Its forecast error is {ratio.value:.2f} of the champion's."
    return Figure(
        "forecast_error", new, old, _standing(Estimate(ratio.value - 1, low, high), _ERROR_MARGIN), detail
    )


def _trust(gates: Pair, views: Views, independent: float, limits: ReleaseSettings) -> Figure | None:
    trusted, counted, first = np.zeros((2, _TRUST_BINS)), np.zeros(_TRUST_BINS), 0
    for episodes in zip(*(walk(view.episodes) for view in views), strict=True):
        bins = (first + np.arange(len(episodes[0]))) * _TRUST_BINS // views[0].ticks
        replays = [replay(gate, [episode]) for gate, episode in zip(gates, episodes, strict=True)]
        ready = (replays[0].reason != WARMING_UP) & (replays[1].reason != WARMING_UP)
        counted += np.bincount(bins, ready, _TRUST_BINS)
        trusted += [np.bincount(bins, ready & (each.mode == TRUST), _TRUST_BINS) for each in replays]
        first += len(bins)
    if not counted.any():
        return None
    new, old = (ratio_of_sums(each, counted, independent) for each in trusted)
    standing = _standing(ratio_of_sums(trusted[1] - trusted[0], counted, independent), _TRUST_MARGIN)
    detail = f"It trusts {new.value:.1%} of healthy cycles, and the champion {old.value:.1%}."
    fails = old.high is not None and old.high < limits.min_trust_share
    return Figure("trust_share", new.value, old.value, standing, detail, fails)


def _false_alarms(gates: Pair, views: Views, limits: ReleaseSettings) -> Figure:
    new, old = (count_alarms(gate, walk(view.episodes)) for gate, view in zip(gates, views, strict=True))
    fails = (poisson_rate(old, views[1].duration_s / 3600).low or 0.0) > limits.max_false_alarms_per_hour
    detail = f"It raises {new} false alarm{'' if new == 1 else 's'}, and the champion {old}."
    return Figure("false_alarms", new, old, _sign_test(new, old), detail, fails)


def _wear(gates: Pair, runs: Iterable[WornRun]) -> Figure | None:
    found = np.array([[caught(judge(gate, run, "recorded", {})) for gate in gates] for run in runs])
    if not len(found):
        return None
    new, old = found.T
    detail = f"It warns in time of {new.sum()} of {len(found)} worn runs, and the champion of {old.sum()}."
    standing = _sign_test(int((old & ~new).sum()), int((new & ~old).sum()))
    return Figure("wear_caught", float(new.mean()), float(old.mean()), standing, detail)
