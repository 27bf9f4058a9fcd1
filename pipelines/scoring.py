"""Scoring the candidate on one part of the split. The validation and the sealed benchmark both do it here."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from threadpoolctl import threadpool_limits

from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.benchmark.measuring import Bench
from softgate.components.benchmark.scorecard import Scorecard
from softgate.components.benchmark.wear.card import WearCard
from softgate.components.benchmark.wear.measuring import Logs, measure_wear
from softgate.components.dynamics.teacher import Teacher
from softgate.components.field.drift import measure_drift
from softgate.components.field.remounting import tared
from softgate.components.logs.store import load_corpus
from softgate.components.twin.calibration import Calibration
from softgate.edge.bundle import Bundle
from softgate.edge.gate import Gate
from softgate.pipelines.augmenting import augmenter_of
from softgate.pipelines.workspace import Workspace


def score(workspace: Workspace, part: str) -> Scorecard:
    """`part` is validation or sealed. Nothing is written: a sealed score may reach no stage's output."""
    settings, bundle = workspace.settings, Bundle.load(workspace.bundle)
    training, scored = (
        Logs(name, load_corpus(workspace.part(name)), load_worn_runs(workspace.degraded(name)))
        for name in ("train", part)
    )
    scored = replace(scored, healthy=tared(bundle.model, scored.healthy, workspace.root))
    gate, worn_gate = (
        Gate(bundle, recalibrate=False) for _ in range(2)
    )  # or it would cover for a poor model
    budget = bundle.thresholds.false_alarms_per_hour

    def score_wear() -> WearCard:
        augmenter = augmenter_of(workspace)
        return measure_wear(worn_gate, augmenter, training, scored, budget, settings.seed)

    with threadpool_limits(1), ThreadPoolExecutor(1) as pool:  # the two halves take a core each
        wear, teacher = pool.submit(score_wear), Teacher.load(workspace.teacher)
        bench = Bench(gate, teacher, training.healthy, settings.benchmark, settings.seed)
        card = bench.score(scored.healthy, part, wear.result)
    carried = filter(Calibration.load(workspace.calibration).carries, scored.healthy.episodes)
    if part == "validation":
        reference = tared(bundle.model, load_corpus(workspace.part("reference")), workspace.root)
        card = replace(card, drift=measure_drift(bundle, reference))
    return replace(card, carried_s=sum(map(len, carried)) / bundle.rate_hz)
