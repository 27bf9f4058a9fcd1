"""Teach the models what wear looks like, from the worn copies and any recorded degraded runs."""

from softgate.components.augmentation.copies import load_copies
from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.dynamics.conditioning import condition
from softgate.edge.model import Model
from softgate.pipelines.tables import progress_printer
from softgate.pipelines.workspace import Workspace


def run(workspace: Workspace) -> None:
    settings, student = workspace.settings, Model.load(workspace.student)
    copies, recorded = load_copies(workspace.augmented), load_worn_runs(workspace.degraded("train"))
    model = condition(student, copies, recorded, settings.condition, settings.seed, progress_printer())
    model.save(workspace.conditioned)
