"""The `supervisor` section of `params.yaml`."""

from importlib.util import find_spec

from pydantic import Field

from softgate.components.settings import Section


class SupervisorSettings(Section):
    learn: bool = False
    """Whether to learn a policy for the weight by reinforcement learning, which needs the `supervisor` extra. The
    policy ships only if it beats the thresholds."""
    steps: int = Field(default=200_000, ge=2048)
    """Training steps. Raise it if the policy loses narrowly to the thresholds."""


def can_learn() -> bool:
    """Whether the `supervisor` extra is installed."""
    return all(map(find_spec, ("gymnasium", "stable_baselines3")))
