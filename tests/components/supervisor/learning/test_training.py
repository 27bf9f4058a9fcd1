from dataclasses import replace

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from softgate.components.benchmark.statistics import Estimate
from softgate.components.supervisor.learning.comparison import PolicyComparison
from softgate.components.supervisor.learning.training import (
    Supervision,
    judge_policy,
    policy_weights,
    rewards,
    train_policy,
)
from softgate.components.supervisor.traces import healthy_traces, worn_traces
from softgate.edge import Fault
from softgate.edge.runtime.engine import Engine
from tests.bellows import bellows_corpus, bellows_ramp


def traces_of(bellows, seed):
    return worn_traces(bellows.bundle, bellows.augmenter, bellows_corpus([seed], 16_000), seed)


@pytest.fixture(scope="module")
def policy(bellows):
    return train_policy(traces_of(bellows, 20), bellows.bundle.thresholds, 30_000, seed=0)


def test_the_environment_keeps_to_gymnasiums_rules(bellows):
    check_env(Supervision(traces_of(bellows, 20), bellows.bundle.thresholds), skip_render_check=True)


def test_the_reward_asks_for_trust_when_healthy_fallback_when_worn_and_a_hedge_between():
    weights = np.array([1.0, 0.5, 0.0])
    assert [weights[rewards(weights, np.full(3, severity)).argmax()] for severity in (0, 0.8, 1.5)] == [
        1,
        0.5,
        0,
    ]


@pytest.mark.slow
def test_a_trained_policy_beats_the_thresholds_and_a_reversed_one_does_not(bellows, policy):
    unseen, thresholds = traces_of(bellows, 21), bellows.bundle.thresholds
    reversed_ = policy._replace(out_weights=policy.out_weights[::-1], out_bias=policy.out_bias[::-1])
    assert judge_policy(policy, unseen, thresholds, 0.02).advantage.low > 0
    lost = judge_policy(reversed_, unseen, thresholds, 0.02)
    assert lost.advantage.high < 0
    assert lost.doubt > lost.allowed_doubt


@pytest.mark.parametrize(
    ("change", "won"),
    [
        ({}, True),
        ({"advantage": Estimate(0.1, -0.01, 0.2)}, False),
        ({"advantage": Estimate(0.1, None, None)}, False),
        ({"doubt": 0.03}, False),
        ({"failures": (6, 5)}, False),
        ({"failures": (5, 5)}, True),
    ],
)
def test_a_policy_must_clearly_earn_more_keep_the_budget_and_fail_no_more_tasks(change, won):
    assert replace(PolicyComparison(Estimate(0.1, 0.05, 0.15), 0.01, 0.02, {}), **change).won == won


@pytest.mark.slow
def test_the_compiled_cycle_does_what_the_policy_did_in_training(bellows, policy):
    (episode,), thresholds = (
        bellows_ramp(70, Fault("leak", "a"), span=500).episodes,
        bellows.bundle.thresholds,
    )
    traces = healthy_traces(bellows.bundle, replace(bellows.training, episodes=(episode,)))
    engine = Engine(replace(bellows.bundle, thresholds=replace(thresholds, policy=policy)))
    seen = engine.replay(episode.sensors, episode.last_commands)
    assert seen.weight[5:] == pytest.approx(policy_weights(policy, traces, thresholds)[5:])
    assert np.ptp(seen.weight[5:]) >= 0.5
