"""The `search` section of `params.yaml`."""

from typing import Literal

from pydantic import Field

from softgate.components.settings import Section


class Choice(Section):
    """A setting of the thresholds that means the same after retraining."""

    hedge_share: float = Field(gt=0, le=0.25)
    """The share of healthy cycles whose surprise is over the hedge threshold."""
    band: float = Field(gt=1, le=100)
    """The fallback threshold divided by the hedge threshold."""
    release: float = Field(gt=0, le=1)
    """Hysteresis. While the weight is rising, both thresholds are multiplied by this, so surprise must fall further."""
    hold_s: float = Field(ge=0, le=60)
    """How long the cause of a lowered weight must have been gone before the weight rises."""


class SearchSettings(Section):
    max_false_fallbacks_per_hour: float | None = Field(default=None, ge=0)
    """The most fallbacks an hour on a healthy robot. If you set any of these three limits, the best thresholds that
    meet them are shipped."""
    max_delay_s: float | None = Field(default=None, gt=0)
    """The longest mean time from sudden wear until the weight is 0.5 or less."""
    min_throughput: float | None = Field(default=None, ge=0.5, le=1)
    """The lowest mean weight on a healthy robot."""
    choice: Choice | None = None
    """Thresholds to ship whatever the limits, copied from the report or from `softgate qubo read`."""
    method: Literal["annealing", "random", "grid"] = "annealing"
    """The search method. A simple sweep of hedge_share, which moves both thresholds together, is always run too."""
    evaluations: int = Field(default=819, ge=1, le=4096)
    """How many of the 4,096 possible combinations of thresholds the search tries."""
