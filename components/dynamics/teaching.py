"""Training the teacher."""

import math

import torch
from torch import Tensor

from softgate.components.dynamics.holdout import choose_horizon, divide
from softgate.components.dynamics.lessons import StreamLesson
from softgate.components.dynamics.linear import fit_prior
from softgate.components.dynamics.objective import reading_loss, sensor_mean
from softgate.components.dynamics.settings import ModelSettings, TeacherSettings
from softgate.components.dynamics.streams import Chunk
from softgate.components.dynamics.teacher import Teacher
from softgate.components.dynamics.threads import one_thread
from softgate.components.dynamics.training import CurvePoint, Plan, Progress
from softgate.components.logs.episodes import Corpus

_FLOW_WEIGHT = 0.5
_STEPS, _DECAY = (200, 8000), (0.05, 2.0)
_LONG_RUN = 2500  # steps


def _plan(settings: TeacherSettings, ticks: int) -> Plan:
    """More data supports more steps, and needs less to hold the weights back.

    Muon's steps never shrink, so the weights wander as the root of their number, until the GRU turns chaotic. A long
    run therefore takes smaller steps, and keeps some decay.
    """
    steps = settings.steps or min(max(round(26 * math.cbrt(ticks)), _STEPS[0]), _STEPS[1])
    decay = min(max(10_000 / ticks, _DECAY[0]), _DECAY[1])
    rate = settings.learning_rate * min(math.sqrt(_LONG_RUN / steps), 1.0)
    decay = decay if settings.weight_decay is None else settings.weight_decay
    return Plan(steps, rate, decay, settings.accelerator, settings.devices, settings.strategy)


class _TeacherLesson(StreamLesson):
    model: Teacher

    def training_step(self, chunk: Chunk) -> dict[str, Tensor]:
        ticks = self.encode(chunk)
        features = self.backbone.features(ticks.inputs, ticks.state)
        spread = self.backbone.spread(features, ticks.age)
        fit = reading_loss(self.backbone, spread, ticks)
        rows = self.flow_rows(ticks)
        residual = ((ticks.target - spread.centre) / spread.scale).detach()[rows]
        errors = self.model.flow.loss(residual, features[rows], ticks.present[rows], self.generator)
        return {"loss": fit + _FLOW_WEIGHT * sensor_mean(errors, ticks.present[rows]), "shown": fit.detach()}


def train_teacher(
    corpus: Corpus, model: ModelSettings, settings: TeacherSettings, seed: int, progress: Progress
) -> tuple[Teacher, list[CurvePoint]]:
    horizon = choose_horizon(corpus, model.horizon_s)
    division = divide(corpus, horizon)
    prior = fit_prior(corpus, division, horizon, model.history_s, seed)
    with one_thread():
        torch.manual_seed(seed)
        teacher = Teacher(prior, model.hidden, model.width, settings.flow_steps)
        lesson = _TeacherLesson(
            teacher, teacher.backbone, prior, division, _plan(settings, corpus.ticks), seed
        )
        return teacher, lesson.run(settings.batch_ticks, progress)
