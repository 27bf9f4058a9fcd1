"""The real flow, git and DVC, as a team and an experimenter use them."""

import json
import os
import re
import shutil

import pytest
from dvc.utils.serialize import load_yaml

from softgate.components.logs.split.ledger import read_ledger
from softgate.components.seal.looks import read_seals
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.versioning.rollbacks import experiment_in_place
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import champion_folder
from tests.pipelines.logs import write_log
from tests.pipelines.terminal import BIN, call, git

pytestmark = [pytest.mark.slow, pytest.mark.extended]
ACTIVE = f"{BIN}:{os.defpath}"
"""DVC looks on the PATH for its queue's worker, and a fresh clone for Softgate."""


def commit(workspace):
    git(workspace.root, "add", "--all")
    git(workspace.root, "commit", "--quiet", "--allow-empty", "-m", "Work")


def run(workspace):
    said = call(workspace.root, "softgate", "run").stdout
    commit(workspace)
    return said


def trained(said):
    return set(re.findall(r"^(\w+) +done in", said, re.MULTILINE)) - {
        "link",
        "ingest",
        "validate",
        "split",
        "report",
    }


def clone(workspace, name):
    git(workspace.root.parent, "clone", "--quiet", workspace.root, name)
    return Workspace(workspace.root.with_name(name))


def digest(workspace):
    return Bundle.load(workspace.bundle).digest


def looks(workspace):
    return {look for seal in read_seals(workspace.looks / "looks.json") for look in seal.looks}


@pytest.fixture
def ann(built, tmp_path):
    made = Workspace(shutil.move(built.root, tmp_path / "ann"))
    git(made.root, "init", "--quiet", "--initial-branch", "main")
    git(made.root, "config", "user.name", "test")
    git(made.root, "config", "user.email", "test@localhost")
    call(made.root, "dvc", "remote", "add", "--default", "team", tmp_path / "remote")
    run(made)
    return made


def test_two_people_add_logs_and_look_and_then_build_one_gate(ann, tmp_path):
    bob = clone(ann, "bob")
    for seed, workspace in enumerate((ann, bob), start=1):
        log = write_log(tmp_path / f"{workspace.root.name}.csv", seed, time="stamp")
        call(workspace.root, "softgate", "add", log)
        run(workspace)
    taken, places = looks(ann) | looks(bob), {*read_ledger(ann.ledger).logs, *read_ledger(bob.ledger).logs}
    assert (len(taken), len(places)) == (3, 3)

    git(bob.root, "pull", "--quiet", "--no-rebase", "--no-edit")
    assert "teacher" in trained(run(bob))
    git(ann.root, "pull", "--quiet", "--no-rebase", bob.root, "main")
    assert trained(run(ann)) == set()

    for workspace in (ann, bob):
        assert sorted(path.name for path in workspace.data.iterdir()) == ["ann.csv", "bob.csv", "log.csv"]
        assert set(read_ledger(workspace.ledger).logs) == places
        assert {look.digest for look in looks(workspace) - taken} == {digest(bob)}
        assert len(looks(workspace)) == 4
    assert digest(ann) == digest(bob)

    third = clone(ann, "third")
    call(third.root, "dvc", "pull")
    assert digest(third) == digest(ann)
    call(third.root, "dvc", "repro", PATH=ACTIVE)
    assert git(third.root, "status", "--porcelain") == ""


def test_experiments_have_metrics_and_leave_the_seal_and_the_champion_alone(ann):
    def records():
        return ann.ledger.read_bytes(), looks(ann), champion_folder(ann).resolve()

    def dvc(*words):
        return call(ann.root, "dvc", *words, PATH=ACTIVE if "--run-all" in words else os.defpath).stdout

    before, first = records(), digest(ann)
    dvc("exp", "run", "--name", "queued", "--queue", "-S", "student.steps=25")
    dvc("exp", "run", "--run-all")
    dvc("exp", "run", "--name", "apart", "--temp", "-S", "student.steps=30")
    assert (digest(ann), experiment_in_place(ann)) == (first, None)
    dvc("exp", "run", "--name", "here", "-S", "student.steps=35")
    assert experiment_in_place(ann) == "here"

    shown = [each["revs"][0] for each in json.loads(dvc("exp", "show", "--json"))[1]["experiments"]]
    metrics = {each["name"]: each["data"]["metrics"]["reports/metrics.json"]["data"] for each in shown}
    assert len({metrics[name]["energy"]["ahead"]["student"] for name in ("queued", "apart", "here")}) == 3
    assert records() == before

    dvc("exp", "apply", "queued")
    assert load_yaml(ann.params)["student"]["steps"] == 25
    applied = digest(ann)
    assert trained(run(ann)) == set()
    assert digest(ann) == applied != first
    change = json.loads(dvc("metrics", "diff", "HEAD~", "HEAD", "--json"))["reports/metrics.json"]
    assert change["energy.ahead.student"]["new"] == metrics["queued"]["energy"]["ahead"]["student"]
    plots = json.loads(dvc("plots", "diff", "HEAD~", "HEAD", "--json"))
    assert (len(plots["data"]), plots.get("errors")) == (4, None)
    assert all(len(plot[0]["revisions"]) == 2 for plot in plots["data"].values())

    # This puts back the experiment's copy of the looks, which lacks the last.
    taken = looks(ann)
    dvc("exp", "apply", "apart")
    assert "What it had lost is restored" in run(ann)
    assert looks(ann) > taken
