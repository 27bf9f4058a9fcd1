"""Train the flow-matching model on all the training logs, and a network for each fold."""

from softgate.components.dynamics.folds import save_fold_models
from softgate.components.dynamics.training.teacher import train_teacher
from softgate.components.dynamics.training.trainer import (
    CurvePoint,
    TrainingPlan,
    choose_accelerator,
    side_by_side,
)
from softgate.components.dynamics.training.warm_start import Start
from softgate.components.logs.store import load_corpus
from softgate.components.supervisor.blocks import require_enough_blocks
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.artifacts.checkpoints import checkpoints_of
from softgate.pipelines.artifacts.progress import training_progress
from softgate.pipelines.artifacts.tables import write_table
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    settings, corpus = workspace.settings, load_corpus(workspace.subset("train"))
    own, field, start = settings.teacher, settings.field, None
    require_enough_blocks(corpus)
    print(
        f"training on {corpus.duration_s:.0f} s of logs ({choose_accelerator(own.accelerator)}), and on each fold",
        flush=True,
    )
    if field.start_from:
        print(f"tuning bundle {field.start_from[:12]} on the energy score", flush=True)
        plan = TrainingPlan(field.steps, field.learning_rate, 0.0, own.accelerator, own.devices, own.strategy)
        start = Start(starting_bundle(workspace, field.start_from).model, plan)
    with checkpoints_of(workspace, "teacher") as kept, training_progress() as progress:
        trained = train_teacher(
            corpus, settings.model, own, settings.seed, progress, side_by_side(own.devices), start, kept
        )
        trained.teacher.save(workspace.teacher)
        save_fold_models(workspace.folds("teacher"), trained.fold_models)
        write_table(workspace.curve("teacher"), CurvePoint._fields, trained.curve)


def starting_bundle(workspace: Workspace, digest: str) -> Bundle:
    """The release with this digest. The digest fixes the content, so a stage needs no other dependency on it."""
    for folder in sorted(workspace.releases.glob(f"*-{digest[:12]}*")):
        if (bundle := Bundle.load(folder)).digest.startswith(digest):
            return bundle
    raise InputError(
        f"params.yaml, field.start_from: {workspace.releases} holds no bundle with the digest {digest}. "
        "`softgate status` shows the champion's. Correct it, copy that release's folder here, or set it to null."
    )
