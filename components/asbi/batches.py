"""One batch of simulations, which depends on nothing but what it is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from softgate.components.asbi.box import numbers
from softgate.components.asbi.mixture import Floats
from softgate.edge.errors import InputError

Simulate = Callable[[Floats, Floats, np.random.Generator], ArrayLike]
"""From parameters (n, d), actions (n, k) and a generator to observations (n, m), or series (n, times, channels)."""

_HOPELESS = 100


class Batch(NamedTuple):
    theta: Floats
    action: Floats
    rng: np.random.Generator


@dataclass
class Outcome:
    rows: list[Floats | None] = field(default_factory=list)
    """None where the simulator raised."""
    trouble: str = ""
    """The last thing that it raised."""


def run_batch(simulate: Simulate, batch: Batch) -> Outcome:
    outcome = Outcome()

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
