"""A check of the twin in sentences and tables, for the terminal and for the page."""

from collections.abc import Mapping
from dataclasses import dataclass

from softgate.components.benchmark.statistics import spoken
from softgate.components.recalibration.cost import Cost
from softgate.components.report.terminal import table
from softgate.components.twin.check import Comparison, TwinCheck
from softgate.components.twin.interface import Twin

SENSOR_HEADER = ("Sensor", "Verdict", "Spread in the logs", "RMS error", "Off by")
COMMAND_HEADER = ("Command", "Verdict", "Its effect is off by")
OFF_BY = '"Off by" counts only the error beyond that of a regression on the commands, so noise costs nothing.'


@dataclass(frozen=True, eq=False)
class Trial:
    name: str
    twin: Twin
    values: Mapping[str, float]
    recalibration: int | None
    """The one that gave those values; None for the guesses."""
    comparison: Comparison
    check: TwinCheck
    is_twin: bool = True
    """False for a simulator that only recalibration uses."""
    cost: Cost | None = None


def _number(value: float | None) -> str:
    return "–" if value is None else f"{value:.3g}"


def _percent(error: float | None) -> str:
    return "–" if error is None else f"{error:,.0%}"


def _outcome(error: float | None, fits: bool, hint: str = "") -> str:
    return "badly off" + f": {hint}" * bool(hint) if not fits else "not judged" if error is None else "fits"


def sensor_rows(check: TwinCheck) -> list[tuple[str, ...]]:
    return [
        (
            each.name,
            _outcome(each.error, each.fits, each.hint),
            _number(each.spread),
            _number(each.rms),
            _percent(each.error),
        )
        for each in check.sensors
    ]


def command_rows(check: TwinCheck) -> list[tuple[str, ...]]:
    return [(each.name, _outcome(each.error, each.fits), _percent(each.error)) for each in check.commands]


def opening(trial: Trial) -> str:
    values = f"fitted by recalibration {trial.recalibration}" if trial.recalibration else "at their guesses"
    return (
        f"{trial.name} was compared with {spoken(trial.check.compared_s)} of the training logs"
        + f", with its parameters {values}" * bool(trial.values)
        + "."
    )


def _wear(twin: Twin) -> str:
    kinds = dict.fromkeys(each.kind for each in twin.faults)
    parts = {
        kind: [each.part or "the whole robot" for each in twin.faults if each.kind == kind] for kind in kinds
    }
    return "; ".join(f"{kind} in {', '.join(names)}" for kind, names in parts.items())


def consequences(trial: Trial) -> list[tuple[str, str]]:
    """What it will be used for, its speed, and what a recalibration will cost."""
    twin, speed, cost = trial.twin, trial.check.speed, trial.cost
    wear = f"it shows {_wear(twin)}" if twin.faults else "not applicable: it shows none"
    loop = "it can be stepped" if twin.steps else "not applicable: it has no `start`"
    if not trial.is_twin:
        uses = [("Use", "recalibration only, since it is recalibrate.simulator and not a twin")]
    elif trial.check.fits:
        uses = [("Wear", wear), ("Closed loop", loop)]
    else:
        fit = "; if only its parameters are off, `softgate recalibrate` fits them" * bool(cost)
        uses = [("Use", f"none, and nothing is claimed on its word{fit}")]
    pace = f"{speed:,.0f}" if speed >= 100 else f"{speed:.2g}"
    uses.append(("Speed", f"{pace} times real time, for one robot on one core"))
    if cost is None:
        why = (
            "it has no parameter to infer"
            if all(each.nuisance for each in twin.parameters.values())
            else "it fits recalibrate.simulator instead"
        )
        return [*uses, ("Recalibration", f"not applicable: {why}")]
    cores = f"{cost.workers} core{'s' * (cost.workers > 1)}"
    spent = (
        f"at most {cost.simulations:,} simulations, or {spoken(cost.most_s)} on {cores}: {spoken(cost.healthy_s)} for "
        f"the logs and {spoken(cost.probe_s)} a probe. Training its networks comes on top"
    )
    return [*uses, ("Recalibration", spent)]


def describe(trial: Trial) -> str:
    check = trial.check
    return "\n\n".join(
        [
            f"{opening(trial)}\n{check.why}\n{OFF_BY}",
            table(sensor_rows(check), SENSOR_HEADER, right=3),
            table(command_rows(check), COMMAND_HEADER, right=1),
            table((f"{name}:", text) for name, text in consequences(trial)),
        ]
    )
