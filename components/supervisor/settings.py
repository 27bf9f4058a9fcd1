"""The budgets that the thresholds are fitted to."""

from typing import Self

from pydantic import Field, model_validator

from softgate.components.settings import Section


class ThresholdSettings(Section):
    """How often the gate may hedge, fall back or raise the alarm on a healthy robot."""

    hedge_share: float = Field(default=0.02, gt=0, le=0.25)
    """The share of a healthy robot's cycles that may be spent in hedge or fallback because of surprise (unusually
    large prediction errors). Lower it if the gate hedges needlessly."""
    fallback_share: float = Field(default=0.002, gt=0, le=0.25)
    """The share of a healthy robot's cycles that may be spent in fallback because of surprise."""
    false_alarms_per_hour: float = Field(default=0.2, gt=0, le=60)
    """How often the maintenance alarm may go off on a healthy robot. A larger value warns of real wear sooner."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.fallback_share >= self.hedge_share:
            raise ValueError(f"fallback_share is {self.fallback_share:g}: lower it to below hedge_share")
        return self
