"""The closed-loop benchmark's figures, as `closed_loop.json` holds them."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AliasChoices, Field, TypeAdapter

from softgate.edge.atomic import write_text

TRUST = "always trust"
CONSERVATIVE = "always fallback"
BINARY = "binary gate"
THREE_WAY = "three-way gate"
LEARNED = "learned supervisor"


@dataclass(frozen=True)
class Figure:
    """With its 95% interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


@dataclass(frozen=True)
class PolicyFigures:
    """One policy's figures on some episodes."""

    error: Annotated[Figure, Field(validation_alias=AliasChoices("error", "error_mm"))]
    failures: Figure
    watchdog_failures: int
    peak_jerk: Figure


@dataclass(frozen=True)
class Showing:
    """One policy's figures on all the episodes, and under each condition."""

    overall: PolicyFigures
    by_condition: dict[str, PolicyFigures]
    needless_fallback: Figure
    """The percentage of the time that a robot with nothing wrong spends in fallback."""


@dataclass(frozen=True)
class ClosedLoopCard:
    episodes: int
    tolerance: Annotated[float, Field(validation_alias=AliasChoices("tolerance", "tolerance_mm"))]
    policies: dict[str, Showing]
    ratios: dict[str, Figure]
    """Paired comparisons, each under its name."""
    robot: str = "demo robot"
    judged: str = "the tip"
    unit: str = "mm"
    jerk_unit: str = "GPa/s³"
    episode_s: float = 10.0
    """These five are as in the course's rules. A stored card that lacks them is the demo robot's."""

    def metrics(self) -> dict[str, dict[str, float]]:
        """The headline figures, for DVC and MLflow."""
        return {
            name.replace(" ", "_").replace("-", "_"): {
                "error_mm" if self.unit == "mm" else "error_percent": each.overall.error.value,
                "failure_share": each.overall.failures.value / self.episodes,
                "peak_jerk": each.overall.peak_jerk.value,
                "needless_fallback_percent": each.needless_fallback.value,
            }
            for name, each in self.policies.items()
        }


def save_closed_loop(path: Path, card: ClosedLoopCard | str) -> None:
    """Text says why it is not applicable. A ratio over no failures is written as Infinity."""
    write_text(path, json.dumps(card if isinstance(card, str) else asdict(card), indent=2) + "\n")


def load_closed_loop(path: Path) -> ClosedLoopCard | str | None:
    return TypeAdapter(ClosedLoopCard | str | None).validate_json(path.read_bytes())
