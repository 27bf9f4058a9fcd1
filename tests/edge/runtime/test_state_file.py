import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from softgate.edge import Gate, StateFile, Suspect
from softgate.edge.model.tare import Tare
from tests.releasing import wait_for
from tests.rigs import spring_episode, step_through

WORN, ROW = spring_episode(20, 1500, gain=2), [10.0, 0.1, 0.2]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "robot" / "state.json"


def stored(path):
    return json.loads(path.read_text()) if path.exists() else {}


def after_a_power_cut(bundle, path):
    """A new gate, on what the disk holds at this moment."""
    with StateFile(gate := Gate(bundle), shutil.copy(path, path.with_name("copy.json"))):
        return gate


def test_an_alarm_and_its_acknowledgement_outlive_a_power_cut(gate, spring_bundle, path):
    with StateFile(gate, path):
        suspect = step_through(gate, WORN)[-1].suspect
        wait_for(lambda: (stored(path).get("alarm") or {}).get("part") == suspect.part)
        assert after_a_power_cut(spring_bundle, path).step(ROW).suspect[:2] == suspect[:2]
        gate.acknowledge()
        wait_for(lambda: stored(path)["alarm"] is None)
        assert not after_a_power_cut(spring_bundle, path).step(ROW).alarm


def test_a_tare_outlives_a_power_cut(spring_bundle, path):
    bundle = replace(spring_bundle, model=replace(spring_bundle.model, poses=spring_bundle.sensors[2:]))
    with StateFile(gate := Gate(bundle), path):
        gate.engine.set_tare(Tare.none(bundle.model)._replace(offsets=np.array([0.0, 0.0, 0.5])))
        wait_for(lambda: any(stored(path).get("tare", {}).values()))
        assert after_a_power_cut(bundle, path).offsets == gate.offsets


def test_an_orderly_stop_keeps_the_evidence_too(gate, spring_bundle, path):
    with StateFile(gate, path):
        assert not step_through(gate, WORN.cut(0, 210))[-1].alarm
    gate.reset()
    rest = WORN.cut(210, 1500)
    assert step_through(after_a_power_cut(spring_bundle, path), rest) == step_through(gate, rest)


def test_a_file_that_cannot_be_read_is_kept_and_counts_as_an_alarm(gate, path):
    path.parent.mkdir()
    path.write_text('{"format": 2, "ala')
    with StateFile(gate, path):
        assert after_a_power_cut(gate.engine.bundle, path).step(ROW).alarm
        assert gate.step(ROW).suspect == Suspect()
    assert path.with_name("state.json.unread").read_text() == '{"format": 2, "ala'
    assert stored(path)["alarm"] is not None


def test_a_file_that_cannot_be_written_is_reported_until_it_can(gate, path):
    path.parent.write_text("in the way")
    with StateFile(gate, path) as kept:
        wait_for(lambda: kept.problem and "would forget the alarm" in kept.problem)
        path.parent.unlink()
        wait_for(lambda: kept.problem is None)
        assert path.exists()
