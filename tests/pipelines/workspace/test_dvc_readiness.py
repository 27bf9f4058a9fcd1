"""Running a stage as a service's account, and after a job was killed."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from dvc.repo import Repo

from softgate.edge.errors import SoftgateError
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.paths import Workspace

CLAIMANT = "import sys; print(' '.join(sys.argv), flush=True); sys.stdin.read()"


@pytest.fixture
def workspace(tmp_path):
    Repo.init(str(tmp_path), no_scm=True).close()
    (tmp_path / "dvc.yaml").write_text(
        "stages:\n  own:\n    cmd: echo $0 > made\n    outs: [{made: {cache: false}}]\n"
    )
    (tmp_path / "claimant.py").write_text(CLAIMANT)
    return Workspace(tmp_path)


@pytest.mark.parametrize(
    ("shell", "used"),
    [("/usr/sbin/nologin", "/bin/sh"), ("/bin/true", "/bin/sh"), ("/no/such", "/bin/sh"), ("/bin/bash",) * 2],
)
def test_a_stage_runs_whatever_the_accounts_shell(workspace, monkeypatch, shell, used):
    monkeypatch.setenv("SHELL", shell)
    dvc_repo.reproduce(workspace, "own")
    assert (workspace.root / "made").read_text().strip() == used


@contextmanager
def claimed(workspace, mode, *arguments, cmd=None):
    """A live process, and a claim on the stage's output under its pid. DVC would record its `sys.argv`."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-S", *arguments], cwd=workspace.root, text=True, **pipes
    ) as process:
        own = process.stdout.readline().strip()
        claim = {"pid": process.pid, "cmd": cmd or own}
        path = workspace.root / ".dvc/tmp/rwlock"
        path.write_text(
            json.dumps({mode: {str(workspace.root / "made"): [claim] if mode == "read" else claim}})
        )
        yield path


@pytest.mark.parametrize("mode", ["read", "write"])
def test_a_killed_jobs_claim_is_released_though_another_program_has_its_pid(workspace, mode):
    with claimed(workspace, mode, "-m", "claimant", cmd="/opt/softgate/pipelines/__main__.py job retrain"):
        dvc_repo.reproduce(workspace, "own")
    assert (workspace.root / "made").exists()


def test_a_claim_is_released_if_the_same_command_has_its_pid_a_day_later(workspace):
    with claimed(workspace, "write", "claimant.py", "run") as path:
        os.utime(path, (time.time() - 86400,) * 2)
        dvc_repo.reproduce(workspace, "own")
    assert (workspace.root / "made").exists()


@pytest.mark.parametrize("start", [["claimant.py"], ["-m", "claimant"], ["-c", CLAIMANT]])
def test_a_live_commands_claim_stands(workspace, start):
    with (
        claimed(workspace, "write", *start, "repro", "a b"),
        pytest.raises(SoftgateError, match=r"busy|at work"),
    ):
        dvc_repo.reproduce(workspace, "own")
    assert not (workspace.root / "made").exists()
