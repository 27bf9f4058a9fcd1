"""What to do about a failed check, and the one thing that a candidate's owner should do next."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from softgate.components.benchmark.certificate import Certificate, Check, SealSummary
from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.edge.capabilities import DETECTION, FORECAST, NAMING, OPTIONAL, TIME_LEFT, TRUST, WHAT_IF

# The one thing that a candidate's owner should do next.


def next_step(certificate: Certificate, seal: SealSummary | None) -> str:
    """A refusal comes first, then what holds the release up, then what would make the gate better."""
    if certificate.verdict == "refused":
        return certificate.next_step or "Type `softgate run` to build the gate again."
    if seal and seal.remedy:
        return seal.remedy
    if certificate.seal is None:
        return "Type `softgate run`, which scores this gate on the sealed logs."
    if withdrawal := certificate.next_step:
        lost = (name for name, outcome in certificate.capabilities.items() if outcome == "withdrawn")
        return f"Use the gate without {' or '.join(lost)}. {withdrawal}"
    if certificate.verdict == "provisional":
        return "Try the gate on the robot. To have it certified, add healthy logs of more days to data/."
    return "Put the gate on the robot."


# Each check's capability and, where it has failed, the logs and channels behind that and the next thing to do.


_MOST_NAMED = 3
_UNLIKE = (
    "If something was wrong with the robot there, label those logs under `degraded` in params.yaml or take them out of "
    "data/. If it was sound, add more logs like them, from other days."
)
_MORE_WEAR = "Add healthy logs of more days and more varied work, or label recorded wear under `degraded`."
_LIMITS = "Set wear.limits in params.yaml to the wear that matters on this robot. " + _MORE_WEAR
_STUDENT = "Raise student.steps in params.yaml, and run again."
_NOT_WEAR = (
    "Name the parts under wear.parts in params.yaml, or label recorded wear under `degraded`, and run again."
)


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
        f"{_worst(reasons, '.0%', float)}, and the misses are mostly in {_worst(doubt, '.0%', float)}."
    )


def _alarms(card: Scorecard) -> str:
    alarms = (
        f"{each.log} after {each.time_s:.0f} s ({each.sensor or 'no one channel'})"
        for each in card.behaviour.false_alarms[:_MOST_NAMED]
    )
    return f"They begin in {', '.join(alarms)}."


def _all_logs(card: Scorecard) -> str:
    names = list(card.logs)
    more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
    return f"It was measured on all channels of {', '.join(names[:_MOST_NAMED])}{more}."


def _missed(card: Scorecard) -> str:
    missed = [
        each
        for each in (*card.wear.recorded, *card.wear.augmented)
        if each.early_alarms or each.delays_s["gate"] is None
    ]
    named = list(dict.fromkeys(f"{each.fault} in {each.log}" for each in missed if each.log))[:_MOST_NAMED]
    return f"It fails on {', '.join(named)}." if named else _all_logs(card)


class _Entry(NamedTuple):
    capability: str | None
    cause: Callable[[Scorecard], str] | None
    remedy: str


_FORECASTS = f"Check that ingest.commands and ingest.context name all that drives those channels. {_UNLIKE}"
_ENTRIES = {
    "forecast_error": _Entry(FORECAST, _errors, _FORECASTS),
    **dict.fromkeys(
        ("coverage", "calibration", "joint_calibration", "tails"), _Entry(FORECAST, _coverage, _UNLIKE)
    ),
    **dict.fromkeys(("trajectories", "latent_states"), _Entry(FORECAST, _errors, _FORECASTS)),
    **dict.fromkeys(("distillation_one_step", "distillation_ahead"), _Entry(FORECAST, _all_logs, _STUDENT)),
    "trust": _Entry(TRUST, _trust, _UNLIKE),
    "latency": _Entry(
        TRUST, None, "Lower model.hidden in params.yaml, or run on a quieter or quicker machine."
    ),
    "false_alarms": _Entry(DETECTION, _alarms, _UNLIKE),
    "alarm_sounds": _Entry(
        DETECTION, _all_logs, f"The healthy logs differ so much that no change stands out. {_UNLIKE}"
    ),
    "recorded_wear_caught": _Entry(DETECTION, _missed, f"Check those labels' onsets. {_MORE_WEAR}"),
    **dict.fromkeys(("wear_caught", "wear_delay", "plain_chart"), _Entry(DETECTION, _missed, _LIMITS)),
    "healthy_reference": _Entry(DETECTION, None, "Inspect that part, and take the later logs out of data/."),
    "wear_naming": _Entry(NAMING, _all_logs, f"Alarms name no kind. {_NOT_WEAR}"),
    "time_left": _Entry(
        TIME_LEFT, _all_logs, "Alarms give no time left. Label recorded wear with its `limit_s`."
    ),
    **dict.fromkeys(
        ("counterfactual_direction", "counterfactual_size", "augmentation_realism"),
        _Entry(WHAT_IF, _all_logs, f"The gate makes no what-if forecasts. Raise augment.copies. {_NOT_WEAR}"),
    ),
}


def explained(check: Check, card: Scorecard) -> Check:
    """A failed check of a capability that the gate can do without is withdrawn."""
    if (entry := _ENTRIES.get(check.name)) is None:
        return check
    if check.outcome != "failed":
        return replace(check, capability=entry.capability)
    outcome = "withdrawn" if entry.capability in OPTIONAL else check.outcome
    return Check(
        check.name, outcome, check.detail, entry.capability, entry.cause and entry.cause(card), entry.remedy
    )
