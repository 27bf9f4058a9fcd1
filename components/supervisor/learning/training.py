"""Training a policy with PPO on a recorded robot, and judging it against the fitted thresholds."""

from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv

from softgate.components.benchmark.statistics import ratio_of_sums
from softgate.components.supervisor.learning.comparison import PolicyComparison
from softgate.components.supervisor.traces import Traces
from softgate.components.threads import one_thread
from softgate.edge.runtime.bundle import Thresholds
from softgate.edge.trust.policy import CHOICES, SIGNS, Policy
from softgate.edge.trust.weight import BEYOND_POLICY, WEIGHT, new_hysteresis, weights_towards, weights_under

Observation = NDArray[np.float32]

_NEEDLESS = 4.0  # a robot is healthy far more often than these episodes are
_CHOICE_S = 0.05
_HIGHEST_SIGN = 10.0
_HIDDEN, _ROBOTS, _ROLLOUT = 16, 32, 64


def ticks_a_choice(period_s: float) -> int:
    return max(round(_CHOICE_S / period_s), 1)


def rewards(weights: NDArray[np.floating], severity: NDArray[np.floating]) -> NDArray[np.floating]:
    """Each tick's reward: minus the cost of a needless fallback, and minus that of a missed fault.

    Both are squares, so that the best answer to a doubtful case is to hedge.
    """
    need = np.minimum(severity, 1.0)
    return -_NEEDLESS * (1 - need) * np.square(1 - weights) - need * np.square(weights)


class Supervision(gymnasium.Env[Observation, np.int64]):
    """An episode is one stretch. An action is trust, hedge or fallback, and goes through the runtime's own easing."""

    def __init__(self, traces: Traces, thresholds: Thresholds) -> None:
        self.observation_space = gymnasium.spaces.Box(0.0, _HIGHEST_SIGN, (SIGNS + 1,))
        self.action_space = gymnasium.spaces.Discrete(len(CHOICES))
        self._traces, self._spans, self._easing = traces, traces.spans, thresholds.easing
        beyond = (traces.surprise > BEYOND_POLICY * thresholds.trust.fallback) & (traces.soundness > 0)
        self._soundness = np.where(beyond, np.float32(0), traces.soundness)
        self._every = ticks_a_choice(traces.period_s)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """`options` may name the "stretch"."""
        super().reset(seed=seed)
        span = self._spans[(options or {}).get("stretch", self.np_random.integers(len(self._spans)))]
        self._tick, self._end, self._hysteresis = span.start, span.stop, new_hysteresis()
        return self._observe(), {}

    def step(self, action: np.int64) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        ticks = slice(self._tick, min(self._tick + self._every, self._end))
        weights = weights_towards(
            self._easing, self._traces.period_s, self._hysteresis, CHOICES[action], self._soundness[ticks]
        )
        self._tick = ticks.stop
        reward = float(rewards(weights, self._traces.severity[ticks]).sum()) / self._every
        return self._observe(), reward, False, bool(self._tick >= self._end), {"weights": weights}

    def _observe(self) -> Observation:
        return np.append(
            self._traces.signs[min(self._tick, self._end - 1)], np.float32(self._hysteresis[WEIGHT])
        )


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
