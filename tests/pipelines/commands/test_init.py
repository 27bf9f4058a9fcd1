import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from softgate.components.logs.ingest.corpus import ingest_logs
from softgate.edge.atomic import write_json
from softgate.pipelines.project.upgrade import bring_up_to_date
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.run_lock import only_run
from tests.pipelines.logs import write_log
from tests.pipelines.terminal import BIN, call, git
from tests.sources import ROOT

COLUMNS = ("--sensors", "x*", "--commands", "u")


def everything_in(folder):
    return sorted(folder.rglob("*"))


def test_a_label_that_has_lost_its_log_is_not_left_behind(softgate, tmp_path):
    (tmp_path / "logs").mkdir()
    write_log(tmp_path / "logs/renamed.csv")
    (tmp_path / "logs/worn.csv.label.json").write_text("{}")
    assert "has no log beside it" in softgate("init", "robot", "--logs", "logs", *COLUMNS, status=2).err
    assert not (tmp_path / "robot").exists()


def test_init_records_the_options_and_says_what_comes_next(softgate, tmp_path):
    write_log(tmp_path / "a.csv", time="stamp")
    options = ("--time", "stamp", "--rate", 10, "--sentinel", -999, "--sentinel", "1e9")
    said = softgate("init", "my robot", "--logs", "a.csv", "--sensors", "x1, x2", "--commands", "u", *options)

    settings = Workspace(tmp_path / "my robot").settings
    assert (settings.ingest.sensors, settings.ingest.commands) == (["x1", "x2"], ["u"])
    assert (settings.ingest.time, settings.ingest.rate_hz) == ("stamp", 10)
    assert settings.ingest.sentinels == [-999, 1e9]
    assert settings.registry.name == "my-robot"
    assert said.out.endswith("cd 'my robot' && softgate run\n")
    assert said.err == ""


def test_init_says_what_to_expect_of_these_logs(softgate, tmp_path):
    said = softgate("init", "one", "--logs", write_log(tmp_path / "a.csv"), *COLUMNS).out
    outlook = said.partition("What to expect:\n")[2]
    assert "107 s will be trained on, and scored by holding out stretches of the runs in 3 folds" in outlook
    for words in ("12 s are sealed", "u is driven by a motor", "only one mounting", "provisional at best"):
        assert words in outlook
    assert "Fix this first" not in said

    days = [write_log(tmp_path / f"2026-03-0{day}.csv", day) for day in (1, 2, 3)]
    said = softgate("init", "three", "--logs", *days, *COLUMNS).out
    assert "by holding out whole days" in said
    assert "only one mounting" not in said


def test_init_names_what_would_stop_the_run(softgate, tmp_path):
    pd.read_csv(log := write_log(tmp_path / "a.csv")).assign(x2=1.0).to_csv(log, index=False)
    said = softgate("init", "robot", "--logs", log, *COLUMNS).out
    assert "x2" in said.partition("Fix this first, or the run will stop.")[2]
    assert (tmp_path / "robot/params.yaml").exists()


def test_logs_too_short_for_the_alarm_are_refused_before_any_training(softgate, tmp_path):
    frame = pd.read_csv(log := write_log(tmp_path / "a.csv"))
    frame.loc[frame.index % 20 > 0, ["x1", "x2"]] = np.nan  # read once a second
    frame.to_csv(log, index=False)

    said = softgate("init", "robot", "--logs", log, *COLUMNS, status=2)

    assert "107 s of the logs are not sealed, and the alarm needs 192 s" in said.err
    assert (said.out, everything_in(tmp_path)) == ("", [log])


def test_logs_with_one_name_are_kept_apart(softgate, tmp_path):
    logs = [write_log(tmp_path / day / "log.csv", seed) for seed, day in enumerate(("mon", "tue"))]
    softgate("init", "robot", "--logs", *logs, *COLUMNS)
    for log in logs:
        assert (tmp_path / "robot/data" / log.parent.name / "log.csv").read_bytes() == log.read_bytes()


def test_the_demo_is_labelled_as_simulated(softgate, tmp_path):
    assert "72 s of simulated logs" in softgate("init", "demo", "--demo", "--hours", 0.02).out
    assert "simulated" in (tmp_path / "demo/params.yaml").read_text().splitlines()[0]


