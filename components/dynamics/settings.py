"""Settings of the models and their training."""

from typing import Literal

from pydantic import Field

from softgate.components.settings import Section


class ModelSettings(Section):
    history_s: float | None = Field(default=None, gt=0)
    """How far back the linear prior looks. Null tries several on the training logs and takes the best."""
    horizon_s: float | None = Field(default=None, gt=0)
    """The longest forecast that is trained. Null means 2 s, or 10 ticks if that is longer."""


class TrainingSettings(Section):
    steps: int = Field(default=600, ge=1)
    """Optimiser steps. Raise it if the held-out loss is still falling at the end."""
    batch_ticks: int = Field(default=8192, ge=64)
    """Ticks in one step's batch. Raise it on a GPU."""
    learning_rate: float = Field(default=0.005, gt=0, le=1)
    """Peak learning rate. Lower it if the loss jumps about."""
    hidden: int = Field(default=64, ge=4, le=1024)
    """Units in the GRU."""
    accelerator: Literal["auto", "cpu", "gpu"] = "auto"
    """Where to train. Auto takes a GPU when there is one."""


class TeacherSettings(TrainingSettings):
    flow_steps: int = Field(default=40, ge=1, le=1000)
    """Integration steps from noise to one sample."""


class StudentSettings(TrainingSettings):
    pass
