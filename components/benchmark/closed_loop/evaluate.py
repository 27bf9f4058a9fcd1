"""The closed-loop benchmark: every policy on the same unseen episodes, with its figures."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from softgate.components.benchmark.closed_loop.results import (
    BINARY,
    CONSERVATIVE,
    LEARNED,
    THREE_WAY,
    TRUST,
    ClosedLoopCard,
    Figure,
    PolicyFigures,
    Showing,
)
from softgate.components.benchmark.closed_loop.simulate import ABRUPT, Outcomes, compare, contenders, ruled_by
from softgate.components.compute.workers import Mapper, on_all_cores
from softgate.components.twin.course import SCORING, SOUND, VALIDATION, Course, Rules
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.trust.policy import Policy

_RESAMPLES, _AT_ONCE, _TAILS = 4000, 100, (0.025, 0.975)
TRIAL_EPISODES = 200


def _resampled(statistic: Callable[..., np.ndarray], *columns: ArrayLike) -> Figure:
    """With a 95% interval from resampling the episodes. The columns stay paired."""
    arrays = np.array(columns, np.float64)
    rng, size = np.random.default_rng(0), arrays.shape[1]
    drawn = [
        statistic(*arrays[:, rng.integers(size, size=(_AT_ONCE, size))])
        for _ in range(_RESAMPLES // _AT_ONCE)
    ]
    low, high = np.quantile(drawn, _TAILS, method="nearest")
    return Figure(float(statistic(*arrays)), float(low), float(high))


def mean(values: ArrayLike) -> Figure:
    return _resampled(lambda each: each.mean(axis=-1), values)


def ratio(above: ArrayLike, below: ArrayLike) -> Figure:
    """The ratio of the sums. 0 / 0 counts as 1."""

    def of_sums(above: np.ndarray, below: np.ndarray) -> np.ndarray:
        top, bottom = above.sum(axis=-1), below.sum(axis=-1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(top == bottom, 1.0, top / bottom)

    return _resampled(of_sums, above, below)


def count(events: Sequence[bool]) -> Figure:
    """With the exact binomial interval."""
    hits, total = sum(events), len(events)
    low = special.betaincinv(hits, total - hits + 1, _TAILS[0]) if hits else 0.0
    high = special.betaincinv(hits + 1, total - hits, _TAILS[1]) if hits < total else 1.0
    return Figure(hits, total * float(low), total * float(high))


def only(outcomes: Outcomes, *conditions: str) -> Outcomes:
    return [each for each in outcomes if each.condition in conditions]


def _figures(outcomes: Outcomes) -> PolicyFigures:
    return PolicyFigures(
        error=mean([each.error for each in outcomes]),
        failures=count([each.failed for each in outcomes]),
        watchdog_failures=sum(each.watchdog for each in outcomes),
        peak_jerk=mean([each.peak_jerk for each in outcomes]),
    )


def _by_condition(rules: Rules, outcomes: Outcomes) -> Showing:
    return Showing(
        _figures(outcomes),
        {condition: _figures(only(outcomes, condition)) for condition in rules.conditions},
        mean([100 * each.fallback_share for each in only(outcomes, *SOUND)]),
    )


def _ratios(results: Mapping[str, Outcomes]) -> dict[str, Figure]:
    failed = {name: [each.failed for each in outcomes] for name, outcomes in results.items()}
    errors = {name: [each.error for each in only(outcomes, "healthy")] for name, outcomes in results.items()}
    ratios = {
        f"{what}: {above} ÷ {below}": ratio(values[above], values[below])
        for what, values, above, below in (
            ("Failures", failed, THREE_WAY, BINARY),
            ("Failures", failed, THREE_WAY, TRUST),
            ("Failures", failed, LEARNED, THREE_WAY),
            ("Healthy error", errors, THREE_WAY, TRUST),
            ("Healthy error", errors, TRUST, CONSERVATIVE),
        )
        if above in results
    }
    pairs = list(zip(only(results[THREE_WAY], "throttled"), results[ABRUPT], strict=True))
    for detail in ("sudden", "gradual"):
        if peaks := [(a.peak_jerk, b.peak_jerk) for a, b in pairs if a.detail == detail and b.fallbacks]:
            name = f"Peak jerk under {detail} throttling: {THREE_WAY} ÷ {ABRUPT}"
            ratios[name] = ratio(*zip(*peaks, strict=True))
    return ratios


def summarise(rules: Rules, results: Mapping[str, Outcomes], rate_hz: float) -> ClosedLoopCard:
    return ClosedLoopCard(
        len(results[THREE_WAY]),
        rules.tolerance,
        {name: _by_condition(rules, outcomes) for name, outcomes in results.items() if name != ABRUPT},
        _ratios(results),
        rules.robot,
        rules.judged,
        rules.unit,
        rules.jerk_unit,
        rules.ticks / rate_hz,
    )


def measure_closed_loop(
    course: Course, bundle: Bundle, learned: Policy | None, episodes: int, mapper: Mapper = on_all_cores
) -> ClosedLoopCard:
    field, seeds = contenders(course.rules, bundle, learned), range(SCORING, SCORING + episodes)
    return summarise(course.rules, compare(course, field, seeds, mapper), bundle.rate_hz)


def failures_on_trial(course: Course, bundle: Bundle, learned: Policy, episodes: int) -> tuple[int, int]:
    """How many tasks the learned policy and the thresholds each fail, on episodes that the benchmark does not use."""
    field = {LEARNED: ruled_by(bundle, learned), THREE_WAY: ruled_by(bundle, None)}
    results = compare(course, field, range(VALIDATION, VALIDATION + episodes))
    own, theirs = (sum(each.failed for each in outcomes) for outcomes in results.values())
    return own, theirs
