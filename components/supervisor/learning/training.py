"""Training a policy with PPO, and judging it against the fitted thresholds."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv

from softgate.components.benchmark.statistics import ratio_of_sums
from softgate.components.supervisor.learning.comparison import PolicyComparison
from softgate.components.supervisor.learning.environment import (
    Observation,
    Supervision,
    rewards,
    ticks_a_choice,
)
from softgate.components.supervisor.traces import Traces
from softgate.components.threads import one_thread
from softgate.edge.runtime.bundle import Thresholds
from softgate.edge.trust.policy import Policy
from softgate.edge.trust.weight import weights_under

_HIDDEN, _ROBOTS, _ROLLOUT = 16, 32, 64


@one_thread()
def train_policy(traces: Traces, thresholds: Thresholds, steps: int, seed: int) -> Policy:
    learner = PPO(
        "MlpPolicy",
        DummyVecEnv([lambda: Supervision(traces, thresholds)] * _ROBOTS),
        learning_rate=lambda left: 0.01 * left,
        n_steps=_ROLLOUT,
        batch_size=512,
        n_epochs=5,
        gamma=0.9,
        gae_lambda=0.9,
        policy_kwargs={"net_arch": {"pi": [_HIDDEN], "vf": [32, 32]}, "activation_fn": torch.nn.ReLU},
        seed=seed,
        device="cpu",
    )
    learner.set_logger(Logger(None, []))  # or it makes a folder for its logs
    network = learner.learn(steps).policy
    layers = network.mlp_extractor.policy_net[0], network.action_net
    arrays = (each.detach().double().numpy() for layer in layers for each in layer.parameters())
    return Policy(ticks_a_choice(traces.period_s), *arrays)


def _act(policy: Policy, observation: Observation) -> np.int64:
    hidden = np.maximum(policy.hidden_weights @ observation + policy.hidden_bias, 0)
    return np.int64(np.argmax(policy.out_weights @ hidden + policy.out_bias))


def policy_weights(policy: Policy, traces: Traces, thresholds: Thresholds) -> NDArray[np.float64]:
    """The weight in each tick, as the runtime would give it."""
    environment, parts = Supervision(traces, thresholds), []
    for stretch in range(len(traces.ends)):
        (observation, _), ended = environment.reset(options={"stretch": stretch}), False
        while not ended:
            observation, _, _, ended, facts = environment.step(_act(policy, observation))
            parts.append(facts["weights"])
    return np.concatenate(parts)


def judge_policy(
    policy: Policy, traces: Traces, thresholds: Thresholds, hedge_share: float
) -> PolicyComparison:
    """The policy and the thresholds on the same stretches. `hedge_share` is the budget for doubting a healthy robot."""
    trust, spans, healthy = thresholds.trust, traces.spans, traces.severity == 0
    learned = policy_weights(policy, traces, thresholds)
    fitted = weights_under(
        trust.hedge, trust.fallback, thresholds.easing, traces.period_s, traces.surprise, traces.soundness
    )
    gain = rewards(learned, traces.severity) - rewards(fitted, traces.severity)
    # Healthy stretches come first and worn ones last, so batches in that order would differ by kind and not by chance.
    order = np.random.default_rng(0).permutation(len(spans))
    gains, ticks = np.array([(gain[span].sum(), span.stop - span.start) for span in spans])[order].T
    return PolicyComparison(
        advantage=ratio_of_sums(gains, ticks, len(spans)),
        doubt=float(np.mean(learned[healthy] < 1)),
        allowed_doubt=max(float(np.mean(fitted[healthy] < 1)), hedge_share),
        entered={"policy": replace(thresholds, policy=policy).to_json()["policy"]},
    )
