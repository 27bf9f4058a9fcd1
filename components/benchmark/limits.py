"""Holding a figure to its limits. It fails only when it is outside them at 95% confidence."""

import math
from typing import Protocol

from softgate.components.benchmark.certificate import Check
from softgate.components.benchmark.estimates import Estimate

_MOST_GROWTH = 100.0


class Scored(Protocol):
    """The logs on which a figure was measured."""

    @property
    def scored_on(self) -> str: ...

    @property
    def scored_s(self) -> float: ...


def spoken(seconds: float) -> str:
    if math.isinf(seconds):
        return "never"
    if seconds < 300:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def within(name: str, figure: Estimate, least: float, most: float, detail: str, card: Scored) -> Check:
    if figure.low is None or figure.high is None:
        growth = 4.0
    elif least <= figure.value <= most:
        return Check(name, "passed", detail)
    elif figure.low > most or figure.high < least:
        return Check(name, "failed", detail)
    else:
        # The margin shrinks with the root of the data.
        beyond = max(figure.value - most, least - figure.value)
        growth = min(max(((figure.high - figure.low) / 2 / beyond) ** 2, 1.5), _MOST_GROWTH)
    more = f"About {spoken((growth - 1) * card.scored_s)} more of {card.scored_on} logs would settle it."
    return Check(name, "not_enough_data", f"{detail} {more}")
