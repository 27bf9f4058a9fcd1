"""Bringing a workspace up to date with this release and with the place where it now lies."""

from dvc.config import Config

from softgate.components.twin.calibration import Calibration
from softgate.pipelines.project import definition
from softgate.pipelines.project.completing import complete_params, fix_channel_order
from softgate.pipelines.project.links import link_code
from softgate.pipelines.project.scratch import SCRATCH, sweep
from softgate.pipelines.project.spares import mend
from softgate.pipelines.project.versioning import git
from softgate.pipelines.workspace import Workspace


def bring_up_to_date(workspace: Workspace) -> list[str]:
    """Returns a sentence for each versioned file that had to change."""
    changes = complete_params(workspace) + fix_channel_order(workspace) + _refresh_definition(workspace)
    if lacks_calibration(workspace):
        Calibration().save(workspace.calibration)
        changes.append(f"Added an empty {workspace.calibration.name}.")
    link_code(workspace)
    match_git(workspace)
    mend(workspace)
    for folder in (workspace.artifacts, workspace.reports, workspace.looks, workspace.versions):
        sweep(folder.rglob(SCRATCH))
    sweep(workspace.root.glob(SCRATCH))
    return changes


def lacks_calibration(workspace: Workspace) -> bool:
    """DVC refuses to run a stage whose input is absent."""
    path = workspace.calibration
    return not path.exists() and path.name in definition.template(workspace.stages_template)


def match_git(workspace: Workspace) -> None:
    """DVC works outside git only if it is told to. That depends on the place, so it is not versioned."""
    # Status 1 means "inside a repository, and not ignored by it".
    outside = git(workspace.root, "check-ignore", "--quiet", "dvc.yaml").returncode != 1
    config = Config(str(workspace.root / ".dvc"))
    if bool(config["core"].get("no_scm")) != outside:
        with config.edit("local") as local:
            local["core"]["no_scm"] = outside


def _refresh_definition(workspace: Workspace) -> list[str]:
    if not definition.is_outdated(workspace):
        return []
    copy = definition.keep_if_edited(workspace)
    definition.write_definition(workspace)
    return [
        "Updated dvc.yaml to this release's stages." + (f" Your edits are in {copy.name}." if copy else "")
    ]
