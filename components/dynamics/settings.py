"""Settings of the models and their training."""

from typing import Literal

from pydantic import Field

from softgate.components.settings import Section

Accelerator = Literal["auto", "cpu", "gpu"]
Strategy = Literal["auto", "ddp", "ddp_spawn", "ddp_fork"]
"""Those that keep each weight matrix whole on every device, as Muon needs it."""


class ModelSettings(Section):
    """The shape that the teacher and the student share."""

    history_s: float | None = Field(default=None, gt=0, le=600)
    """How far back the model's linear first stage looks, in seconds; null picks the best by cross-validation."""
    horizon_s: float | None = Field(default=None, gt=0, le=600)
    """The longest forecast that is trained; null means 2 s or 10 ticks, whichever is longer."""
    hidden: int = Field(default=64, ge=4, le=1024)
    """Units in the GRU. More fit a complex robot better, and slow every step."""
    width: int = Field(default=32, ge=4, le=1024)
    """Units in the head."""


class TeacherSettings(Section):
    """Training the teacher on all the unsealed logs, and one more network for each cross-validation fold."""

    steps: int | None = Field(default=None, ge=1)
    """Optimiser steps; null grows with the data. Raise it if the folds' held-out loss is still falling at the end."""
    batch_ticks: int = Field(default=4096, ge=256)
    """Ticks in one step's batch. Raise it on a GPU."""
    learning_rate: float = Field(default=0.02, gt=0, le=1)
    """The peak learning rate, scaled down for runs of over 2,500 steps. Lower it if the loss jumps about."""
    weight_decay: float | None = Field(default=None, ge=0, le=10)
    """Null uses less as the data grows. Raise it if the held-out loss turns upwards."""
    flow_steps: int = Field(default=40, ge=1, le=1000)
    """Integration steps from noise to one sample."""
    accelerator: Accelerator = "auto"
    """Where to train; auto takes a GPU when there is one."""
    devices: int = Field(default=1, ge=1, le=64)
    """How many GPUs, or processes on the CPU, share each batch."""
    strategy: Strategy = "auto"
    """Lightning's strategy for several devices: auto, ddp, ddp_spawn, or ddp_fork (CPU only; starts sooner)."""


class StudentSettings(Section):
    """Distilling the teacher into the student, the fast model that runs on the robot."""

    steps: int = Field(default=150, ge=1)
    """Optimiser steps. Raise it if the student's energy score trails the teacher's."""
    batch_ticks: int = Field(default=4096, ge=256)
    """Ticks in one step's batch."""
    learning_rate: float = Field(default=0.0005, gt=0, le=1)
    """The peak learning rate."""
    accelerator: Accelerator = "auto"
    """Where to train; auto takes a GPU when there is one."""
    devices: int = Field(default=1, ge=1, le=64)
    """How many GPUs, or processes on the CPU, share each batch."""
    strategy: Strategy = "auto"
    """Lightning's strategy for several devices: auto, ddp, ddp_spawn, or ddp_fork (CPU only; starts sooner)."""


class ConditioningSettings(Section):
    """Teaching both models what wear looks like."""

    steps: int | None = Field(default=None, ge=1)
    """Optimiser steps for each of the two networks that learn wear; null grows with the number of worn copies."""
    accelerator: Accelerator = "auto"
    """Where to train; auto takes a GPU when there is one."""
    devices: int = Field(default=1, ge=1, le=64)
    """How many GPUs, or processes on the CPU, share each batch."""
    strategy: Strategy = "auto"
    """Lightning's strategy for several devices: auto, ddp, ddp_spawn, or ddp_fork (CPU only; starts sooner)."""
