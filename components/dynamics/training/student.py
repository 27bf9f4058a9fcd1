"""Distilling the teacher into a student that needs one step instead of forty.

The student keeps the teacher's GRU. Its head is fitted by likelihood to draws from the teacher and to the real
readings, so it learns the teacher's variance and correlations as well as its mean.
"""

import copy
from pathlib import Path

import torch
from torch import Tensor

from softgate.components.dynamics.channels import without_wild_values
from softgate.components.dynamics.folds import Fold
from softgate.components.dynamics.networks.teacher import Teacher
from softgate.components.dynamics.settings import StudentSettings
from softgate.components.dynamics.streams import Chunk
from softgate.components.dynamics.training.losses import reading_loss, sensor_mean
from softgate.components.dynamics.training.trainer import CurvePoint, Progress, StreamModule, TrainingPlan
from softgate.components.logs.episodes import Corpus
from softgate.components.threads import one_thread
from softgate.edge.model.student import Model

_TEACHER_WEIGHT = 2.0
_DRAWS = 2


class _StudentModule(StreamModule):
    def __init__(self, teacher: Teacher, logs: Fold, plan: TrainingPlan, seed: int) -> None:
        teacher = copy.deepcopy(teacher)
        teacher.backbone.widening.fill_(1.0)  # the draws must match the readings that they stand beside
        teacher.backbone.coupling.fill_(1.0)
        student = copy.deepcopy(teacher.backbone)
        student.gru.requires_grad_(False)
        super().__init__(student, student, teacher.linear, logs, plan, seed)
        self.teacher = teacher.requires_grad_(False)

    def training_step(self, chunk: Chunk) -> dict[str, Tensor]:
        ticks = self.encode(chunk)
        features = self.backbone.features(ticks.inputs, ticks.state)
        spread = self.backbone.spread(features, ticks.age)
        fit, rows = reading_loss(self.backbone, spread, ticks), self.joint_rows(ticks)
        features, spread, ticks = features[rows], spread.rows(rows), ticks.rows(rows)
        drawn = self.teacher.sample(ticks, _DRAWS, self.generator)
        taught = _TEACHER_WEIGHT * sensor_mean(spread.surprisal(drawn).mean(0), ticks.present)
        joint = self.joint_loss(features, spread, ticks, torch.cat([drawn, ticks.target[None]]))
        return {"loss": fit + taught + joint, "shown": fit.detach()}


def distil(
    teacher: Teacher,
    corpus: Corpus,
    settings: StudentSettings,
    seed: int,
    progress: Progress,
    checkpoints: Path | None = None,
) -> tuple[Model, list[CurvePoint]]:
    """Train the student on the teacher's own `corpus`. It keeps the teacher's widening and coupling."""
    plan = TrainingPlan(
        settings.steps, settings.learning_rate, 0.0, settings.accelerator, settings.devices, settings.strategy
    ).kept_in(checkpoints, "student")
    with one_thread():
        module = _StudentModule(teacher, Fold(without_wild_values(corpus).episodes, ()), plan, seed)
        curve = module.run(settings.batch_ticks, progress).curve
    module.backbone.widening.copy_(teacher.backbone.widening)
    module.backbone.coupling.copy_(teacher.backbone.coupling)
    network = module.backbone.to_network()
    return Model(corpus.sensors, corpus.commands, corpus.rate_hz, teacher.linear, network), curve
