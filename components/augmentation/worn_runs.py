"""Runs in which the wear is known, whether it was recorded, simulated or added to healthy logs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from softgate.components.logs.episodes import Episode
from softgate.edge.faults import Fault

Truth = Literal["recorded", "twin", "augmentation"]
"""The ground truth of the wear: recorded runs, the twin's physics, or the augmentation's formulas."""


@dataclass(frozen=True)
class WornRun:
    """Healthy until `onset`, and worn from then on. Ticks count through the episodes, end to end."""

    episodes: tuple[Episode, ...]
    fault: Fault
    onset: int
    limit: int | None = None
    """The tick at which the wear reaches its limit, which may lie past the run's end; None if it is not known."""
    severity: float | None = None
    """For wear that is steady throughout, if it is known."""
    shape: str = "ramp"
    """How the wear develops. Runs are scored in groups of one kind and shape."""

    @property
    def ticks(self) -> int:
        return sum(map(len, self.episodes))


@dataclass(frozen=True)
class Pair:
    """One short stretch twice: healthy, and with wear of a steady severity switched on at `onset`.

    Rows before `onset` are the same in both, and so is the noise. Row `onset` is the first reading that can differ.
    """

    healthy: Episode
    worn: Episode
    """It may differ in its commands: a worn robot needs other commands to make the same movement."""
    fault: Fault
    severity: float
    onset: int


def split_worn_runs(runs: Sequence[WornRun], folds: int) -> list[tuple[list[WornRun], list[WornRun]]]:
    """For each fold, the runs that it learns from and those it holds out. A kind's runs go to the folds in turn."""
    order = sorted(range(len(runs)), key=lambda index: runs[index].fault.kind)
    place = {index: turn % max(folds, 1) for turn, index in enumerate(order)}
    return [
        (
            [run for i, run in enumerate(runs) if place[i] != k],
            [run for i, run in enumerate(runs) if place[i] == k],
        )
        for k in range(folds)
    ]
