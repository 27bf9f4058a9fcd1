"""Comparing a bundle's sealed scores with its validation scores, and combining the two certificates."""

import math
from dataclasses import dataclass, fields, is_dataclass, replace
from operator import attrgetter
from typing import Any

from softgate.components.benchmark.certificate import WORST_FIRST, Certificate, Check, SealedLook
from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.components.benchmark.statistics import Estimate

_WORSE = "The settings may have been tuned to the validation logs, or the robot differs between the two sets."
_BETTER = "The two sets show the robot in different conditions, so neither figure is safe to quote alone."

_BY_RUN = ("fidelity", "likeness", "one_step", "ahead", "behaviour")
_COUNTED = "alarms_per_hour"


@dataclass(frozen=True)
class _Figure:
    field: str
    """Where its `Estimate` lies in a scorecard."""
    name: str
    shown: str
    margin: float
    """The least difference that matters. Long logs resolve far smaller ones."""
    ideal: float


_FIGURES = (
    _Figure("fidelity.error_ratio", "The forecast error relative to the baseline's", ".2f", 0.10, 0.0),
    _Figure("fidelity.coverage", "The coverage of the 90% intervals", ".1%", 0.05, 0.9),
    _Figure(
        "one_step.student_ratio",
        "The student's one-step energy score relative to the teacher's",
        ".2f",
        0.05,
        0.0,
    ),
    _Figure(
        "ahead.student_ratio",
        "The student's multi-step energy score relative to the teacher's",
        ".2f",
        0.05,
        0.0,
    ),
    _Figure(
        "fidelity.calibration.marginal.error", "The calibration error of the forecasts", ".3f", 0.03, 0.0
    ),
    _Figure(
        "behaviour.calibration.marginal.error", "The calibration error of the next reading", ".3f", 0.03, 0.0
    ),
    _Figure(
        "likeness.shape.estimate", "The distance of simulated trajectories from the robot's", ".3f", 0.02, 0.0
    ),
    _Figure("behaviour.trust_share", "The share of cycles in trust", ".1%", 0.05, 1.0),
    _Figure("behaviour.alarms_per_hour", "The number of false alarms an hour", ".2g", 0.2, 0.0),
)


def find_drift(validation: Scorecard, sealed: Scorecard) -> tuple[str, ...]:
    """A sentence for each figure whose intervals are apart and whose values differ by its margin or more."""
    warnings = []
    for figure in _FIGURES:
        open_, blind = map(attrgetter(figure.field), (validation, sealed))
        if _apart(open_, blind) and abs(open_.value - blind.value) >= figure.margin:
            worse = abs(blind.value - figure.ideal) > abs(open_.value - figure.ideal)
            warnings.append(
                f"{figure.name} is {open_.value:{figure.shown}} on the validation logs but "
                f"{blind.value:{figure.shown}} on the sealed ones. {_WORSE if worse else _BETTER}"
            )
    return tuple(warnings)


def _apart(one: Estimate, other: Estimate) -> bool:
    lower, upper = sorted((one, other), key=attrgetter("value"))
    return lower.high is not None and upper.low is not None and lower.high < upper.low


def with_run_spread(sealed: Scorecard, validation: Scorecard) -> Scorecard:
    """Widen the sealed figures' bounds to what the validation logs show for so few runs.

    One or two sealed runs cannot show how much runs differ, and their own bounds would refuse a good gate.
    """
    if validation.days >= 3:
        fewer = validation.days / sealed.days
    elif len(validation.logs) > 1:
        fewer = len(validation.logs) / len(sealed.logs)
    else:
        fewer = validation.scored_s / sealed.scored_s

    def widened(blind: Any, known: Any) -> Any:
        if not isinstance(blind, Estimate):
            names = (
                each.name
                for each in fields(blind)
                if is_dataclass(getattr(blind, each.name)) and each.name != _COUNTED
            )
            return replace(
                blind, **{name: widened(getattr(blind, name), getattr(known, name)) for name in names}
            )
        if blind.low is None or blind.high is None or known.high is None:
            return blind
        margin = (known.high - known.value) * math.sqrt(fewer)
        return Estimate(
            blind.value, min(blind.low, blind.value - margin), max(blind.high, blind.value + margin)
        )

    return replace(
        sealed, **{name: widened(getattr(sealed, name), getattr(validation, name)) for name in _BY_RUN}
    )


def combine(validation: Certificate, sealed: Certificate, look: SealedLook) -> Certificate:
    """The final certificate: each check takes the worse of its outcomes on the validation and the sealed logs."""
    if validation.digest != sealed.digest:
        raise ValueError("the two certificates are for different bundles")
    opens, blinds = ({check.name: check for check in each.checks} for each in (validation, sealed))
    checks = tuple(_worse(opens.get(name), blinds.get(name)) for name in opens | blinds)
    return Certificate(validation.digest, checks, "validation and sealed", look)


def unsealed(validation: Certificate, why: str) -> Certificate:
    """For a candidate that no seal has scored, and that is therefore not certified."""
    return replace(validation, checks=(*validation.checks, Check("seal", "not_enough_data", why)))


def _worse(open_: Check | None, blind: Check | None) -> Check:
    """On a tie the sealed check is quoted, since no choice was tuned to those logs."""
    found = [(name, check) for name, check in (("Sealed", blind), ("Validation", open_)) if check]
    name, check = min(found, key=lambda each: WORST_FIRST.index(each[1].outcome))
    if open_ == blind:
        return check
    both_short = open_ and blind and open_.outcome == blind.outcome == "not_enough_data"
    too = " The validation logs do not settle it either." if both_short else ""
    return replace(check, detail=f"{name} logs: {check.detail}{too}")
