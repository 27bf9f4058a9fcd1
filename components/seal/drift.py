"""Where the validation and the sealed logs disagree about one bundle."""

from dataclasses import dataclass
from operator import attrgetter

from softgate.components.benchmark.estimates import Estimate
from softgate.components.benchmark.scorecard import Scorecard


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
    _Figure("fidelity.error_ratio", "The forecast error over the baseline's", ".2f", 0.10, 0.0),
    _Figure("fidelity.coverage", "The coverage of the 90% intervals", ".1%", 0.05, 0.9),
    _Figure(
        "one_step.student_ratio", "The student's one-step energy score over the teacher's", ".2f", 0.05, 0.0
    ),
    _Figure("ahead.student_ratio", "The student's energy score ahead over the teacher's", ".2f", 0.05, 0.0),
    _Figure(
        "fidelity.calibration.marginal.error", "The calibration error of the forecasts", ".3f", 0.03, 0.0
    ),
    _Figure(
        "behaviour.calibration.marginal.error", "The calibration error of the next reading", ".3f", 0.03, 0.0
    ),
    _Figure(
        "likeness.shape.estimate", "The distance of drawn trajectories from the robot's", ".3f", 0.02, 0.0
    ),
    _Figure("behaviour.trust_share", "The share of cycles in trust", ".1%", 0.05, 1.0),
    _Figure("behaviour.alarms_per_hour", "The number of false alarms an hour", ".2g", 0.2, 0.0),
)
_WORSE = (
    "The settings may have been tuned to the validation logs, or the robot differs between the two parts."
)
_BETTER = "The two parts show the robot in different conditions, so neither figure is safe to quote alone."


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
