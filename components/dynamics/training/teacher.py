"""Training the teacher on all the logs, and beside it a network for each fold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from softgate.components.compute.workers import Mapper, in_turn
from softgate.components.dynamics.channels import choose_horizon, without_wild_values
from softgate.components.dynamics.envelope import with_coverage
from softgate.components.dynamics.folds import Fold, make_folds
from softgate.components.dynamics.linear import fit_linear_models
from softgate.components.dynamics.networks.backbone import Backbone, encode_all, sample_chunks
from softgate.components.dynamics.networks.teacher import Teacher
from softgate.components.dynamics.settings import ModelSettings, TeacherSettings
from softgate.components.dynamics.streams import Chunk
from softgate.components.dynamics.training.calibration import (
    coupling_for,
    coupling_losses,
    measure_misses,
    widening_for,
    with_more_data,
)
from softgate.components.dynamics.training.losses import reading_loss, sensor_mean
from softgate.components.dynamics.training.trainer import (
    Course,
    CurvePoint,
    Progress,
    StreamModule,
    TrainingPlan,
    best_point,
)
from softgate.components.dynamics.training.warm_start import Start, require_same_robot, tune
from softgate.components.logs.episodes import Corpus
from softgate.components.threads import one_thread
from softgate.edge.model.linear import LinearModel
from softgate.edge.model.student import Model

_FLOW_WEIGHT = 0.5
_STEPS, _DECAY = (200, 8000), (0.05, 2.0)
_LONG_RUN = 2500  # steps
_WIDENING_TICKS, _FEWEST_WIDENING_TICKS = 120_000, 5000


class TrainedTeacher(NamedTuple):
    teacher: Teacher
    fold_models: list[Model]
    """In the order of `make_folds`. Each is widened by the other folds' errors, so it never sees its held-out logs."""
    curve: list[CurvePoint]
    """The teacher's loss, beside the folds' on their held-out logs."""


def _plan(settings: TeacherSettings, ticks: int) -> TrainingPlan:
    """More data supports more steps, and needs less weight decay.

    Muon's steps never shrink, so the weights wander as the root of their number, until the GRU turns chaotic. A long
    run therefore takes smaller steps, and keeps some decay.
    """
    steps = settings.steps or min(max(round(26 * math.cbrt(ticks)), _STEPS[0]), _STEPS[1])
    decay = min(max(10_000 / ticks, _DECAY[0]), _DECAY[1])
    rate = settings.learning_rate * min(math.sqrt(_LONG_RUN / steps), 1.0)
    decay = decay if settings.weight_decay is None else settings.weight_decay
    return TrainingPlan(steps, rate, decay, settings.accelerator, settings.devices, settings.strategy)


class _TeacherModule(StreamModule):
    """A fold's model is the backbone alone: nothing draws from its flow."""

    def training_step(self, chunk: Chunk) -> dict[str, Tensor]:
        ticks = self.encode(chunk)
        features = self.backbone.features(ticks.inputs, ticks.state)
        spread = self.backbone.spread(features, ticks.age)
        fit, rows = reading_loss(self.backbone, spread, ticks), self.joint_rows(ticks)
        features, spread, ticks = features[rows], spread.rows(rows), ticks.rows(rows)
        loss = fit + self.joint_loss(features, spread, ticks, ticks.target)
        if isinstance(self.model, Teacher):
            residual = ((ticks.target - spread.centre) / spread.scale).detach()
            errors = self.model.flow.loss(residual, features, ticks.present, self.generator)
            loss = loss + _FLOW_WEIGHT * sensor_mean(errors, ticks.present)
        return {"loss": loss, "shown": fit.detach()}


def _learn(
    model: Teacher | Backbone,
    linear: LinearModel,
    fold: Fold,
    batch_ticks: int,
    plan: TrainingPlan,
    seed: int,
    progress: Progress,
) -> Course:
    backbone = model.backbone if isinstance(model, Teacher) else model
    return _TeacherModule(model, backbone, linear, fold, plan, seed).run(batch_ticks, progress)


def _on_one_thread(job: Callable[[], Course]) -> Course:
    with one_thread():
        return job()


