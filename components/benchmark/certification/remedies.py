"""Each check's question, capability and remedy, and the next step for a candidate's owner."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from softgate.components.benchmark.certificate import Certificate, Check, SealSummary
from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.edge.capabilities import DETECTION, FORECAST, NAMING, OPTIONAL, TIME_LEFT, TRUST, WHAT_IF

_MOST_NAMED = 3
_ABILITIES = {NAMING: "name the fault", TIME_LEFT: "give the time left", WHAT_IF: "make what-if forecasts"}
_UNLIKE = (
    "If something was wrong with the robot there, label those logs under `degraded` in params.yaml or take them out of "
    "data/. If it was healthy, add more logs like them, from other days."
)
_MORE_WEAR = "Add healthy logs of more days and more varied work, or label recorded wear under `degraded`."
_LIMITS = "Set wear.limits in params.yaml to the wear that matters on this robot. " + _MORE_WEAR
_STUDENT = "Raise student.steps in params.yaml, and run again."
_NOT_WEAR = (
    "Name the parts under wear.parts in params.yaml, or label recorded wear under `degraded`, and run again."
)
_FORECASTS = f"Check that ingest.commands and ingest.context name all that drives those channels. {_UNLIKE}"
_NO_WHAT_IF = f"The gate makes no what-if forecasts. Raise augment.copies. {_NOT_WEAR}"


def next_step(certificate: Certificate, seal: SealSummary | None) -> str:
    """The one thing to do next: mend a refusal, else whatever delays the release, else improve the gate."""
    if certificate.verdict == "refused":
        return certificate.next_step or "Type `softgate run` to build the gate again."
    if seal and seal.remedy:
        return seal.remedy
    if certificate.seal is None:
        return "Type `softgate run`, which scores this gate on the sealed logs."
    if withdrawal := certificate.next_step:
        outcomes = certificate.capabilities
        lost = (ability for name, ability in _ABILITIES.items() if outcomes.get(name) == "withdrawn")
        return f"You can use the gate, but it will not {' or '.join(lost)}. {withdrawal}"
    if certificate.verdict == "provisional":
        return "Try the gate on the robot. To certify it, give more healthy logs to `softgate maintenance vouch`."
    return "Put the gate on the robot."


def _worst(figures: Mapping[str, float | None], form: str, badness: Callable[[float], float]) -> str:
    known = sorted(
        ((value, name) for name, value in figures.items() if value is not None),
        key=lambda each: -badness(each[0]),
    )
    return ", ".join(f"{name} ({value:{form}})" for value, name in known[:_MOST_NAMED])


def _where(logs: str, channels: str) -> str:
    return f"It is worst in the logs {logs or 'as a whole'}, and in the channels {channels or 'as a whole'}."


def _errors(card: Scorecard) -> str:
    errors = card.fidelity.by_sensor
    ratios = {
        name: own and linear and hold and own / min(linear, hold)
        for name, own, linear, hold in zip(
            card.sensors, errors.student, errors.linear, errors.hold, strict=False
        )
    }
    logs = {name: each.error_ratio for name, each in card.fidelity.by_log.items()}
    return _where(_worst(logs, ".3g", float), _worst(ratios, ".3g", float))


def _coverage(card: Scorecard) -> str:
    sign = 1 if card.fidelity.coverage.value > 0.9 else -1
    logs = {name: each.coverage for name, each in card.fidelity.by_log.items()}
    channels = dict(zip(card.sensors, card.fidelity.coverage_by_sensor, strict=False))
    shown = _where(*(_worst(each, ".0%", lambda value: sign * value) for each in (logs, channels)))
    return f"{shown[:-1]}, by the coverage of their 90% intervals."


def _trust(card: Scorecard) -> str:
    reasons = {name: share for name, share in card.behaviour.reasons.items() if name != "ok"}
    doubt = dict(zip(card.sensors, card.behaviour.doubt_by_sensor, strict=False))
    return (
        f"Trust is lowest in {_worst(card.behaviour.trust_by_log, '.0%', lambda value: -value)}. The reasons are "
        f"{_worst(reasons, '.0%', float)}, and the prediction errors are mostly in {_worst(doubt, '.0%', float)}."
    )


def _alarms(card: Scorecard) -> str:
    alarms = (
        f"{each.log} after {each.time_s:.0f} s ({each.sensor or 'no single channel'})"
        for each in card.behaviour.false_alarms[:_MOST_NAMED]
    )
    return f"They begin in {', '.join(alarms)}."


def _all_logs(card: Scorecard) -> str:
    names = list(card.logs)
    more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
    return f"The failed check used all channels of {', '.join(names[:_MOST_NAMED])}{more}."


def _missed(card: Scorecard) -> str:
    runs = (*card.wear.recorded, *card.wear.augmented)
    missed = [each for each in runs if each.early_alarms or each.delays_s["gate"] is None]
    named = list(dict.fromkeys(f"{each.fault} in {each.log}" for each in missed if each.log))[:_MOST_NAMED]
    return f"It fails on {', '.join(named)}." if named else _all_logs(card)


class _Entry(NamedTuple):
    question: str
    capability: str | None = None
    cause: Callable[[Scorecard], str] | None = None
    """Names the logs and channels behind a failure."""
    remedy: str = ""


# Every check, in the order in which the report lists them.
_ENTRIES = {
    "seal": _Entry("Has it been scored on sealed logs?"),
    "present_robot": _Entry("Has it been scored on the robot as it is now?"),
    "healthy_reference": _Entry(
        "Has it avoided learning wear as normal?",
        DETECTION,
        None,
        "Inspect that part, and take the later logs out of data/.",
    ),
    "false_alarms": _Entry("Are false alarms rare?", DETECTION, _alarms, _UNLIKE),
    "alarm_sounds": _Entry(
        "Can the alarm sound?",
        DETECTION,
        _all_logs,
        f"The healthy logs differ so much that no change stands out. {_UNLIKE}",
    ),
    "recorded_wear_caught": _Entry(
        "Does it catch recorded wear?", DETECTION, _missed, f"Check those labels' onsets. {_MORE_WEAR}"
    ),
    "wear_caught": _Entry("Does it catch wear in time?", DETECTION, _missed, _LIMITS),
    "wear_delay": _Entry("Does it warn as early as a simpler detector?", DETECTION, _missed, _LIMITS),
    "plain_chart": _Entry("Does it warn as early as a plain control chart?", DETECTION, _missed, _LIMITS),
    "wear_naming": _Entry(
        "Does it name the right part?",
        NAMING,
        _all_logs,
        f"Alarms will not name the kind of wear. {_NOT_WEAR}",
    ),
    "time_left": _Entry(
        "Is the time left right?",
        TIME_LEFT,
        _all_logs,
        "Alarms give no time left. Label recorded wear with its `limit_s`.",
    ),
    "counterfactual_direction": _Entry("Do what-ifs point the right way?", WHAT_IF, _all_logs, _NO_WHAT_IF),
    "counterfactual_size": _Entry("Are what-ifs the right size?", WHAT_IF, _all_logs, _NO_WHAT_IF),
    "augmentation_realism": _Entry("Does the synthetic data look real?", WHAT_IF, _all_logs, _NO_WHAT_IF),
    "trust": _Entry("Does it trust a healthy robot?", TRUST, _trust, _UNLIKE),
    "latency": _Entry(
        "Is it quick enough?",
        TRUST,
        None,
        "Lower model.hidden in params.yaml, or run on a quieter or quicker machine.",
    ),
    "forecast_error": _Entry("Does it forecast well?", FORECAST, _errors, _FORECASTS),
    "coverage": _Entry("Do its forecast bands hold?", FORECAST, _coverage, _UNLIKE),
    "calibration": _Entry("Is each sensor's uncertainty right?", FORECAST, _coverage, _UNLIKE),
    "joint_calibration": _Entry("Is the joint uncertainty right?", FORECAST, _coverage, _UNLIKE),
    "tails": _Entry("Are large errors rare?", FORECAST, _coverage, _UNLIKE),
    "trajectories": _Entry("Does it move as the robot does?", FORECAST, _errors, _FORECASTS),
    "latent_states": _Entry(
        "Do simulated and real motion leave the network in the same state?", FORECAST, _errors, _FORECASTS
    ),
    "distillation_one_step": _Entry(
        "Is it as good as its teacher, one step ahead?", FORECAST, _all_logs, _STUDENT
    ),
    "distillation_ahead": _Entry(
        "Is it as good as its teacher, further ahead?", FORECAST, _all_logs, _STUDENT
    ),
}


def question(check: Check) -> str:
    """The question that a check answers, as the report shows it."""
    return (
        entry.question if (entry := _ENTRIES.get(check.name)) else check.name.replace("_", " ").capitalize()
    )


def in_order(checks: Iterable[Check]) -> list[Check]:
    """The checks in the report's order."""
    names = list(_ENTRIES)
    return sorted(checks, key=lambda each: names.index(each.name) if each.name in names else len(names))


def explained(check: Check, card: Scorecard) -> Check:
    """Add the check's capability and, if it failed, its cause and remedy. Failing an optional one withdraws it."""
    if (entry := _ENTRIES.get(check.name)) is None or entry.capability is None:
        return check
    if check.outcome != "failed":
        return replace(check, capability=entry.capability)
    outcome = "withdrawn" if entry.capability in OPTIONAL else check.outcome
    return Check(
        check.name, outcome, check.detail, entry.capability, entry.cause and entry.cause(card), entry.remedy
    )
