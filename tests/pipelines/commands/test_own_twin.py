"""A Python twin, from `params.yaml` through a run and a recalibration. Each call is a new process."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from dvc.utils.serialize import modify_yaml

from softgate.components.augmentation.samples import load_copies
from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.components.logs.store import load_corpus
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.artifacts.twin import twin_of, verdict_of
from softgate.pipelines.workspace.paths import Workspace
from tests import pulleys
from tests.pipelines.terminal import call

pytestmark = [pytest.mark.slow, pytest.mark.extended]


@pytest.fixture
def robot(tmp_path):
    commands = pulleys.work(0, 16_000)
    rows = np.c_[np.arange(len(commands)) / pulleys.RATE_HZ, commands, pulleys.robot(commands)]
    pd.DataFrame(rows, columns=["time", "tendon_a", "tendon_b", "x", "y"]).to_csv(
        tmp_path / "log.csv", index=False
    )
    call(
        tmp_path,
        "softgate",
        "init",
        "robot",
        "--logs",
        "log.csv",
        "--sensors",
        "x,y",
        "--commands",
        "tendon*",
    )
    workspace = Workspace(tmp_path / "robot")
    shutil.copy(pulleys.__file__, workspace.root)
    (workspace.root / "sim.py").write_text("from pulleys import Pulleys\n")
    with modify_yaml(workspace.params) as params:
        params["teacher"]["steps"] = params["student"]["steps"] = 20
        params["benchmark"]["latency_cycles"], params["closed_loop"]["episodes"] = 1000, 20
        params["wear"]["parts"] = {"left": {"command": "tendon_a"}, "right": {"command": "tendon_b"}}
        params["twin"]["simulator"] = "sim.py:Pulleys"
        params["recalibrate"].update(robot="pulleys.py:stiffened", simulations=1000, max_probes=2, workers=1)
    return workspace


def test_it_validates_the_names_and_finds_the_changed_tendon(robot):
    call(robot.root, "softgate", "run")
    assert Bundle.load(robot.bundle).thresholds.claims["stiffness"][0] == "twin"
    truths = {each.kind: each.truth for each in Scorecard.load(robot.benchmark).wear.shifts}
    assert (truths["stiffness"], truths["backlash"]) == ("twin", "augmentation")
    assert "It shows stiffness." in robot.report.read_text()

    assert "Changed: right." in call(robot.root, "softgate", "recalibrate").stdout
    found = json.loads((robot.recalibrations / "001/changes.json").read_text())["parameters"]
    assert set(found) == {"stiffness_a", "stiffness_b", "pace"}
    assert found["stiffness_b"]["now"][0] / found["stiffness_b"]["healthy"][0] == pytest.approx(1.6, rel=0.1)
    call(robot.root, "dvc", "repro", "twin")
    assert verdict_of(robot).recalibration == 1
    assert twin_of(robot).typical[1] == pytest.approx(0.9, rel=0.1)

    call(robot.root, "softgate", "recalibrate", "--accept")
    call(robot.root, "dvc", "repro", "twin")
    carried = max(load_corpus(robot.subset("train")).episodes, key=len)
    assert np.std((carried.sensors - pulleys.stiffened(carried.commands))[40:]) < 0.04
    assert twin_of(robot).typical[1] == pytest.approx(1.44, rel=0.1)

    with (robot.root / "pulleys.py").open("a") as imported:
        imported.write("# edited\n")
    assert "pulleys.py" in call(robot.root, "dvc", "status", "twin").stdout
    assert "has been edited since recalibration 1" in call(robot.root, "softgate", "run", status=2).stderr
    assert "now apply to the edited" in call(robot.root, "softgate", "recalibrate", "--accept").stdout


def test_one_that_fits_badly_claims_nothing_and_the_report_says_so(robot):
    with modify_yaml(robot.params) as params:
        params["twin"]["arguments"] = {"gain": 1000}
    assert "nothing is claimed" in call(robot.root, "softgate", "run").stdout
    assert set(load_copies(robot.augmented).truths.values()) == {"augmentation"}
    assert "twin" not in {each[0] for each in Bundle.load(robot.bundle).thresholds.claims.values()}
    assert "nothing is claimed" in robot.report.read_text()
    assert "Even with its parameters fitted" in call(robot.root, "softgate", "recalibrate", status=2).stderr
