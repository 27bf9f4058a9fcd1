"""Distilling the teacher into a student that needs one step instead of forty.

The student keeps the teacher's GRU. Its head is fitted by likelihood to draws from the teacher and to the real
readings, so it learns the teacher's spread as well as its mean.
"""

import copy

from torch import Tensor

from softgate.components.dynamics.backbone import Spread
from softgate.components.dynamics.holdout import Division, divide
from softgate.components.dynamics.lessons import StreamLesson
from softgate.components.dynamics.objective import reading_loss, sensor_mean
from softgate.components.dynamics.settings import StudentSettings
from softgate.components.dynamics.streams import Chunk
from softgate.components.dynamics.teacher import Teacher
from softgate.components.dynamics.threads import one_thread
from softgate.components.dynamics.training import CurvePoint, Plan, Progress
from softgate.components.logs.episodes import Corpus
from softgate.edge.model import Model

_TEACHER_WEIGHT = 2.0
_DRAWS = 2


class _StudentLesson(StreamLesson):
    def __init__(self, teacher: Teacher, division: Division, plan: Plan, seed: int) -> None:
        teacher = copy.deepcopy(teacher)
        teacher.backbone.widening.fill_(1.0)  # the draws must match the readings that they stand beside
        student = copy.deepcopy(teacher.backbone)
        student.gru.requires_grad_(False)
        super().__init__(student, student, teacher.prior, division, plan, seed)
        self.teacher = teacher.requires_grad_(False)

    def training_step(self, chunk: Chunk) -> dict[str, Tensor]:
        ticks = self.encode(chunk)
        spread = self.backbone.spread(self.backbone.features(ticks.inputs, ticks.state), ticks.age)
        fit = reading_loss(self.backbone, spread, ticks)
        rows = self.flow_rows(ticks)
        drawn = self.teacher.sample(ticks.rows(rows), _DRAWS, self.generator)
        surprisal = Spread(*(each[rows] for each in spread)).surprisal(drawn).mean(0)
        return {
            "loss": fit + _TEACHER_WEIGHT * sensor_mean(surprisal, ticks.present[rows]),
            "shown": fit.detach(),
        }


def distil(
    teacher: Teacher, corpus: Corpus, settings: StudentSettings, seed: int, progress: Progress
) -> tuple[Model, list[CurvePoint]]:
    """`corpus` is the one that the teacher trained on, so that the same tenth of it is held out."""
    plan = Plan(
        settings.steps, settings.learning_rate, 0.0, settings.accelerator, settings.devices, settings.strategy
    )
    with one_thread():
        lesson = _StudentLesson(teacher, divide(corpus, len(teacher.prior.error) - 1), plan, seed)
        curve = lesson.run(settings.batch_ticks, progress)
    return Model(
        corpus.sensors, corpus.commands, corpus.rate_hz, teacher.prior, lesson.backbone.to_network()
    ), curve
