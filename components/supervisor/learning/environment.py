"""Supervising a recorded robot, as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from softgate.components.supervisor.traces import Traces
from softgate.edge.runtime.bundle import Thresholds
from softgate.edge.trust.policy import CHOICES, SIGNS
from softgate.edge.trust.weight import BEYOND_POLICY, WEIGHT, new_hysteresis, weights_towards

Observation = NDArray[np.float32]

_NEEDLESS = 4.0  # a robot is healthy far more often than these episodes are
_CHOICE_S = 0.05
_HIGHEST_SIGN = 10.0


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
