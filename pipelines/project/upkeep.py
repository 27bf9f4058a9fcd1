"""Bringing a workspace up to date with this release and with the place where it now lies."""

import subprocess
from pathlib import Path

from dvc.config import Config
from ruamel.yaml import YAML, YAMLError

from softgate.components.twin.calibration import Calibration
from softgate.edge.atomic import write_text
from softgate.edge.errors import InputError
from softgate.pipelines.params import written_keys
from softgate.pipelines.params_text import render_keys
from softgate.pipelines.project import definition
from softgate.pipelines.project.links import link_code
from softgate.pipelines.project.scratch import SCRATCH, sweep
from softgate.pipelines.project.spares import mend
from softgate.pipelines.settings import fields_by_key
from softgate.pipelines.workspace import Workspace


def bring_up_to_date(workspace: Workspace) -> list[str]:
    """Returns a sentence for each versioned file that had to change."""
    changes = _add_missing_sections(workspace) + _refresh_definition(workspace)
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


def git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Ask git something. A machine without git answers as a folder outside any repository does."""
    command = ["git", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except FileNotFoundError:
        return subprocess.CompletedProcess(command, 128, "", "")


def _add_missing_sections(workspace: Workspace) -> list[str]:
    """DVC refuses to run a stage whose section is absent, so the defaults are written out."""
    settings, written = workspace.settings, written_keys(workspace.params)
    missing = [key for key in fields_by_key(type(settings)) if key not in written]
    if not missing:
        return []
    before = workspace.params.read_text(encoding="utf-8")
    after = before.rstrip().removesuffix("\n...") + "\n\n" + render_keys(settings, missing)
    if not _is_mapping(after):  # written in one pair of braces, or indented as a whole
        raise InputError(f"{workspace.params} lacks {', '.join(missing)}. Add each as a top-level key.")
    write_text(workspace.params, after)
    return [f"Added the defaults for {', '.join(missing)} to params.yaml."]


def _is_mapping(text: str) -> bool:
    try:
        return isinstance(YAML(typ="safe", pure=True).load(text), dict)
    except YAMLError:
        return False


def _refresh_definition(workspace: Workspace) -> list[str]:
    if not definition.is_outdated(workspace):
        return []
    copy = definition.keep_if_edited(workspace)
    definition.write_definition(workspace)
    return [
        "Updated dvc.yaml to this release's stages." + (f" Your edits are in {copy.name}." if copy else "")
    ]
