"""`softgate run` when it does not get to the end. The stage is a stand-in, run by the real entry point."""

import os
import signal
import socket
import sys

import psutil
import pytest

from softgate.pipelines.workspace.paths import Workspace
from tests.pipelines.stand_in import with_stand_in
from tests.pipelines.terminal import call, start, survivors

pytestmark = pytest.mark.slow

STAGE = """
import os, time, warnings
from softgate.edge.errors import InputError

def run(workspace):
    warnings.warn("a library's tip")
    print("step 1 of 2")
    if os.environ["ENDING"] == "bad input":
        raise InputError("log.csv, line 3: it is wrong. Mend it.")
    if os.environ["ENDING"] == "bug":
        raise KeyError("unforeseen")
    time.sleep(120)
"""
LAUNCHER = """
from softgate.pipelines import cli, stages
stages.__path__.append("mine")
cli.main(["stage", "stand_in"])
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    workspace = with_stand_in(tmp_path_factory.mktemp("stopping"), STAGE)
    (workspace.root / "launch.py").write_text(LAUNCHER)
    workspace.definition.write_text(
        f"stages:\n  stand_in:\n    cmd: '\"{sys.executable}\" launch.py'\n    outs: [made]\n"
        "  split:\n    cmd: 'false'\n    deps: [made]\n"
    )
    return workspace.root


def started_stage(root):
    """A run whose stage is at work, and its processes. Reading the line shows that progress arrives live."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job passes on SIG_IGN
    try:
        run = start(root, "softgate", "run", ENDING="never")
    finally:
        signal.signal(signal.SIGINT, before)
    assert "step 1 of 2\n" in iter(run.stdout.readline, "")
    return run, psutil.Process(run.pid).children(recursive=True)


def test_bad_input_inside_a_stage_is_one_message(root):
    said = call(root, "softgate", "run", status=2, ENDING="bad input")
    assert said.stderr == "log.csv, line 3: it is wrong. Mend it.\n"
    assert "Mend it" not in said.stdout
    status = call(root, "softgate", "status").stdout
    assert status.startswith("Next        Fix what stopped the last run")
    assert "failed" in status


@pytest.mark.extended
def test_a_bug_leaves_its_traceback_in_a_file(root):
    said = call(root, "softgate", "run", status=1, ENDING="bug")
    log = Workspace(root).log("stand_in")
    assert said.stderr == f"The stand_in stage failed (KeyError: 'unforeseen'). The traceback is in {log}.\n"
    assert "Traceback" in log.read_text()


def test_a_second_run_is_turned_away_and_ctrl_c_ends_the_first(root):
    run, processes = started_stage(root)
    with run:
        try:
            assert call(root, "softgate", "run", status=1).stderr.startswith("Another run is at work")
            assert "running" in call(root, "softgate", "status").stdout
            listening = {c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"}
            assert listening == {"127.0.0.1"}
        finally:
            os.killpg(run.pid, signal.SIGINT)
        said = run.communicate()[1]
    assert (run.returncode, said.count("\n"), said.split()[0]) == (130, 1, "Interrupted.")
    assert survivors(processes) == []


def test_a_run_that_is_killed_takes_its_stage_and_server_with_it(root):
    run, processes = started_stage(root)
    with run:
        run.kill()
    assert len(processes) >= 2
    assert survivors(processes) == []
    assert "interrupted" in call(root, "softgate", "status").stdout


def test_a_configured_server_that_is_down_stops_the_run_before_any_stage(root):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://me:secret@127.0.0.1:{unused.getsockname()[1]}/api"
        said = call(root, "softgate", "run", status=2, PREFECT_API_URL=url, PREFECT_HOME=str(root / "home"))
    assert said.stderr.startswith("PREFECT_API_URL is http://127.0.0.1:")
    assert (said.stdout, said.stderr.count("\n")) == ("", 1)
