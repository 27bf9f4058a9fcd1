"""A workspace that commit 4f6084a made still works, and keeps its champion and its seal."""

import json
import shutil

import pytest
from dvc.utils.serialize import modify_yaml

from softgate.edge import Gate
from tests.pipelines.terminal import call
from tests.released.playing import HERE, WORDS

WAS = json.loads((HERE / "workspace.json").read_text())
# So small a model passes the usual limits only by luck, and without a new champion there is no rollback to try.
LENIENT = {
    "max_error_ratio": 5.0,
    "min_coverage": 0.3,
    "max_coverage": 1.0,
    "max_calibration_error": 0.5,
    "max_joint_calibration_error": 0.5,
    "max_tail_share": 0.3,
    "max_distance": 0.5,
    "max_energy_ratio": 5.0,
    "min_trust_share": 0.3,
}


def champion(root):
    return Gate.load(root / "releases/champion").digest


def sealed_rows(root):
    return {
        (log["digest"], row)
        for log in json.loads((root / "splits.json").read_text())["logs"]
        for first, end, part in log["spans"]
        if part == "sealed"
        for row in range(first, end)
    }


def looks(root):
    seals = json.loads((root / "seal/looks.json").read_text())["seals"]
    return [(look["digest"], look["at"], look["sealed_s"]) for look in seals[0]["looks"]]


def test_status_shows_the_same_champion_and_look(root):
    said = call(root, "softgate", "status").stdout
    assert champion(root) == WAS["digest"]
    assert f"robot version 1, provisional, digest {WAS['digest'][:12]}" in said
    assert "1 of 20 looks used" in said


@pytest.mark.parametrize("log", WAS["replayed"])
def test_replay_says_what_it_said(root, log):
    said = call(root, "softgate", "replay", f"data/{log}", "--json")
    now, was = json.loads(said.stdout), WAS["replayed"][log]
    assert "the champion" in said.stderr
    assert now.keys() >= was.keys()
    assert (now["cycles"], now["alarm"]) == (was["cycles"], was["alarm"])
    assert now["modes"] == pytest.approx(was["modes"], abs=0.01)
    if was["alarm"]:
        assert now["first_alarm_s"] == pytest.approx(was["first_alarm_s"], abs=1.01 * WAS["block_s"])
        assert [now["suspect"][name] for name in WORDS] == [was["suspect"][name] for name in WORDS]


@pytest.mark.slow
def test_a_run_keeps_the_seal_and_the_way_back(root, tmp_path):
    release, sealed, looked = (root / "releases/champion").resolve(), sealed_rows(root), looks(root)
    key = shutil.copy(root / "releases/key.pub", tmp_path / "pinned.pub")
    assert sealed
    assert looked
    with modify_yaml(root / "params.yaml") as params:
        params["seed"] = 1  # so that the bundle is new
        params["release"].update(LENIENT)
        params["condition"]["steps"] = 100

    said = call(root, "softgate", "run").stdout

    assert sealed_rows(root) == sealed
    assert looks(root)[: len(looked)] == looked
    assert Gate.load(release).digest == WAS["digest"]
    if "\nChallenger: robot version 2" in said:
        call(root, "softgate", "promote")
    assert champion(root) != WAS["digest"], said

    call(root, "softgate", "rollback")

    assert champion(root) == WAS["digest"]
    options = ("--key", key, "--source", root / "releases", "--allow-provisional", "--budget-ms", "10000")
    assert WAS["digest"][:12] in call(tmp_path, "softgate-edge", "fetch", "store", *options).stdout
