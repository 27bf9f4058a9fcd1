"""From the `search` settings to the thresholds that ship."""

import math
from collections.abc import Sequence

import numpy as np

from softgate.components.augmentation.augmenter import Augmenter
from softgate.components.benchmark.held_out import HeldOut
from softgate.components.supervisor.search.methods import METHODS, sweep
from softgate.components.supervisor.search.problem import (
    NO_LIMITS,
    Problem,
    Setting,
    choice_at,
    costs_of,
    undominated,
)
from softgate.components.supervisor.search.settings import Choice, SearchSettings
from softgate.components.supervisor.search.trade_off import Figures, Option, TradeOff
from softgate.components.supervisor.traces import held_out_traces
from softgate.edge.runtime.bundle import Bundle, Thresholds


def pose(
    bundle: Bundle, augmenter: Augmenter, held_out: Sequence[HeldOut], settings: SearchSettings, seed: int
) -> Problem:
    """The search problem on the held-out logs. The augmenter must have at least one fault."""
    fallbacks = settings.max_false_fallbacks_per_hour
    limits = Figures(
        math.inf if fallbacks is None else fallbacks,
        settings.max_delay_s or math.inf,
        settings.min_throughput or 0.0,
    )
    return Problem(bundle, *held_out_traces(held_out, augmenter, seed), limits)


def try_out(problem: Problem, choice: Choice) -> Option:
    """Measure one choice, and say whether it meets the limits."""
    figures = problem.measure(problem.setting(choice))
    return Option(choice.model_dump(), figures, not problem.excess(figures))


def search(problem: Problem, settings: SearchSettings, seed: int) -> tuple[Thresholds, TradeOff]:
    """The thresholds to ship, and all that was tried. If no setting meets the limits, the nearest ships."""
    swept, thresholds = sweep(problem), problem.fitted.thresholds
    tried = sorted(
        {*swept, *METHODS[settings.method](problem, settings.evaluations, np.random.default_rng(seed))}
    )
    best = sorted(
        (tried[index] for index in undominated(costs_of(problem, tried))),
        key=lambda point: (problem.excess(problem.figures(point)), problem.objective(point)),
    )
    choice = settings.choice or (choice_at(best[0]) if problem.limits != NO_LIMITS else None)
    found = TradeOff(
        settings.method,
        len(tried),
        healthy_s=len(problem.healthy.surprise) * problem.healthy.period_s,
        worn_stretches=len(problem.worn.ends),
        front=[try_out(problem, choice_at(point)) for point in best],
        sweep=[try_out(problem, choice_at(point)) for point in swept],
        fitted=problem.measure(Setting(thresholds.trust.hedge, thresholds.trust.fallback, thresholds.easing)),
        shipped=try_out(problem, choice) if choice else None,
        grounds="choice" if settings.choice else "limits" if choice else "budgets",
    )
    return thresholds.moved(*problem.setting(choice)) if choice else thresholds, found
