"""Running the user's simulator in batches."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softgate.components.asbi.beliefs import Box, Floats, numbers
from softgate.components.compute.workers import Mapper, in_turn
from softgate.edge.errors import InputError

Simulate = Callable[[Floats, Floats, np.random.Generator], ArrayLike]
"""From parameters (n, d), actions (n, k) and a generator to observations (n, m), or series (n, times, channels)."""

_HOPELESS = 100
_BATCH = 500


class Batch(NamedTuple):
    """Simulations that depend on nothing but these fields, and so can run in any process."""

    theta: Floats
    action: Floats
    rng: np.random.Generator


@dataclass
class BatchResult:
    rows: list[Floats | None] = field(default_factory=list)
    """None where the simulator raised."""
    trouble: str = ""
    """The last thing that it raised."""


def run_batch(simulate: Simulate, batch: Batch) -> BatchResult:
    outcome = BatchResult()

    def call(theta: Floats) -> Floats | None:
        try:
            returned = simulate(theta.copy(), np.tile(batch.action, (len(theta), 1)), batch.rng)
        except Exception as error:  # a black box may fail in any way
            outcome.trouble = f"{type(error).__name__}: {error}".rstrip(".: ")
            return None
        return _checked(returned, len(theta))

    if (rows := call(batch.theta)) is not None:
        outcome.rows.extend(rows)
    elif len(batch.theta) > 1:  # one bad row must not cost the rest of its batch
        for each in batch.theta:
            rows = call(each[None])
            outcome.rows.append(None if rows is None else rows[0])
            if len(outcome.rows) == _HOPELESS and all(row is None for row in outcome.rows):
                break
    outcome.rows += [None] * (len(batch.theta) - len(outcome.rows))
    return outcome


def _checked(returned: ArrayLike, count: int) -> Floats:
    x = numbers("What the simulator returns", returned)
    if not 1 <= x.ndim <= 3 or len(x) != count or not x.size:
        raise InputError(
            f"Given {count} rows of parameters, the simulator returned the shape {x.shape}. "
            f"Return ({count}, values) or ({count}, times, channels)."
        )
    return x[:, None] if x.ndim == 1 else x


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
    """Calls the user's simulator. What fails or is not finite is dropped and counted."""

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

    def _sound(self, z: Floats, outcomes: list[BatchResult]) -> Simulations:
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
