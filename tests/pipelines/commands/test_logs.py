"""`softgate inspect` and `softgate add`"""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

from softgate.components.logs.ingest.corpus import read_episodes
from softgate.pipelines.recalibration.campaign import write_rows
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.paths import Workspace
from tests.components.logs.rigs import rig, save
from tests.components.logs.test_awkward import FOLDER

COLUMNS = ("--sensors", "p*,x", "--commands", "u*")
HOSTILE = ["=1+1", "<b>x</b>", "a, b", "$(touch pwned)", "it's: no", "${seed}", "q[0]*", "bell\x07\x1b[2J"]


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "run.lock")
    return {path: path.read_bytes() for path in files if ".dvc/tmp" not in str(path)}


@pytest.fixture
def robot(softgate, tmp_path):
    save(tmp_path / "monday", log=rig(60))
    softgate("init", "robot", "--logs", "monday", *COLUMNS)
    return Workspace(tmp_path / "robot")


def test_inspect_shows_units_holes_repairs_and_the_delay(softgate, tmp_path):
    frame = (
        rig(30).drop(columns="row").assign(p1=lambda f: f.u1.shift(7), p2=0.0, x=0.0).drop(range(1200, 1300))
    )
    header, *rows = frame.to_csv(index=False).splitlines()
    (tmp_path / "log.csv").write_text("\n".join([header, "s,V,V,kPa,kPa,mm", *rows[:9], *rows[8:], ""]))
    said = softgate("inspect", "log.csv", "--plot", "log.png").out
    for words in (
        "at 50 Hz",
        "kPa",
        "2.02 s at 23.98 s",
        "count once: 1",
        "140 ms, seen in p1",
        "Wrote log.png",
    ):
        assert words in said
    assert (tmp_path / "log.png").read_bytes().startswith(b"\x89PNG")
    assert "not the name of a picture" in softgate("inspect", "log.csv", "--plot", "log.csv", status=2).err


def test_the_suggested_line_works_whatever_the_names(softgate, tmp_path):
    frame = rig(60)
    columns = {name: frame.p1 + k for k, name in enumerate(HOSTILE)}
    pd.DataFrame({"time": frame.time, "u1": frame.u1, **columns}).to_csv(tmp_path / "-a $b.csv", index=False)
    said = softgate("inspect", "--plot", "log.svg", "--", "-a $b.csv").out
    assert "\x1b" not in said
    assert "<b>" not in (tmp_path / "log.svg").read_text()
    assert "Commands: u1" in softgate(*shlex.split(said.splitlines()[-2])[1:]).out
    names = list(json.loads(softgate("inspect", "robot/data", "--json").out)["channels"])
    assert names == ["u1", *HOSTILE[:-1], "bell [2J"]
    assert len(Workspace(tmp_path / "robot").settings.ingest.sensors) == len(HOSTILE)


@pytest.mark.parametrize(
    "name", ["lerobot_v3", "ndi_missing.csv", "long_uneven.csv", "rostopic_tf_two_frames.csv"]
)
def test_the_suggested_line_runs_on_an_awkward_log(softgate, name):
    line = softgate("inspect", FOLDER / name).out.splitlines()[-1]
    assert "Made the workspace" in softgate(*shlex.split(line)[1:]).out


@pytest.mark.parametrize(
    ("name", "words"),
    [("unpadded_fraction.csv", "too little data"), ("teleplot_one_with_unit.txt", "again with --rate HZ")],
)
def test_no_line_is_suggested_that_would_fail(softgate, name, words):
    said = softgate("inspect", FOLDER / name).out
    assert words in said
    assert "softgate init" not in said


def test_inspect_says_what_it_does_not_suggest(softgate, tmp_path):
    frame = rig(60).assign(
        trial=lambda f: f.index // 1000,
        load=20,
        flex_index=lambda f: f.x,
        host_stamp=lambda f: 1.7e9 + f.time,
    )
    save(tmp_path, log=frame)
    said = softgate("inspect", "log.csv").out
    assert "since they never change: load" in said
    assert "clocks, counters or labels: row, trial" in said
    assert said.endswith("--sensors 'p*,x,flex_index' --commands 'u*' --rate 50 --episode trial\n")


def test_a_dumb_terminal_cuts_no_name(softgate, tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setenv("FORCE_COLOR", "1")
    save(tmp_path, log=rig(2).rename(columns={"p1": "pressure_" * 12}))
    assert f"\n{'pressure_' * 12}  " in softgate("inspect", "log.csv").out


def test_a_probe_file_holds_no_formula_and_reads_back(tmp_path):
    write_rows(tmp_path / "probe.csv", np.ones((5, 2)), ("=1+1", "@u"), 10)
    assert (tmp_path / "probe.csv").read_text().startswith("time,'=1+1,'@u\n")
    assert read_episodes(tmp_path / "probe.csv", ["=1+1"], ["@u"], 10)[0].sensors.sum() == 5


def test_add_versions_logs_and_keeps_those_of_one_name_apart(softgate, robot, tmp_path):
    before = dvc_repo.data_version(robot)
    save(tmp_path / "tuesday", log=rig(20, seed=1))
    save(tmp_path / "other/tuesday", log=rig(20, seed=2))
    assert "Added tuesday/log.csv as data/tuesday/log.csv" in softgate("add", "tuesday/log.csv", "monday").out
    assert "as data/tuesday-2/log.csv" in softgate("add", "other/tuesday").out
    assert "already there, as data/tuesday/log.csv" in softgate("add", "tuesday").out
    assert len({path.read_bytes() for path in robot.data.rglob("*.csv")}) == 3
    assert dvc_repo.data_version(robot) != before
    assert not dvc_repo.add(robot, robot.data)


def test_a_log_that_was_copied_in_by_hand_is_still_checked_and_versioned(softgate, robot):
    save(robot.data, new=rig(20, seed=1).assign(p1=np.nan))
    assert "no readings" in softgate("add", robot.data / "new.csv", status=2).err
    save(robot.data, new=rig(20, seed=1))
    softgate("add", robot.data / "new.csv")
    assert not dvc_repo.add(robot, robot.data)


def test_add_takes_a_run_in_two_files(softgate, robot, tmp_path):
    frame = rig(20, seed=1)
    save(tmp_path / "tuesday", cmd=frame[["time", "u1", "u2"]], obs=frame[["time", "p1", "p2", "x"]])
    assert "joined on time" in softgate("add", "tuesday").out


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda f: f.assign(x=1000 * f.x), "bad.csv, channel 'x'"),
        (lambda f: f.assign(p1=np.nan), "bad.csv, channel 'p1'"),
        (lambda f: f.drop(columns="p2"), "bad.csv: the column p2 is missing"),
        (lambda f: f.assign(time=f.time / 2), "100 Hz"),
        (lambda f: f[:0], "bad.csv is empty"),
    ],
)
def test_a_bad_log_is_refused_and_changes_nothing(softgate, robot, tmp_path, spoil, words):
    save(tmp_path / "new", a_good=rig(20, seed=1), bad=spoil(rig(20, seed=2)))
    before = snapshot(robot.root)
    assert words in softgate("add", "new", status=2).err
    assert snapshot(robot.root) == before
