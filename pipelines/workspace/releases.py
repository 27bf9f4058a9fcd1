"""`releases/`: every bundle that has been champion, and the link that robots load."""

import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from softgate.edge.atomic import atomic_folder
from softgate.edge.json_file import JsonFormat
from softgate.pipelines.workspace.code_links import point
from softgate.pipelines.workspace.paths import Workspace

FORMAT = JsonFormat(1, "`softgate run` publishes the champion again.")
_RECORD = "release.json"
CERTIFICATE = "certificate.json"


@dataclass(frozen=True)
class Release:
    model: str
    version: int
    digest: str
    verdict: str

    @property
    def folder_name(self) -> str:
        return f"v{self.version}-{short(self.digest)}-{self.verdict}"

    def __str__(self) -> str:
        return f"{self.model} version {self.version}, {self.verdict}, digest {short(self.digest)}"


def short(digest: str) -> str:
    return digest.rpartition(":")[2][:12]


def champion_folder(workspace: Workspace) -> Path:
    return workspace.releases / "champion"


def read_champion(workspace: Workspace) -> Release | None:
    return read_release(champion_folder(workspace))


def read_release(folder: Path) -> Release | None:
    if not (path := folder / _RECORD).exists():
        return None
    with FORMAT.reading(path) as record:
        return Release(record["model"], record["version"], record["digest"], record["verdict"])


def publish(workspace: Workspace, release: Release) -> Path:
    """Copy the candidate, with its evidence, to a folder of its own. Robots do not see it yet."""
    folder = workspace.releases / release.folder_name
    with atomic_folder(folder) as scratch:
        assemble(workspace, release, scratch)
    return folder


def assemble(workspace: Workspace, release: Release, folder: Path) -> None:
    # Plain copies: a release must not share DVC's links or its read-only modes.
    shutil.copytree(workspace.bundle, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    shutil.copyfile(workspace.final_certificate, folder / CERTIFICATE)
    shutil.copyfile(workspace.report, folder / "report.html")
    FORMAT.write(folder / _RECORD, asdict(release))


def point_champion(workspace: Workspace, release: Release) -> None:
    """Move the champion's link to a published release. It is relative, so the workspace can move."""
    point(champion_folder(workspace), Path(release.folder_name))
