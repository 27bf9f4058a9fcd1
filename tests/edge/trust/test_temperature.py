from dataclasses import replace

import numpy as np
import pytest

from softgate.edge import Fault, Gate
from softgate.edge.trust.temperature import HOTTEST
from tests.bellows import bellows_episode, bellows_ramp


def run(gate, episode):
    gate.reset()
    return gate.engine.replay(episode.sensors, episode.last_commands)


def noisier(seed, ticks, extra):
    episode = bellows_episode(seed, ticks)
    noise = np.random.default_rng(seed + 1000).normal(size=episode.sensors.shape) * [0.3, 0.3, 0.004, 0.004]
    return replace(episode, sensors=episode.sensors + np.reshape(extra, (-1, 1)) * noise)


def coverage(gate, episode, ahead):
    gate.reset()
    inside, commands = [], episode.last_commands
    for tick in range(len(episode) - ahead):
        gate.step(episode.sensors[tick], commands[tick])
        mean, std = gate.forecast(commands[tick + 1 : tick + 1 + ahead])
        inside.append(np.abs(episode.sensors[tick + ahead] - mean[-1]) <= 1.645 * std[-1])
    return np.mean(inside[20:])


@pytest.mark.parametrize("ahead", [1, 9])
def test_intervals_keep_their_coverage_as_the_sensors_age(bellows, ahead):
    warm, frozen = Gate(bellows.bundle), Gate(bellows.bundle, recalibrate=False)
    run(warm, noisier(40, 20_000, np.linspace(0, 1.2, 20_000)))
    old = noisier(41, 3000, 1.2)
    assert 0.87 < coverage(warm, old, ahead) < 0.93
    assert coverage(frozen, old, ahead) < 0.84


def test_the_temperature_is_bounded_and_cools_on_a_robot_that_is_new_again(bellows):
    limits = bellows.bundle.thresholds
    unnoticed = replace(limits, sensors=limits.sensors._replace(roughness=np.full(4, 1e30)))
    gate = Gate(replace(bellows.bundle, thresholds=unnoticed))
    run(gate, noisier(40, 30_000, np.linspace(0, 6, 30_000)))
    temperature = gate.engine.machine.temperature_state.temperature
    assert temperature[0].max() == pytest.approx(HOTTEST[0])
    assert (temperature.max(axis=1) <= np.add(HOTTEST, 1e-9)).all()
    run(gate, bellows_episode(41, 20_000))
    assert 1 <= temperature.min() <= temperature[0].max() < 1.2


def test_the_gate_does_not_get_used_to_noise_that_it_has_noticed(bellows):
    gate = Gate(bellows.bundle)
    run(gate, noisier(40, 30_000, np.linspace(0, 6, 30_000)))
    assert gate.notices["noise"]
    assert 1.3 < gate.engine.machine.temperature_state.temperature[0].max() < 0.9 * HOTTEST[0]


def test_the_monitor_sees_the_same_evidence_however_warm_the_gate(bellows):
    warm, frozen = Gate(bellows.bundle), Gate(bellows.bundle, recalibrate=False)
    warm.engine.machine.temperature_state.heat[:] = 0.7
    seen = [run(gate, bellows_ramp(70, Fault("leak", "a")).episodes[0]) for gate in (warm, frozen)]
    assert seen[0].serial[-1]
    assert np.array_equal(seen[0].evidence, seen[1].evidence)
    assert not np.array_equal(seen[0].surprise, seen[1].surprise)


def test_a_restart_keeps_the_temperature(bellows, tmp_path):
    gate, restarted = Gate(bellows.bundle), Gate(bellows.bundle)
    run(gate, noisier(40, 5000, 1.0))
    gate.acknowledge()
    gate.save_state(tmp_path / "state.json")
    restarted.restore_state(tmp_path / "state.json")
    assert gate.engine.machine.temperature_state.temperature.max() > 1.1
    assert np.array_equal(
        restarted.engine.machine.temperature_state.temperature,
        gate.engine.machine.temperature_state.temperature,
    )
