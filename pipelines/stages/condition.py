"""Teach the models what wear looks like, from the worn copies and any recorded degraded runs."""

from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.augmentation.samples import load_copies
from softgate.components.dynamics.folds import load_fold_models, save_fold_models
from softgate.components.dynamics.training.trainer import side_by_side
from softgate.components.dynamics.training.wear import condition
from softgate.edge.model.student import Model
from softgate.pipelines.artifacts.checkpoints import checkpoints_of
from softgate.pipelines.artifacts.progress import training_progress
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    settings, student = workspace.settings, Model.load(workspace.student)
    copies, recorded = load_copies(workspace.augmented), load_worn_runs(workspace.degraded("train"))
    folds, own = load_fold_models(workspace.folds("teacher")), settings.condition
    with checkpoints_of(workspace, "condition") as kept, training_progress() as progress:
        model, *folds = condition(
            student, folds, copies, recorded, own, settings.seed, progress, side_by_side(own.devices), kept
        )
        model.save(workspace.conditioned)
        save_fold_models(workspace.folds("condition"), folds)
