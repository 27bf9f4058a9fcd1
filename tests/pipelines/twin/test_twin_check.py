"""`softgate twin check`, on the examples."""

import json
import runpy
import shutil
import subprocess
import sys

import pytest
from dvc.utils.serialize import load_yaml, modify_yaml

from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.logs.store import save_corpus
from softgate.components.twin.fit_file import Fit, FitFile
from softgate.pipelines.twin import command
from softgate.pipelines.workspace.paths import Workspace
from tests.sources import ROOT

ARM = ROOT / "examples/mujoco"
COMMANDS, SENSORS = ("u1", "u2", "u3"), ("x", "y", "z", "wound1", "wound2", "wound3")


@pytest.fixture(scope="module")
def logs():
    robot = runpy.run_path(str(ARM / "robot.py"))
    runs = [robot["run"](robot["work"](seed, 40), seed) for seed in range(2)]
    return Corpus(
        SENSORS, COMMANDS, 50.0, ((),) * 6, tuple(Episode("run.csv", r[:, 4:], r[:, 1:4]) for r in runs)
    )


@pytest.fixture
def arm(logs, tmp_path, monkeypatch):
    """A workspace whose logs are split already."""
    (workspace := Workspace(tmp_path)).launcher.parent.mkdir()
    workspace.launcher.touch()
    monkeypatch.chdir(tmp_path)
    shutil.copy(ARM / "arm.xml", tmp_path)
    settings = load_yaml(ARM / "settings.yaml") | {"ingest": {"sensors": SENSORS, "commands": COMMANDS}}
    workspace.params.write_text(json.dumps(settings | {"recalibrate": {"workers": 1, "max_probes": 2}}))
    save_corpus(logs, workspace.subset("train"))
    monkeypatch.setattr("softgate.pipelines.twin.command._split_if_needed", lambda _: None)
    monkeypatch.setattr("softgate.components.recalibration.cost._LARGEST_BATCH", 4)
    return workspace


@pytest.fixture
def check(softgate, monkeypatch):
    monkeypatch.setattr("softgate.pipelines.twin.command.render_twin_check", lambda _: "")
    return lambda: json.loads(softgate("twin", "check", "--json").out)


def test_the_example_fits_and_is_plotted(arm, softgate):
    said = softgate("twin", "check").out
    assert "The twin fits the logs" in said
    assert "friction in tendon1, tendon2, tendon3" in said
    assert "times real time" in said
    assert "at most 50,000 simulations" in said
    assert "Wrote reports/twin.html" in said
    page = (arm.reports / "twin.html").read_text()
    assert "arm.xml fits the logs" in page
    assert "data:image/svg+xml" in page


def test_what_the_stages_print_stays_out_of_the_json(arm, monkeypatch, capfd):
    monkeypatch.setattr(command, "_split_if_needed", lambda _: subprocess.run(["echo", "Split."], check=True))
    monkeypatch.setattr(command, "render_twin_check", lambda _: "")
    command.check(as_json=True, page=None)
    out, err = capfd.readouterr()
    assert json.loads(out)["fits"]
    assert "Split." in err


def test_swapped_winches_are_found(arm, check):
    with modify_yaml(arm.params) as params:
        params["twin"]["mjcf"]["actuators"].update(u2="winch3", u3="winch2")
    found = check()
    assert not found["fits"]
    assert {each["name"]: each["hint"] for each in found["sensors"]}["wound2"] == "the twin's wound3 fits it"
    assert [each["fits"] for each in found["commands"]][1:] == [False, False]


@pytest.mark.parametrize(("pull", "used"), [(0.97, 1), (0.1, None)])
def test_it_shows_the_parameters_that_a_run_would_use(arm, check, pull, used):
    FitFile(fit=Fit(recalibration=1, simulator="arm.xml", draws=[{"tendon1.pull": pull}])).save(
        arm.calibration
    )
    found = check()
    assert (found["fits"], found["recalibration"]) == (True, used)
    assert found["parameters"]["tendon1.pull"] == (pull if used else 1.0)


def test_the_cost_follows_the_simulators_speed(arm, check):
    (arm.root / "slow.py").write_text(
        "import time, numpy as np\n"
        "print('loading')\n"
        "def respond(theta, commands, rng):\n"
        "    time.sleep(0.1 * len(theta) * (len(commands) == 200))\n"
        "    return np.zeros((len(theta), len(commands), 6))\n"
    )
    with modify_yaml(arm.params) as params:
        del params["twin"]
        params["recalibrate"].update(simulator="slow.py:respond", parameters={"k": {"low": 0, "high": 1}})
    found = check()
    assert not found["fits"]
    cost = found["cost"]
    assert 1000 <= cost["probe_s"] < 10_000
    assert cost["most_s"] == pytest.approx((2 + 3 * 1.75) * cost["probe_s"], rel=0.01)


def test_a_crash_gets_one_message_and_leaves_the_last_page(arm, softgate):
    (arm.root / "sim.py").write_text(
        "import os\n"
        "from softgate.components.twin.interface import Twin\n"
        "class Crashes(Twin):\n"
        f"    rate_hz, commands, sensors = 50.0, {COMMANDS}, {SENSORS}\n"
        "    def rollout(self, *given): os._exit(3)\n"
    )
    arm.reports.mkdir()
    (arm.reports / "twin.html").write_text("before")
    with modify_yaml(arm.params) as params:
        params["twin"] = {"simulator": "sim.py:Crashes"}
    said = softgate("twin", "check", status=2).err
    assert said.startswith("The simulator's process ended in `rollout` (exit status 3).")
    assert said.count("\n") == 1
    assert (arm.reports / "twin.html").read_text() == "before"


def test_without_a_twin_it_says_how_to_name_one(arm, softgate):
    with modify_yaml(arm.params) as params:
        del params["twin"]
    assert "twin.mjcf" in softgate("twin", "check", status=2).err


@pytest.mark.slow
@pytest.mark.extended
def test_the_pyelastica_example_fits_from_a_new_workspace(tmp_path):
    pytest.importorskip("elastica", reason="`make pyelastica` installs it")
    words = [sys.executable, ROOT / "examples/pyelastica/try_it.py", tmp_path / "finger"]
    assert "The twin fits the logs:" in subprocess.check_output(words, text=True)
