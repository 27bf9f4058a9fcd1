import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from softgate.edge import Gate
from tests.rigs import CAMERA_TICKS, RATE_HZ, SENTINEL, spring_episode, step_through


def trust_share(decisions):
    return np.mean([each.mode == "trust" for each in decisions])


def test_a_healthy_robot_is_trusted_without_an_alarm(gate):
    decisions = step_through(gate, spring_episode(20, 10_000))
    assert decisions[0][:2] == ("fallback", "warming_up")
    assert trust_share(decisions) > 0.95
    assert not decisions[-1].alarm
    assert decisions[-1].suspect is None


def test_the_weight_follows_the_mode(gate):
    gains = ((20, 1), (21, 2), (22, 1))
    decisions = [each for seed, gain in gains for each in step_through(gate, spring_episode(seed, 500, gain))]
    weights = {
        mode: [d.weight for d in decisions if d.mode == mode] for mode in ("trust", "hedge", "fallback")
    }
    assert set(weights["trust"]) == {1.0}
    assert set(weights["fallback"]) == {0.0}
    assert 0 <= min(weights["hedge"]) < max(weights["hedge"]) < 1
    assert all(0 <= each.confidence <= 1 for each in decisions)


def test_the_alarm_latches_across_episodes_until_acknowledged(gate):
    assert step_through(gate, spring_episode(20, 1500, gain=2))[-1].alarm
    gate.reset()
    last = step_through(gate, spring_episode(21, 500))[-1]
    assert last.alarm
    assert last.suspect.part in gate.sensors
    assert last.suspect.kind is None  # it was there from start-up, but no pose has moved
    gate.acknowledge()
    gate.reset()
    assert not any(each.alarm for each in step_through(gate, spring_episode(22, 500)))


def test_evidence_adds_up_over_episodes_shorter_than_any_alarm(gate):
    episode = spring_episode(20, 3000, gain=2)
    for start in range(0, len(episode), 50):
        gate.reset()
        last = step_through(gate, episode.cut(start, start + 50))[-1]
    assert last.alarm


def test_isolated_jumps_never_raise_the_alarm(gate):
    episode = spring_episode(20, 10_000)
    episode.sensors[250::500] += 3.0
    assert not step_through(gate, episode)[-1].alarm


@pytest.mark.parametrize("filler", [np.nan, SENTINEL])
def test_held_values_count_as_missing(gate, spring_bundle, filler):
    held = spring_episode(20, 500)
    sensors = held.sensors.copy()
    sensors[np.arange(500) % CAMERA_TICKS > 0, 2] = filler
    assert step_through(gate, held) == step_through(Gate(spring_bundle), replace(held, sensors=sensors))


def test_leading_zero_rows_count_as_missing(gate, spring_bundle):
    zeros, missing = spring_episode(20, 200), spring_episode(20, 200)
    zeros.sensors[:10], missing.sensors[:10] = 0.0, np.nan
    assert step_through(gate, zeros) == step_through(Gate(spring_bundle), missing)


def test_a_frozen_sensor_hedges_then_falls_back_then_recovers(gate):
    episode = spring_episode(20, 800)
    episode.sensors[200:500, 1] = episode.sensors[199, 1]
    decisions = step_through(gate, episode)
    assert decisions[215][:2] == ("hedge", "stale_sensor")
    assert decisions[499][:2] == ("fallback", "stale_sensor")
    assert trust_share(decisions[600:]) > 0.9


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e300, -1e9])
@pytest.mark.parametrize("array", ["sensors", "commands"])
def test_an_absurd_value_falls_back_and_leaves_the_state_sound(gate, array, value):
    episode = spring_episode(20, 400)
    getattr(episode, array)[200, 0] = value
    decisions = step_through(gate, episode)
    assert decisions[200 if array == "sensors" else 201][:2] == ("fallback", "bad_input")
    assert np.isfinite([each[2:4] for each in decisions]).all()
    assert trust_share(decisions[230:]) > 0.9


def test_a_late_cycle_falls_back(gate, spring_bundle):
    row, period_ms = [10.0, 0.1, 0.2], 1000 / RATE_HZ
    assert gate.step(row, [0.0], elapsed_ms=0.79 * period_ms).reason != "late"
    assert gate.step(row, [0.0], elapsed_ms=0.81 * period_ms)[:2] == ("fallback", "late")
    assert Gate(spring_bundle, budget_ms=1.0).step(row, [0.0], elapsed_ms=0.9).reason == "late"


@pytest.mark.parametrize("elapsed_ms", [np.nan, -0.1, -np.inf, np.inf])
def test_a_time_that_cannot_be_true_counts_as_late(gate, elapsed_ms):
    episode = spring_episode(20, 300)
    assert step_through(gate, episode.cut(0, 299))[-1].mode == "trust"
    assert gate.step(episode.sensors[-1], episode.last_commands[-1], elapsed_ms)[:2] == ("fallback", "late")


def test_skipped_ticks_move_the_model_as_missing_rows_do(gate, spring_bundle):
    other, episode = Gate(spring_bundle), spring_episode(20, 200)
    for each in (gate, other):
        step_through(each, episode.cut(0, 100))
    gate.step(episode.sensors[103], [0.3], skipped=3)
    for _ in range(3):
        other.step([np.nan] * 3, [0.3])
    other.step(episode.sensors[103], [0.3])
    assert np.array(gate.forecast(np.zeros((5, 1)))) == pytest.approx(
        np.array(other.forecast(np.zeros((5, 1))))
    )
    assert gate.step(episode.sensors[104], [0.3], skipped=10**9).reason == "warming_up"


