"""Distil the teacher into the one-step model."""

from softgate.components.dynamics.envelope import with_coverage
from softgate.components.dynamics.networks.teacher import Teacher
from softgate.components.dynamics.training.student import distil
from softgate.components.dynamics.training.trainer import CurvePoint
from softgate.components.logs.store import load_corpus
from softgate.edge.model.student import Model
from softgate.pipelines.artifacts.checkpoints import checkpoints_of
from softgate.pipelines.artifacts.progress import training_progress
from softgate.pipelines.artifacts.tables import write_table
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    settings, corpus = workspace.settings, load_corpus(workspace.subset("train"))
    teacher = Teacher.load(workspace.teacher)
    curve: list[CurvePoint] = []
    with checkpoints_of(workspace, "student") as kept:
        if settings.field.start_from:
            print("the fine-tuned network is the student")
            student = Model(
                corpus.sensors, corpus.commands, corpus.rate_hz, teacher.linear, teacher.backbone.to_network()
            )
        else:
            with training_progress() as progress:
                student, curve = distil(teacher, corpus, settings.student, settings.seed, progress, kept)
        with_coverage(student, corpus).save(workspace.student)
        write_table(workspace.curve("student"), CurvePoint._fields[:2], [point[:2] for point in curve])
