"""The Lightning module and loop that train either model for a set number of steps."""

import logging
import math
import os
import shutil
import signal
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import lightning
import numpy as np
import torch
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor, nn

from softgate.components.compute.workers import Mapper, in_forks, in_turn
from softgate.components.dynamics.folds import Fold
from softgate.components.dynamics.networks.backbone import (
    Backbone,
    Encoded,
    Spread,
    chunk_length,
    encode,
    encode_all,
    sample_chunks,
)
from softgate.components.dynamics.settings import Accelerator, Strategy
from softgate.components.dynamics.streams import Chunk, chunks
from softgate.components.dynamics.training.calibration import measure_misses, widening_for
from softgate.components.dynamics.training.checkpoints import Checkpoint, load_checkpoints, save_checkpoint
from softgate.components.dynamics.training.distributed import RankEnvironment, on_every_rank
from softgate.components.dynamics.training.losses import correlation_loss, reading_loss
from softgate.components.dynamics.training.muon import Muon
from softgate.edge.errors import InputError, SoftgateError
from softgate.edge.model.linear import LinearModel

_CHECKS = 12
_WARM_UP_STEPS = 20

Batches = Iterable[Any] | Callable[[], Iterable[Any]]
"""On several devices, a function. Each process calls it once its copy of the module has a rank."""

_CHECKING_TICKS = 10_000
_FEWEST_STREAMS = 16
_JOINT_TICKS = 512


class CurvePoint(NamedTuple):
    step: int
    loss: float
    held_out_loss: float
    """NaN for a model that learns from all the logs."""


Progress = Callable[[CurvePoint, int], None]
"""Called with each point of the curve and the number of steps in all."""


class TrainingPlan(NamedTuple):
    steps: int
    learning_rate: float
    weight_decay: float
    accelerator: Accelerator
    devices: int = 1
    strategy: Strategy = "auto"
    checkpoints: Path | None = None
    """A folder for this training alone. It goes on from what is there, so any change needs another folder."""

    def kept_in(self, folder: Path | None, name: str) -> "TrainingPlan":
        """The plan of one of several trainings whose checkpoints share a folder."""
        return self._replace(checkpoints=folder and folder / name)


