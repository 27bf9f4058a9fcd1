"""The Lightning loop that trains either model for a set number of steps, and keeps its best weights."""

import copy
import logging
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import lightning
import torch
from torch import Tensor, nn

from softgate.components.dynamics.muon import Muon
from softgate.components.dynamics.settings import Accelerator
from softgate.edge.errors import InputError

_CHECKS = 12
_WARM_UP_STEPS = 20


class CurvePoint(NamedTuple):
    step: int
    loss: float
    held_out_loss: float


Progress = Callable[[CurvePoint, int], None]
"""Called with each point of the curve and the number of steps in all."""


class Plan(NamedTuple):
    steps: int
    learning_rate: float
    weight_decay: float
    accelerator: Accelerator


class Lesson(lightning.LightningModule, ABC):
    """A subclass's `training_step` returns the "loss", and the part of it to be "shown" beside the held-out loss."""

    def __init__(self, model: nn.Module, plan: Plan) -> None:
        super().__init__()
        self.model, self.plan = model, plan

    @abstractmethod
    def held_out_loss(self) -> Tensor: ...

    def configure_optimizers(self) -> Any:
        trained = [each for each in self.parameters() if each.requires_grad]
        optimizer = Muon(trained, self.plan.learning_rate, self.plan.weight_decay)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(1.0, (step + 1) / _WARM_UP_STEPS) * (1 - step / self.plan.steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


class _Watch(lightning.Callback):
    def __init__(self, lesson: Lesson, progress: Progress) -> None:
        self.lesson, self.progress = lesson, progress
        self.curve: list[CurvePoint] = []
        self.losses: list[Tensor] = []
        self.best_loss = math.inf
        self.best_weights: dict[str, Tensor] | None = None

    def on_train_batch_end(self, trainer: lightning.Trainer, _: Any, outputs: Any, *__: Any) -> None:
        self.losses.append(outputs["shown"])
        step, steps = trainer.global_step, self.lesson.plan.steps
        if step * _CHECKS // steps == (step - 1) * _CHECKS // steps:
            return
        with torch.no_grad():
            point = CurvePoint(
                step, float(torch.stack(self.losses).mean()), float(self.lesson.held_out_loss())
            )
        self.losses.clear()
        self.curve.append(point)
        self.progress(point, steps)
        if point.held_out_loss < self.best_loss:
            self.best_loss, self.best_weights = (
                point.held_out_loss,
                copy.deepcopy(self.lesson.model.state_dict()),
            )


def choose_accelerator(wanted: Accelerator) -> str:
    if wanted == "gpu" and not torch.cuda.is_available():
        raise InputError(
            "params.yaml asks for `accelerator: gpu`, but PyTorch finds no CUDA device. Set it to auto."
        )
    return "cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu"


def teach(lesson: Lesson, batches: Iterable[Any], progress: Progress) -> list[CurvePoint]:
    """Train `lesson.model` in place, and leave it on the CPU with the weights that did best on held-out data."""
    watch = _Watch(lesson, progress)
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"lightning\.")
        lightning.Trainer(
            accelerator=choose_accelerator(lesson.plan.accelerator),
            devices=1,
            max_steps=lesson.plan.steps,
            gradient_clip_val=1.0,
            deterministic="warn",
            callbacks=[watch],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        ).fit(lesson, batches)
    if watch.best_weights is None:
        raise InputError("Training diverged: the loss was never finite. Lower learning_rate in params.yaml.")
    lesson.model.cpu().load_state_dict(watch.best_weights)
    return watch.curve
