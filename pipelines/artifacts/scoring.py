"""Scoring the candidate, for both the validation and the sealed benchmark."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from threadpoolctl import threadpool_limits

from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.benchmark.certification.evaluate import Benchmark
from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.components.benchmark.held_out import HeldOut
from softgate.components.benchmark.tares import tared
from softgate.components.benchmark.wear.evaluate import measure_wear
from softgate.components.benchmark.wear.results import WearCard
from softgate.components.dynamics.networks.teacher import Teacher
from softgate.components.field.drift import drift_of_folds
from softgate.components.logs.store import load_corpus
from softgate.components.twin.fit_file import FitFile
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Gate
from softgate.pipelines.artifacts.augmenter import augmenter_of
from softgate.pipelines.artifacts.folds import FoldGates, cross_validation
from softgate.pipelines.workspace.paths import Workspace


def _gate(bundle: Bundle) -> Gate:
    """A gate to measure: without the temperature, which would hide a poor model, and with no claim withdrawn."""
    return Gate(replace(bundle, thresholds=replace(bundle.thresholds, withdrawn=())), recalibrate=False)


def score(workspace: Workspace, subset: str) -> Scorecard:
    """Score on the set `subset`, "validation" or "sealed". It writes nothing, so no stage sees a sealed score."""
    settings, bundle = workspace.settings, Bundle.load(workspace.bundle)
    training, worn_training = (
        load_corpus(workspace.subset("train")),
        load_worn_runs(workspace.degraded("train")),
    )
    logs = tared(bundle.model, load_corpus(workspace.subset(subset)), training.mountings, workspace.root)
    folds = FoldGates.load(workspace.folds("thresholds"), bundle) if subset == "validation" else None
    crossed = cross_validation(workspace, folds) if folds else []
    worn = () if folds else load_worn_runs(workspace.degraded(subset))
    held_out = [*crossed, HeldOut(_gate(bundle), training, logs, worn)]

    def score_wear() -> WearCard:
        own = [replace(each, gate=_gate(each.gate.engine.bundle)) for each in held_out]
        return measure_wear(
            _gate(bundle), augmenter_of(workspace), (training, worn_training), own, subset, settings.seed
        )

    with threadpool_limits(1), ThreadPoolExecutor(1) as pool:  # the two halves take a core each
        wear, teacher = pool.submit(score_wear), Teacher.load(workspace.teacher)
        bench = Benchmark(
            Gate(bundle, recalibrate=False), teacher, training, settings.benchmark, settings.seed
        )
        card = bench.score(held_out, subset, wear.result)
    if folds:
        drift = drift_of_folds(crossed, load_corpus(workspace.subset("reference")))
        card = replace(card, drift=drift, cross_fitted=folds.unit)
    scored = (episode for each in held_out for episode in each.logs.episodes)
    carried = filter(FitFile.load(workspace.calibration).carries, scored)
    return replace(card, carried_s=sum(map(len, carried)) / bundle.rate_hz)
