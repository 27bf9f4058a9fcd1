"""Calling the user's simulator: what fails or is not finite is dropped and counted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softgate.components.asbi.box import Box, numbers
from softgate.components.asbi.mixture import Floats
from softgate.edge.errors import InputError

Simulate = Callable[[Floats, Floats, np.random.Generator], ArrayLike]
"""From parameters (n, d), actions (n, k) and a generator to observations (n, m), or series (n, times, channels)."""

_BATCH, _HOPELESS = 500, 100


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
    spent: int = 0
    failed: int = 0
    shape: tuple[int, ...] | None = None
    """Of one observation."""
    trouble: str = "they returned NaN or infinity"

    def run(self, z: Floats, action: Floats) -> Simulations:
        theta = self.box.theta(z)
        rows = [row for at in range(0, len(z), _BATCH) for row in self._rows(theta[at : at + _BATCH], action)]
        sound = np.array([row is not None and np.isfinite(row).all() for row in rows], np.bool_)
        self.spent, self.failed = self.spent + len(z), self.failed + int(np.sum(~sound))
        kept = [row for row, keep in zip(rows, sound, strict=True) if keep]
        return Simulations(z[sound], np.array(kept).reshape(len(kept), *(self.shape or (0,))))

    def too_few(self) -> InputError:
        return InputError(
            f"Too few simulations are left to learn from: {self.failed} of {self.spent} failed ({self.trouble}). "
            "Mend the simulator, narrow the bounds, or raise the simulation budget."
        )

    def _rows(self, theta: Floats, action: Floats) -> list[Floats | None]:
        if (rows := self._call(theta, action)) is not None:
            return list(rows)
        # One bad row must not cost the rest of its batch.
        singles: list[Floats | None] = []
        for each in theta:
            rows = self._call(each[None], action) if len(theta) > 1 else None
            singles.append(None if rows is None else rows[0])
            if len(singles) == _HOPELESS and all(row is None for row in singles):
                break
        return singles + [None] * (len(theta) - len(singles))

    def _call(self, theta: Floats, action: Floats) -> Floats | None:
        try:
            returned = self.simulate(theta.copy(), np.tile(action, (len(theta), 1)), self.rng)
        except Exception as error:  # a black box may fail in any way
            self.trouble = f"{type(error).__name__}: {error}".rstrip(".: ")
            return None
        x = numbers("What the simulator returns", returned)
        if not 1 <= x.ndim <= 3 or len(x) != len(theta) or not x.size:
            raise InputError(
                f"Given {len(theta)} rows of parameters, the simulator returned the shape {x.shape}. "
                f"Return ({len(theta)}, values) or ({len(theta)}, times, channels)."
            )
        x = x[:, None] if x.ndim == 1 else x
        self.shape = self.shape or x.shape[1:]
        if x.shape[1:] != self.shape:
            raise InputError(
                f"The simulator returned observations of shape {self.shape} and of shape {x.shape[1:]}. "
                "Return one shape for every action, padded with zeros if need be."
            )
        return x
