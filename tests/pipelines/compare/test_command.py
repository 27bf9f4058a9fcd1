"""`softgate compare` in the workspace of an earlier release, whose version 1 has its record only in MLflow."""

import json
import re
import shutil

import pytest
from dvc.utils.serialize import modify_yaml

from softgate.pipelines.workspace import dvc_repo
from tests.pipelines.compare.gates import altered, lock_bundle
from tests.released.archives import HERE

WAS = json.loads((HERE / "workspace.json").read_text())
HOSTILE = "<script>[red]"


def files_in(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def test_it_shows_what_changed_and_which_gate_is_worse(softgate, robot):
    altered(robot, robot.bundle, hedge=0.3, linear=lambda old: {"bias": old.bias + 0.05})
    lock_bundle(robot)
    (robot.data / "2026-03-02/run_0.csv").rename(robot.data / "2026-03-02/first.csv")
    (robot.data / "2026-03-02/run_1.csv").unlink()
    (robot.data / "<b>\x1b[2J.md").write_text("new")
    with dvc_repo.opened(robot) as repo:
        repo.add("data")
    with modify_yaml(robot.params) as params:
        params["seed"] = 5  # since the build, so it is not what the candidate was built with
        params["teacher"]["steps"] = 77
        params["recalibrate"]["simulator"] = ["./sim", "--at=https://me:hunter2@rig/sim"]
        params["validate"]["may_be_constant"] = [HOSTILE]
    with modify_yaml(robot.root / "dvc.lock") as lock:
        lock["stages"]["teacher"]["params"]["params.yaml"]["teacher"]["steps"] = 77
        lock["stages"]["validate"]["params"]["params.yaml"]["validate"]["may_be_constant"] = [HOSTILE]
        for dep in (dep for stage in lock["stages"].values() for dep in stage.get("deps", ())):
            if dep["path"] == "data":
                dep["md5"] = dvc_repo.data_version(robot)
            if dep["path"].endswith("edge/faults.py"):
                dep["md5"] = "0" * 32
    before = files_in(robot.looks, robot.releases) | {robot.ledger: robot.ledger.read_bytes()}

    said = softgate("compare", "v1", "candidate", "--json")

    found = json.loads(said.out)
    assert found["gates"]["a"]["digest"] == WAS["digest"]
    assert [(each["softgate"], each["training_s"]) for each in found["gates"].values()] == [
        ("0.1.0", None),
        ("9.9", 500.0),
    ]
    assert found["logs"] == {
        "added": ["data/<b>\x1b[2J.md"],
        "removed": ["data/2026-03-02/run_1.csv"],
        "changed": [],
        "renamed": [{"a": "data/2026-03-02/run_0.csv", "b": "data/2026-03-02/first.csv"}],
        "undecided": [],
    }
    settings = {each["key"]: each["values"]["b"] for each in found["settings"]}
    assert settings["teacher.steps"] == 77
    assert settings["recalibrate.simulator"] == ["./sim", "--at=https://rig/sim"]
    assert "seed" not in settings
    assert "B: params.yaml differs" in " ".join(found["notes"])
    assert found["code"]["changed"] == ["deploy/edge/faults.py"]
    scores = found["scores"]
    assert (scores["forecasts"]["better"], scores["trust"]["better"]) == ("A", "A")
    assert scores["forecasts"]["coverage"]["a"] == pytest.approx(0.9, abs=0.1)
    assert scores["forecasts"]["coverage"]["b"] < scores["forecasts"]["coverage"]["a"]
    (worn,) = scores["worn"]
    alarm_s = WAS["replayed"]["leak_2026-03-02.csv"]["first_alarm_s"]
    assert worn["delay_s"]["a"] == pytest.approx(alarm_s - 30, abs=1.0)
    assert worn["trained"] == {"a": False, "b": True}

    text = softgate("compare", "champion", "candidate").out

    page = (robot.reports / "compare.html").read_text()
    assert "A forecasts better. A trusts more healthy cycles." in text
    assert "A forecasts better. A trusts more healthy cycles." in page
    assert re.search(r"Trained on +not on record +500 s", text)
    assert "<script>[red]" in text
    assert "\x1b" not in text
    assert "data/&lt;b&gt;" in page
    assert "<script>" not in page
    assert {each[:5] for each in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:"}
    assert "hunter2" not in said.out + text + page
    assert files_in(robot.looks, robot.releases) | {robot.ledger: robot.ledger.read_bytes()} == before


def test_without_mlflow_or_logs_it_says_what_is_not_on_record(softgate, robot):
    shutil.rmtree(robot.state / "mlflow")
    shutil.rmtree(robot.data)
    altered(robot, robot.bundle, hedge=0.5)
    lock_bundle(robot)

    text = softgate("compare", "1", "candidate", "--html", "out.html").out

    assert "Settings. Not on record for A." in text
    assert "do not show a log that was removed" in text
    assert "The gates are not scored. There are no split logs" in text
    assert "could not be scored" in (robot.root / "out.html").read_text()
    assert not (robot.state / "mlflow").exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["1", "7"], "There is no gate called '7'. .* registered here is 1"),
        (["1", "challenger"], "There is no challenger"),
        (["1", "candidate"], "There is no candidate"),
        (["1", "data"], "data is not a bundle"),
        (["1", "https://me:hunter2@host/gate"], "no gate called 'https://host/gate'"),
        (["1", "1", "--logs", "nowhere.csv"], "nowhere.csv does not exist"),
        (["1", "1", "--html", "data/leak_2026-03-02.csv"], "not the name of a web page"),
        (["1", "1", "--time", "t"], "the logs that --logs names"),
    ],
)
def test_a_mistake_is_one_message(softgate, robot, arguments, complaint):
    shutil.rmtree(robot.state / "mlflow")

    said = softgate("compare", *arguments, status=2)

    assert re.search(complaint, said.err)
    assert said.err.count("\n") == 1
    assert not robot.reports.exists()
