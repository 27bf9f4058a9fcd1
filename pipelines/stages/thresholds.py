"""Fit the gate's thresholds on the calibration part, and try out what it says of known wear."""

from softgate.components.augmentation.augmenter import make_augmenter
from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.logs.store import load_corpus
from softgate.components.supervisor.claims import with_claims
from softgate.components.supervisor.fitting import fit_thresholds
from softgate.edge.atomic import write_json
from softgate.edge.bundle import Bundle
from softgate.edge.model import Model
from softgate.pipelines.workspace import Workspace


def run(workspace: Workspace) -> None:
    settings, model = workspace.settings, Model.load(workspace.conditioned)
    training, calibration = (load_corpus(workspace.part(name)) for name in ("train", "calibration"))
    bundle = Bundle(model, fit_thresholds(model, calibration, settings.thresholds))
    augmenter = make_augmenter(training, settings.wear, settings.augment)
    recorded = load_worn_runs(workspace.degraded("calibration"))
    write_json(
        workspace.thresholds, with_claims(bundle, augmenter, calibration, recorded, settings.seed).to_json()
    )
