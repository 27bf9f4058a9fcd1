"""What the wear benchmark records, and the figures that follow from it. A miss is an infinite delay."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from softgate.components.benchmark.statistics import Estimate
from softgate.components.benchmark.wear.baselines import ARX, PLAIN
from softgate.components.benchmark.wear.counterfactual import Shift, cosine, size_ratio
from softgate.components.benchmark.wear.outcomes import GATE, RunOutcome

Item = TypeVar("Item")
Outcomes = Sequence[RunOutcome]

_TINY = 1e-9
_OUTSIDE = 0.1  # the share of true times that a 90% interval may leave out


def grouped(items: Iterable[Item], key: Callable[[Item], str]) -> dict[str, list[Item]]:
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def by_group(outcomes: Outcomes) -> dict[str, list[RunOutcome]]:
    return grouped(outcomes, lambda each: each.group)


def median_delay_s(outcomes: Outcomes, detector: str = GATE) -> float:
    return float(np.median([each.delay_s(detector) for each in outcomes]))


def misses(outcomes: Outcomes, detector: str = GATE) -> int:
    return sum(math.isinf(each.delay_s(detector)) for each in outcomes)


def caught(outcome: RunOutcome) -> bool:
    """No alarm before the onset, and one before the limit. A detector that ignores the robot rarely does both."""
    return not outcome.early_alarms and math.isfinite(outcome.delay_s())


def median_lead_s(outcomes: Outcomes, rival: str = PLAIN) -> float:
    """How much sooner the gate warns. Where only the rival misses, the lead is counted to the limit."""
    return float(np.median([min(each.delay_s(rival), each.allowed_s) - each.delay_s() for each in outcomes]))


def _capped_median_s(outcomes: Outcomes, detector: str) -> float:
    return float(np.median([min(each.delay_s(detector), each.allowed_s) for each in outcomes]))


def _geometric_mean(ratios: Sequence[float]) -> float:
    return math.prod(ratios) ** (1 / len(ratios))


def delay_ratio(outcomes: Outcomes) -> float:
    """The geometric mean over groups of the gate's median delay over the ARX CUSUM's.

    Where the CUSUM's median is infinite its misses count as alarms at the limit, or that group would decide it all.
    """
    ratios = []
    for runs in by_group(outcomes).values():
        rival = median_delay_s(runs, ARX)
        ratios.append(median_delay_s(runs) / (rival if math.isfinite(rival) else _capped_median_s(runs, ARX)))
    return _geometric_mean(ratios)


def capped_delay_ratio(outcomes: Outcomes, rival: str = ARX) -> float:
    """The same with every miss counted as an alarm at the limit, so that it is always finite."""
    groups = by_group(outcomes).values()
    return _geometric_mean([_capped_median_s(runs, GATE) / _capped_median_s(runs, rival) for runs in groups])


def namings(outcomes: Outcomes) -> list[bool]:
    """Whether part and kind were right, for each alarm whose fault the gate could have named."""
    return [each.named_right for each in outcomes if each.named_right is not None]


@dataclass(frozen=True)
class TimeLeftEstimate:
    """The true time left after an alarm, and the gate's 90% interval if it gave one. In seconds."""

    true: float
    interval: tuple[float, float] | None


def countdowns(outcomes: Outcomes) -> list[TimeLeftEstimate]:
    """The time left, true and estimated, for each run in which it is known."""
    found = []
    for each in outcomes:
        if each.left_s is not None:
            given = each.interval_s
            interval = given and (given[0], math.inf if given[1] is None else given[1])
            found.append(TimeLeftEstimate(each.left_s, interval))
    return found


def covered(cases: Sequence[TimeLeftEstimate]) -> list[bool]:
    """For those that have an interval."""
    return [each.interval[0] <= each.true <= each.interval[1] for each in cases if each.interval]


def interval_score(true: float, low: float, high: float) -> float:
    """The width, plus 20 times the distance to a true value outside it. Lower is better."""
    return high - low + 2 / _OUTSIDE * (max(low - true, 0.0) + max(true - high, 0.0))


def best_constant(cases: Sequence[TimeLeftEstimate]) -> tuple[float, float]:
    """The one interval that scores best on these very cases."""
    low, high = np.quantile(
        [each.true for each in cases], (_OUTSIDE / 2, 1 - _OUTSIDE / 2), method="inverted_cdf"
    )
    return float(low), float(high)


def interval_score_ratio(cases: Sequence[TimeLeftEstimate]) -> float:
    """The gate's mean score over the best constant interval's. Where it gave none, it scores as the constant does."""
    constant = best_constant(cases)
    own = sum(interval_score(each.true, *(each.interval or constant)) for each in cases)
    return (own + _TINY) / (sum(interval_score(each.true, *constant) for each in cases) + _TINY)


@dataclass(frozen=True)
class BaselineResults:
    """The baselines as they were tuned. The tables are by name."""

    settings: dict[str, str]
    false_alarms: dict[str, int]
    """On the healthy logs that were scored."""
    alarms_per_hour: float
    healthy_s: float
    shortfall_s: float
    """Above 0 if their thresholds were extrapolated."""


@dataclass(frozen=True)
class Example:
    """The first worn run, in seconds from its onset."""

    fault: str
    time_s: list[float]
    evidence: list[float]
    outcome: RunOutcome


@dataclass(frozen=True)
class WearCard:
    """The wear benchmark's raw results. Every figure follows from them, so limits can change without rescoring."""

    scored_on: str = "validation"
    scored_s: float = 0.0
    """Of the healthy logs from which the augmented runs and the pairs were made."""
    run_s: float = 1.0
    """The length of a usual worn run. The logs are worth as many independent runs as they can hold."""
    pair_s: float = 1.0
    """The same for a pair."""
    augmented: list[RunOutcome] = field(default_factory=list)
    recorded: list[RunOutcome] = field(default_factory=list)
    shifts: list[Shift] = field(default_factory=list)
    realism: Estimate | None = None
    """The AUC of real windows against copies with no wear."""
    rivals: BaselineResults | None = None
    example: Example | None = None

    def metrics(self) -> dict[str, Any]:
        """The headline figures. One that is infinite, or was not measured, is left out."""
        metrics: dict[str, Any] = {"realism_auc": self.realism.value} if self.realism else {}
        for name, runs in (("recorded", self.recorded), ("augmented", self.augmented)):
            if runs:
                found = {
                    "runs": len(runs),
                    "misses": misses(runs),
                    "median_delay_s": median_delay_s(runs),
                    "named_right": sum(namings(runs)),
                }
                metrics[name] = {key: value for key, value in found.items() if math.isfinite(value)}
        for kind, shifts in grouped(self.shifts, lambda each: each.kind).items():
            metrics[kind] = {"cosine": cosine(shifts), "size_ratio": size_ratio(shifts)}
        return metrics
