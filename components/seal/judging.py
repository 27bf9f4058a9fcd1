"""The final certificate: each check ends as the worse of its outcomes on the validation and the sealed logs."""

import math
from dataclasses import fields, is_dataclass, replace
from typing import Any

from softgate.components.benchmark.certificate import WORST_FIRST, Certificate, Check, SealedLook
from softgate.components.benchmark.estimates import Estimate
from softgate.components.benchmark.scorecard import Scorecard

_BY_RUN = ("fidelity", "likeness", "one_step", "ahead", "behaviour")
_COUNTED = "alarms_per_hour"


def with_run_spread(sealed: Scorecard, validation: Scorecard) -> Scorecard:
    """The seal's bounds, no narrower than the validation logs show them to be for so few runs.

    One or two sealed runs cannot show how much runs differ, and their own bounds would refuse a sound gate.
    """
    if validation.days >= 3:
        fewer = validation.days / sealed.days
    else:
        fewer = (
            len(validation.logs) / len(sealed.logs)
            if len(validation.logs) > 1
            else validation.scored_s / sealed.scored_s
        )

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
    if validation.digest != sealed.digest:
        raise ValueError("the two certificates are for different bundles")
    opens, blinds = ({check.name: check for check in each.checks} for each in (validation, sealed))
    checks = tuple(_worse(opens.get(name), blinds.get(name)) for name in opens | blinds)
    return Certificate(validation.digest, checks, "validation and sealed", look)


def unsealed(validation: Certificate, why: str) -> Certificate:
    """For a candidate that no seal has scored, and that is therefore not certified."""
    return replace(validation, checks=(*validation.checks, Check("seal", "not_enough_data", why)))


def _worse(open_: Check | None, blind: Check | None) -> Check:
    """Between equals the sealed finding is quoted, since nothing was chosen by it."""
    found = [(part, check) for part, check in (("Sealed", blind), ("Validation", open_)) if check]
    part, check = min(found, key=lambda each: WORST_FIRST.index(each[1].outcome))
    if open_ == blind:
        return check
    both_short = open_ and blind and open_.outcome == blind.outcome == "not_enough_data"
    too = " The validation logs fall short too." if both_short else ""
    return replace(check, detail=f"{part} logs: {check.detail}{too}")
