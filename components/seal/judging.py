"""The final certificate: each check ends as the worse of its outcomes on the validation and the sealed logs."""

from dataclasses import replace

from softgate.components.benchmark.certificate import Certificate, Check, SealedLook

_WORST_FIRST = ("failed", "not_enough_data", "passed")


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
    part, check = min(found, key=lambda each: _WORST_FIRST.index(each[1].outcome))
    if open_ == blind:
        return check
    both_short = open_ and blind and open_.outcome == blind.outcome == "not_enough_data"
    too = " The validation logs fall short too." if both_short else ""
    return replace(check, detail=f"{part} logs: {check.detail}{too}")
