"""Fit the gate's thresholds on the calibration part, try out what it says of known wear, and search others."""

from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.field.remounting import tared
from softgate.components.logs.mountings import lack_of_mountings
from softgate.components.logs.store import load_corpus
from softgate.components.supervisor.claims import with_claims
from softgate.components.supervisor.fitting import fit_thresholds
from softgate.components.supervisor.search.choosing import pose, search
from softgate.components.supervisor.search.trade_off import save_trade_off
from softgate.edge.atomic import write_json
from softgate.edge.bundle import Bundle
from softgate.edge.model import Model
from softgate.pipelines.augmenting import augmenter_of
from softgate.pipelines.workspace import Workspace


def run(workspace: Workspace) -> None:
    settings, model = workspace.settings, Model.load(workspace.conditioned)
    calibration = tared(model, load_corpus(workspace.part("calibration")), workspace.artifacts)
    if warning := lack_of_mountings(load_corpus(workspace.part("train")), calibration):
        print(f"Warning: {warning}")
    bundle = Bundle(model, fit_thresholds(model, calibration, settings.thresholds))
    augmenter = augmenter_of(workspace)
    recorded = load_worn_runs(workspace.degraded("calibration"))
    bundle = Bundle(model, with_claims(bundle, augmenter, calibration, recorded, settings.seed))
    thresholds, found = bundle.thresholds, None
    if augmenter.faults:
        problem = pose(bundle, augmenter, calibration, settings.search, settings.seed)
        thresholds, found = search(problem, settings.search, settings.seed)
        if found.shipped and not found.shipped.within:
            print(
                "the thresholds do not keep to the limits under `search`: the report shows what is possible"
            )
    write_json(workspace.thresholds, thresholds.to_json())
    save_trade_off(workspace.search, found)
