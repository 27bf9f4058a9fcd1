"""Everything that the benchmark measures, and the file that holds it."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from softgate.components.benchmark.calibration import Calibration
from softgate.components.benchmark.statistics import Distance, Estimate
from softgate.components.benchmark.wear.results import WearCard
from softgate.edge.atomic import write_json
from softgate.edge.json_file import JsonFormat
from softgate.edge.runtime.latency import Latency


@dataclass(frozen=True)
class Errors:
    """Forecast RMSE of the student, the ARX model and holding the last reading."""

    student: list[float | None]
    linear: list[float | None]
    hold: list[float | None]


@dataclass(frozen=True)
class Example:
    """One forecast of middling error. The tables are (sensors, ticks) in the log's units."""

    truth: list[list[float | None]]
    mean: list[list[float]]
    std: list[list[float]]


@dataclass(frozen=True)
class Doubt:
    """Predicted against observed error, binned by the predicted. Both are in the sensor's standard deviations."""

    predicted: list[float]
    observed: list[float]
    """The RMS error."""


@dataclass(frozen=True)
class LogFidelity:
    error_ratio: float
    coverage: float


@dataclass(frozen=True)
class Fidelity:
    """The accuracy and the calibration of the forecasts."""

    forecasts: int
    horizon_s: list[float]
    by_horizon: Errors
    """In standard deviations, averaged over sensors."""
    by_sensor: Errors
    """In the log's units, averaged over the horizon."""
    error_ratio: Estimate
    """The student's RMSE over the better baseline's."""
    coverage: Estimate
    """The share of readings within mean ± 1.645 std of the forecasts."""
    calibration: Calibration
    doubt: Doubt
    example: Example
    by_log: dict[str, LogFidelity] = field(default_factory=dict)
    coverage_by_sensor: list[float | None] = field(default_factory=list)


@dataclass(frozen=True)
class TrajectoryDistances:
    """How far trajectories drawn from the gate lie from the robot's."""

    trajectories: int
    ticks: int
    shape: Distance
    latent: Distance


@dataclass(frozen=True)
class Energy:
    """Mean energy scores in standard deviations; lower is better."""

    ahead_ticks: int
    forecasts: int
    teacher: float
    student: float
    arx: float
    student_ratio: Estimate
    """The student's score divided by the teacher's."""
    teacher_ratio: Estimate
    """The teacher's score divided by the ARX model's."""


@dataclass(frozen=True)
class FalseAlarm:
    log: str
    time_s: float
    """From the start of the stretch that was scored."""
    sensor: str | None


@dataclass(frozen=True)
class Behaviour:
    """What the gate did on the healthy logs, and on the same logs with every movement doubled."""

    modes: dict[str, float]
    reasons: dict[str, float]
    trust_share: Estimate
    calibration: Calibration
    """Of the next reading."""
    time_s: list[float]
    surprise: list[float]
    evidence: list[float]
    """Of wear; 1 raises the alarm. This and `surprise` are the highest up to the next `time_s`."""
    alarms: int
    alarms_per_hour: Estimate
    block_s: float
    """The length of a block of the alarm's evidence."""
    change_delay_s: float | None
    trust_by_log: dict[str, float] = field(default_factory=dict)
    doubt_by_sensor: list[float] = field(default_factory=list)
    """Each sensor's share of the residuals' power in the cycles that were not trusted."""
    false_alarms: list[FalseAlarm] = field(default_factory=list)
    """The first in each log."""
    notices: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Drift:
    """The wear that the model has learned as normal, measured against the healthy reference."""

    fault: str
    severity: Estimate
    """As a share of the limit."""
    reference_s: float


@dataclass(frozen=True)
class Scorecard:
    digest: str
    training_s: float
    scored_on: str
    """The set of the split: validation or sealed."""
    logs: dict[str, float]
    """The seconds of each log that lie in that set."""
    fidelity: Fidelity
    likeness: TrajectoryDistances
    one_step: Energy
    ahead: Energy
    """1 s ahead, within the trained horizon and at least two ticks."""
    behaviour: Behaviour
    latency: Latency
    wear: WearCard = field(default_factory=WearCard)
    carried_s: float = 0.0
    """How much of those logs a simulator has carried over from before an accepted change."""
    drift: Drift | None = None
    """None while training has no logs but the reference's."""
    sensors: tuple[str, ...] = ()
    days: int = 1
    """The number of days, or mountings, among those logs."""
    cross_fitted: str | None = None
    """What each scored fold held out whole: "day", "run" or "block". None if the shipped gate was scored."""
    format: int = 1

    @property
    def scored_s(self) -> float:
        return sum(self.logs.values())

    def save(self, path: Path) -> None:
        write_json(path, asdict(self))

    @staticmethod
    def load(path: Path) -> "Scorecard":
        with JsonFormat(1).refusing_damage(path):
            return TypeAdapter(Scorecard).validate_json(path.read_bytes())

    def metrics(self) -> dict[str, Any]:
        """The headline figures, for DVC and MLflow."""
        return {
            "forecast": {
                "error_ratio": self.fidelity.error_ratio.value,
                "coverage_90": self.fidelity.coverage.value,
            },
            "calibration": {
                name: {
                    "error": each.marginal.error.value,
                    "joint_error": each.joint.error.value,
                    "outside_99": each.marginal.outside_99.value,
                    "outside_999": each.marginal.outside_999.value,
                }
                for name, each in (
                    ("next_reading", self.behaviour.calibration),
                    ("forecast", self.fidelity.calibration),
                )
            },
            "likeness": {
                name: {"distance": each.estimate.value, "floor": each.floor, "p_value": each.p_value}
                for name, each in (("trajectory", self.likeness.shape), ("latent", self.likeness.latent))
            },
            "energy": {
                name: {"teacher": each.teacher, "student": each.student, "arx": each.arx}
                for name, each in (("one_step", self.one_step), ("ahead", self.ahead))
            },
            "gate": {
                "trust_share": self.behaviour.trust_share.value,
                "false_alarms": self.behaviour.alarms,
                "false_alarms_per_hour_at_most": self.behaviour.alarms_per_hour.high,
            },
            "wear": self.wear.metrics(),
            "latency_us": {"wall": asdict(self.latency.wall), "cpu": asdict(self.latency.cpu)},
        }
