"""Export the candidate."""

from dataclasses import asdict, replace
from importlib.metadata import version

from softgate.components.dynamics.networks.export import export
from softgate.components.logs.store import load_corpus
from softgate.components.supervisor.learning.comparison import load_comparison
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    bundle, training = Bundle.load(workspace.fitted), load_corpus(workspace.subset("train"))
    if (comparison := load_comparison(workspace.supervisor)) and comparison.won:
        bundle = Bundle(bundle.model, replace(bundle.thresholds, policy=comparison.policy))
    graph, agreement = export(bundle.model, training)
    lineage = {
        "softgate": version("softgate"),
        "training_s": training.duration_s,
        "difference_from_pytorch": asdict(agreement),
    }
    bundle.save(workspace.bundle, graph, lineage)