def _widen(
    shipped: Backbone,
    backbones: Sequence[Backbone],
    linears: Sequence[LinearModel],
    folds: Sequence[Fold],
    seed: int,
) -> None:
    """Calibrate the shipped network on all the folds' errors, and each fold's network on those of the others."""
    lengths, horizon = [sum(map(len, fold.held_out)) for fold in folds], len(linears[0].error) - 1
    counts = [max(_WIDENING_TICKS * length // sum(lengths), _FEWEST_WIDENING_TICKS) for length in lengths]
    held_out = [
        encode_all(backbone, sample_chunks(linear, fold.held_out, count, seed))
        for backbone, linear, fold, count in zip(backbones, linears, folds, counts, strict=True)
    ]
    misses = list(map(measure_misses, backbones, held_out, lengths))
    for own, backbone in enumerate(backbones):
        backbone.widening.copy_(torch.from_numpy(widening_for(misses[:own] + misses[own + 1 :], horizon)))
    share = 1 - float(np.square(lengths).sum() / np.square(sum(lengths)))
    shipped.widening.copy_(torch.from_numpy(with_more_data(widening_for(misses, horizon), share)))
    losses = list(map(coupling_losses, backbones, held_out))
    for own, backbone in enumerate([*backbones, shipped]):
        backbone.coupling.copy_(torch.from_numpy(coupling_for(losses[:own] + losses[own + 1 :])))


def train_teacher(
    corpus: Corpus,
    model: ModelSettings,
    settings: TeacherSettings,
    seed: int,
    progress: Progress,
    mapper: Mapper = in_turn,
    start: Start | None = None,
    checkpoints: Path | None = None,
) -> TrainedTeacher:
    """Train the teacher and the folds' networks. All keep the weights of the step with the best held-out loss.

    With a `start`, the teacher is tuned from it. The folds still learn from scratch, since it has seen their logs.
    Each training goes on from what the same call has left in the folder `checkpoints`.
    """
    if start:
        require_same_robot(start.model, corpus)
    horizon = len(start.model.linear.error) - 1 if start else choose_horizon(corpus, model.horizon_s)
    corpus = without_wild_values(corpus)
    whole, folds, plan = Fold(corpus.episodes, ()), make_folds(corpus, horizon), _plan(settings, corpus.ticks)
    linear, *linears = fit_linear_models(corpus, folds, horizon, model.history_s, seed)
    torch.manual_seed(seed)
    if start:
        teacher = Teacher.around(start.model, settings.flow_steps)
        own_plan = start.plan.kept_in(checkpoints, "teacher")
        first = partial(tune, teacher, whole, own_plan, settings, seed, progress)
    else:
        teacher = Teacher(linear, model.hidden, model.width, settings.flow_steps)
        own_plan = plan.kept_in(checkpoints, "teacher")
        first = partial(_learn, teacher, linear, whole, settings.batch_ticks, own_plan, seed, progress)
    backbones = [Backbone(each, model.hidden, model.width) for each in linears]
    # A fold's batch is smaller as its logs are, so that it sees each row as often as the teacher does.
    batches = [round(settings.batch_ticks * sum(map(len, fold.fitting)) / corpus.ticks) for fold in folds]
    jobs = [
        partial(_learn, *each, plan.kept_in(checkpoints, f"fold-{index}"), seed, lambda *_: None)
        for index, each in enumerate(zip(backbones, linears, folds, batches, strict=True))
    ]
    own, *courses = mapper(_on_one_thread, [first, *jobs])
    losses = np.average(
        [[point.held_out_loss for point in course.curve] for course in courses],
        axis=0,
        weights=np.sqrt([sum(map(len, fold.held_out)) for fold in folds]),
    ).tolist()
    best = best_point(losses)
    teacher.load_state_dict(own.weights[-1 if start else best])
    for backbone, course in zip(backbones, courses, strict=True):
        backbone.load_state_dict(course.weights[best])
    with one_thread():
        _widen(teacher.backbone, backbones, linears, folds, seed)
    fold_models = [
        with_coverage(
            Model(corpus.sensors, corpus.commands, corpus.rate_hz, each, backbone.to_network()),
            replace(corpus, episodes=fold.fitting),
        )
        for each, backbone, fold in zip(linears, backbones, folds, strict=True)
    ]
    curve = (
        own.curve if start else [point._replace(held_out_loss=losses[i]) for i, point in enumerate(own.curve)]
    )
    return TrainedTeacher(teacher, fold_models, curve)
