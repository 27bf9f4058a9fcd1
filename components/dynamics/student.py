"""Distilling the teacher into a student that needs one step instead of forty.

The student keeps the teacher's GRU. Its head is fitted by likelihood to draws from the teacher and to the real
readings, so it learns the teacher's spread as well as its mean.
"""

import copy
from collections.abc import Iterator

import torch
from torch import Tensor

from softgate.components.dynamics.backbone import Backbone
from softgate.components.dynamics.encoding import Encoded, encode_all, sample_chunks
from softgate.components.dynamics.holdout import divide
from softgate.components.dynamics.objective import held_out_loss, reading_loss, sensor_mean, widen
from softgate.components.dynamics.settings import StudentSettings
from softgate.components.dynamics.teacher import Teacher
from softgate.components.dynamics.teaching import HELD_OUT_TICKS
from softgate.components.dynamics.threads import one_thread
from softgate.components.dynamics.training import CurvePoint, Lesson, Plan, Progress, teach
from softgate.components.logs.episodes import Corpus
from softgate.edge.model import Model

_POOL_TICKS = 120_000
_TEACHER_WEIGHT = 2.0


class _StudentLesson(Lesson):
    model: Backbone

    def __init__(self, student: Backbone, plan: Plan, held_out: Encoded, distinct_ticks: int) -> None:
        super().__init__(student, plan)
        self.held_out, self.distinct_ticks = held_out, distinct_ticks

    def training_step(self, batch: tuple[Encoded, Tensor]) -> dict[str, Tensor]:
        ticks, drawn = batch
        spread = self.model.spread(self.model.features(ticks.inputs, ticks.state), ticks.age)
        fit = reading_loss(self.model, spread, ticks)
        imitation = sensor_mean(spread.surprisal(drawn), ticks.present)
        return {"loss": fit + _TEACHER_WEIGHT * imitation, "shown": fit.detach()}

    def held_out_loss(self) -> Tensor:
        held_out = Encoded(*(each.to(self.device) for each in self.held_out))
        return held_out_loss(self.model, held_out, self.distinct_ticks)


def _batches(
    pool: Encoded, drawn: Tensor, size: int, generator: torch.Generator
) -> Iterator[tuple[Encoded, Tensor]]:
    while True:
        rows = torch.randint(len(drawn), (size,), generator=generator)
        yield pool.rows(rows), drawn[rows]


def distil(
    teacher: Teacher, corpus: Corpus, settings: StudentSettings, seed: int, progress: Progress
) -> tuple[Model, list[CurvePoint]]:
    """`corpus` is the one that the teacher trained on, so that the same tenth of it is held out."""
    prior = teacher.prior
    division = divide(corpus, len(prior.error) - 1)
    distinct_ticks = sum(map(len, division.held_out))
    with one_thread():
        generator = torch.Generator().manual_seed(seed)
        teacher = copy.deepcopy(teacher)
        teacher.backbone.widening.fill_(1.0)  # the draws must match the readings that they stand beside
        size = min(_POOL_TICKS, settings.steps * settings.batch_ticks)
        pool = encode_all(teacher.backbone, sample_chunks(prior, division.fitting, size, seed + 1))
        drawn = teacher.sample(pool, 1, generator)[0]

        student = teacher.backbone
        student.gru.requires_grad_(False)
        held_out = encode_all(student, sample_chunks(prior, division.held_out, HELD_OUT_TICKS, seed))
        plan = Plan(settings.steps, settings.learning_rate, 0.0, settings.accelerator)
        lesson = _StudentLesson(student, plan, held_out, distinct_ticks)
        curve = teach(lesson, _batches(pool, drawn, settings.batch_ticks, generator), progress)
        widen(student, held_out, distinct_ticks)
    return Model(corpus.sensors, corpus.commands, corpus.rate_hz, prior, student.to_network()), curve
