"""Cutting simulations into batches, having them run, and keeping those that are sound."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.asbi.batches import Batch, BatchResult, Simulate, SimulatorWarning, run_batch
from softgate.components.asbi.beliefs import Box, Floats
from softgate.components.asbi.journal import Journal
from softgate.components.asbi.progress import Meter
from softgate.components.asbi.workers import Unsendable, Workers
from softgate.components.compute.workers import Mapper, in_turn
from softgate.edge.errors import InputError

_PIECES, _FEWEST_ROWS, _MOST_ROWS = 32, 16, 500
_PILOT = 2  # rows in a step's first batch, whose time tells a hang from a slow simulator


class Simulations(NamedTuple):
    """Of one action."""

    z: Floats
    x: Floats

    def where(self, chosen: NDArray[np.bool_] | slice) -> "Simulations":
        return Simulations(self.z[chosen], self.x[chosen])

    def joined(self, more: "Simulations") -> "Simulations":
        if not len(more.z):
            return self
        return Simulations(np.r_[self.z, more.z], np.r_[self.x, more.x]) if len(self.z) else more


class Useless(InputError):
    """What the simulator has returned cannot be learnt from."""


@dataclass
class Runner:
    """Where batches run: on the `workers`, or else by the `mapper`. No result depends on which."""

    simulate: Simulate
    mapper: Mapper = in_turn
    workers: Workers | None = None
    journal: Journal = field(default_factory=Journal)

    def run(self, batches: Sequence[Batch], meter: Meter | None) -> list[BatchResult]:
        results = {at: kept for at, batch in enumerate(batches) if (kept := self.journal.find(batch))}
        if meter and results:
            meter.advance(sum(len(each.rows) for each in results.values()), timed=False)
        while missing := [at for at in range(len(batches)) if at not in results]:
            try:
                for index, result in self._finishing([batches[at] for at in missing]):
                    results[missing[index]] = result
                    self.journal.keep(batches[missing[index]], result)
                    if meter:
                        meter.advance(len(result.rows))
            except Unsendable as error:
                self._stay_here(error)
        return [results[at] for at in range(len(batches))]

    def begin_step(self) -> None:
        try:
            if self.workers:
                self.workers.take(self.simulate)
        except Unsendable as error:
            self._stay_here(error)

    def _finishing(self, batches: list[Batch]) -> Iterator[tuple[int, BatchResult]]:
        if self.workers:
            return self.workers.run(batches, self.journal)
        return zip(range(len(batches)), self.mapper(partial(run_batch, self.simulate), batches), strict=True)

    def _stay_here(self, error: Unsendable) -> None:
        self.workers = None
        warnings.warn(
            f"The simulator cannot be sent to a worker ({error}), so it runs in this process: on one core, and with no "
            "guard against a crash or a hang. Make what cannot be pickled inside the function, or give workers=0.",
            SimulatorWarning,
            stacklevel=2,
        )


@dataclass
class BlackBox:
    """One step's use of the simulator. What fails or is not finite is dropped and counted."""

    runner: Runner
    box: Box
    rng: np.random.Generator
    batch: int | None = None
    """The most rows in a call. By default each request is cut into about 32 calls."""
    meter: Meter | None = None
    spent: int = 0
    failed: int = 0
    shape: tuple[int, ...] | None = None
    """Of one observation."""
    trouble: str = "they returned NaN or infinity"

    def run(self, z: Floats, action: Floats) -> Simulations:
        return self.run_each(z, action[None])[0]

    def run_each(self, z: Floats, actions: Floats) -> list[Simulations]:
        """The same parameters under each action. Each batch has its own random stream, so it can run anywhere."""
        rows = self.batch or int(np.clip(-(-len(z) * len(actions) // _PIECES), _FEWEST_ROWS, _MOST_ROWS))
        batches, owners = [], []
        for owner, action in enumerate(actions):
            theta = self.box.theta(z, self.rng)
            pilot = _PILOT if not self.spent and not owner and min(len(z), rows) >= 2 * _PILOT else 0
            cuts = np.linspace(pilot, len(z), -(-(len(z) - pilot) // rows) + 1).astype(int)
            for start, end in pairwise(sorted({0, *cuts.tolist()})):
                batches.append(Batch(theta[start:end], action, (int(self.rng.integers(2**63)),)))
                owners.append(owner)
        results = list(zip(owners, self.runner.run(batches, self.meter), strict=True))
        return [
            self._sound(z, [each for owner, each in results if owner == at]) for at in range(len(actions))
        ]

    def too_few(self) -> InputError:
        return Useless(
            f"Too few simulations are left to learn from: {self.failed} of {self.spent} failed ({self.trouble}). "
            "Mend the simulator, narrow the bounds, or raise the simulation budget."
        )

    def _sound(self, z: Floats, outcomes: list[BatchResult]) -> Simulations:
        whole = BatchResult.joined(outcomes)
        rows, self.trouble = whole.rows, whole.trouble or self.trouble
        for shape in (row.shape for row in rows if row is not None):
            self.shape = self.shape or shape
            if shape != self.shape:
                raise Useless(
                    f"The simulator returned observations of shape {self.shape} and of shape {shape}. "
                    "Return one shape for every action, padded with zeros if need be."
                )
        returned = [row for row in rows if row is not None]
        x = np.array(returned).reshape(len(returned), *(self.shape or (0,)))
        finite = np.asarray(np.isfinite(x).all(axis=tuple(range(1, x.ndim))))
        self.spent, self.failed = self.spent + len(z), self.failed + len(z) - int(finite.sum())
        return Simulations(z[np.array([row is not None for row in rows], np.bool_)], x).where(finite)
