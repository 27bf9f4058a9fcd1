"""The workspace's own copy of each version that it has registered.

Anyone at MLflow can edit a version's tags and files, so a promotion takes nothing from there but the number.
"""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from softgate.components.benchmark.certificate import Certificate
from softgate.components.logs.split.ledger import read_ledger
from softgate.components.twin.fit_file import FitFile
from softgate.edge.atomic import atomic_folder
from softgate.edge.errors import InputError, SoftgateError
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.registry.dvc_lock import LOCK
from softgate.pipelines.registry.origin import Origin
from softgate.pipelines.workspace import releases
from softgate.pipelines.workspace.candidate import Candidate
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import CERTIFICATE, Release


@dataclass(frozen=True)
class LocalVersion:
    folder: Path
    """Named after the release, and after MLflow's run: another server gives the same numbers to other versions."""

    @property
    def files(self) -> Path:
        """A whole release, but for its signature."""
        return self.folder / "release"

    @property
    def ledger(self) -> Path:
        """The split that it was trained under."""
        return self.folder / "splits.json"

    @property
    def folds(self) -> Path:
        """Its folds' gates, by which a challenger is compared with it. A version of bundle format 1 has none."""
        return self.folder / "folds"

    @property
    def calibration(self) -> Path:
        return self.folder / "twin.json"

    @property
    def name(self) -> str:
        """The name of its folder in `releases/`."""
        return self.folder.name.rpartition("_")[0]

    @property
    def run_id(self) -> str:
        return _run_of(self.folder)


def keep(workspace: Workspace, candidate: Candidate, release: Release, run_id: str) -> None:
    kept = LocalVersion(workspace.versions / f"{release.folder_name}_{run_id}")
    if identity_of(kept.files) == candidate.identity:
        return
    with atomic_folder(kept.folder) as scratch:
        copy = LocalVersion(scratch)
        releases.assemble(workspace, release, copy.files)
        shutil.copyfile(workspace.ledger, copy.ledger)
        shutil.copyfile(workspace.calibration, copy.calibration)
        for name in (workspace.params.name, LOCK):
            shutil.copyfile(workspace.root / name, scratch / name)
        Origin.of(workspace).save(scratch)
        shutil.copytree(workspace.folds("thresholds"), copy.folds, copy_function=shutil.copyfile)
        if identity_of(copy.files) != candidate.identity:
            raise SoftgateError(f"{workspace.bundle} changed while it was being registered. Run again.")


def bundle_of(workspace: Workspace, release: Release) -> Bundle:
    """Load a release's bundle from its local copy, or from `releases/` if that is damaged or missing."""
    with suppress(InputError):
        if kept := kept_release(workspace, release):
            return Bundle.load(kept.files)
    return Bundle.load(workspace.releases / release.folder_name)


def kept_version(workspace: Workspace, version: int, run_id: str | None = None) -> LocalVersion | None:
    """The local copy of a version. Without MLflow's `run_id`, the latest that was given that number."""
    return _latest(
        [each for each in workspace.versions.glob(f"v{version}-*") if run_id in (None, _run_of(each))]
    )


def kept_versions(workspace: Workspace) -> list[LocalVersion]:
    """The latest first."""
    return list(map(LocalVersion, sorted(workspace.versions.glob("v*"), key=_kept_at, reverse=True)))


def kept_release(workspace: Workspace, release: Release) -> LocalVersion | None:
    return _latest(list(workspace.versions.glob(f"{release.folder_name}_*")))


def is_of_another_robot(workspace: Workspace, release: Release) -> bool:
    """Whether a changed robot or a recalibration has been accepted as healthy since it was trained."""
    if (kept := kept_release(workspace, release)) is None:
        return False
    then, today = read_ledger(kept.ledger), read_ledger(workspace.ledger)
    if then and today and then.reference != today.reference:
        return True
    before, since = (
        [(each.recalibration, each.after) for each in FitFile.load(path).accepted]
        for path in (kept.calibration, workspace.calibration)
    )
    return before != since


def _run_of(folder: Path) -> str:
    return folder.name.rpartition("_")[2]


def _latest(folders: list[Path]) -> LocalVersion | None:
    return LocalVersion(max(folders, key=_kept_at)) if folders else None


def _kept_at(folder: Path) -> int:
    return folder.stat().st_mtime_ns


def identity_of(folder: Path) -> str | None:
    try:
        return _read(folder).identity
    except InputError:
        return None


def vouched_for(folder: Path) -> Release:
    """The release in the folder, if its bundle is whole and its own certificate lets it go to a robot."""
    found, release = _read(folder), releases.read_release(folder)
    if found.verdict == "refused":
        raise InputError(" ".join(["Its certificate refuses it.", *found.grounds]))
    if not found.releasable:
        raise InputError(
            "It has not been scored on sealed logs. Once it has, `softgate run` registers it as another version."
        )
    if release is None or (release.digest, release.verdict) != (found.bundle.digest, found.verdict):
        raise InputError(f"The files in {folder} do not belong together.")
    return release


def _read(folder: Path) -> Candidate:
    return Candidate(Bundle.load(folder), Certificate.load(folder / CERTIFICATE))
