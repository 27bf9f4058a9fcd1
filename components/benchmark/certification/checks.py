"""The release checks. A figure fails only when it is outside its limit at 95% confidence."""

import math
from collections.abc import Callable
from dataclasses import replace

from softgate.components.benchmark.calibration import Calibration
from softgate.components.benchmark.certificate import Certificate, Check, Outcome, worst
from softgate.components.benchmark.certification.remedies import explained
from softgate.components.benchmark.certification.scorecard import Energy, Scorecard
from softgate.components.benchmark.settings import ReleaseSettings
from softgate.components.benchmark.statistics import Distance, Estimate, poisson_rate, spoken, within
from softgate.components.benchmark.wear.checks import wear_checks

_FEWEST_CYCLES = 10_000
_ALARM_DELAY_S, _ALARM_DELAY_BLOCKS = 120.0, 60


def _calibration(card: Scorecard, limits: ReleaseSettings) -> tuple[Check, ...]:
    def check(name: str, figure: Callable[[Calibration], Estimate], most: float, wording: str) -> Check:
        """The worse of the next reading and the forecasts. `wording` has a place for each, and for the limit."""
        figures = [figure(each) for each in (card.behaviour.calibration, card.fidelity.calibration)]
        detail = wording.format(*(each.value for each in figures), most)
        figures.sort(key=lambda each: -each.value)
        return worst(within(name, each, -math.inf, most, detail, card) for each in figures)

    errors = "calibration error is {:.3f} for the next reading and {:.3f} for forecasts (at most {:g})."
    tails = "{:.2%} of next readings and {:.2%} of forecast ones fall outside their 99.9% intervals (at most {:.2%})."
    return (
        check(
            "calibration", lambda c: c.marginal.error, limits.max_calibration_error, f"Each sensor's {errors}"
        ),
        check(
            "joint_calibration",
            lambda c: c.joint.error,
            limits.max_joint_calibration_error,
            f"The joint {errors}",
        ),
        check("tails", lambda c: c.marginal.outside_999, limits.max_tail_share, tails),
    )


def _alike(name: str, distance: Distance, subject: str, most: float, card: Scorecard) -> Check:
    """The size of the difference decides, and not the test: with hours of logs, any test rejects."""
    figure = distance.estimate
    detail = (
        f"{subject} differ from the real ones by {figure.value:.4f} (at most {most:g}; p = {distance.p_value:.2g}). "
        f"Two halves of the real logs differ by {distance.floor:.4f}."
    )
    if figure.low is not None and figure.low <= distance.floor:  # no further than the robot is from itself
        figure = replace(figure, low=0.0)
    return within(name, figure, -math.inf, most, detail, card)


def _distillation(name: str, energy: Energy, when: str, most: float, card: Scorecard) -> Check:
    ratio = energy.student_ratio
    detail = (
        f"{when}, the student's energy score is {ratio.value:.3g} times the teacher's (at most {most:g})."
    )
    return within(name, ratio, -math.inf, most, detail, card)


def _present_robot(card: Scorecard) -> tuple[Check, ...]:
    detail = (
        f"{spoken(card.carried_s)} of the {spoken(card.scored_s)} scored are logs from before an accepted change, "
        "adjusted by the simulator. Add logs of the robot as it is now, and take the earlier ones out of data/."
    )
    return (Check("present_robot", "not_enough_data", detail),) if card.carried_s else ()


def _healthy_reference(card: Scorecard, most: float) -> tuple[Check, ...]:
    """It passes or fails at once: the healthy reference never grows, so more data cannot settle it."""
    if card.drift is None:
        return ()
    severity = card.drift.severity
    detail = (
        f"The model has learned {card.drift.fault} at {max(severity.value, 0):.1%} of its limit as normal "
        f"(at most {most:.0%}). Measured against {spoken(card.drift.reference_s)} of the first healthy logs."
    )
    sound = (severity.value if severity.low is None else severity.low) <= most
    return (Check("healthy_reference", "passed" if sound else "failed", detail),)


