"""What has changed: the posterior beside that of the healthy robot, in physical units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softgate.components.asbi.mixture import Floats
from softgate.components.recalibration.settings import Parameter

_FALSE_CHANGE = 0.02  # the chance of naming any parameter that has not changed
_LEAST_SHARE = 0.05  # of its range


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
        changed = share >= _LEAST_SHARE and 2 * min(rises, 1 - rises) * len(parameters) <= _FALSE_CHANGE
        change = Change(
            name, parameter.unit, parameter.part, Interval.of(before), Interval.of(after), difference, changed
        )
        changes.append((changed, share, change))
    return [each for *_, each in sorted(changes, key=lambda each: each[:2], reverse=True)]


def changed_parts(changes: Sequence[Change]) -> list[str]:
    return list(dict.fromkeys(each.part for each in changes if each.changed and each.part))
