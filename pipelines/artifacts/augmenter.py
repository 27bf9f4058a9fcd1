"""Building the augmenter from a workspace's training logs, settings and fitted twin."""

from softgate.components.augmentation.augmenter import Augmenter, make_augmenter
from softgate.components.logs.store import load_corpus
from softgate.pipelines.artifacts.twin import twin_of
from softgate.pipelines.workspace.paths import Workspace


def augmenter_of(workspace: Workspace) -> Augmenter:
    return make_augmenter(load_corpus(workspace.subset("train")), workspace.settings.wear, twin_of(workspace))
