"""Who becomes champion."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from softgate.components.benchmark.certificate import Certificate
from softgate.edge.bundle import Bundle
from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.registry import releases
from softgate.pipelines.registry.candidate import Candidate
from softgate.pipelines.registry.releases import Release
from softgate.pipelines.registry.store import Registry
from softgate.pipelines.workspace import Workspace

CHAMPION = "champion"


@dataclass(frozen=True)
class Promotion:
    """How a candidate fared."""

    outcome: Literal["champion", "refused", "waiting"]
    headline: str
    grounds: tuple[str, ...]
    """The checks that failed, or else those that need more data."""
    champion: Release | None
    """What robots load now."""


def promote(registry: Registry, workspace: Workspace, candidate: Candidate, version: int) -> Promotion:
    """Crown a candidate that a seal has scored and not refused. Doing it again mends one that was cut short."""
    release = Release(registry.name, version, candidate.bundle.digest, candidate.verdict)
    grounds = tuple(candidate.grounds)
    if candidate.verdict == "refused":
        return Promotion("refused", f"Not promoted: {release}.", grounds, releases.read_champion(workspace))
    if not candidate.releasable:
        return Promotion("waiting", f"Promotion waits: {release}.", (), releases.read_champion(workspace))

    unchanged = _holds(releases.champion_folder(workspace), release)
    folder = workspace.releases / release.folder_name
    if not _holds(folder, release) and not _holds(releases.publish(workspace, release), release):
        raise SoftgateError(f"{folder} does not match the candidate, which changed meanwhile. Run again.")
    registry.client.set_registered_model_alias(registry.name, CHAMPION, str(version))
    releases.crown(workspace, release)
    why = "Every check passed." if candidate.verdict == "certified" else "No check failed."
    news = "Already champion" if unchanged else "Promoted"
    return Promotion("champion", f"{news}: {release}. {why}", grounds, release)


def _holds(folder: Path, release: Release) -> bool:
    """Whether the folder is that release, whole, and vouched for by its own certificate."""
    try:
        if releases.read_release(folder) != release:
            return False
        found = Candidate(Bundle.load(folder), Certificate.load(folder / "certificate.json"))
    except InputError:
        return False
    return found.releasable and (found.bundle.digest, found.verdict) == (release.digest, release.verdict)
