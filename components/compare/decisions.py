"""What both gates decide: trust and alarms on the healthy logs, and how soon they warn on the worn runs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.benchmark.certification.comparison import Spans, cut_to
from softgate.components.benchmark.replay import find_alarms, replay
from softgate.components.benchmark.statistics import Sampling, ratio_of_sums
from softgate.components.benchmark.wear.outcomes import GATE, RunOutcome, judge
from softgate.components.compare.contestant import Contestant, horizon_s
from softgate.components.compare.forecasts import compare_forecasts
from softgate.components.compare.pair import Pair
from softgate.components.compare.results import HealthyLog, Scores, Trust, WornLog, better_by
from softgate.components.compare.rows import within
from softgate.components.logs.episodes import Corpus, walk
from softgate.components.logs.folders import natural_order
from softgate.components.logs.split.rows import origin_of
from softgate.edge.decision import TRUST, WARMING_UP

_BINS = 200


@dataclass
class _Played:
    """By the name of each healthy log."""

    cycles: dict[tuple[str, int], NDArray[np.int64]] = field(default_factory=dict)
    """Those in trust and those that count, for each bin of its data rows, which do not depend on the rate."""
    alarms: Counter[str] = field(default_factory=Counter)
    peak: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def trust(self, name: str | None = None) -> float | None:
        own = [counts for (source, _), counts in self.cycles.items() if name in (None, source)]
        trusted, counted = np.sum(own, axis=0) if own else (0, 0)
        return float(trusted / counted) if counted else None


def score(contestants: Pair[Contestant], trained: Pair[Spans | None]) -> Scores:
    """Both must hold the same rows of the same logs, and the same worn runs in the same order."""
    healthy = contestants.a.logs.healthy
    rows = sum(origin.stop - origin.start for origin in map(origin_of, healthy.episodes))
    played = contestants.map(lambda each: _play(each, max(rows // _BINS, 1)))

    def healthy_log(name: str) -> HealthyLog:
        log = replace(healthy, episodes=tuple(each for each in healthy.episodes if each.source == name))
        return HealthyLog(
            name,
            log.duration_s,
            trained.map(lambda spans: _trained_share(spans, log)),
            played.map(lambda each: each.trust(name)),
            played.map(lambda each: each.alarms[name]),
            played.map(lambda each: each.peak[name]),
        )

    longest_s = max(horizon_s(each.bundle) for each in contestants)
    names = sorted({each.source for each in healthy.episodes}, key=natural_order)
    return Scores(
        duration_s=healthy.duration_s,
        trained_share=trained.map(lambda spans: _trained_share(spans, healthy)),
        forecasts=compare_forecasts(contestants),
        trust=_trust(played, healthy.duration_s / (2 * longest_s)),
        alarms=played.map(lambda each: each.alarms.total()),
        healthy=list(map(healthy_log, names)),
        worn=_worn_logs(contestants, trained),
    )


def _trained_share(spans: Spans | None, corpus: Corpus) -> float | None:
    return None if spans is None else cut_to(spans, corpus).ticks / max(corpus.ticks, 1)


def _play(contestant: Contestant, bin_rows: int) -> _Played:
    """Evidence of wear is kept from one log to the next of a mounting. Each alarm is acknowledged at once."""
    played, gate = _Played(), contestant.gate
    in_order = sorted(contestant.logs.healthy.episodes, key=lambda e: (e.mounting, natural_order(e.source)))
    for _, group in groupby(in_order, lambda each: each.mounting):
        episodes, alarmed = list(group), False
        contestant.meet(episodes[0])
        gate.acknowledge()
        for episode in walk(episodes):
            seen, name = replay(gate, [episode]), episode.source
            bins, places = np.unique(origin_of(episode).rows // bin_rows, return_inverse=True)
            ready = seen.reason != WARMING_UP
            trusted = ready & (seen.mode == TRUST)
            counts = [np.bincount(places[each], minlength=len(bins)) for each in (trusted, ready)]
            for number, own in zip(bins.tolist(), np.transpose(counts), strict=True):
                played.cycles[name, number] = played.cycles.get((name, number), 0) + own
            played.peak[name] = max(played.peak[name], float(np.nan_to_num(seen.evidence).max()))
            if seen.alarm.any():  # or it would stand for the later logs too
                alarmed = True
                gate.acknowledge()
        if alarmed:
            contestant.meet(episodes[0])
            played.alarms.update(episode.source for episode, *_ in find_alarms(gate, episodes))
    return played


def _trust(played: Pair[_Played], independent: float) -> Trust | None:
    keys = sorted(played.a.cycles.keys() & played.b.cycles.keys())
    keys = [key for key in keys if all(each.cycles[key][1] for each in played)]
    old, new = (each.trust() for each in played)
    if not keys or old is None or new is None:
        return None
    counts = played.map(lambda each: np.array([each.cycles[key] for key in keys], np.float64))
    shares, weight = (
        counts.map(lambda each: each[:, 0] / each[:, 1]),
        np.sqrt(counts.a[:, 1] * counts.b[:, 1]),
    )
    sampling = Sampling(independent, np.unique([name for name, _ in keys], return_inverse=True)[1])
    gain = ratio_of_sums((shares.b - shares.a) * weight, weight, sampling)
    low, high = (None if bound is None else min(max(bound, -1.0), 1.0) for bound in (gain.low, gain.high))
    return Trust(Pair(old, new), replace(gain, low=low, high=high), better_by(gain))


def _worn_logs(contestants: Pair[Contestant], trained: Pair[Spans | None]) -> list[WornLog]:
    def outcomes(contestant: Contestant) -> Sequence[RunOutcome]:
        found = []
        for run in contestant.logs.worn:
            contestant.meet_worn(run)
            found.append(judge(contestant.gate, run, "recorded", {}))
        return found

    def worn_log(run: WornRun, a: RunOutcome, b: RunOutcome) -> WornLog:
        return WornLog(
            a.log,
            a.fault,
            a.allowed_s,
            trained.map(lambda spans: None if spans is None else within(spans, run.episodes)),
            Pair(a.delays_s[GATE], b.delays_s[GATE]),
            Pair(a.early_alarms, b.early_alarms),
        )

    return list(map(worn_log, contestants.a.logs.worn, outcomes(contestants.a), outcomes(contestants.b)))
