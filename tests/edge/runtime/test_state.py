import json
from dataclasses import replace

import pytest

from softgate.edge import Gate, InputError
from tests.rigs import spring_episode, step_through


def test_a_restart_raises_the_alarm_in_the_same_cycle_as_no_restart(gate, spring_bundle, tmp_path):
    worn = spring_episode(20, 1500, gain=2)
    assert not step_through(gate, worn.cut(0, 210))[-1].alarm
    gate.save_state(tmp_path / "state.json")
    gate.reset()
    restarted, forgetful = Gate(spring_bundle), Gate(spring_bundle)
    assert restarted.restore_state(tmp_path / "state.json")
    expected, restored, fresh = (
        step_through(each, worn.cut(210, 1500)) for each in (gate, restarted, forgetful)
    )
    assert restored == expected
    assert sum(each.alarm for each in restored) > sum(each.alarm for each in fresh)


def test_only_the_alarm_carries_over_to_another_bundle(gate, spring_bundle, tmp_path):
    suspect = step_through(gate, spring_episode(20, 1500, gain=2))[-1].suspect
    gate.save_state(tmp_path / "state.json")
    other = Gate(
        replace(spring_bundle, thresholds=replace(spring_bundle.thresholds, false_alarms_per_hour=1.0))
    )
    assert not other.restore_state(tmp_path / "state.json")
    assert gate.engine.machine.monitor.charting.evidence.any()
    assert not other.engine.machine.monitor.charting.evidence.any()
    assert other.step([10.0, 0.1, 0.2], [0.0]).suspect == suspect

    stranger = Gate(replace(spring_bundle, model=replace(spring_bundle.model, sensors=("a", "b", "c"))))
    with pytest.raises(InputError, match="does not watch"):
        stranger.restore_state(tmp_path / "state.json")


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state.update(format=3),
        lambda state: state.pop("alarm"),
        lambda state: state["evidence"].update({"warmth.heat": [0.0]}),
        lambda state: state["evidence"].update({"suspicion.used": [10_000]}),
        lambda state: state["evidence"].update({"progress.finding": [2, 0, 0, 50, 0, 0, 0, 0]}),
        lambda state: state["evidence"].update({"evidence.falling": [0.0]}),
        lambda state: state["evidence"].update({"progress.ticks": [-5]}),
        lambda state: state["evidence"].update({"charting.evidence": [0.0]}),
        lambda state: state["evidence"].pop("noticing.counts"),
        lambda state: state.pop("rotation"),
    ],
)
def test_a_damaged_state_changes_nothing(gate, tmp_path, damage):
    path = tmp_path / "state.json"
    gate.save_state(path)
    state = json.loads(path.read_text())
    damage(state)
    path.write_text(json.dumps(state))
    step_through(gate, spring_episode(20, 1500, gain=2))
    before = gate.engine.memory["charting.evidence"].copy()
    with pytest.raises(InputError, match=r"state\.json"):
        gate.restore_state(path)
    assert before.any()
    assert (gate.engine.machine.monitor.charting.evidence == before).all()
    assert gate.step([10.0, 0.1, 0.2], [0.0]).alarm