def test_init_can_fill_the_folder_that_it_stands_in(softgate, tmp_path, monkeypatch):
    log = write_log(tmp_path / "a.csv")
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    assert softgate("init", ".", "--logs", log, *COLUMNS).out.endswith("\n  softgate run\n")
    assert softgate("status").out.startswith("Next        Type `softgate run`.\nChampion    none")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--logs", "good.csv", "--sensors", "pressure"), "pressure"),
        (("--logs", "good.csv", "empty.csv", *COLUMNS), "empty.csv"),
        (("--logs", "text.csv", *COLUMNS), "text.csv"),
        (("--logs", "short.csv", *COLUMNS), "too little data"),
        (("--logs", "absent.csv", *COLUMNS), "absent.csv does not exist"),
        (("--logs", "notes.txt", *COLUMNS), "notes.txt would be ignored"),
        (("--logs", "good.csv"), "--sensors is missing"),
        (("--logs", "good.csv", *COLUMNS, "--rate", 0), "--rate is 0"),
        (("--logs", "good.csv", *COLUMNS, "--sentinel", "none"), "--sentinel is 'none'"),
        (("--logs", "good.csv", *COLUMNS, "--hours", 1), "--hours"),
        (("--logs", "good.csv", "--demo"), "--demo makes its own logs"),
        (("--demo", "--hours", "nan"), "--hours is nan"),
        ((), "Say where the data comes from"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(softgate, tmp_path, arguments, words):
    lines = write_log(tmp_path / "good.csv").read_text().splitlines(keepends=True)
    write_log(tmp_path / "short.csv", seconds=2)
    write_log(tmp_path / "notes.txt")
    (tmp_path / "empty.csv").touch()
    (tmp_path / "text.csv").write_text("".join([*lines[:50], "2.45,0,oops,0\n", *lines[51:]]))
    before = everything_in(tmp_path)

    said = softgate("init", "new/robot", *arguments, status=2)

    assert words.lower() in said.err.lower()
    assert ".softgate-init" not in said.err
    assert (said.out, said.err.count("\n")) == ("", 1)
    assert everything_in(tmp_path) == before


def test_a_folder_that_holds_something_is_refused(softgate, tmp_path):
    log = write_log(tmp_path / "robot/a.csv")
    assert "is not empty" in softgate("init", "robot", "--logs", log, *COLUMNS, status=2).err
    assert everything_in(tmp_path / "robot") == [log]


def test_commands_find_the_workspace_from_above_and_below(softgate, tmp_path, monkeypatch):
    assert "not in a Softgate workspace" in softgate("status", status=2).err
    softgate("init", "robot", "--logs", write_log(tmp_path / "a.csv"), *COLUMNS)
    for folder in (tmp_path, tmp_path / "robot/data"):
        monkeypatch.chdir(folder)
        assert softgate("status").out.startswith(f"Using the workspace {tmp_path / 'robot'}\n")
    shutil.copytree(tmp_path / "robot", tmp_path / "second", symlinks=True)
    monkeypatch.chdir(tmp_path)
    assert "several workspaces: robot, second" in softgate("status", status=2).err


def test_inspect_needs_no_workspace(softgate, tmp_path):
    log = write_log(tmp_path / "a.csv", seconds=3)
    found = json.loads(softgate("inspect", log, "--json").out)
    assert (found["rows"], found["rate_hz"], list(found["channels"])) == (60, 20, ["u", "x1", "x2"])
    assert "60 rows, 3.0 s at 20 Hz" in softgate("inspect", log).out


def test_starting_the_command_line_loads_no_heavy_library(tmp_path):
    script = "import sys, softgate.pipelines.cli; print(*sys.modules)"
    loaded = set(call(tmp_path, "python", "-c", script).stdout.split())
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "pydantic", "dvc", "mlflow", "prefect", "torch"}


