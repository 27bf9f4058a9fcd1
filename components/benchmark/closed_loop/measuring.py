"""The closed-loop benchmark: every policy on the same unseen episodes, summed up in a card."""

from collections.abc import Mapping

from softgate.components.benchmark.closed_loop import figures
from softgate.components.benchmark.closed_loop.card import (
    BINARY,
    CONSERVATIVE,
    LEARNED,
    THREE_WAY,
    TRUST,
    ClosedLoopCard,
    Figure,
    Showing,
    Standing,
)
from softgate.components.benchmark.closed_loop.outcomes import Outcomes, compare
from softgate.components.benchmark.closed_loop.policies import ABRUPT, contenders, ruled_by
from softgate.components.compute.mapping import Mapper, on_all_cores
from softgate.components.twin import tasks
from softgate.components.twin.demo import COMMANDS, SENSORS
from softgate.edge.bundle import Bundle
from softgate.edge.policy import Policy

_SOUND = ("healthy", "ageing")
_TRIAL_EPISODES = 200


def only(outcomes: Outcomes, *conditions: str) -> Outcomes:
    return [each for each in outcomes if each.condition in conditions]


def _standing(outcomes: Outcomes) -> Standing:
    return Standing(
        error_mm=figures.mean([each.error_mm for each in outcomes]),
        failures=figures.count([each.failed for each in outcomes]),
        watchdog_failures=sum(each.watchdog for each in outcomes),
        peak_jerk=figures.mean([each.peak_jerk / 1e6 for each in outcomes]),
    )


def _showing(outcomes: Outcomes) -> Showing:
    return Showing(
        _standing(outcomes),
        {condition: _standing(only(outcomes, condition)) for condition in tasks.CONDITIONS},
        figures.mean([100 * each.fallback_share for each in only(outcomes, *_SOUND)]),
    )


def _ratios(results: Mapping[str, Outcomes]) -> dict[str, Figure]:
    failed = {name: [each.failed for each in outcomes] for name, outcomes in results.items()}
    errors = {
        name: [each.error_mm for each in only(outcomes, "healthy")] for name, outcomes in results.items()
    }
    ratios = {
        f"{what}: {above} ÷ {below}": figures.ratio(values[above], values[below])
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
            ratios[name] = figures.ratio(*zip(*peaks, strict=True))
    return ratios


def summarise(results: Mapping[str, Outcomes]) -> ClosedLoopCard:
    return ClosedLoopCard(
        len(results[THREE_WAY]),
        1000 * tasks.ASTRAY_M,
        {name: _showing(outcomes) for name, outcomes in results.items() if name != ABRUPT},
        _ratios(results),
    )


def _fits_twin(bundle: Bundle) -> bool:
    return (bundle.sensors, bundle.commands) == (SENSORS, COMMANDS)


def measure_closed_loop(
    bundle: Bundle, learned: Policy | None, episodes: int, mapper: Mapper = on_all_cores
) -> ClosedLoopCard | None:
    """None if the bundle is not for the simulated tentacle."""
    seeds = range(tasks.SCORING, tasks.SCORING + episodes)
    return summarise(compare(contenders(bundle, learned), seeds, mapper)) if _fits_twin(bundle) else None


def failures_on_trial(bundle: Bundle, learned: Policy) -> tuple[int, int] | None:
    """Of a policy and of the thresholds, on episodes that the benchmark does not use."""
    if not _fits_twin(bundle):
        return None
    field = {LEARNED: ruled_by(bundle, learned), THREE_WAY: ruled_by(bundle, None)}
    results = compare(field, range(tasks.VALIDATION, tasks.VALIDATION + _TRIAL_EPISODES))
    own, theirs = (sum(each.failed for each in outcomes) for outcomes in results.values())
    return own, theirs
