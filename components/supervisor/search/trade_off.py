"""What a search found, as `search.json` holds it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from softgate.edge.atomic import write_json


class Figures(NamedTuple):
    false_fallbacks: float
    """Per hour, on the healthy robot."""
    delay_s: float
    """From sudden wear until the weight is a half or less: the mean, with a miss counted to its stretch's end."""
    throughput: float
    """The mean weight on the healthy robot: the share of its work that is done at the model-based controller's pace."""


@dataclass(frozen=True)
class Option:
    choice: dict[str, float]
    """The fields of `Choice`."""
    figures: Figures
    within: bool
    """Whether it keeps to the limits."""


@dataclass(frozen=True)
class TradeOff:
    method: str
    evaluations: int
    healthy_s: float
    worn_stretches: int
    front: list[Option]
    """The Pareto front of all that was tried, whatever the limits; the best first."""
    sweep: list[Option]
    fitted: Figures
    shipped: Option | None
    """None if the fitted thresholds ship."""
    grounds: Literal["budgets", "limits", "choice"]


def save_trade_off(path: Path, found: TradeOff | None) -> None:
    """None is for a gate that knows no wear."""
    write_json(path, found and asdict(found))


def load_trade_off(path: Path) -> TradeOff | None:
    return TypeAdapter(TradeOff | None).validate_json(path.read_bytes())
