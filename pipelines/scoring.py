"""Scoring the candidate on one part of the split. The validation and the sealed benchmark both do it here."""

from softgate.components.benchmark.measuring import Bench
from softgate.components.benchmark.scorecard import Scorecard
from softgate.components.dynamics.teacher import Teacher
from softgate.components.logs.store import load_corpus
from softgate.edge.gate import Gate
from softgate.pipelines.workspace import Workspace


def score(workspace: Workspace, part: str) -> Scorecard:
    """`part` is validation or sealed. Nothing is written: a sealed score may reach no stage's output."""
    settings, gate = workspace.settings, Gate.load(workspace.bundle)
    training = load_corpus(workspace.part("train"))
    bench = Bench(gate, Teacher.load(workspace.teacher), training, settings.benchmark, settings.seed)
    return bench.score(load_corpus(workspace.part(part)), part)
