"""A challenger beside the champion: the same forecasts, the same healthy cycles and the same worn runs.

A figure counts as better or worse only if its one-sided 95% bound says so, and by a margin that matters.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.benchmark.cases import Case, choose_cases, gate_forecasts
from softgate.components.benchmark.replay import find_alarms, replay
from softgate.components.benchmark.settings import ReleaseSettings
from softgate.components.benchmark.statistics import Estimate, Sampling, poisson_rate, ratio_of_sums
from softgate.components.benchmark.wear.outcomes import judge
from softgate.components.benchmark.wear.results import caught
from softgate.components.logs.episodes import Corpus, Episode, walk
from softgate.edge.decision import TRUST, WARMING_UP
from softgate.edge.runtime.gate import Gate

Standing = Literal["better", "level", "worse"]
Spans = Mapping[str, Sequence[Sequence[int]]]
"""By a log's digest: the first data row, and one past the last, of each stretch."""

_FORECASTS, _FEWEST_FORECASTS = 300, 3
_ERROR_MARGIN, _TRUST_MARGIN = 0.05, 0.05
_TRUST_BINS = 200
_CHANCE = 0.05


class PairedRun(NamedTuple):
    """Two gates, the challenger's and then the champion's, on logs that neither has learned from."""

    gates: tuple[Gate, Gate]
    views: tuple[Corpus, Corpus]
    """The same logs, as each gate has tared them."""
    worn: Iterable[WornRun]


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


def cut_to(spans: Spans, corpus: Corpus, inside: bool = True) -> Corpus:
    """The corpus cut down to the rows inside the spans, or to those outside them."""
    kept = []
    for episode in corpus.episodes:
        among = np.zeros(len(episode), bool)
        if origin := episode.origin:
            for start, stop in spans.get(origin.digest, ()):
                among |= (origin.rows >= start) & (origin.rows < stop)
        edges = np.flatnonzero(np.diff(among == inside, prepend=False, append=False)).reshape(-1, 2)
        kept += [episode.cut(start, stop) for start, stop in edges.tolist() if stop > start + 1]
    return replace(corpus, episodes=tuple(kept))


def spans_of(episodes: Iterable[Episode]) -> Spans:
    """The rows of their logs that the episodes cover."""
    spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for origin in filter(None, (each.origin for each in episodes)):
        spans[origin.digest].append((origin.start, origin.stop))
    return dict(spans)


def compare(paired: Sequence[PairedRun], limits: ReleaseSettings) -> list[Figure]:
    """Forecast error, trust, false alarms and wear caught. A figure that the logs are too short for is left out."""
    horizon = min(len(gate.engine.machine.linear.error) - 1 for gate in paired[0].gates)
    independent = sum(pair.views[0].ticks for pair in paired) / (2 * horizon)
    figures = (
        _forecasts(paired, horizon, independent),
        _trust(paired, independent, limits),
        _false_alarms(paired, limits),
        _wear(paired),
    )
    return [figure for figure in figures if figure]


def _runs(episodes: Iterable[Episode]) -> NDArray[np.int64]:
    return np.unique([each.source for each in episodes], return_inverse=True)[1]


def _standing(loss: Estimate, margin: float) -> Standing:
    if loss.low is not None and loss.low > 0 and loss.value > margin:
        return "worse"
    return "better" if loss.high is not None and loss.high < 0 and loss.value < -margin else "level"


def _sign_test(losses: int, wins: int) -> Standing:
    if special.bdtr(min(losses, wins), losses + wins, 0.5) > _CHANCE:
        return "level"
    return "worse" if losses > wins else "better"


