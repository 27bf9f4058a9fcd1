"""Bundles and states that commit 4f6084a made still open, and decide as they did."""

import json

import numpy as np
import pytest

from tests.pipelines.terminal import call
from tests.released.playing import FIGURES, HERE, WORDS, gate_for, play

RECORDS = {
    robot: json.loads((HERE / robot / "record.json").read_text()) for robot in ("bellows", "uncommanded")
}
CASES = [(robot, case) for robot, record in RECORDS.items() for case in record["cases"]]
# Processors round float32 sums differently, so a threshold may be crossed a cycle or a block apart.
ODD_SHARE = 0.01


def rows_of(robot, case):
    with np.load(HERE / robot / "rows" / f"{case['rows']}.npz") as rows:
        return rows["sensors"][case["start"] :], rows["commands"][case["start"] :]


def decided(robot, name):
    with np.load(HERE / robot / "decided" / f"{name}.npz") as stored:
        return dict(stored)


@pytest.mark.parametrize("robot", RECORDS)
def test_a_bundle_opens_with_its_digest_and_channels(robot):
    gate, was = gate_for(robot), RECORDS[robot]["gate"]
    assert (gate.digest, gate.rate_hz) == (was["digest"], was["rate_hz"])
    for name in ("sensors", "commands", "context", "poses"):
        assert list(getattr(gate, name)) == was[name]
    assert [[fault.kind, fault.part] for fault in gate.faults] == was["faults"]


@pytest.mark.parametrize(("robot", "name"), CASES)
def test_the_gate_decides_as_it_did(robot, name):
    case, was = RECORDS[robot]["cases"][name], decided(robot, name)
    gate, (sensors, commands) = gate_for(robot, case["state"]), rows_of(robot, case)
    assert gate.offsets == pytest.approx(case["offsets"])

    now = play(gate, sensors, commands, case["what_if"])

    assert abs(now["alarm"].argmax() - was["alarm"].argmax()) <= RECORDS[robot]["block"]
    for field in ("alarm", *WORDS):
        assert now[field][-1] == was[field][-1], field
    alike = {field: now[field] == was[field] for field in ("mode", "reason", "alarm", *WORDS)}
    for field, gap in (("weight", 0.02), ("confidence", 0.01)):
        alike[field] = np.isclose(now[field], was[field], rtol=0, atol=gap)
    for field in (*FIGURES, "time_left_interval"):
        alike[field] = np.isclose(now[field], was[field], rtol=0.02, atol=0.002, equal_nan=True)
    assert {field: 1 - each.mean() for field, each in alike.items() if 1 - each.mean() > ODD_SHARE} == {}
    np.testing.assert_allclose((now["mean"] - was["mean"]) / was["std"], 0, atol=0.05)
    np.testing.assert_allclose(now["std"], was["std"], rtol=0.02)


@pytest.mark.parametrize("name", ["restored_building", "restored_latched", "restored_tared"])
def test_without_its_state_the_alarm_comes_otherwise(name):
    """Or a state that was read and then dropped would pass."""
    record = RECORDS["bellows"]
    alarm = play(gate_for("bellows"), *rows_of("bellows", record["cases"][name]))["alarm"]
    assert (alarm != decided("bellows", name)["alarm"]).sum() > 2 * record["block"]


@pytest.mark.parametrize("robot", RECORDS)
def test_the_test_vectors_pass(robot, tmp_path):
    options = ("--cycles", "1000", "--budget-ms", "10000", "--json")
    facts = json.loads(call(tmp_path, "softgate-edge", "bench", HERE / robot / "bundle", *options).stdout)
    assert (facts["digest"], facts["vectors_checked"]) == (RECORDS[robot]["gate"]["digest"], True)
