"""What the test problems share: their description, and the model of a contact in MuJoCo."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from softgate.components.asbi.batches import Simulate
from softgate.components.asbi.beliefs import Box, Floats, Mask

if TYPE_CHECKING:
    from softgate.components.asbi.experiment import Experiment


@dataclass(frozen=True, eq=False)
class Task:
    """A simulator, its parameters' names and bounds, and the actions to choose from."""

    simulate: Simulate
    names: tuple[str, ...]
    low: Floats
    high: Floats
    actions: Floats
    log: Mask | None = None
    nuisance: Mask | None = None

    @property
    def box(self) -> Box:
        return Box.checked(self.low, self.high, self.log, self.nuisance)

    def draw(self, rng: np.random.Generator) -> Floats:
        """(d,) parameters from the prior."""
        return self.box.theta(special.ndtri(rng.random((1, self.box.inferred))), rng)[0]

    def experiment(self, seed: int, **options: Any) -> "Experiment":
        """In this process and silent, since a benchmark runs many side by side."""
        from softgate.components.asbi.experiment import Experiment  # here, so that no worker loads PyTorch

        own: dict[str, Any] = {"log": self.log, "nuisance": self.nuisance, "workers": 0, "progress": False}
        return Experiment(self.simulate, self.low, self.high, self.actions, seed, **own | options)


def rebounding(bounce: float, contact_s: float) -> tuple[float, float]:
    """A `solref` under which a blow lasts about `contact_s`, and gives back about the share `bounce` of its speed.

    MuJoCo has no coefficient of restitution: a contact is a damped spring. It cannot pull, so it parts early and
    rebounds more than a spring that is held would. With the damping ratio ζ, bounce = exp(−2ζ·acos(ζ)/√(1−ζ²)).
    """
    low, high = 0.0, 10.0
    while high - low > 1e-4:
        ratio = (low + high) / 2
        angle = math.acos(ratio) if ratio < 1 else math.acosh(ratio)
        given = math.exp(-2 * ratio * angle / math.sqrt(abs(1 - ratio**2)))
        low, high = (ratio, high) if given > bounce else (low, ratio)
    frequency = math.pi / contact_s
    return -(frequency**2), -2 * low * frequency
