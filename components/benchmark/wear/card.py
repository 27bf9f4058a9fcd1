"""What the wear benchmark records. Every figure follows from it, so limits can change without another look."""

import math
from dataclasses import dataclass, field
from typing import Any

from softgate.components.benchmark.estimates import Estimate
from softgate.components.benchmark.wear import figures
from softgate.components.benchmark.wear.counterfactual import Shift, cosine, size_ratio
from softgate.components.benchmark.wear.outcomes import RunOutcome


@dataclass(frozen=True)
class Rivals:
    """The baselines as they were tuned. The tables are by name."""

    settings: dict[str, str]
    false_alarms: dict[str, int]
    """On the healthy logs that were scored."""
    alarms_per_hour: float
    healthy_s: float
    shortfall_s: float
    """Above 0 if their thresholds were extrapolated."""


@dataclass(frozen=True)
class Example:
    """The first worn run, in seconds from its onset."""

    fault: str
    time_s: list[float]
    evidence: list[float]
    outcome: RunOutcome


@dataclass(frozen=True)
class WearCard:
    scored_on: str = "validation"
    scored_s: float = 0.0
    """Of the healthy logs from which the augmented runs and the pairs were made."""
    run_s: float = 1.0
    """The length of a usual worn run. The logs are worth as many unrelated runs as they can hold."""
    pair_s: float = 1.0
    """The same for a pair."""
    augmented: list[RunOutcome] = field(default_factory=list)
    recorded: list[RunOutcome] = field(default_factory=list)
    shifts: list[Shift] = field(default_factory=list)
    realism: Estimate | None = None
    """The AUC of real windows against copies with no wear."""
    rivals: Rivals | None = None
    example: Example | None = None

    def metrics(self) -> dict[str, Any]:
        """The headline figures. One that is infinite, or was not measured, is left out."""
        metrics: dict[str, Any] = {"realism_auc": self.realism.value} if self.realism else {}
        for name, runs in (("recorded", self.recorded), ("augmented", self.augmented)):
            if runs:
                found = {
                    "runs": len(runs),
                    "misses": figures.misses(runs),
                    "median_delay_s": figures.median_delay_s(runs),
                    "named_right": sum(figures.namings(runs)),
                }
                metrics[name] = {key: value for key, value in found.items() if math.isfinite(value)}
        for kind, shifts in figures.grouped(self.shifts, lambda each: each.kind).items():
            metrics[kind] = {"cosine": cosine(shifts), "size_ratio": size_ratio(shifts)}
        return metrics
