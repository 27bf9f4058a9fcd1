import numpy as np
import pytest

from softgate.edge.model.linear import new_input_history
from softgate.edge.model.offline import trace
from tests.rigs import spring_episode


@pytest.fixture
def prior(spring_bundle):
    return spring_bundle.model.prior


@pytest.mark.parametrize("gaps", [[1], [5], [2, 5, 3]])
def test_a_ramp_leaves_the_same_memory_however_it_is_sampled(prior, gaps):
    ticks, slope = np.cumsum(np.tile(gaps, 3000))[:, None], 5e-5
    sensors = np.full((ticks.max() + 1, 3), np.nan)
    sensors[ticks, 2] = prior.centre[2] + prior.spread[2] * slope * ticks
    track = new_input_history(prior)
    trace(prior, track, sensors, np.zeros((len(sensors), 1)))
    assert track.memory[2::4] == pytest.approx(slope * (ticks.max() - np.cumsum(prior.lags)), abs=1e-9)


def test_inputs_never_depend_on_the_present_or_later_readings(prior):
    episode = spring_episode(20, 200)
    changed = episode.sensors.copy()
    changed[100:] += 0.5
    before, after = (
        trace(prior, new_input_history(prior), each, episode.last_commands)
        for each in (episode.sensors, changed)
    )
    assert np.array_equal(before.inputs[:101], after.inputs[:101])
    assert not np.array_equal(before.inputs[101], after.inputs[101])


def test_a_hidden_reading_is_scored_but_never_seen(prior):
    episode, hidden = spring_episode(20, 200), np.zeros((200, 3), bool)
    hidden[100:150] = True
    dark = trace(prior, new_input_history(prior), episode.sensors, episode.last_commands, hidden)
    missing = trace(
        prior, new_input_history(prior), np.where(hidden, np.nan, episode.sensors), episode.last_commands
    )
    assert np.array_equal(dark.inputs, missing.inputs)
    assert np.isfinite(dark.reading[100:150, :2]).all()
    assert np.isnan(missing.reading[100:150]).all()


def test_the_gate_and_training_preprocess_alike(gate, prior):
    episode = spring_episode(20, 100)
    expected = trace(prior, new_input_history(prior), episode.sensors, episode.last_commands).inputs
    for row, command, inputs in zip(episode.sensors, episode.last_commands, expected, strict=True):
        gate.step(row, command)
        assert gate.engine.machine.track.inputs == pytest.approx(inputs, abs=1e-5)