class TrainingModule(lightning.LightningModule):
    """A subclass's `training_step` returns the "loss", and the part of it to be "shown" beside the held-out loss."""

    def __init__(self, model: nn.Module, plan: TrainingPlan) -> None:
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

    def memory(self) -> dict[str, Any]:
        """For a checkpoint: all that one step leaves for the next beside the weights, in tensors and plain values."""
        return {}

    def recall(self, memory: dict[str, Any]) -> None:
        """Take up a checkpoint's `memory`."""

    def batches_after(self, steps: int, batches: Iterable[Any]) -> Iterable[Any]:
        """Those that follow a checkpoint. The earlier are drawn again, so they must not depend on the training."""
        return islice(batches, steps, None)

    def configure_optimizers(self) -> Any:
        trained = [each for each in self.parameters() if each.requires_grad]
        optimizer = Muon(trained, self.plan.learning_rate, self.plan.weight_decay)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(1.0, (step + 1) / _WARM_UP_STEPS) * (1 - step / self.plan.steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


class Course(NamedTuple):
    """The history of one training run."""

    curve: list[CurvePoint]
    weights: list[dict[str, Tensor]]
    """At each point of the curve."""


def best_point(losses: Sequence[float]) -> int:
    """Where the held-out loss is lowest, or the last point if nothing was held out."""
    return len(losses) - 1 if np.isnan(losses).all() else int(np.nanargmin(losses))


class _RecordCourse(lightning.Callback):
    """Records each point of the curve, and goes on from the last of those that are `saved`.

    Lightning's own checkpoints resume neither an endless stream of batches nor the random generators.
    """

    def __init__(
        self, module: TrainingModule, progress: Progress | None, saved: Sequence[Checkpoint]
    ) -> None:
        self.module, self.progress = module, progress
        self.course = Course([CurvePoint(*each.point) for each in saved], [each.weights for each in saved])
        self.last = saved[-1] if saved else None
        self.done = self.course.curve[-1].step if saved else 0
        self.losses: list[Tensor] = []

    def on_train_start(self, trainer: lightning.Trainer, _: Any) -> None:
        if self.last:
            trainer.optimizers[0].load_state_dict(self.last.optimizer)
            trainer.lr_scheduler_configs[0].scheduler.load_state_dict(self.last.schedule)

    def on_train_batch_end(self, trainer: lightning.Trainer, _: Any, outputs: Any, *__: Any) -> None:
        self.losses.append(outputs["shown"])
        step, steps = self.done + trainer.global_step, self.module.plan.steps
        if step * _CHECKS // steps == (step - 1) * _CHECKS // steps:
            return
        with torch.no_grad():
            shown = trainer.strategy.reduce(torch.stack(self.losses).mean(), reduce_op="mean")
            # Rank 0's figure, so that all keep the weights of the same step.
            held_out = trainer.strategy.broadcast(float(self.module.held_out_loss()))
        point = CurvePoint(step, float(shown), held_out)
        self.losses.clear()
        weights = {name: each.to("cpu", copy=True) for name, each in self.module.model.state_dict().items()}
        if folder := self.module.plan.checkpoints:
            checkpoint = Checkpoint(
                (point.step, point.loss, point.held_out_loss),
                weights,
                trainer.optimizers[0].state_dict(),
                trainer.lr_scheduler_configs[0].scheduler.state_dict(),
                torch.get_rng_state(),
                self.module.memory(),
            )
            save_checkpoint(folder, self.module.rank, len(self.course.curve), checkpoint)
        self.course.curve.append(point)
        self.course.weights.append(weights)
        if self.progress:
            self.progress(point, steps)


class _KeepSigterm(lightning.Callback):
    """Gives SIGTERM back to the process. Lightning would answer it by exiting with the status 0."""

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: lightning.Trainer, _: Any) -> None:
        if self.handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self.handler)
            if trainer.received_sigterm:
                signal.raise_signal(signal.SIGTERM)


def choose_accelerator(wanted: Accelerator) -> str:
    if wanted == "gpu" and not torch.cuda.is_available():
        raise InputError(
            "params.yaml asks for `accelerator: gpu`, but PyTorch finds no CUDA device. Set it to auto."
        )
    return "cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu"


def side_by_side(devices: int) -> Mapper:
    """How a stage trains several models: on a core each, unless each has a GPU or processes of its own."""
    return in_turn if devices > 1 or torch.cuda.is_available() else in_forks


def train_module(module: TrainingModule, batches: Batches, progress: Progress) -> Course:
    """Train `module.model` in place, and leave it on the CPU with the weights of the `best_point`."""
    plan, accelerator = module.plan, choose_accelerator(module.plan.accelerator)
    saved = load_checkpoints(plan.checkpoints, plan.devices)
    own = partial(_fit, module, batches, accelerator, saved, progress, 0)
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
            partial(_fit, module, batches, accelerator, saved, None),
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
        if plan.checkpoints:  # or the next try would only repeat this one
            shutil.rmtree(plan.checkpoints, ignore_errors=True)
        raise SoftgateError(
            "The training processes ended with different weights. Use devices of one kind, or set `devices` to 1."
        ) from error
    module.model.cpu().load_state_dict(kept.weights[best])
    return kept


def _check_devices(plan: TrainingPlan, accelerator: str) -> None:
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


