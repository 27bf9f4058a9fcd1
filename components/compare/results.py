"""What a comparison finds. The fields are the keys of `softgate compare --json`."""

from dataclasses import dataclass
from typing import Literal

from softgate.components.benchmark.statistics import Estimate
from softgate.components.compare.changes import FileChanges, SettingChange
from softgate.components.compare.pair import Pair

Better = Literal["A", "B"] | None
_MARGIN = 0.05  # as in a promotion


def better_by(gain: Estimate) -> Better:
    """The gate that is ahead at 95% confidence, and by a margin that matters. `gain` is B's over A."""
    if gain.low is not None and gain.low > 0 and gain.value > _MARGIN:
        return "B"
    return "A" if gain.high is not None and gain.high < 0 and gain.value < -_MARGIN else None


@dataclass(frozen=True)
class Identity:
    name: str
    digest: str
    verdict: str | None
    withdrawn: list[str]
    softgate: str | None
    commit: str | None
    uncommitted: bool
    training_s: float | None
    rate_hz: float
    sensors: list[str]
    commands: list[str]
    not_on_record: list[str]
    """Which of "logs", "settings" and "code"."""


@dataclass(frozen=True)
class SensorForecasts:
    """Errors are root mean squares in the log's units, and None where no reading was scored."""

    name: str
    error: Pair[float | None]
    coverage: Pair[float | None]
    by_horizon: Pair[list[float | None]]


@dataclass(frozen=True)
class Forecasts:
    """Errors are root mean squares in standard deviations, in which each shared sensor counts alike."""

    count: int
    error: Pair[float]
    ratio: Estimate
    """B's error over A's."""
    better: Better
    coverage: Pair[float]
    """The share of readings inside the 90% intervals."""
    horizon_s: list[float]
    """Where each stage of a forecast ends."""
    by_horizon: Pair[list[float | None]]
    sensors: list[SensorForecasts]


@dataclass(frozen=True)
class Trust:
    share: Pair[float]
    gain: Estimate
    """B's share less A's."""
    better: Better


@dataclass(frozen=True)
class HealthyLog:
    name: str
    duration_s: float
    trained_share: Pair[float | None]
    """Of what was scored; None if it is not on record."""
    trust: Pair[float | None]
    alarms: Pair[int]
    peak_evidence: Pair[float]
    """As a share of what raises the alarm."""


@dataclass(frozen=True)
class WornLog:
    name: str
    fault: str
    allowed_s: float
    """From the onset to the limit, or to the run's end."""
    trained: Pair[bool | None]
    delay_s: Pair[float | None]
    """From the onset to the alarm; None for a miss."""
    early_alarms: Pair[int]


@dataclass(frozen=True)
class Scores:
    duration_s: float
    """Of the healthy logs."""
    trained_share: Pair[float | None]
    forecasts: Forecasts | None
    trust: Trust | None
    alarms: Pair[int]
    healthy: list[HealthyLog]
    worn: list[WornLog]


@dataclass(frozen=True)
class Comparison:
    gates: Pair[Identity]
    logs: FileChanges | None
    settings: list[SettingChange] | None
    code: FileChanges | None
    scores: Scores | None
    """None if the workspace has no logs that both gates can be scored on."""
    notes: list[str]
