"""Settings of the benchmark, and the limits that a candidate must meet."""

from typing import Self

from pydantic import Field, model_validator

from softgate.components.settings import Section


class WearReleaseSettings(Section):
    min_caught_share: float = Field(default=0.7, ge=0, le=1)
    """The least share of worn runs with no alarm before the onset, and one before the limit."""
    max_delay_ratio: float = Field(default=1.25, gt=0)
    """The most for the alarm's delay divided by a tuned ARX CUSUM's, or a plain chart's, at equal false alarms."""
    min_named_share: float = Field(default=0.7, ge=0, le=1)
    """The least share of named faults whose part and kind are right, 30 s after the alarm."""
    min_time_left_coverage: float = Field(default=0.7, ge=0, le=1)
    """The least share of true times left that lie inside their 90% intervals."""
    max_interval_score_ratio: float = Field(default=1.25, gt=0)
    """The most for those intervals' score (width plus misses), divided by that of the best fixed interval."""
    min_cosine: float = Field(default=0.5, ge=-1, le=1)
    """The least cosine between the forecast and the true effect of wear, for each kind."""
    max_size_factor: float = Field(default=2.5, gt=1)
    """The most by which the forecast effect may be too large or too small, for each kind."""
    max_realism_auc: float = Field(default=0.6, ge=0.5, le=1)
    """The highest AUC of a classifier that tells real logs from synthetic copies with zero wear."""


class BenchmarkSettings(Section):
    """How much is measured on the folds' held-out logs, and on the sealed ones."""

    forecasts: int | None = Field(default=None, ge=20)
    """The most forecasts that are scored; null grows with the logs, from 150 to 1,000."""
    draws: int = Field(default=128, ge=2)
    """Samples from each model for one energy score."""
    latency_cycles: int = Field(default=100_000, ge=100)
    """Cycles to time. The 99.9th percentile needs at least 10,000."""


class ReleaseSettings(Section):
    """A candidate that clearly breaks one of these limits is refused, and cannot become champion."""

    max_error_ratio: float = Field(default=1.25, gt=0)
    """Forecast error divided by the baseline's: for each sensor, the better of ARX and holding the last reading."""
    min_coverage: float = Field(default=0.80, ge=0, le=1)
    """The least share of readings inside the forecasts' 90% intervals."""
    max_coverage: float = Field(default=0.97, ge=0, le=1)
    """The largest such share."""
    max_calibration_error: float = Field(default=0.1, gt=0, le=1)
    """The mean gap between promised and observed coverage. At 0.1, the predicted σ is wrong by about a third."""
    max_joint_calibration_error: float = Field(default=0.3, gt=0, le=1)
    """The same for all sensors at once, by the correlations that the gate predicts."""
    max_tail_share: float = Field(default=0.02, gt=0, le=1)
    """The share of readings outside their 99.9% intervals."""
    max_distance: float = Field(default=0.05, gt=0, le=1)
    """The distance of simulated from real trajectories, in shape and network state: 0 is alike, 1 wholly apart."""
    max_energy_ratio: float = Field(default=1.1, gt=0)
    """The student's energy score divided by the teacher's."""
    min_trust_share: float = Field(default=0.85, ge=0, le=1)
    """The least share of healthy cycles spent in trust."""
    max_false_alarms_per_hour: float = Field(default=0.5, gt=0)
    """The logs must show, at 95% confidence, that false alarms are no more frequent than this."""
    max_alarm_delay_s: float | None = Field(default=None, gt=0)
    """Time to notice a robot that moves twice as far as it should; null means 120 s, more for slow sensors."""
    max_step_share: float = Field(default=0.2, gt=0, le=1)
    """The share of a control period that a step's CPU time may take, at the 99.9th percentile."""
    max_learned_wear: float = Field(default=0.05, gt=0)
    """How much wear later logs may teach the model to take for normal, as a share of that wear's limit."""
    wear: WearReleaseSettings = Field(default_factory=WearReleaseSettings)
    """The limits on the maintenance monitor. Failing one on naming, time left or what-if withdraws only that claim."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min_coverage >= self.max_coverage:
            raise ValueError(f"min_coverage is {self.min_coverage:g}: lower it to below max_coverage")
        return self
