"""Fit the gate's thresholds on the folds, test its diagnoses of known wear, and search other thresholds."""

from dataclasses import replace

from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.augmentation.worn_runs import split_worn_runs
from softgate.components.benchmark.wear.checks import whatif_checks
from softgate.components.benchmark.wear.evaluate import measure_whatif
from softgate.components.dynamics.folds import load_fold_models
from softgate.components.logs.ingest.mountings import lack_of_mountings
from softgate.components.logs.store import load_corpus
from softgate.components.supervisor.limits.claims import measure_claims
from softgate.components.supervisor.limits.patterns import with_patterns
from softgate.components.supervisor.limits.thresholds import cross_fit, fold_logs
from softgate.components.supervisor.search.choose import pose, search
from softgate.components.supervisor.search.trade_off import save_trade_off
from softgate.edge.capabilities import WHAT_IF
from softgate.edge.model.student import Model
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.artifacts.augmenter import augmenter_of
from softgate.pipelines.artifacts.folds import FoldGates, only_familiar, with_logs
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    settings, model = workspace.settings, Model.load(workspace.conditioned)
    corpus = load_corpus(workspace.subset("train"))
    if warning := lack_of_mountings(corpus):
        print(f"Warning: {warning}")
    models = load_fold_models(workspace.folds("condition"))
    recorded = load_worn_runs(workspace.degraded("train"))
    logs = fold_logs(corpus, models, workspace.artifacts)
    bundle, folds = cross_fit(model, corpus, models, logs, settings.thresholds)
    folds = [
        with_patterns(each, own)
        for each, (own, _) in zip(folds, split_worn_runs(recorded, len(folds)), strict=True)
    ]
    held_out, augmenter = with_logs(workspace, folds, logs), augmenter_of(workspace)
    FoldGates.of(held_out, logs[0].unit, bundle.thresholds.trust).save(workspace.folds("thresholds"))
    held_out, bundle = only_familiar(held_out), with_patterns(bundle, recorded)
    thresholds = replace(bundle.thresholds, claims=measure_claims(held_out, augmenter, settings.seed))
    found = None
    if augmenter.faults:
        scored = replace(
            corpus, episodes=tuple(episode for each in held_out for episode in each.logs.episodes)
        )
        whatif = whatif_checks(
            measure_whatif(bundle, augmenter, scored, "validation", settings.seed), settings.release.wear
        )
        if any(check.outcome == "failed" for check in whatif):
            print("what-if forecasts fail their checks, and are withdrawn")
            thresholds = replace(thresholds, withdrawn=(WHAT_IF,))
        problem = pose(Bundle(model, thresholds), augmenter, held_out, settings.search, settings.seed)
        thresholds, found = search(problem, settings.search, settings.seed)
        if found.shipped and not found.shipped.within:
            print(
                "the thresholds do not keep to the limits under `search`: the report shows what is possible"
            )
    Bundle(model, thresholds).save(workspace.fitted)
    save_trade_off(workspace.search, found)
