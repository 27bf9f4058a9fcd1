"""Training that starts from a bundle, with the benchmark's energy score as its objective.

A bundle holds the student alone. So its network is tuned first, and a new flow is then fitted around it to make the
teacher that the benchmark compares it with.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from softgate.components.dynamics.folds import Fold
from softgate.components.dynamics.networks.backbone import Encoded, Spread, look_up
from softgate.components.dynamics.networks.teacher import Teacher
from softgate.components.dynamics.settings import TeacherSettings
from softgate.components.dynamics.streams import Chunk
from softgate.components.dynamics.training.losses import sensor_mean
from softgate.components.dynamics.training.trainer import Course, Progress, StreamModule, TrainingPlan
from softgate.components.logs.episodes import Corpus
from softgate.edge.errors import InputError
from softgate.edge.model.student import Model

_PAIRS = 4


class Start(NamedTuple):
    """A trained model to fine-tune, in place of training from scratch."""

    model: Model
    plan: TrainingPlan
    """The plan of the fine-tuning."""


def energy_loss(spread: Spread, ticks: Encoded, error: Tensor, generator: torch.Generator) -> Tensor:
    """E|X − y| − ½ E|X − X′| in standard deviations, unbiased. `error` (horizon + 1, S) is the linear model's.

    Each tick is weighed by the inverse of its typical error, so that the next step counts as much as a far one. That
    weight does not depend on the reading, so the score stays proper.
    """
    unit = look_up(error, ticks.age) * ticks.present
    freedom = spread.freedom.detach().cpu().double().numpy()
    rng = np.random.default_rng(int(torch.randint(2**31, (), generator=generator)))
    noise = torch.from_numpy(rng.standard_t(freedom, (2, _PAIRS, *freedom.shape))).to(unit)
    misses = unit * (spread.centre + spread.scale * noise - ticks.target)
    scores = misses.norm(dim=-1).mean((0, 1)) - 0.5 * (misses[0] - misses[1]).norm(dim=-1).mean(0)
    return (scores / unit.norm(dim=-1).clamp(min=1e-12)).sum() / ticks.present.any(-1).sum().clamp(min=1)


class _EnergyModule(StreamModule):
    def training_step(self, chunk: Chunk) -> dict[str, Tensor]:
        ticks = self.encode(chunk)
        spread = self.backbone.spread(self.backbone.features(ticks.inputs, ticks.state), ticks.age)
        loss = energy_loss(
            spread, ticks, torch.from_numpy(self.linear.error).to(ticks.target), self.generator
        )
        return {"loss": loss, "shown": loss.detach()}


class _JointModule(StreamModule):
    model: Teacher

    def training_step(self, chunk: Chunk) -> dict[str, Tensor]:
        ticks = self.encode(chunk)
        ticks = ticks.rows(self.joint_rows(ticks))
        features = self.backbone.features(ticks.inputs, ticks.state)
        spread = self.backbone.spread(features, ticks.age)
        errors = self.model.flow.loss(
            (ticks.target - spread.centre) / spread.scale, features, ticks.present, self.generator
        )
        loss = sensor_mean(errors, ticks.present) + self.joint_loss(features, spread, ticks, ticks.target)
        return {"loss": loss, "shown": loss.detach()}


def require_same_robot(start: Model, corpus: Corpus) -> None:
    theirs, ours = ((each.sensors, each.commands, each.rate_hz) for each in (start, corpus))
    if start.zero and corpus.zero and start.zero != corpus.zero:
        raise InputError(
            "params.yaml, field.start_from: that bundle's poses are measured from a mounting whose logs have left "
            "data/. Set it to null, to train from scratch."
        )
    if theirs != ours:
        raise InputError(
            f"params.yaml, field.start_from: that bundle has the sensors, commands and rate {theirs}, and the logs "
            f"have {ours}. Set it to null, to train from scratch."
        )


def tune(
    teacher: Teacher, logs: Fold, plan: TrainingPlan, settings: TeacherSettings, seed: int, progress: Progress
) -> Course:
    """The teacher's backbone becomes the tuned student. The curve is of the energy score."""
    backbone, linear = teacher.backbone, teacher.linear
    joint = backbone.loading_weights, backbone.loading_bias
    for weights in (backbone.tails, *joint):  # the draws carry no gradient to them
        weights.requires_grad_(False)
    tuned = _EnergyModule(backbone, backbone, linear, logs, plan, seed).run(settings.batch_ticks, progress)
    backbone.requires_grad_(False)
    for weights in joint:
        weights.requires_grad_(True)
    plan = plan._replace(steps=2 * plan.steps, learning_rate=settings.learning_rate)
    plan = plan.kept_in(plan.checkpoints, "flow")
    whole = _JointModule(teacher, backbone, linear, logs, plan, seed).run(
        settings.batch_ticks, lambda *_: None
    )
    return Course(tuned.curve, whole.weights)