@pytest.mark.slow
def test_a_workspace_inside_a_repository_can_be_cloned_and_reproduced(softgate, tmp_path):
    theirs, clone = tmp_path / "theirs", tmp_path / "clone"
    git(tmp_path, "init", "--quiet", "theirs")
    softgate("init", theirs / "robot", "--logs", write_log(tmp_path / "a.csv"), *COLUMNS)
    assert git(theirs, "status", "--porcelain") == "?? robot/\n"
    call(theirs / "robot", "dvc", "pull", "data.dvc")  # no output has been built yet
    call(theirs / "robot", "dvc", "repro", "ingest")
    git(theirs, "add", ".")
    git(theirs, "commit", "--quiet", "-m", "Add a robot")
    for name in git(theirs, "ls-files").splitlines():
        text = (theirs / name).read_text()
        assert str(tmp_path) not in text
        assert str(ROOT) not in text

    git(tmp_path, "clone", "--quiet", "theirs", "clone")
    call(
        clone / "robot",
        "dvc",
        "remote",
        "modify",
        "--local",
        "local",
        "url",
        theirs / "robot/.softgate/remote",
    )
    call(clone / "robot", "dvc", "pull", "data.dvc")
    call(clone / "robot", "dvc", "repro", "ingest", PATH=f"{BIN}:{os.defpath}")
    assert (clone / "robot/artifacts/ingested").is_dir()
    assert git(clone, "status", "--porcelain") == ""


KILLED = """
import os, pathlib, sys
from softgate.pipelines.cli import main
from softgate.pipelines.project import add_logs, create

rename, die = pathlib.Path.rename, lambda *_: os.kill(os.getpid(), 9)
if sys.argv[1] == "moving in":
    pathlib.Path.rename = lambda path, to: die() if path.name == ".dvc" else rename(path, to)
else:
    create.link_code = add_logs.validate_trial = die
main(sys.argv[2:])
"""


def killed(folder, *words):
    return subprocess.run([sys.executable, "-c", KILLED, *words], cwd=folder, check=False).returncode == -9


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["building", "moving in"])
def test_a_killed_init_does_not_stand_in_the_way_of_the_next(softgate, tmp_path, moment):
    write_log(tmp_path / "a.csv")
    assert killed(tmp_path, moment, "init", "robot", "--logs", "a.csv", *COLUMNS)
    (own := tmp_path / "robot/notes.txt").write_text("mine")
    assert "is not empty" in softgate("init", "robot", "--logs", "a.csv", *COLUMNS, status=2).err
    own.unlink()
    softgate("init", "robot", "--logs", "a.csv", *COLUMNS)
    assert not list((tmp_path / "robot").glob(".softgate-init-*"))
    assert [path.name for path in (tmp_path / "robot/data").iterdir()] == ["a.csv"]


@pytest.mark.slow
def test_what_a_killed_add_left_is_swept_up(softgate, tmp_path):
    softgate("init", "robot", "--logs", write_log(tmp_path / "a.csv"), *COLUMNS)
    workspace = Workspace(tmp_path / "robot")
    assert killed(workspace.root, "trying", "add", write_log(tmp_path / "b.csv", 1))
    (left,) = workspace.state.glob("add-*")
    with only_run(workspace):
        assert not left.exists()


@pytest.mark.parametrize("stated", [True, False], ids=["by init", "by the champion"])
def test_a_log_that_sorts_first_does_not_reorder_the_channels(softgate, tmp_path, stated):
    softgate("init", "robot", "--logs", write_log(tmp_path / "b.csv"), *COLUMNS)
    workspace = Workspace(tmp_path / "robot")
    if not stated:
        workspace.params.write_text(re.sub(r"(?m)^  order: .*\n", "", workspace.params.read_text()))
        write_json(
            workspace.releases / "champion/manifest.json", {"sensors": ["x1", "x2"], "commands": ["u"]}
        )
        assert "ingest.order" in " ".join(bring_up_to_date(workspace))
    frame = pd.read_csv(first := write_log(workspace.data / "a.csv", 1))
    frame[frame.columns[::-1]].rename(columns={"x2": "X2", "x1": "X1"}).to_csv(first, index=False)
    corpus = ingest_logs([workspace.data], workspace.settings.ingest)
    assert corpus.sensors == ("x1", "x2")
    np.testing.assert_allclose(corpus.episodes[0].sensors, frame[["x1", "x2"]])
