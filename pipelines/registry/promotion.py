"""What a run does with its candidate."""

from dataclasses import dataclass
from typing import Literal

from softgate.pipelines.registry import champions
from softgate.pipelines.registry.aliases import mirror, version_for
from softgate.pipelines.registry.comparison import Comparison, compare_with_champion
from softgate.pipelines.registry.history import Challenger, History, is_refused, only_mover, record_sealed
from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.registry.mlflow_versions import remark
from softgate.pipelines.workspace.candidate import Candidate
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import Release


@dataclass(frozen=True)
class Promotion:
    """How a candidate fared."""

    outcome: Literal["champion", "challenger", "refused", "waiting"]
    version: int
    headline: str
    grounds: tuple[str, ...]
    """The checks that failed, or else those that need more data."""
    champion: Release | None
    """What robots load now."""
    unchanged: bool = False
    """Whether it was champion already."""


def promote(registry: Registry, workspace: Workspace, candidate: Candidate, version: int) -> Promotion:
    """Promote a candidate that a seal has passed and that is no worse than the champion, or leave it challenger."""
    release = Release(registry.name, version, candidate.bundle.digest, candidate.verdict)
    if candidate.certificate.seal:
        record_sealed(workspace, release)
    if candidate.verdict == "refused":
        return _refuse(registry, workspace, release, tuple(candidate.grounds))
    while True:  # the comparison runs outside the lock, so a person may change the champion meanwhile
        champion = champions.champion_of(workspace)
        comparison = compare_with_champion(workspace, candidate, champion)
        with only_mover(workspace):
            if champions.champion_of(workspace) == champion:
                promotion = _conclude(workspace, candidate, release, comparison)
                _show(registry, workspace, release, comparison, promotion)
                return promotion


def _refuse(
    registry: Registry, workspace: Workspace, release: Release, grounds: tuple[str, ...]
) -> Promotion:
    with only_mover(workspace):
        if (challenger := Challenger.load(workspace)) and is_refused(workspace, challenger.release):
            Challenger.forget(workspace)
            mirror(registry, workspace)
    headline, champion = f"Not promoted: {release}.", champions.champion_of(workspace)
    if champion and champion.digest == release.digest:
        headline += f" Robots run this same bundle, as version {champion.version}: see `softgate rollback`."
    return Promotion("refused", release.version, headline, grounds, champion)


def _conclude(
    workspace: Workspace, candidate: Candidate, release: Release, comparison: Comparison
) -> Promotion:
    champion, history = champions.champion_of(workspace), History.load(workspace)
    grounds = tuple(candidate.grounds)
    checks = "Every check passed." if candidate.verdict == "certified" else "No check failed."
    if candidate.withdrawn:
        checks = (
            f"These capabilities failed their checks, and are withdrawn: {', '.join(candidate.withdrawn)}."
        )
    if release == champion:
        Challenger.forget(workspace)
        champions.follow_record(workspace)
        return Promotion(
            "champion", release.version, f"Already champion: {release}. {checks}", grounds, release, True
        )
    if not candidate.releasable:
        Challenger(release, "It waits for the seal.", len(history.moves)).save(workspace)
        return Promotion("waiting", release.version, f"Promotion waits: {release}.", (), champion)
    if withdrawal := history.withdrawal(release.digest):
        why = (
            f"Someone replaced this bundle as champion on {withdrawal.at[:10]}, so no run promotes it again."
        )
    elif workspace.settings.promotion.mode == "manual":
        why = f"{comparison.finding} Promotion is manual.".strip()
    elif not comparison.won:
        why = comparison.finding
    else:
        Challenger.forget(workspace)
        move = champions.make_champion(workspace, release, "run", f"{checks} {comparison.finding}".strip())
        return Promotion("champion", release.version, str(move), grounds, release)
    Challenger(release, why, len(history.moves)).save(workspace)
    return Promotion("challenger", release.version, f"Challenger: {release}. {why}", grounds, champion)


def _show(
    registry: Registry, workspace: Workspace, release: Release, comparison: Comparison, promotion: Promotion
) -> None:
    if version := version_for(registry, workspace, release):
        if comparison.figures:
            lead = comparison.finding.partition(". ")[0].rstrip(".") + "."
            against = " ".join([lead, *(figure.detail for figure in comparison.figures)])
            registry.client.set_model_version_tag(registry.name, str(release.version), "comparison", against)
        if promotion.outcome != "champion" and (challenger := Challenger.load(workspace)):
            remark(registry, version, f"Not published. {challenger.why}")
    mirror(registry, workspace)
