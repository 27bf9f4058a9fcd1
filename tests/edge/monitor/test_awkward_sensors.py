"""Rests, switches and wild values."""

from dataclasses import replace

import numpy as np
import pytest

from softgate.components.supervisor.limits.thresholds import fit_thresholds
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.edge import Gate
from tests.rigs import spring_corpus, spring_episode, step_through
from tests.training import untrained_bundle

REST = slice(1000, 2500)


def resting_episode(seed, ticks=4000):
    """Coarse sensors that repeat their value through a 30 s rest, and a switch that is never pressed."""
    episode = spring_episode(seed, ticks, rest=REST)
    sensors = np.c_[np.round(episode.sensors[:, :2], 2), np.ones(ticks)]
    sensors[REST.start + 100 : REST.stop, :2] = 10.0, 0.0
    return replace(episode, sensors=sensors)


@pytest.fixture(scope="module")
def resting_bundle():
    def logs(*seeds):
        return replace(spring_corpus([], 0), episodes=tuple(map(resting_episode, seeds)))

    return untrained_bundle(logs(0, 1, 2), logs(3, 4))


def modes(bundle, episode):
    return np.array([each.mode for each in step_through(Gate(bundle), episode)])


def test_a_rest_costs_no_trust(resting_bundle):
    decided = modes(resting_bundle, resting_episode(20))
    assert np.mean(decided[REST] == "trust") > 0.98
    assert np.mean(decided == "trust") > 0.95


@pytest.mark.parametrize("sensor", [1, 2])
@pytest.mark.parametrize("start", [500, 1500])
def test_a_sensor_that_may_rest_is_still_missed_within_a_second(resting_bundle, sensor, start):
    episode = resting_episode(20)
    episode.sensors[start:, sensor] = np.nan
    assert "trust" not in modes(resting_bundle, episode)[start + 51 :]


@pytest.mark.parametrize("start", [500, REST.stop - 1])
def test_a_robot_that_jams_while_commanded_loses_trust(resting_bundle, start):
    episode = resting_episode(20)
    episode.sensors[start:] = episode.sensors[start]
    assert "trust" not in modes(resting_bundle, episode)[start + 100 :]


def test_trust_returns_after_a_switch_is_pressed(resting_bundle):
    episode = resting_episode(20)
    episode.sensors[300:350, 2] = 0.0
    decided = modes(resting_bundle, episode)
    assert decided[300] != "trust"
    assert np.mean(decided[500:] == "trust") > 0.95


def test_a_spike_hedges_at_once_and_does_not_reach_the_forecast(gate, spring_bundle):
    spiked, missing, other = spring_episode(20, 201), spring_episode(20, 201), Gate(spring_bundle)
    spiked.sensors[-1, 1], missing.sensors[-1, 1] = 100.0, np.nan
    assert step_through(gate, spiked)[-1][:2] == ("hedge", "jump")
    step_through(other, missing)
    assert np.array_equal(gate.forecast(np.zeros((20, 1))), other.forecast(np.zeros((20, 1))))


def test_spikes_that_the_healthy_logs_show_too_cost_no_trust(spring_bundle):
    def spiky(seed):
        episode = spring_episode(seed, 4000)
        episode.sensors[30::60, 1] += 5.0
        return episode

    used_to_it = fit_thresholds(
        spring_bundle.model, replace(spring_corpus([], 0), episodes=(spiky(2),)), ThresholdSettings()
    )
    assert np.mean(modes(replace(spring_bundle, thresholds=used_to_it), spiky(20)) == "trust") > 0.9
    assert np.mean(modes(spring_bundle, spiky(20)) == "trust") < 0.8


def test_a_jump_that_lasts_is_believed_and_raises_the_alarm(gate):
    episode = spring_episode(20, 1500)
    episode.sensors[200:, 1] += 20.0
    step_through(gate, episode.cut(0, 202))
    assert gate.forecast(episode.commands[201:202])[0][0, 1] > 10  # nearer the new level than the old
    assert step_through(gate, episode.cut(202, 1500))[-1].alarm


def test_an_absurd_value_stays_bad_while_it_is_held(gate):
    episode = spring_episode(20, 210)
    episode.sensors[200:, 1] = 1e6
    assert {each.reason for each in step_through(gate, episode)[200:]} == {"bad_input"}


def test_an_absurd_plan_gets_an_absurd_forecast(gate):
    step_through(gate, spring_episode(20, 100))
    mean, std = gate.forecast(np.full((10, 1), np.inf))
    assert np.isfinite([mean, std]).all()
    assert mean[-1, 0] > 20


@pytest.mark.parametrize(("value", "count", "run"), [(99.0, 3, 1), (-999.0, 30, 1), (-50.0, 5, 20)])
def test_undeclared_outliers_do_not_spoil_the_fit(spring_bundle, value, count, run):
    logs = spring_corpus([0, 1], 4000)
    for start in np.linspace(100, 3900, count).astype(int):
        logs.episodes[0].sensors[start : start + run, 1] = value
    clean, dirty = spring_bundle.model.linear, untrained_bundle(logs, spring_corpus([2], 1000)).model.linear
    assert dirty.spread == pytest.approx(clean.spread, rel=0.05)
    assert dirty.error[-1, 1] < 1.5 * clean.error[-1, 1]
    assert dirty.error[1, 1] < 2 * clean.error[1, 1]
