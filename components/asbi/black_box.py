"""Calling the user's simulator: what fails or is not finite is dropped and counted."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.asbi.batches import Batch, Outcome, Simulate, run_batch
from softgate.components.asbi.box import Box
from softgate.components.asbi.mixture import Floats
from softgate.components.compute.mapping import Mapper, in_turn
from softgate.edge.errors import InputError

_BATCH = 500


class Simulations(NamedTuple):
    """Of one action."""

    z: Floats
    x: Floats

    def where(self, chosen: NDArray[np.bool_] | slice) -> "Simulations":
        return Simulations(self.z[chosen], self.x[chosen])

    def joined(self, more: "Simulations") -> "Simulations":
        return Simulations(np.r_[self.z, more.z], np.r_[self.x, more.x]) if len(self.z) else more


@dataclass
class BlackBox:
    simulate: Simulate
    box: Box
    rng: np.random.Generator
    mapper: Mapper | None = None
    spent: int = 0
    failed: int = 0
    shape: tuple[int, ...] | None = None
    """Of one observation."""
    trouble: str = "they returned NaN or infinity"

    def run(self, z: Floats, action: Floats) -> Simulations:
        return self.run_each(z, action[None])[0]

    def run_each(self, z: Floats, actions: Floats) -> list[Simulations]:
        """The same parameters under each action. A mapper's batches each get a random stream, so they run anywhere."""
        theta, starts = self.box.theta(z), range(0, len(z), _BATCH)
        batches = [
            Batch(theta[at : at + _BATCH], action, self.rng.spawn(1)[0] if self.mapper else self.rng)
            for action in actions
            for at in starts
        ]
        outcomes = iter((self.mapper or in_turn)(partial(run_batch, self.simulate), batches))
        return [self._sound(z, list(islice(outcomes, len(starts)))) for _ in actions]

    def too_few(self) -> InputError:
        return InputError(
            f"Too few simulations are left to learn from: {self.failed} of {self.spent} failed ({self.trouble}). "
            "Mend the simulator, narrow the bounds, or raise the simulation budget."
        )

    def _sound(self, z: Floats, outcomes: list[Outcome]) -> Simulations:
        rows = [row for each in outcomes for row in each.rows]
        for each in outcomes:
            self.trouble = each.trouble or self.trouble
        for shape in (row.shape for row in rows if row is not None):
            self.shape = self.shape or shape
            if shape != self.shape:
                raise InputError(
                    f"The simulator returned observations of shape {self.shape} and of shape {shape}. "
                    "Return one shape for every action, padded with zeros if need be."
                )
        sound = np.array([row is not None and np.isfinite(row).all() for row in rows], np.bool_)
        self.spent, self.failed = self.spent + len(z), self.failed + int(np.sum(~sound))
        kept = [row for row, keep in zip(rows, sound, strict=True) if keep]
        return Simulations(z[sound], np.array(kept).reshape(len(kept), *(self.shape or (0,))))
