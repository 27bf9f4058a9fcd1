"""Fit the gate's thresholds on the calibration part."""

from softgate.components.logs.store import load_corpus
from softgate.components.supervisor.fitting import fit_thresholds
from softgate.edge.atomic import write_json
from softgate.edge.model import Model
from softgate.pipelines.workspace import Workspace


def run(workspace: Workspace) -> None:
    calibration = load_corpus(workspace.part("calibration"))
    thresholds = fit_thresholds(Model.load(workspace.student), calibration, workspace.settings.thresholds)
    write_json(workspace.thresholds, thresholds.to_json())
