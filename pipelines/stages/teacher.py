"""Train the flow-matching model on the training part."""

from softgate.components.dynamics.teaching import train_teacher
from softgate.components.dynamics.training import CurvePoint, Plan, choose_accelerator
from softgate.components.dynamics.warm_start import tune
from softgate.components.logs.store import load_corpus
from softgate.pipelines.field.starting import starting_bundle
from softgate.pipelines.tables import progress_printer, write_table
from softgate.pipelines.workspace import Workspace


def run(workspace: Workspace) -> None:
    settings, corpus = workspace.settings, load_corpus(workspace.part("train"))
    device = choose_accelerator(settings.teacher.accelerator)
    print(f"training on {corpus.duration_s:.0f} s of logs ({device})", flush=True)
    own, field = settings.teacher, settings.field
    if field.start_from:
        print(f"tuning bundle {field.start_from[:12]} on the energy score", flush=True)
        plan = Plan(field.steps, field.learning_rate, 0.0, own.accelerator, own.devices, own.strategy)
        start = starting_bundle(workspace, field.start_from).model
        teacher, curve = tune(start, corpus, plan, own, settings.seed, progress_printer())
    else:
        teacher, curve = train_teacher(corpus, settings.model, own, settings.seed, progress_printer())
    teacher.save(workspace.teacher)
    write_table(workspace.curve("teacher"), CurvePoint._fields, curve)
