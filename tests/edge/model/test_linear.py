import numpy as np
import pytest

from softgate.edge.model.linear import new_input_history
from softgate.edge.model.offline import trace
from tests.rigs import spring_episode


@pytest.fixture
def linear(spring_bundle):
    return spring_bundle.model.linear


@pytest.mark.parametrize("gaps", [[1], [5], [2, 5, 3]])
def test_a_ramp_leaves_the_same_memory_however_it_is_sampled(linear, gaps):
    ticks, slope = np.cumsum(np.tile(gaps, 3000))[:, None], 5e-5
    sensors = np.full((ticks.max() + 1, 3), np.nan)
    sensors[ticks, 2] = linear.centre[2] + linear.spread[2] * slope * ticks
    history = new_input_history(linear)
    trace(linear, history, sensors, np.zeros((len(sensors), 1)))
    assert history.memory[2::4] == pytest.approx(slope * (ticks.max() - np.cumsum(linear.lags)), abs=1e-9)


def test_inputs_never_depend_on_the_present_or_later_readings(linear):
    episode = spring_episode(20, 200)
    changed = episode.sensors.copy()
    changed[100:] += 0.5
    before, after = (
        trace(linear, new_input_history(linear), each, episode.last_commands)
        for each in (episode.sensors, changed)
    )
    assert np.array_equal(before.inputs[:101], after.inputs[:101])
    assert not np.array_equal(before.inputs[101], after.inputs[101])


def test_a_hidden_reading_is_scored_but_never_seen(linear):
    episode, hidden = spring_episode(20, 200), np.zeros((200, 3), bool)
    hidden[100:150] = True
    masked = trace(linear, new_input_history(linear), episode.sensors, episode.last_commands, hidden)
    missing = trace(
        linear, new_input_history(linear), np.where(hidden, np.nan, episode.sensors), episode.last_commands
    )
    assert np.array_equal(masked.inputs, missing.inputs)
    assert np.isfinite(masked.reading[100:150, :2]).all()
    assert np.isnan(missing.reading[100:150]).all()


def test_the_gate_and_training_preprocess_alike(gate, linear):
    episode = spring_episode(20, 100)
    expected = trace(linear, new_input_history(linear), episode.sensors, episode.last_commands).inputs
    for row, command, inputs in zip(episode.sensors, episode.last_commands, expected, strict=True):
        gate.step(row, command)
        assert gate.engine.machine.history.inputs == pytest.approx(inputs, abs=1e-5)