def _fit(
    module: TrainingModule,
    batches: Batches,
    accelerator: str,
    saved: Sequence[Sequence[Checkpoint]],
    progress: Progress | None,
    rank: int,
) -> Course:
    module.take_rank(rank)
    watch, devices = _RecordCourse(module, progress, saved[rank]), module.plan.devices
    if watch.last:
        module.model.load_state_dict(watch.last.weights)
        module.recall(watch.last.memory)
        torch.set_rng_state(watch.last.random)
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"lightning\.")
        # Even with no step left, since making it sets PyTorch's deterministic mode for what follows.
        trainer = lightning.Trainer(
            accelerator=accelerator,
            devices=devices,
            strategy=DDPStrategy() if devices > 1 else "auto",
            plugins=[RankEnvironment(rank)],
            default_root_dir=os.devnull,  # under Slurm, Lightning would resume any hpc_ckpt file that it finds there
            use_distributed_sampler=False,
            max_steps=module.plan.steps - watch.done,
            gradient_clip_val=1.0,
            deterministic="warn",
            callbacks=[_KeepSigterm(), watch],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        if watch.done < module.plan.steps:
            source = batches() if callable(batches) else batches
            trainer.fit(module, module.batches_after(watch.done, source) if watch.done else source)
    return watch.course


class StreamModule(TrainingModule):
    """Trains `model`, of which `backbone` is a part or the whole. The fold may hold nothing out."""

    def __init__(
        self,
        model: nn.Module,
        backbone: Backbone,
        linear: LinearModel,
        fold: Fold,
        plan: TrainingPlan,
        seed: int,
    ) -> None:
        super().__init__(model, plan)
        self.backbone, self.linear, self.fold, self.seed = backbone, linear, fold, seed
        self.generator = torch.Generator().manual_seed(seed)
        self._checking = sample_chunks(linear, fold.held_out, _CHECKING_TICKS, seed) if fold.held_out else []
        self._carried: Tensor | None = None

    def take_rank(self, rank: int) -> None:
        super().take_rank(rank)
        if rank:
            self.generator.manual_seed(self.own_seed(self.seed))

    def memory(self) -> dict[str, Any]:
        return {"generator": self.generator.get_state(), "carried": self._carried}

    def recall(self, memory: dict[str, Any]) -> None:
        self.generator.set_state(memory["generator"])
        self._carried = memory["carried"]

    def encode(self, chunk: Chunk) -> Encoded:
        carried = None if self._carried is None else self._carried.to(self.device)
        ticks, self._carried = encode(self.backbone, chunk, carried)
        return ticks

    def joint_rows(self, ticks: Encoded) -> Tensor:
        """Neighbouring ticks say much the same of the joint distribution, so it gets a few with many readings."""
        chances = ticks.present.sum(-1).cpu() + 1e-6
        count = min(self.own_share(_JOINT_TICKS), len(chances))
        return torch.multinomial(chances, count, generator=self.generator).to(self.device)

    def joint_loss(self, features: Tensor, spread: Spread, ticks: Encoded, targets: Tensor) -> Tensor:
        """The correlation loss of `targets` (..., ticks, S). It trains the loadings alone."""
        loadings = self.backbone.loadings(features.detach(), ticks.age)
        return correlation_loss(loadings, spread.deviate(targets).detach(), ticks.present).mean()

    def held_out_loss(self) -> Tensor:
        """The loss after widening, so that overconfidence which calibration will correct does not count."""
        if not self._checking:
            return super().held_out_loss()
        backbone, ticks = self.backbone, encode_all(self.backbone, self._checking)
        misses = measure_misses(backbone, ticks, sum(map(len, self.fold.held_out)))
        backbone.widening.copy_(torch.from_numpy(widening_for([misses], len(self.linear.error) - 1)))
        spread = backbone.spread(backbone.features(ticks.inputs, ticks.state), ticks.age)
        backbone.widening.fill_(1.0)
        return reading_loss(backbone, spread, ticks)

    def run(self, batch_ticks: int, progress: Progress) -> Course:
        return train_module(self, partial(self._batches, batch_ticks), progress)

    def _batches(self, batch_ticks: int) -> Iterator[Chunk]:
        length, fitting = chunk_length(self.linear), self.fold.fitting
        streams = min(max(batch_ticks // length, 1), max(_FEWEST_STREAMS, sum(map(len, fitting)) // length))
        return chunks(self.linear, fitting, self.own_share(streams), length, self.own_seed(self.seed))
