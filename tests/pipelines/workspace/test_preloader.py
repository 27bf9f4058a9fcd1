"""A stage that was handed over behaves as one in a process of its own does."""

import os
import signal
import time
from pathlib import Path

import psutil
import pytest

from softgate.pipelines.workspace.preloader import SOCKET_VARIABLE, preloading
from tests.pipelines.stand_in import with_stand_in
from tests.pipelines.terminal import call, start, survivors

STAGE = """
import os, time
from softgate.edge.errors import InputError

def run(workspace):
    print(os.getpid())
    if os.environ["ENDING"] == "bad input":
        raise InputError(f"{workspace.root.name} is wrong.")
    if os.environ["ENDING"] == "never":
        time.sleep(120)
"""
LIBRARY = """
import os
from softgate.pipelines import stages
stages.__path__.append(os.path.join(os.path.dirname(__file__), "mine"))
"""
COMMAND = ("python", "-P", "-m", "softgate.pipelines", "stage", "stand_in")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Only the preloaded library makes the stage known."""
    workspace = with_stand_in(tmp_path_factory.mktemp("preloaded"), STAGE)
    (workspace.root / "library.py").write_text(LIBRARY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(workspace.root))
        patch.delenv("SOFTGATE_FLOW_PID", raising=False)
        with preloading(["library"]):
            deadline = time.monotonic() + 60
            while not Path(os.environ[SOCKET_VARIABLE]).exists() and time.monotonic() < deadline:
                time.sleep(0.1)
            yield workspace.root


def test_it_has_the_callers_folder_environment_streams_and_status(root):
    assert call(root, *COMMAND, ENDING="well").stdout.strip().isdigit()
    assert call(root, *COMMAND, status=2, ENDING="bad input").stderr == f"{root.name} is wrong.\n"


def test_a_stage_runs_by_itself_when_no_preloader_answers(root):
    said = call(root, *COMMAND, status=2, **{SOCKET_VARIABLE: str(root / "absent")})
    assert said.stderr.startswith("There is no stage called 'stand_in'")


@pytest.mark.parametrize(
    ("target", "number", "status"),
    [("caller", signal.SIGTERM, 130), ("caller", signal.SIGKILL, -9), ("stage", signal.SIGKILL, -9)],
)
def test_a_signal_to_either_process_ends_both(root, target, number, status):
    with start(root, *COMMAND, ENDING="never") as caller:
        stage = psutil.Process(int(caller.stdout.readline()))
        assert stage.pid != caller.pid
        (caller if target == "caller" else stage).send_signal(number)
        said = caller.communicate()[1]
    assert (caller.returncode, "stopped by SIGTERM" in said) == (status, number == signal.SIGTERM)
    assert survivors([stage]) == []
