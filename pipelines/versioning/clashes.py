"""What becomes of two different files that two people stored under one name."""

import shutil
from pathlib import Path

from softgate.components.degraded.labels import sidecar_of
from softgate.components.logs.folders import category_of, log_name
from softgate.edge.errors import InputError
from softgate.pipelines.versioning.listings import ADDED, CONFLICTS, DELETED
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.settings import Settings


def settle_clashes(workspace: Workspace, folder: Path) -> list[str]:
    """Move plain new logs that lost their names to a folder of their own. Anything else needs a person."""
    news = []
    for aside in sorted((folder / CONFLICTS).glob("*")):
        names = sorted(path.relative_to(aside) for path in aside.rglob("*") if path.is_file())
        home = folder / f"joined-{aside.name.partition('-')[2]}"
        if not names:
            shutil.rmtree(aside)
        elif aside.name.startswith(ADDED) and not home.exists() and _are_plain(workspace, aside, names):
            aside.rename(home)
            news.append(f"two logs had one name, such as {log_name(names[0])}: the second is in {home.name}/")
        else:
            first, second = (log_name(each / names[0], workspace.root) for each in (folder, aside))
            cause = (
                f"One person deleted a log that another moved to {first}, and it is now {second}."
                if aside.name.startswith(DELETED)
                else f"Two people stored different files as {first}, and the second is now {second}."
            )
            raise InputError(
                f"{cause} For each file in {log_name(aside, workspace.root)}, move it to the name that it should have, "
                "or delete it. Then type the command again."
            )
    return news


def _are_plain(workspace: Workspace, aside: Path, names: list[Path]) -> bool:
    """Whether a new name cannot change what they mean, as it may for a log with a label or in a special folder."""
    settings = workspace.settings
    if (
        not aside.is_relative_to(workspace.data)
        or not isinstance(settings, Settings)
        or settings.degraded.runs
    ):
        return False
    return not any(
        name.suffix == ".json" or sidecar_of(workspace.data / name).exists() or category_of(f"data/{name}")
        for name in names
    )
