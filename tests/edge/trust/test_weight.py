"""How the weight and the mode move: with latency, after a doubt, and under a learned policy."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from softgate.edge import Gate
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.trust.policy import SIGNS, Policy
from softgate.edge.trust.weight import weights_under
from tests.rigs import RATE_HZ, by_surprise_alone, spring_episode, step_through

PERIOD_MS = 1000 / RATE_HZ


def with_thresholds(bundle, **changes):
    return replace(bundle, thresholds=replace(bundle.thresholds, **changes))


def always(choice):
    return Policy(2, np.zeros((1, SIGNS + 1)), np.zeros(1), np.zeros((3, 1)), np.eye(3)[choice])


@pytest.fixture
def calm(spring_bundle):
    """A gate that nothing surprises."""
    return Gate(
        with_thresholds(spring_bundle, trust=spring_bundle.thresholds.trust._replace(hedge=1e3, fallback=2e3))
    )


def under_load(gate, loads):
    episode = spring_episode(20, len(loads))
    rows = zip(episode.sensors, episode.last_commands, loads, strict=True)
    return [gate.step(sensors, command, load * PERIOD_MS) for sensors, command, load in rows]


def test_rising_latency_lowers_the_weight_smoothly_and_then_falls_back(calm):
    loads = np.linspace(0, 1, 400)
    decisions = under_load(calm, loads)
    weights = np.array([each.weight for each in decisions])
    assert (weights[(loads > 0.1) & (loads <= 0.5)] == 1).all()
    assert -0.015 < np.diff(weights[40:]).min() < np.diff(weights[40:]).max() <= 0
    assert {each[:2] for each, load in zip(decisions, loads, strict=True) if 0.5 < load <= 0.8} == {
        ("hedge", "slow")
    }
    assert {each[:2] for each, load in zip(decisions, loads, strict=True) if load > 0.8} == {
        ("fallback", "late")
    }


def test_one_late_cycle_falls_back_at_once_and_the_return_is_gradual(calm):
    decisions = under_load(calm, np.arange(150) == 50)[49:]
    assert [mode for mode, _ in groupby(each.mode for each in decisions)] == [
        "trust",
        "fallback",
        "hedge",
        "trust",
    ]
    assert decisions[1].weight == 0
    assert decisions[1].confidence > 0.9
    assert np.diff([each.weight for each in decisions]).max() == pytest.approx(1 / (0.3 * RATE_HZ))
    assert {each.reason for each in decisions if each.mode != "trust"} == {"late"}


def test_a_loop_that_is_late_only_with_its_model_tries_it_ever_more_seldom(calm):
    episode, weight, tries = spring_episode(20, 1500), 0.0, []
    for tick, row in enumerate(zip(episode.sensors, episode.last_commands, strict=True)):
        weight = calm.step(*row, PERIOD_MS * (weight > 0)).weight
        tries += [tick] * (weight > 0)
    assert len(tries) < 9
    assert 8 <= np.diff(tries)[-1] / RATE_HZ < 9


def test_a_hiccup_every_few_seconds_does_not_keep_the_model_off(calm):
    decisions = under_load(calm, np.random.default_rng(0).random(10_000) < 1 / (2 * RATE_HZ))
    assert np.mean([each.mode == "fallback" for each in decisions]) < 0.3


def test_a_long_stall_ends_no_doubt(calm):
    assert step_through(calm, spring_episode(20, 50))[-1].mode == "trust"
    calm.step([np.inf, 0.1, 0.2], [0.0])
    calm.step([10.0, 0.1, 0.2], [0.0], skipped=10**6)
    assert {each.mode for each in step_through(calm, spring_episode(21, 8))} == {"fallback"}


def test_modes_do_not_chatter_on_a_robot_at_the_edge_of_trust(spring_bundle):
    spring_bundle = by_surprise_alone(spring_bundle)
    episode, trust = spring_episode(20, 6000, gain=1.4), spring_bundle.thresholds.trust
    seen = Gate(spring_bundle, recalibrate=False).engine.replay(episode.sensors, episode.last_commands)
    changes = np.flatnonzero(np.diff(seen.mode))[1:]
    assert 20 < len(changes) < np.count_nonzero(np.diff(np.digitize(seen.surprise, trust[1:])))
    improving = seen.mode[changes + 1] < seen.mode[changes]
    assert np.diff(changes)[improving[1:] & ~improving[:-1]].min() >= 0.2 * RATE_HZ


def test_recorded_surprise_gives_back_the_weights(spring_bundle):
    gate = Gate(by_surprise_alone(spring_bundle))
    episode, limits = spring_episode(20, 3000, gain=1.4), spring_bundle.thresholds
    episode.sensors[500:520, 1] = np.nan
    seen = gate.engine.replay(episode.sensors, episode.last_commands)
    again = weights_under(*limits.trust[1:], limits.easing, 1 / RATE_HZ, seen.surprise, seen.soundness)
    assert again[seen.soundness >= 0] == pytest.approx(seen.weight[seen.soundness >= 0])
    assert len(set(again)) > 20


@pytest.mark.parametrize(("choice", "weight"), [(0, 1.0), (1, 0.5), (2, 0.0)])
def test_a_policy_chooses_the_weight_and_survives_the_bundle(spring_bundle, tmp_path, choice, weight):
    with_thresholds(spring_bundle, policy=always(choice)).save(tmp_path, b"", {})
    assert Bundle.load(tmp_path).digest != spring_bundle.digest
    assert step_through(Gate.load(tmp_path), spring_episode(20, 100))[-1].weight == weight


def test_no_policy_overrules_the_clock_a_bad_input_or_gross_surprise(spring_bundle):
    def trusting():
        gate = Gate(with_thresholds(spring_bundle, policy=always(0)))
        assert step_through(gate, spring_episode(20, 100))[-1].mode == "trust"
        return gate

    assert trusting().step([10.0, 0.1, 0.2], [0.0], PERIOD_MS)[:2] == ("fallback", "late")
    assert trusting().step([np.inf, 0.1, 0.2], [0.0])[:2] == ("fallback", "bad_input")
    assert ("fallback", "surprise") in {
        each[:2] for each in step_through(trusting(), spring_episode(21, 500, gain=4))
    }