def _false_alarms(card: Scorecard, most: float) -> Check:
    alarms, rate = card.behaviour.alarms, card.behaviour.alarms_per_hour
    assert rate.low is not None
    assert rate.high is not None
    detail = (
        f"{alarms} false alarm{'' if alarms == 1 else 's'} in {spoken(card.scored_s)}, so the rate is below "
        f"{rate.high:.3g} an hour at 95% confidence (the limit is {most:g})."
    )
    if rate.high <= most or rate.low > most:
        return Check("false_alarms", "passed" if rate.high <= most else "failed", detail)
    needed_s = 3600 * (poisson_rate(alarms, most).high or 0.0) - card.scored_s
    more = f"It needs {spoken(needed_s)} more of {card.scored_on} logs without an alarm."
    return Check("false_alarms", "not_enough_data", f"{detail} {more}")


def _alarm_sounds(card: Scorecard, most_s: float | None) -> Check:
    most_s = most_s or max(_ALARM_DELAY_S, _ALARM_DELAY_BLOCKS * card.behaviour.block_s)
    delay_s, change = card.behaviour.change_delay_s, "With every movement doubled"
    if delay_s is not None:
        detail = f"{change}, the alarm sounds after {delay_s:.1f} s (at most {most_s:g} s)."
        return Check("alarm_sounds", "passed" if delay_s <= most_s else "failed", detail)
    detail = f"{change}, the alarm is silent for all {spoken(card.scored_s)} (at most {most_s:g} s)."
    if card.scored_s >= most_s:
        return Check("alarm_sounds", "failed", detail)
    more = f"It needs {spoken(most_s - card.scored_s)} more of {card.scored_on} logs."
    return Check("alarm_sounds", "not_enough_data", f"{detail} {more}")


def _latency(card: Scorecard, share: float, period_us: float) -> Check:
    cycles, cpu, most_us = card.latency.cycles, card.latency.cpu, share * period_us
    detail = (
        f"99.9% of {cycles:,} steps take {cpu.p999:,.1f} µs of CPU time or less "
        f"(at most {most_us:,.0f} µs of the {period_us:,.0f} µs period)."
    )
    if cycles < _FEWEST_CYCLES and cpu.p50 <= most_us:
        return Check(
            "latency", "not_enough_data", f"{detail} Raise benchmark.latency_cycles to {_FEWEST_CYCLES}."
        )
    outcome: Outcome = "passed" if cpu.p999 <= most_us else "failed"
    return Check("latency", outcome, detail)


def _forecast_error(card: Scorecard, most: float) -> Check:
    error = card.fidelity.error_ratio
    detail = f"The forecast error is {error.value:.3g} times the better baseline's (at most {most:g})."
    return within("forecast_error", error, -math.inf, most, detail, card)


def _coverage(card: Scorecard, least: float, most: float) -> Check:
    coverage = card.fidelity.coverage
    detail = f"The 90% intervals cover {coverage.value:.1%} (allowed: {least:.0%} to {most:.0%})."
    return within("coverage", coverage, least, most, detail, card)


def _trust(card: Scorecard, least: float) -> Check:
    trust = card.behaviour.trust_share
    detail = f"The gate trusts {trust.value:.1%} of healthy cycles (at least {least:.0%})."
    return within("trust", trust, least, math.inf, detail, card)


def certify(card: Scorecard, limits: ReleaseSettings, rate_hz: float) -> Certificate:
    """Hold the scorecard's figures to the release limits."""
    ahead = f"{spoken(card.ahead.ahead_ticks / rate_hz)} ahead"
    checks = (
        _forecast_error(card, limits.max_error_ratio),
        _coverage(card, limits.min_coverage, limits.max_coverage),
        *_calibration(card, limits),
        _alike("trajectories", card.likeness.shape, "Simulated trajectories", limits.max_distance, card),
        _alike("latent_states", card.likeness.latent, "Simulated network states", limits.max_distance, card),
        _distillation(
            "distillation_one_step", card.one_step, "One step ahead", limits.max_energy_ratio, card
        ),
        _distillation("distillation_ahead", card.ahead, ahead, limits.max_energy_ratio, card),
        _trust(card, limits.min_trust_share),
        _false_alarms(card, limits.max_false_alarms_per_hour),
        _alarm_sounds(card, limits.max_alarm_delay_s),
        *wear_checks(card.wear, limits.wear),
        _latency(card, limits.max_step_share, 1e6 / rate_hz),
        *_present_robot(card),
        *_healthy_reference(card, limits.max_learned_wear),
    )
    return Certificate(card.digest, tuple(explained(each, card) for each in checks), card.scored_on)
