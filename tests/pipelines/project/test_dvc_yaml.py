"""dvc.yaml: what each stage depends on, and how a workspace's copy follows the installed code."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from dvc.utils.serialize import load_yaml

from softgate.components.logs.settings import IngestSettings
from softgate.pipelines.project import dvc_yaml
from softgate.pipelines.project.create import write_project
from softgate.pipelines.project.upgrade import bring_up_to_date
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.params import load_settings, render_params, written_keys
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.settings import Settings, fields_by_key
from tests.sources import ROOT

STAGES = load_yaml(ROOT / "dvc.yaml")["stages"]


def code_of(stage):
    return [ROOT / dep.removeprefix("${code}/") for dep in STAGES[stage]["deps"] if "${code}" in dep]


def stages_that_run(path):
    return {stage for stage in STAGES if any(map((ROOT / path).is_relative_to, code_of(stage)))}


def test_the_checkouts_definition_is_current():
    assert (ROOT / "dvc.yaml").read_text() == dvc_yaml.checkout_definition(), "Run `make lock`."


@pytest.mark.parametrize("stage", ["ingest", "thresholds"])
def test_a_stage_lists_all_the_code_that_python_loads_for_it(stage):
    program = (
        f"import sys, softgate.pipelines.stages.{stage}\n"
        "print(*(each.__file__ for name, each in sys.modules.items() if name.startswith('softgate.')))"
    )
    loaded = {
        Path(each) for each in subprocess.check_output([sys.executable, "-c", program], text=True).split()
    }
    science = {
        path
        for path in loaded
        if not path.is_relative_to(ROOT / "pipelines") and path.name not in ("__init__.py", "settings.py")
    }
    unlisted = {path.name for path in science if stage not in stages_that_run(path)}
    assert len(science) > 20
    assert unlisted <= {
        "atomic.py",
        "errors.py",
        "imports.py",
        "installation.py",
        "realtime.py",
        "workers.py",
    }


def test_an_edit_to_the_report_retrains_nothing():
    pages = [path for path in (ROOT / "components/report").iterdir() if path.is_file()]
    assert set().union(*map(stages_that_run, pages)) == {"report"}


@pytest.mark.parametrize(
    ("kernel", "runs", "spares"),
    [
        (
            "deploy/edge/model/linear.py",
            {"teacher", "student", "thresholds", "benchmark"},
            {"ingest", "validate"},
        ),
        ("deploy/edge/monitor/control_charts.py", {"thresholds", "benchmark"}, {"ingest", "student"}),
        ("deploy/edge/control/tracker.py", {"closed_loop"}, {"teacher", "thresholds", "benchmark"}),
        ("components/twin/kernel.py", {"augment", "closed_loop"}, {"teacher", "student"}),
    ],
)
def test_an_edit_to_a_kernel_rebuilds_what_it_makes(kernel, runs, spares):
    assert runs <= stages_that_run(kernel)
    assert not spares & stages_that_run(kernel)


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
    assert [stage.name for stage in dvc_repo.list_stages(workspace)] == ["link", *STAGES]


def test_a_current_workspace_is_left_alone_even_when_edited(workspace):
    edited = workspace.definition.read_text() + "# mine\n"
    workspace.definition.write_text(edited)
    assert bring_up_to_date(workspace) == []
    assert workspace.definition.read_text() == edited


@pytest.mark.parametrize("edit", ["", "# mine\n"])
def test_an_old_workspace_gains_new_stages_and_sections(workspace, edit, monkeypatch):
    before_report = dvc_yaml.template("stages.yaml").partition("  report:\n")[0]
    with monkeypatch.context() as earlier:
        earlier.setattr(dvc_yaml, "template", lambda _: before_report)
        old = dvc_yaml.derive_definition(workspace) + edit
    workspace.definition.write_text(old)
    workspace.params.write_text("# my note\ningest:\n  sensors: [x]\nteacher:\n  steps: 5")

    bring_up_to_date(workspace)

    assert dvc_repo.list_stages(workspace)[-1].name == "report"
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
