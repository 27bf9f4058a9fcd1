"""Export the candidate."""

import json
from dataclasses import asdict
from importlib.metadata import version

from softgate.components.dynamics.export import export
from softgate.components.logs.store import load_corpus
from softgate.components.supervisor.learning.contest import load_contest
from softgate.edge.bundle import Bundle
from softgate.edge.model import Model
from softgate.edge.thresholds import Thresholds
from softgate.pipelines.workspace import Workspace


def run(workspace: Workspace) -> None:
    model, calibration = Model.load(workspace.conditioned), load_corpus(workspace.part("calibration"))
    thresholds = Thresholds.from_json(json.loads(workspace.thresholds.read_text(encoding="utf-8")))
    if (contest := load_contest(workspace.supervisor)) and contest.won:
        thresholds = contest.thresholds
    graph, agreement = export(model, calibration)
    lineage = {
        "softgate": version("softgate"),
        "calibration_s": calibration.duration_s,
        "difference_from_pytorch": asdict(agreement),
    }
    Bundle(model, thresholds).save(workspace.bundle, graph, lineage)
