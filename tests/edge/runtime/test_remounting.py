"""An arm whose markers are shifted and turned together, and changes that only look so."""

import math
from dataclasses import replace

import numpy as np
import pytest

from softgate.components.benchmark.replay import replay
from softgate.edge import Gate, InputError
from tests.edge.robots import MARKERS, arm, bundle_for
from tests.rigs import step_through

SHIFT, ANGLE = (8.0, -5.0), 0.035
TURN = np.array([[math.cos(ANGLE), -math.sin(ANGLE)], [math.sin(ANGLE), math.cos(ANGLE)]])
TARE_TICKS = 300


@pytest.fixture(scope="module")
def bundle():
    return bundle_for(arm, (*MARKERS, "pressure"), ("a", "b"), MARKERS)


@pytest.fixture
def gate(bundle):
    return Gate(bundle)


def moved(sensors):
    return np.c_[(sensors[:, :4].reshape(-1, 2, 2) @ TURN.T + SHIFT).reshape(-1, 4), sensors[:, 4]]


def remounted(episode):
    return replace(episode, sensors=moved(episode.sensors))


def tare(gate, episode, ticks=TARE_TICKS):
    return gate.tare(episode.sensors[:ticks], episode.commands[:ticks])


def test_a_tare_from_30_s_undoes_a_shift_with_a_small_rotation(gate):
    first, later = remounted(arm(23, 600)), arm(24, 9000)
    assert replay(gate, [first]).suspect.kind == "setup_changed"
    with pytest.raises(InputError, match="takes 30 s"):
        tare(gate, first, 250)
    tare(gate, first)
    found = gate.engine.tare
    np.testing.assert_allclose(found.taken_off(moved(later.sensors), [()] * 5), later.sensors, atol=0.1)
    after = replay(gate, [remounted(later)]).summary()
    assert not after["alarm"]
    assert after["modes"]["trust"] > 0.95
    gate.engine.set_tare(found._replace(turn=np.eye(5)))
    assert replay(gate, [remounted(later)]).alarm[-1]  # the offsets alone would not do


def test_a_tared_gate_forecasts_in_the_new_mounting(gate, bundle):
    episode, unmoved = arm(24, 400), Gate(bundle)
    tare(gate, remounted(episode))
    step_through(gate, remounted(episode))
    step_through(unmoved, episode)
    plan = np.tile([0.9, -0.9], (20, 1))
    np.testing.assert_allclose(gate.forecast(plan)[0], moved(unmoved.forecast(plan)[0]), atol=0.1)


def test_the_rotation_outlives_a_restart_and_a_new_bundle(gate, bundle, tmp_path):
    episode = remounted(arm(24, 400))
    tare(gate, episode)
    gate.save_state(tmp_path / "state.json")
    restarted, successor = Gate(bundle), Gate(bundle)
    restarted.restore_state(tmp_path / "state.json")
    successor.take_over(gate)
    expected = step_through(gate, episode)
    assert expected[-1].mode == "trust"
    assert step_through(restarted, episode) == step_through(successor, episode) == expected


def test_a_tare_that_clears_the_alarm_keeps_the_count_of_notices(gate, tmp_path):
    gate.save_state(tmp_path / "state.json")
    gate.restore_state(tmp_path / "state.json")
    episode = remounted(arm(23, 600))
    episode.sensors[400:420, 4] = np.nan
    assert replay(gate, [episode]).suspect.kind == "setup_changed"
    tare(gate, episode)
    assert (gate.engine.suspect(), gate.notices["dropout"]) == (None, 1)


@pytest.mark.parametrize("gain", [0.9, 1.1])
def test_no_tare_passes_a_changed_robot_off_as_healthy(gate, gain):
    episode = remounted(arm(25, 1200, gain))
    tare(gate, episode)
    seen = replay(gate, [episode])
    assert seen.first_alarm_s < 60
    assert seen.suspect.kind is None
    tare(gate, episode)
    assert gate.step(episode.sensors[0]).alarm


@pytest.mark.parametrize(
    ("offsets", "gain", "kind"),
    [
        ([3, -2, 3, -2, 0], 1.0, "setup_changed"),
        ([3, 0, -3, 0, 0], 1.0, None),
        ([0, 0, 3, 0, 0], 1.0, None),
        ([0, 0, 0, 0, 3], 1.0, None),
        ([3, 0, 3, 0, 5], 1.0, None),
        ([0, 0, 0, 0, 0], 0.7, None),
    ],
    ids=["together", "against each other", "the tip alone", "a pressure", "a pressure too", "a weaker arm"],
)
def test_a_change_from_start_up_is_a_new_setup_only_if_the_poses_moved_together(gate, offsets, gain, kind):
    episode = arm(25, 600, gain)
    episode.sensors[:] += offsets
    assert {suspect.kind for _, suspect in replay(gate, [episode]).suspects} == {kind}


def test_an_alarm_of_no_known_kind_names_the_sensor_and_the_operating_point(gate):
    episode = arm(26, 3000)
    episode.sensors[1000:, 4] -= 0.5 * (episode.last_commands[1000:, 1] > 0.35)
    suspect = replay(gate, [episode]).suspect
    assert (suspect.kind, suspect.part, suspect.sensors) == (None, "pressure", ("pressure",))
    assert any(words.startswith("b above 0.3") for words in suspect.operating_points)
    assert not any(
        words.startswith(("b below", "b from", "everywhere")) for words in suspect.operating_points
    )


def test_a_tare_is_not_held_back_by_a_stance_that_is_wrong_for_the_days_work(bundle):
    mean_poses = bundle.model.mean_poses
    wrong = mean_poses._replace(weights=mean_poses.weights + np.outer([0, 0, 1], [0, 0, 0, 0.5]))
    gate, later = Gate(replace(bundle, model=replace(bundle.model, mean_poses=wrong))), arm(24, 600)
    tare(gate, remounted(arm(23, 600)))
    found = gate.engine.tare.taken_off(moved(later.sensors), [()] * 5)
    np.testing.assert_allclose(found, later.sensors, atol=0.2)
