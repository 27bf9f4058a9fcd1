"""A training stage that gets SIGTERM, and which checkpoints the next run may use."""

import multiprocessing
import os
import shutil
import signal
import sys
from contextlib import contextmanager, suppress

import pytest
from dvc.utils.serialize import modify_yaml

from softgate.components.dynamics.training import trainer
from softgate.components.logs.settings import IngestSettings
from softgate.components.logs.store import save_corpus
from softgate.pipelines.artifacts import checkpoints
from softgate.pipelines.artifacts.checkpoints import checkpoints_of
from softgate.pipelines.stages import teacher
from softgate.pipelines.workspace.interrupts import InterruptError
from softgate.pipelines.workspace.params import render_params
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.settings import Settings
from softgate.pipelines.workspace.stage_process import FLOW_VARIABLE, run_stage, take_failure
from tests.rigs import spring_corpus
from tests.training import brief_calibration


@pytest.fixture
def workspace(tmp_path):
    (root := tmp_path / "robot").mkdir()
    settings = Settings(
        ingest=IngestSettings(sensors=["x"]),
        model={"hidden": 8, "width": 8, "history_s": 0.1, "horizon_s": 0.2},
        teacher={"steps": 4, "batch_ticks": 256, "accelerator": "cpu"},
    )
    (root / "params.yaml").write_text(render_params(settings))
    return Workspace(root)


def teacher_stage(workspace, stop=None, flow=False):
    """The exit status of the stage in a process of its own, which calls `stop` at the teacher's second checkpoint."""
    save = trainer.save_checkpoint

    def stage():
        def save_and_stop(folder, rank, index, checkpoint):
            save(folder, rank, index, checkpoint)
            if stop and (folder.name, index) == ("teacher", 1):
                stop(own, signal.SIGTERM)
                signal.pause()

        os.setsid()
        own, trainer.save_checkpoint, sys.stdout = os.getpid(), save_and_stop, sys.__stdout__
        os.environ.pop(FLOW_VARIABLE, None)
        os.environ.update({FLOW_VARIABLE: str(os.getppid())} if flow else {})
        with brief_calibration():
            run_stage(workspace, "teacher")

    process = multiprocessing.get_context("fork").Process(target=stage)
    process.start()
    try:
        process.join(300)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    return process.exitcode


def outputs(workspace):
    return {
        path.relative_to(workspace.root): path.read_bytes()
        for folder in (workspace.teacher, workspace.folds("teacher"), workspace.reports)
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.mark.slow
def test_sigterm_is_reported_and_the_next_run_goes_on_to_the_same_files(
    workspace, tmp_path, capfd, monkeypatch
):
    monkeypatch.setattr(teacher, "require_enough_blocks", lambda _: None)
    save_corpus(spring_corpus([0], 600), workspace.subset("train"))
    undisturbed = Workspace(shutil.copytree(workspace.root, tmp_path / "undisturbed"))
    assert teacher_stage(undisturbed) == 0

    assert teacher_stage(workspace, os.kill, flow=True) == 130  # as `kill` does
    assert isinstance(failure := take_failure(workspace), InterruptError)
    assert str(failure).startswith("The teacher stage was stopped by SIGTERM.")
    shutil.rmtree(workspace.state)
    capfd.readouterr()
    assert teacher_stage(workspace, os.killpg) == 130  # as a batch system does
    assert (capfd.readouterr().err, outputs(workspace)) == (f"{failure}\n", {})

    assert teacher_stage(workspace) == 0
    said = capfd.readouterr().out
    assert ("going on from" in said, "step 2 of" in said, "step 3 of" in said) == (True, False, True)
    assert outputs(workspace) == outputs(undisturbed) != {}
    assert list(workspace.state.rglob("*.pt")) == []


@contextmanager
def stopped(workspace, stage):
    with suppress(InterruptError), checkpoints_of(Workspace(workspace.root), stage) as folder:
        yield folder
        raise InterruptError


@pytest.mark.parametrize(
    ("stage", "source"), [("teacher", "split/train"), ("student", "teacher"), ("condition", "folds/teacher")]
)
def test_checkpoints_outlive_no_change_that_bears_on_the_training(
    workspace, tmp_path, monkeypatch, stage, source
):
    def outlives(change):
        with stopped(workspace, stage) as folder:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "point.pt").touch()
        change()
        with stopped(workspace, stage) as folder:
            kept = (folder / "point.pt").exists()
        assert kept == any(workspace.state.rglob("*.pt"))
        return kept

    def setting(section, **values):
        with modify_yaml(workspace.params) as params:
            params[section].update(values)

    (code := tmp_path / "code").mkdir()
    monkeypatch.setattr(checkpoints, "package_folder", lambda _: code)
    (data := workspace.artifacts / source / "arrays").parent.mkdir(parents=True)
    data.write_text("1")
    assert outlives(lambda: setting("serve", max_job_hours=48))
    assert not outlives(lambda: setting(stage, steps=5))
    assert not outlives(lambda: data.write_text("2"))
    assert not outlives(lambda: (code / "losses.py").write_text("edited"))
    assert not outlives(lambda: monkeypatch.setattr(checkpoints, "version", lambda _: "99"))
