"""One call of the user's simulator, in whichever process makes it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from softgate.components.asbi.beliefs import Floats, numbers
from softgate.edge.errors import InputError

Simulate = Callable[[Floats, Floats, np.random.Generator], ArrayLike]
"""From parameters (n, d), actions (n, k) and a generator to observations (n, m), or series (n, times, channels)."""

_HOPELESS = 100


class SimulatorWarning(UserWarning):
    """The simulator crashed or hung, or cannot be sent to a worker."""


class Batch(NamedTuple):
    """Simulations that depend on nothing but these fields, and so can run in any process."""

    theta: Floats
    action: Floats
    seed: tuple[int, ...]

    @property
    def key(self) -> str:
        return hashlib.sha256(
            self.theta.tobytes() + self.action.tobytes() + repr(self.seed).encode()
        ).hexdigest()

    def singly(self) -> list["Batch"]:
        return [Batch(row[None], self.action, (*self.seed, at + 1)) for at, row in enumerate(self.theta)]


@dataclass
class BatchResult:
    rows: list[Floats | None] = field(default_factory=list)
    """None where the simulator raised, crashed or hung."""
    trouble: str = ""
    """The last thing that went wrong."""

    @classmethod
    def joined(cls, parts: Sequence["BatchResult"]) -> "BatchResult":
        troubles = ["", *(each.trouble for each in parts if each.trouble)]
        return cls([row for each in parts for row in each.rows], troubles[-1])


def run_batch(simulate: Simulate, batch: Batch) -> BatchResult:
    outcome, rng = BatchResult(), np.random.default_rng(batch.seed)

    def call(theta: Floats) -> Floats | None:
        try:
            returned = simulate(theta.copy(), np.tile(batch.action, (len(theta), 1)), rng)
        except (Exception, SystemExit) as error:  # a black box may fail in any way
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