def _forecasts(paired: Sequence[PairedRun], horizon: int, independent: float) -> Figure | None:
    linear = paired[0].gates[0].engine.machine.linear
    ticks = sum(pair.views[0].ticks for pair in paired)
    ahead = horizon

    def cases_in(view: Corpus) -> list[Case]:
        return choose_cases(view, linear, ahead, horizon, math.ceil(_FORECASTS * view.ticks / ticks))

    while sum(map(len, cases := [cases_in(pair.views[0]) for pair in paired])) < _FEWEST_FORECASTS:
        if (ahead := ahead // 2) == 0:
            return None
    misses: tuple[list[NDArray[np.float64]], ...] = ([], [])
    for pair, own in zip(paired, cases, strict=True):
        others = cases_in(pair.views[1])  # a tare can turn a reading into an outlier
        for gate, each, found in zip(
            pair.gates, (own, others if len(others) == len(own) else own), misses, strict=True
        ):
            found += (
                [gate_forecasts(gate, each).mean - np.array([case.truth for case in each])] if each else []
            )
    errors = np.array([np.concatenate(each) for each in misses]) / linear.spread[: len(linear.bias)]
    weight = (
        np.isfinite(errors[0]) / np.maximum(np.isfinite(errors[0]).sum(axis=(0, 1)), 1) / len(linear.bias)
    )
    squares = np.nansum(weight * np.square(errors), axis=(2, 3))
    ratio = ratio_of_sums(
        squares[0], squares[1], Sampling(independent, _runs(case.window for own in cases for case in own))
    ).root()
    low, high = (None if bound is None else bound - 1 for bound in (ratio.low, ratio.high))
    new, old = (float(np.sqrt(each.sum())) for each in squares)
    detail = f"Its forecast error is {ratio.value:.2f} times the champion's."
    return Figure(
        "forecast_error", new, old, _standing(Estimate(ratio.value - 1, low, high), _ERROR_MARGIN), detail
    )


def _trust(paired: Sequence[PairedRun], independent: float, limits: ReleaseSettings) -> Figure | None:
    parts, pieces, ticks = [], [], sum(pair.views[0].ticks for pair in paired)
    for gates, views, _ in paired:
        for episodes in zip(*(walk(view.episodes) for view in views), strict=True):
            replays = [replay(gate, [episode]) for gate, episode in zip(gates, episodes, strict=True)]
            ready = (replays[0].reason != WARMING_UP) & (replays[1].reason != WARMING_UP)
            starts = np.arange(0, len(ready), max(ticks // _TRUST_BINS, 1))
            rows = np.array([ready, *(ready & (each.mode == TRUST) for each in replays)])
            parts.append(np.add.reduceat(rows, starts, axis=1, dtype=np.float64))
            pieces += [episodes[0]] * len(starts)
    counted, *trusted = np.hstack(parts)
    if not counted.any():
        return None
    sampling = Sampling(independent, _runs(pieces))
    new, old = (ratio_of_sums(each, counted, sampling) for each in trusted)
    standing = _standing(ratio_of_sums(trusted[1] - trusted[0], counted, sampling), _TRUST_MARGIN)
    detail = f"It trusts {new.value:.1%} of healthy cycles, and the champion {old.value:.1%}."
    fails = old.high is not None and old.high < limits.min_trust_share
    return Figure("trust_share", new.value, old.value, standing, detail, fails)


def _false_alarms(paired: Sequence[PairedRun], limits: ReleaseSettings) -> Figure:
    """Each log counts once: one that alarms goes on doing so."""
    alarmed: tuple[set[str], set[str]] = set(), set()
    for gates, views, _ in paired:
        for gate, view, logs in zip(gates, views, alarmed, strict=True):
            logs.update(episode.source for episode, *_ in find_alarms(gate, walk(view.episodes)))
    new, old = map(len, alarmed)
    hours = sum(pair.views[1].duration_s for pair in paired) / 3600
    fails = (poisson_rate(old, hours).low or 0.0) > limits.max_false_alarms_per_hour
    detail = f"It raises a false alarm in {new} log{'' if new == 1 else 's'}, and the champion in {old}."
    return Figure("false_alarms", new, old, _sign_test(new, old), detail, fails)


def _wear(paired: Sequence[PairedRun]) -> Figure | None:
    found = np.array(
        [
            [caught(judge(gate, run, "recorded", {})) for gate in gates]
            for gates, _, runs in paired
            for run in runs
        ]
    )
    if not len(found):
        return None
    new, old = found.T
    detail = f"It warns in time of {new.sum()} of {len(found)} worn runs, and the champion of {old.sum()}."
    standing = _sign_test(int((old & ~new).sum()), int((new & ~old).sum()))
    return Figure("wear_caught", float(new.mean()), float(old.mean()), standing, detail)
