"""Bringing a workspace up to date with this release and with the folder that it is now in."""

import io
import json

from ruamel.yaml import YAML, YAMLError

from softgate.components.twin.fit_file import FitFile
from softgate.edge.atomic import write_text
from softgate.edge.errors import InputError
from softgate.pipelines.project import dvc_yaml
from softgate.pipelines.versioning.git_files import match_git
from softgate.pipelines.versioning.links import relink_outputs
from softgate.pipelines.versioning.rollbacks import restore_history
from softgate.pipelines.workspace.code_links import link_code
from softgate.pipelines.workspace.dvc_repo import mend
from softgate.pipelines.workspace.params import render_keys, written_keys
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import champion_folder
from softgate.pipelines.workspace.run_lock import SCRATCH, sweep
from softgate.pipelines.workspace.settings import Settings, fields_by_key


def complete_params(workspace: Workspace) -> list[str]:
    """Write out the missing defaults, since DVC refuses a stage whose key is absent. Returns a sentence if any were."""
    added = _add_sections(workspace) + _add_keys(workspace)
    return [f"Added the defaults for {', '.join(added)} to params.yaml."] if added else []


def _add_sections(workspace: Workspace) -> list[str]:
    settings, written = workspace.settings, written_keys(workspace.params)
    missing = [key for key in fields_by_key(type(settings)) if key not in written]
    if missing:
        before = workspace.params.read_text(encoding="utf-8")
        after = before.rstrip().removesuffix("\n...") + "\n\n" + render_keys(settings, missing)
        if not _is_mapping(after):  # written in one pair of braces, or indented as a whole
            raise InputError(f"{workspace.params} lacks {', '.join(missing)}. Add each as a top-level key.")
        write_text(workspace.params, after)
    return missing


def _is_mapping(text: str) -> bool:
    try:
        return isinstance(YAML(typ="safe", pure=True).load(text), dict)
    except YAMLError:
        return False


def _round_trip() -> YAML:
    """A YAML reader and writer that keeps comments and quotes."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 10_000
    return yaml


def _save(workspace: Workspace, params: object) -> None:
    _round_trip().dump(params, text := io.StringIO())
    write_text(workspace.params, text.getvalue())


def fix_channel_order(workspace: Workspace) -> list[str]:
    """Set an empty `ingest.order` to the champion's order of channels, which the user's controllers rely on."""
    manifest = champion_folder(workspace) / "manifest.json"
    if not isinstance(settings := workspace.settings, Settings) or settings.ingest.order:
        return []
    try:
        channels = json.loads(manifest.read_text(encoding="utf-8"))
        order = [*channels["sensors"], *channels["commands"], *channels.get("context", ())]
    except (OSError, ValueError, KeyError, TypeError):  # there is no champion, or a run must publish it again
        return []
    params = _round_trip().load(workspace.params.read_text(encoding="utf-8-sig"))
    params["ingest"]["order"] = _round_trip().load(json.dumps(order, ensure_ascii=False))
    _save(workspace, params)
    del vars(workspace)["settings"]  # they are read again
    return ["Added the champion's order of channels to params.yaml, as ingest.order."]


def _add_keys(workspace: Workspace) -> list[str]:
    """Add the missing keys that a stage lists singly, such as `model.horizon_s`."""
    yaml, defaults, added = _round_trip(), workspace.settings.model_dump(mode="json", by_alias=True), []
    stages = yaml.load(dvc_yaml.template(workspace.stages_template))["stages"].values()
    params = yaml.load(workspace.params.read_text(encoding="utf-8-sig"))
    for name in (name for stage in stages for name in stage.get("params", ())):
        section, _, key = name.partition(".")
        if key and key not in (params[section] or ()):
            params[section] = params[section] or {}
            params[section][key] = defaults[section][key]
            added.append(name)
    if added:
        _save(workspace, params)
    return added


def bring_up_to_date(workspace: Workspace) -> list[str]:
    """Upgrade and repair the workspace. Returns a sentence for each versioned file that had to change."""
    changes = match_git(workspace) + restore_history(workspace)
    changes += complete_params(workspace) + fix_channel_order(workspace) + _refresh_definition(workspace)
    if lacks_calibration(workspace):
        FitFile().save(workspace.calibration)
        changes.append(f"Added an empty {workspace.calibration.name}.")
    link_code(workspace)
    mend(workspace)
    relink_outputs(workspace)
    for folder in (workspace.artifacts, workspace.reports, workspace.looks, workspace.versions):
        sweep(folder.rglob(SCRATCH))
    sweep(workspace.root.glob(SCRATCH))
    return changes


def lacks_calibration(workspace: Workspace) -> bool:
    """Whether `twin.json` is missing though a stage depends on it, which DVC would refuse to run."""
    path = workspace.calibration
    return not path.exists() and path.name in dvc_yaml.template(workspace.stages_template)


def _refresh_definition(workspace: Workspace) -> list[str]:
    if not dvc_yaml.is_outdated(workspace):
        return []
    copy = dvc_yaml.keep_if_edited(workspace)
    dvc_yaml.write_definition(workspace)
    updated = "Updated dvc.yaml to this release's stages, and the files that they depend on."
    return [updated + (f" Your edits are in {copy.name}." if copy else "")]
