"""The `field` section of `params.yaml`."""

from pydantic import Field

from softgate.components.settings import Section


class FieldSettings(Section):
    collect: bool = False
    """Whether scheduled retraining first takes data from recordings/, as `softgate maintenance collect` does."""
    clear_s: float = Field(default=300.0, ge=0, allow_inf_nan=False)
    """How far from any alarm a recorded stretch must be if it is to be trained on."""
    max_hours: float = Field(default=2.0, gt=0, allow_inf_nan=False)
    """The most hours of such stretches that data/ holds. The oldest are removed to make room."""
    start_from: str | None = Field(default=None, pattern=r"^[0-9a-f]{12,64}$")
    """The digest, in quotes, of a bundle in releases/ to fine-tune on the energy score; null trains from scratch."""
    steps: int = Field(default=300, ge=1)
    """Optimiser steps of that fine-tuning."""
    learning_rate: float = Field(default=0.003, gt=0, le=1)
    """Its peak learning rate. Raise it if the robot's work has changed much."""
