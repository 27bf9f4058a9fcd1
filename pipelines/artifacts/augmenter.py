"""Building the augmenter from a workspace's training logs, settings and fitted twin."""

from softgate.components.augmentation.augmenter import Augmenter, make_augmenter
from softgate.components.logs.store import load_corpus
from softgate.components.twin.fit_file import FitFile
from softgate.pipelines.workspace.paths import Workspace


def augmenter_of(workspace: Workspace) -> Augmenter:
    settings, fit = workspace.settings, FitFile.load(workspace.calibration).fit
    draws = fit.draws if fit and fit.simulator == settings.augment.twin else ()
    return make_augmenter(load_corpus(workspace.subset("train")), settings.wear, settings.augment, draws)
