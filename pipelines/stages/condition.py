"""Teach the models what wear looks like, from the worn copies and any recorded degraded runs."""

from softgate.components.augmentation.copies import load_copies
from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.dynamics.conditioning import condition
from softgate.components.dynamics.fold_store import load_fold_models, save_fold_models
from softgate.components.dynamics.training import side_by_side
from softgate.edge.model import Model
from softgate.pipelines.tables import progress_printer
from softgate.pipelines.workspace import Workspace


def run(workspace: Workspace) -> None:
    settings, student = workspace.settings, Model.load(workspace.student)
    copies, recorded = load_copies(workspace.augmented), load_worn_runs(workspace.degraded("train"))
    folds, own = load_fold_models(workspace.folds("teacher")), settings.condition
    model, *folds = condition(
        student, folds, copies, recorded, own, settings.seed, progress_printer(), side_by_side(own.devices)
    )
    model.save(workspace.conditioned)
    save_fold_models(workspace.folds("condition"), folds)
