"""A workspace's twin, for the stages and commands that use it."""

from dataclasses import replace

from softgate.components.augmentation.settings import limit_of
from softgate.components.logs.store import load_corpus
from softgate.components.twin.fit_file import FitFile
from softgate.components.twin.interface import Twin
from softgate.components.twin.loading.fitted import FittedTwin, fit_twin
from softgate.components.twin.loading.sources import digest_of
from softgate.components.twin.loading.verdict import Verdict, judge, load_verdict
from softgate.components.twin.loading.wear_check import StatedWear
from softgate.pipelines.workspace.paths import Workspace


def named_twin(workspace: Workspace) -> FittedTwin | None:
    """The twin in `params.yaml`, whether or not it fits the logs."""
    if (settings := workspace.settings.twin_named) is None:
        return None
    logs, fit = load_corpus(workspace.subset("train")), FitFile.load(workspace.calibration).fit
    return fit_twin(settings, logs, workspace.root, fit)


def stated_wear(workspace: Workspace, twin: Twin) -> StatedWear:
    wear = workspace.settings.wear
    limits = {each.kind: limit_of(wear.limits, each.kind, twin.rate_hz) for each in twin.faults}
    return StatedWear({name: part.command for name, part in wear.parts.items()}, limits)


def judge_twin(workspace: Workspace, fitted: FittedTwin) -> Verdict:
    logs, digest = load_corpus(workspace.subset("train")), digest_of(fitted.settings, workspace.root)
    return judge(fitted, logs, digest, stated_wear(workspace, fitted.twin))


def verdict_of(workspace: Workspace) -> Verdict | None:
    """What the `twin` stage found. None if there is no twin."""
    return load_verdict(workspace.twin_verdict)


def twin_of(workspace: Workspace) -> FittedTwin | None:
    """The twin, if there is one and it fits the training logs. One that no stage has judged as it is now is judged."""
    if (fitted := named_twin(workspace)) is None:
        return None
    verdict, number = verdict_of(workspace), fitted.fit.recalibration if fitted.fit else None
    if (
        verdict is None
        or verdict.digest != digest_of(fitted.settings, workspace.root)
        or verdict.recalibration != number
    ):
        verdict = judge_twin(workspace, fitted)
    if not verdict.fits:
        return None
    return fitted if verdict.recalibration else replace(fitted, fit=None)
