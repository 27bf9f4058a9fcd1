"""Training the teacher."""

import math

import torch
from torch import Tensor

from softgate.components.dynamics.encoding import chunk_length, encode, encode_all, sample_chunks
from softgate.components.dynamics.holdout import choose_horizon, divide
from softgate.components.dynamics.linear import fit_prior
from softgate.components.dynamics.objective import held_out_loss, reading_loss, sensor_mean, widen
from softgate.components.dynamics.settings import ModelSettings, TeacherSettings
from softgate.components.dynamics.streams import Chunk, chunks
from softgate.components.dynamics.teacher import Teacher
from softgate.components.dynamics.threads import one_thread
from softgate.components.dynamics.training import CurvePoint, Lesson, Plan, Progress, teach
from softgate.components.logs.episodes import Corpus

HELD_OUT_TICKS = 40_000
_FLOW_TICKS = 512
_FLOW_WEIGHT = 0.5


def _plan(settings: TeacherSettings, ticks: int) -> Plan:
    """More data supports more steps, and needs less to hold the weights back."""
    steps = settings.steps or min(max(round(8 * math.sqrt(ticks)), 200), 15_000)
    decay = min(10_000 / ticks, 2.0) if settings.weight_decay is None else settings.weight_decay
    return Plan(steps, settings.learning_rate, decay, settings.accelerator)


class _TeacherLesson(Lesson):
    model: Teacher

    def __init__(
        self, teacher: Teacher, plan: Plan, held_out: list[Chunk], distinct_ticks: int, seed: int
    ) -> None:
        super().__init__(teacher, plan)
        self.held_out, self.distinct_ticks = held_out, distinct_ticks
        self.generator = torch.Generator().manual_seed(seed)
        self.carried: Tensor | None = None

    def training_step(self, chunk: Chunk) -> dict[str, Tensor]:
        backbone = self.model.backbone
        ticks, self.carried = encode(backbone, chunk, self.carried)
        features = backbone.features(ticks.inputs, ticks.state)
        spread = backbone.spread(features, ticks.age)
        fit = reading_loss(backbone, spread, ticks)

        # Neighbouring ticks teach the flow much the same, so it takes a few, and favours those with many readings.
        chances = ticks.present.sum(-1).cpu() + 1e-6
        rows = torch.multinomial(chances, min(_FLOW_TICKS, len(chances)), generator=self.generator).to(
            self.device
        )
        residual = ((ticks.target - spread.centre) / spread.scale).detach()[rows]
        errors = self.model.flow.loss(residual, features[rows], ticks.present[rows], self.generator)
        return {"loss": fit + _FLOW_WEIGHT * sensor_mean(errors, ticks.present[rows]), "shown": fit.detach()}

    def held_out_loss(self) -> Tensor:
        backbone = self.model.backbone
        return held_out_loss(backbone, encode_all(backbone, self.held_out), self.distinct_ticks)


def train_teacher(
    corpus: Corpus, model: ModelSettings, settings: TeacherSettings, seed: int, progress: Progress
) -> tuple[Teacher, list[CurvePoint]]:
    horizon = choose_horizon(corpus, model.horizon_s)
    division = divide(corpus, horizon)
    prior = fit_prior(corpus, division, horizon, model.history_s, seed)
    held_out = sample_chunks(prior, division.held_out, HELD_OUT_TICKS, seed)
    distinct_ticks, length = sum(map(len, division.held_out)), chunk_length(prior)
    with one_thread():
        torch.manual_seed(seed)
        teacher = Teacher(prior, model.hidden, model.width, settings.flow_steps)
        lesson = _TeacherLesson(teacher, _plan(settings, corpus.ticks), held_out, distinct_ticks, seed)
        streams = min(settings.batch_ticks // length, max(16, corpus.ticks // length))
        curve = teach(lesson, chunks(prior, division.fitting, streams, length, seed), progress)
        widen(teacher.backbone, encode_all(teacher.backbone, held_out), distinct_ticks)
    return teacher, curve
