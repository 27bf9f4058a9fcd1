"""The Lightning loop that trains either model for a set number of steps."""

import logging
import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import lightning
import numpy as np
import torch
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor, nn

from softgate.components.compute.mapping import Mapper, in_forks, in_turn
from softgate.components.dynamics.muon import Muon
from softgate.components.dynamics.ranks import Seat, on_every_rank
from softgate.components.dynamics.settings import Accelerator, Strategy
from softgate.edge.errors import InputError, SoftgateError

_CHECKS = 12
_WARM_UP_STEPS = 20


class CurvePoint(NamedTuple):
    step: int
    loss: float
    held_out_loss: float
    """NaN for a model that learns from all the logs."""


Progress = Callable[[CurvePoint, int], None]
"""Called with each point of the curve and the number of steps in all."""

Batches = Iterable[Any] | Callable[[], Iterable[Any]]
"""On several devices, a function. Each process calls it once its copy of the lesson has a rank."""


class Plan(NamedTuple):
    steps: int
    learning_rate: float
    weight_decay: float
    accelerator: Accelerator
    devices: int = 1
    strategy: Strategy = "auto"


class Lesson(lightning.LightningModule):
    """A subclass's `training_step` returns the "loss", and the part of it to be "shown" beside the held-out loss."""

    def __init__(self, model: nn.Module, plan: Plan) -> None:
        super().__init__()
        self.model, self.plan = model, plan
        self.rank = 0

    def take_rank(self, rank: int) -> None:
        """Called in each training process, before its first batch."""
        self.rank = rank

    def own_seed(self, seed: int) -> int:
        """Each rank draws other batches, or more devices would teach no more than one."""
        return int(np.random.SeedSequence([seed, self.rank]).generate_state(1)[0]) if self.rank else seed

    def own_share(self, count: int) -> int:
        """The devices share a step's batch, so that their number changes no other setting."""
        return -(-count // self.plan.devices)

    def held_out_loss(self) -> Tensor:
        return torch.tensor(math.nan)

    def configure_optimizers(self) -> Any:
        trained = [each for each in self.parameters() if each.requires_grad]
        optimizer = Muon(trained, self.plan.learning_rate, self.plan.weight_decay)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(1.0, (step + 1) / _WARM_UP_STEPS) * (1 - step / self.plan.steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


class Course(NamedTuple):
    """How a training went."""

    curve: list[CurvePoint]
    weights: list[dict[str, Tensor]]
    """At each point of the curve."""


def best_point(losses: Sequence[float]) -> int:
    """Where the held-out loss is lowest, or the last point if nothing was held out."""
    return len(losses) - 1 if np.isnan(losses).all() else int(np.nanargmin(losses))


class _Watch(lightning.Callback):
    def __init__(self, lesson: Lesson, progress: Progress | None) -> None:
        self.lesson, self.progress = lesson, progress
        self.course = Course([], [])
        self.losses: list[Tensor] = []

    def on_train_batch_end(self, trainer: lightning.Trainer, _: Any, outputs: Any, *__: Any) -> None:
        self.losses.append(outputs["shown"])
        step, steps = trainer.global_step, self.lesson.plan.steps
        if step * _CHECKS // steps == (step - 1) * _CHECKS // steps:
            return
        with torch.no_grad():
            shown = trainer.strategy.reduce(torch.stack(self.losses).mean(), reduce_op="mean")
            # Rank 0's figure, so that all keep the weights of the same step.
            held_out = trainer.strategy.broadcast(float(self.lesson.held_out_loss()))
        point = CurvePoint(step, float(shown), held_out)
        self.losses.clear()
        if self.progress:
            self.progress(point, steps)
        weights = {name: each.to("cpu", copy=True) for name, each in self.lesson.model.state_dict().items()}
        self.course.curve.append(point)
        self.course.weights.append(weights)


def choose_accelerator(wanted: Accelerator) -> str:
    if wanted == "gpu" and not torch.cuda.is_available():
        raise InputError(
            "params.yaml asks for `accelerator: gpu`, but PyTorch finds no CUDA device. Set it to auto."
        )
    return "cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu"


def side_by_side(devices: int) -> Mapper:
    """How a stage trains several models: on a core each, unless each has a GPU or processes of its own."""
    return in_turn if devices > 1 or torch.cuda.is_available() else in_forks


def teach(lesson: Lesson, batches: Batches, progress: Progress) -> Course:
    """Train `lesson.model` in place, and leave it on the CPU with the weights of the `best_point`."""
    plan, accelerator = lesson.plan, choose_accelerator(lesson.plan.accelerator)
    own = partial(_fit, lesson, batches, accelerator, progress, 0)
    if plan.devices == 1:
        kept, *others = [own()]
    else:
        _check_devices(plan, accelerator)
        if not callable(batches):
            raise TypeError("On several devices, `batches` must be a function that each process can call.")
        # Lightning reads CUDA's random state even when it trains on the CPU, and a forked process cannot.
        fork = plan.strategy == "ddp_fork" and not torch.cuda.is_available()
        kept, *others = on_every_rank(
            own,
            partial(_fit, lesson, batches, accelerator, None),
            plan.devices,
            "nccl" if accelerator == "cuda" else "gloo",
            "fork" if fork else "spawn",
        )
    best = best_point([point.held_out_loss for point in kept.curve])
    if not all(each.isfinite().all() for each in kept.weights[best].values()):
        raise InputError("Training diverged: the loss is not finite. Lower learning_rate in params.yaml.")
    try:
        for other in others:
            torch.testing.assert_close(
                other.weights[best], kept.weights[best], rtol=1e-3, atol=1e-4, equal_nan=True
            )
    except AssertionError as error:
        raise SoftgateError(
            "The training processes ended with different weights. Use devices of one kind, or set `devices` to 1."
        ) from error
    lesson.model.cpu().load_state_dict(kept.weights[best])
    return kept


def _check_devices(plan: Plan, accelerator: str) -> None:
    if accelerator != "cuda":
        return
    if plan.devices > (found := torch.cuda.device_count()):
        raise InputError(
            f"params.yaml asks for `devices: {plan.devices}`, but PyTorch finds {found}. Lower it."
        )
    if plan.strategy == "ddp_fork":
        raise InputError(
            "params.yaml asks for `strategy: ddp_fork`, but CUDA cannot be forked. Set it to ddp."
        )


def _fit(lesson: Lesson, batches: Batches, accelerator: str, progress: Progress | None, rank: int) -> Course:
    lesson.take_rank(rank)
    watch, devices = _Watch(lesson, progress), lesson.plan.devices
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"lightning\.")
        lightning.Trainer(
            accelerator=accelerator,
            devices=devices,
            strategy=DDPStrategy(cluster_environment=Seat(rank)) if devices > 1 else "auto",
            use_distributed_sampler=False,
            max_steps=lesson.plan.steps,
            gradient_clip_val=1.0,
            deterministic="warn",
            callbacks=[watch],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        ).fit(lesson, batches() if callable(batches) else batches)
    return watch.course