def test_reset_leaves_no_trace_of_the_motion(gate):
    first = step_through(gate, spring_episode(20, 100))
    gate.reset()
    assert step_through(gate, spring_episode(20, 100)) == first


@pytest.mark.parametrize("convert", [list, tuple, np.float32, lambda row: np.repeat(row, 2)[::2]])
def test_any_sequence_of_numbers_will_do(gate, spring_bundle, convert):
    episode = spring_episode(20, 50)
    episode.sensors[:], episode.commands[:] = np.float32(episode.sensors), np.float32(episode.commands)
    rows = zip(episode.sensors, episode.last_commands, strict=True)
    assert [gate.step(convert(s), convert(c)) for s, c in rows] == step_through(Gate(spring_bundle), episode)


@pytest.mark.parametrize(
    ("sensors", "command"),
    [([1.0], [0.0]), (1.0, [0.0]), ([1, 2, 3], []), (np.ones((3, 3)), [0.0]), (["a", "b", "c"], [0.0])],
)
def test_a_wrong_shape_raises(gate, sensors, command):
    with pytest.raises(ValueError, match="3 numbers for the sensors"):
        gate.step(sensors, command)


def test_forecasts_are_batched_repeatable_and_leave_the_gate_alone(gate, spring_bundle):
    other, episode = Gate(spring_bundle), spring_episode(20, 300)
    for each in (gate, other):
        step_through(each, episode.cut(0, 200))
    plans = np.random.default_rng(0).normal(size=(2, 4, 150, 1))
    mean, std = gate.forecast(plans)
    assert mean.shape == std.shape == (2, 4, 150, 3)
    assert np.array_equal(gate.forecast(plans[1, 2]), (mean[1, 2], std[1, 2]))
    assert (std[..., -1, 1] > 3 * std[..., 0, 1]).all()
    assert step_through(gate, episode.cut(200, 300)) == step_through(other, episode.cut(200, 300))
    with pytest.raises(ValueError, match="shape"):
        gate.forecast(np.zeros((5, 2)))


def test_a_forecast_row_follows_its_own_command(gate):
    step_through(gate, spring_episode(20, 200))
    still, pushed = np.zeros((2, 10, 1))
    pushed[4:] = 1.0
    change = gate.forecast(pushed)[0][:, 0] - gate.forecast(still)[0][:, 0]
    assert not change[:4].any()
    assert change[4] > 0.05


def test_a_residual_is_the_normal_deviate_of_the_forecast_distribution(gate):
    episode = spring_episode(20, 201)
    step_through(gate, episode.cut(0, 200))
    (mean,), (std,) = gate.forecast(episode.commands[199:200])
    gate.step(mean + [2.0, -3.0, 0.5] * std, episode.commands[199])
    freedom = gate.engine.machine.activations.freedom
    expected = stats.norm.ppf(stats.t.cdf([2.0, -3.0, 0.5] * np.sqrt(freedom / (freedom - 2)), freedom))
    assert gate.engine.machine.residuals.latest == pytest.approx(expected, abs=0.03)


@pytest.fixture
def coupled_gate(spring_bundle):
    """Its sensors err together: one way in the next tick, and another far ahead."""
    network = spring_bundle.model.network
    loadings = np.random.default_rng(0).normal(0, 1.5, network.loading_bias.shape).astype(np.float32)
    model = replace(spring_bundle.model, network=network._replace(loading_bias=loadings))
    step_through(gate := Gate(replace(spring_bundle, model=model)), spring_episode(20, 200))
    return gate


def test_a_forecast_can_give_the_covariance_too(coupled_gate):
    plans = np.random.default_rng(0).normal(size=(2, 4, 150, 1))
    mean, std, covariance = coupled_gate.forecast(plans, covariance=True)
    assert np.array_equal(coupled_gate.forecast(plans), (mean, std))
    assert covariance.shape == (2, 4, 150, 3, 3)
    np.testing.assert_allclose(covariance, covariance.swapaxes(-1, -2), rtol=1e-6)
    np.testing.assert_allclose(covariance.diagonal(axis1=-2, axis2=-1), std**2, rtol=1e-5)
    assert np.linalg.eigvalsh(covariance).min() > 0
    correlation = covariance / std[..., None] / std[..., None, :]
    assert np.abs(correlation[..., 0, :, :] - correlation[..., -1, :, :]).max() > 0.3
    np.testing.assert_allclose(coupled_gate.forecast(plans[1, 2], covariance=True)[2], covariance[1, 2], 1e-5)


def test_residuals_are_whitened_by_the_covariance_that_was_forecast(coupled_gate):
    (mean,), (std,), (covariance,) = coupled_gate.forecast([[0.3]], covariance=True)
    coupled_gate.step(mean + [2.0, 1.5, -2.0] * std, [0.3])
    residuals = coupled_gate.engine.machine.residuals
    expected = np.linalg.solve(np.linalg.cholesky(covariance / np.outer(std, std)), residuals.latest)
    assert residuals.white == pytest.approx(expected, abs=1e-3)
    assert np.abs(expected - residuals.latest).max() > 0.5


def test_the_runtime_loads_no_training_library(spring_bundle, tmp_path):
    spring_bundle.save(tmp_path, b"", {})
    script = (
        "import sys; from softgate.edge import Gate; Gate.load(sys.argv[1]).step([1, 2, 3], [0]);"
        "print({'torch', 'pandas', 'pydantic', 'onnxruntime'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "set()"
