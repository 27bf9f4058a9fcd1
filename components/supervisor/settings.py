"""The budgets that the thresholds are fitted to."""

from pydantic import Field

from softgate.components.settings import Section


class ThresholdSettings(Section):
    hedge_share: float = Field(default=0.02, gt=0, lt=0.5)
    """Share of healthy cycles that may be too surprising for trust. Lower it if the gate hedges needlessly."""
    fallback_share: float = Field(default=0.002, gt=0, lt=0.5)
    """Share of healthy cycles that may be too surprising even to hedge. It must be below hedge_share."""
    false_alarms_per_hour: float = Field(default=0.2, gt=0, le=60)
    """The maintenance alarm's budget on a healthy robot. A larger one warns sooner."""
