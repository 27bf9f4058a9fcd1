"""The `supervisor` section of `params.yaml`."""

from importlib.util import find_spec

from pydantic import Field

from softgate.components.settings import Section


class SupervisorSettings(Section):
    learn: bool = False
    """Whether to train one, which needs the `supervisor` extra. It ships only if it beats the thresholds."""
    steps: int = Field(default=200_000, ge=2048)
    """Choices that it makes in training. Raise it if it loses narrowly."""


def can_learn() -> bool:
    return all(map(find_spec, ("gymnasium", "stable_baselines3")))
