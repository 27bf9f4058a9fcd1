"""Scoring the candidate on one part of the split. The validation and the sealed benchmark both do it here."""

from dataclasses import replace

from softgate.components.augmentation.augmenter import make_augmenter
from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.benchmark.measuring import Bench
from softgate.components.benchmark.scorecard import Scorecard
from softgate.components.benchmark.wear.measuring import Logs, measure_wear
from softgate.components.dynamics.teacher import Teacher
from softgate.components.logs.store import load_corpus
from softgate.edge.bundle import Bundle
from softgate.edge.gate import Gate
from softgate.pipelines.workspace import Workspace


def score(workspace: Workspace, part: str) -> Scorecard:
    """`part` is validation or sealed. Nothing is written: a sealed score may reach no stage's output."""
    settings, bundle = workspace.settings, Bundle.load(workspace.bundle)
    training, scored = (
        Logs(name, load_corpus(workspace.part(name)), load_worn_runs(workspace.degraded(name)))
        for name in ("train", part)
    )
    gate, teacher = Gate(bundle), Teacher.load(workspace.teacher)
    card = Bench(gate, teacher, training.healthy, settings.benchmark, settings.seed).score(
        scored.healthy, part
    )
    augmenter = make_augmenter(training.healthy, settings.wear, settings.augment)
    budget = bundle.thresholds.false_alarms_per_hour
    return replace(card, wear=measure_wear(gate, augmenter, training, scored, budget, settings.seed))
