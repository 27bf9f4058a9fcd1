"""What a finished recalibration has found, and what it hands to the pipeline."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softgate.components.asbi.beliefs import Floats
from softgate.components.asbi.record import Record, Round
from softgate.components.twin.interface import Parameter

_FALSE_CHANGE = 0.02  # the chance of naming any parameter that has not changed
_LEAST_SHARE = 0.05  # of its range
_DRAWS, _FIT_DRAWS = 20_000, 16


class Interval(NamedTuple):
    """The median, and the 90% credible interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: Floats) -> "Interval":
        return cls(*np.quantile(draws, (0.5, 0.05, 0.95)).tolist())


@dataclass(frozen=True)
class Change:
    """One parameter's posterior now and on the healthy robot, in physical units."""

    name: str
    unit: str
    part: str | None
    healthy: Interval
    now: Interval
    difference: Interval
    changed: bool

    def __str__(self) -> str:
        share = (
            self.difference.value / self.healthy.value if self.healthy.low > self.healthy.high / 2 else None
        )
        _, low, high = self.difference
        return (
            f"{self.name}: from {self.healthy.value:.3g} to {self.now.value:.3g} {self.unit}".rstrip()
            + (f", {share:+.0%}" if share else "")
            + f" (the change is {low:+.3g} to {high:+.3g}, at 90%)"
        )


def compare(parameters: Mapping[str, Parameter], healthy: Floats, now: Floats) -> list[Change]:
    """Both are (n, d) draws. The largest change for its range comes first."""
    changes = []
    for (name, parameter), before, after in zip(parameters.items(), healthy.T, now.T, strict=True):
        difference, rises = Interval.of(after - before), float(np.mean(after > before))
        share = abs(difference.value) / (parameter.high - parameter.low)
        if parameter.log:
            share = abs(float(np.median(np.log(after / before)))) / math.log(parameter.high / parameter.low)
        changed = share >= _LEAST_SHARE and 2 * min(rises, 1 - rises) * len(parameters) <= _FALSE_CHANGE
        change = Change(
            name, parameter.unit, parameter.part, Interval.of(before), Interval.of(after), difference, changed
        )
        changes.append((changed, share, change))
    return [each for *_, each in sorted(changes, key=lambda each: each[:2], reverse=True)]


def changed_parts(changes: Sequence[Change]) -> list[str]:
    return list(dict.fromkeys(each.part for each in changes if each.changed and each.part))


@dataclass(frozen=True, eq=False)
class Findings:
    parameters: Mapping[str, Parameter]
    healthy: Floats
    now: Floats
    """Both (n, d) draws."""
    rounds: tuple[Round, ...]
    changes: list[Change]

    @classmethod
    def of(cls, parameters: Mapping[str, Parameter], healthy: Record, now: Record) -> "Findings":
        """Nuisances are left out."""
        rng, inferred = np.random.default_rng(0), [not each.nuisance for each in parameters.values()]
        before, after = (each.sample(_DRAWS, rng)[:, inferred] for each in (healthy, now))
        parameters = {name: each for name, each in parameters.items() if not each.nuisance}
        return cls(parameters, before, after, now.rounds, compare(parameters, before, after))

    @property
    def sound(self) -> bool:
        """Whether the simulator explains every probe. One that it cannot explain puts the others in doubt too."""
        return all(each.explained for each in self.rounds)

    @property
    def headline(self) -> str:
        if not self.sound:
            count = sum(not each.explained for each in self.rounds)
            return (
                f"The simulator cannot explain {count} of {len(self.rounds)} probes, so it gives no answer."
            )
        names = changed_parts(self.changes) + [
            each.name for each in self.changes if each.changed and not each.part
        ]
        return f"Changed: {', '.join(names)}." if names else "No change was found."

    def typical(self, draws: Floats) -> dict[str, float]:
        """The mean of the densest quarter of the draws: the mean of all could lie between two modes."""
        some, scale = draws[:500], np.maximum(draws.std(axis=0), np.finfo(float).tiny)
        apart = np.linalg.norm((some[:, None] - some) / scale, axis=2)
        near = np.argsort(apart[np.sort(apart, axis=1)[:, len(some) // 4].argmin()])[: len(some) // 4]
        return dict(zip(self.parameters, some[near].mean(axis=0).tolist(), strict=True))

    def draws_of_healthy(self, accepted: bool) -> list[dict[str, float]]:
        """Draws from the present posterior. Changed parameters keep their healthy values unless `accepted`."""
        changed = {each.name for each in self.changes if each.changed and not accepted}
        draws = np.where([name in changed for name in self.parameters], self.healthy, self.now)[:_FIT_DRAWS]
        return [dict(zip(self.parameters, row, strict=True)) for row in draws.tolist()]
