"""The `search` section of `params.yaml`."""

from typing import Literal

from pydantic import Field

from softgate.components.settings import Section


class Choice(Section):
    """A setting of the thresholds that means the same after retraining."""

    hedge_share: float = Field(gt=0, le=0.25)
    """The share of healthy cycles whose surprise is over the hedge threshold."""
    band: float = Field(gt=1, le=100)
    """The fallback threshold over the hedge threshold."""
    release: float = Field(gt=0, le=1)
    """The weight comes back as if the thresholds were this share of what they are."""
    hold_s: float = Field(ge=0, le=60)
    """How long a doubt must have been gone before the weight rises."""


class SearchSettings(Section):
    max_false_fallbacks_per_hour: float | None = Field(default=None, ge=0)
    """On the healthy robot. Set any of these three limits, and the best setting within them ships."""
    max_delay_s: float | None = Field(default=None, gt=0)
    """The mean time from sudden wear until the weight is a half or less."""
    min_throughput: float | None = Field(default=None, ge=0.5, le=1)
    """The mean weight on the healthy robot."""
    choice: Choice | None = None
    """A setting to ship whatever the limits, copied from the report or from `softgate qubo read`."""
    method: Literal["annealing", "random", "grid"] = "annealing"
    """How the settings are searched, besides the sweep along the calibration curve."""
    evaluations: int = Field(default=819, ge=1, le=4096)
    """How many of the 4,096 settings it tries."""
