"""Train the flow-matching model on the training part."""

from softgate.components.dynamics.teaching import train_teacher
from softgate.components.dynamics.training import CurvePoint, choose_accelerator
from softgate.components.logs.store import load_corpus
from softgate.pipelines.tables import progress_printer, write_table
from softgate.pipelines.workspace import Workspace


def run(workspace: Workspace) -> None:
    settings, corpus = workspace.settings, load_corpus(workspace.part("train"))
    device = choose_accelerator(settings.teacher.accelerator)
    print(f"training on {corpus.duration_s:.0f} s of logs ({device})", flush=True)
    teacher, curve = train_teacher(
        corpus, settings.model, settings.teacher, settings.seed, progress_printer()
    )
    teacher.save(workspace.teacher)
    write_table(workspace.curve("teacher"), CurvePoint._fields, curve)
