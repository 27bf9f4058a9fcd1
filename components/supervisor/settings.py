"""The budgets that the thresholds are fitted to."""

from typing import Self

from pydantic import Field, model_validator

from softgate.components.settings import Section


class ThresholdSettings(Section):
    """How often the gate may doubt a healthy robot."""

    hedge_share: float = Field(default=0.02, gt=0, le=0.25)
    """The share of healthy cycles that surprise may keep out of trust. Lower it if the gate hedges needlessly."""
    fallback_share: float = Field(default=0.002, gt=0, le=0.25)
    """The share of healthy cycles that surprise may keep in fallback."""
    false_alarms_per_hour: float = Field(default=0.2, gt=0, le=60)
    """The maintenance alarm's budget on a healthy robot. A larger one warns sooner."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.fallback_share >= self.hedge_share:
            raise ValueError(f"fallback_share is {self.fallback_share:g}: lower it to below hedge_share")
        return self
