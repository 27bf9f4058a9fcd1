"""dvc.yaml: what each stage depends on, and how a workspace's copy follows the installed code."""

import shutil
from pathlib import Path

import pytest
from dvc.utils.serialize import load_yaml

from softgate.components.logs.settings import IngestSettings
from softgate.pipelines.params import load_settings, written_keys
from softgate.pipelines.params_text import render_params
from softgate.pipelines.project import definition, versioning
from softgate.pipelines.project.building import write_project
from softgate.pipelines.project.upkeep import bring_up_to_date
from softgate.pipelines.settings import Settings, fields_by_key
from softgate.pipelines.workspace import Workspace
from tests.pipelines.sources import ROOT, file_of, imports_of

STAGES = load_yaml(ROOT / "dvc.yaml")["stages"]
# These carry paths, settings and errors, and decide nothing about an output.
PLUMBING = {ROOT / "pipelines/workspace.py", ROOT / "components/settings.py"} | {
    ROOT / "deploy/edge" / name for name in ("atomic.py", "errors.py")
}
# And these decide only where it is computed.
PLUMBING |= {*(ROOT / "components/compute").glob("*.py"), ROOT / "pipelines/cluster/spreading.py"}

# These decide where the work runs, which changes no output.
PLUMBING |= {ROOT / "pipelines/cluster/spreading.py", *(ROOT / "components/compute").glob("*.py")}


def code_run_by(stage):
    reached, waiting = set(), [ROOT / "pipelines/stages" / f"{stage}.py"]
    while waiting:
        path = waiting.pop()
        if path and path not in reached | PLUMBING:
            reached.add(path)
            waiting += map(file_of, imports_of(path))
    return reached


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_lists_all_the_code_that_it_imports(stage):
    listed = [ROOT / dep.removeprefix("${code}/") for dep in STAGES[stage]["deps"] if "${code}" in dep]
    assert [path for path in listed if not path.exists()] == []
    unlisted = {path for path in code_run_by(stage) if not any(map(path.is_relative_to, listed))}
    assert sorted(str(path.relative_to(ROOT)) for path in unlisted) == []


def test_every_section_that_shapes_an_output_is_tracked():
    tracked = {key.split(".")[0] for stage in STAGES.values() for key in stage.get("params", [])}
    assert tracked == set(fields_by_key(Settings)) - {
        "format",
        "seal",
        "recalibrate",
        "registry",
        "compute",
        "serve",
        "promotion",
    }


def test_no_stage_reads_the_seal_or_its_history():
    read = {dep for stage in STAGES.values() for dep in stage["deps"]}
    hidden = [Path(path) for path in ("artifacts/split/sealed", "artifacts/degraded/sealed", "seal")]
    assert [
        dep for dep in read for path in hidden if path.is_relative_to(dep) or Path(dep).is_relative_to(path)
    ] == []


@pytest.fixture
def workspace(tmp_path):
    made = Workspace(tmp_path / "robot")
    made.data.mkdir(parents=True)
    (made.data / "log.csv").write_text("x\n1\n")
    write_project(made, render_params(Settings(ingest=IngestSettings(sensors=["x", "${seed}"]))))
    return made


def test_a_workspace_has_the_same_stages_after_the_link(workspace):
    assert [stage.name for stage in versioning.list_stages(workspace)] == ["link", *STAGES]


def test_a_current_workspace_is_left_alone_even_when_edited(workspace):
    edited = workspace.definition.read_text() + "# mine\n"
    workspace.definition.write_text(edited)
    assert bring_up_to_date(workspace) == []
    assert workspace.definition.read_text() == edited


@pytest.mark.parametrize("edit", ["", "# mine\n"])
def test_an_old_workspace_gains_new_stages_and_sections(workspace, edit):
    before_report = definition.template("stages.yaml").partition("  report:\n")[0]
    old = definition.derive_definition(before_report) + edit
    workspace.definition.write_text(old)
    workspace.params.write_text("# my note\ningest:\n  sensors: [x]\nteacher:\n  steps: 5")

    bring_up_to_date(workspace)

    assert versioning.list_stages(workspace)[-1].name == "report"
    assert [path.read_text() for path in workspace.root.glob("*.edited")] == ([old] if edit else [])
    assert written_keys(workspace.params) == set(fields_by_key(Settings))
    assert workspace.params.read_text().startswith("# my note\n")
    assert load_settings(workspace.params).teacher.steps == 5


@pytest.mark.parametrize("model", ["", " {}", "\n  # my note\n  width: 32"])
def test_a_key_that_a_stage_names_may_be_left_out(workspace, model):
    workspace.params.write_text(f"ingest:\n  sensors: ['no']\nmodel:{model}\nfield:\n  steps: 7\n")
    before = load_settings(workspace.params)

    assert "model.horizon_s, field.start_from, field.learning_rate" in bring_up_to_date(workspace)[0]

    assert load_settings(workspace.params) == before
    assert {"horizon_s"} <= set(load_yaml(workspace.params)["model"])
    assert ("# my note" in workspace.params.read_text()) == ("# my note" in model)
    assert bring_up_to_date(workspace) == []


def test_a_checkouts_own_definition_is_never_replaced(workspace):
    shutil.copyfile(ROOT / "dvc.yaml", workspace.definition)
    assert bring_up_to_date(workspace) == []
    assert workspace.definition.read_bytes() == (ROOT / "dvc.yaml").read_bytes()


def test_a_copy_that_followed_the_links_is_linked_again(workspace, tmp_path):
    copy = Workspace(shutil.copytree(workspace.root, tmp_path / "copy"))
    assert not (copy.state / "code/deploy/edge").is_symlink()
    bring_up_to_date(copy)
    assert (copy.state / "code/deploy/edge").resolve() == ROOT / "deploy/edge"


def test_what_a_stopped_stage_was_writing_is_swept_up(workspace):
    workspace.ingested.mkdir(parents=True)
    (workspace.artifacts / ".teacher.0a1b2c3d.partial").mkdir()
    (workspace.artifacts / ".thresholds.json.0a1b2c3d.partial").touch()
    bring_up_to_date(workspace)
    assert list(workspace.artifacts.iterdir()) == [workspace.ingested]
