"""What the closed-loop episodes of every twin share. Times are shares of an episode, which usually lasts 10 s."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode
from softgate.edge.trust.weight import Easing

Floats = NDArray[np.float64]

TUNING, VALIDATION, SCORING = 3_000_000, 3_500_000, 4_000_000
"""The first seeds of three sets of episodes that share nothing."""
SOUND = ("healthy", "ageing")
"""The conditions in which nothing is wrong."""

LOOP_LOAD, MODEL_LOAD = 0.1, 0.25
"""The shares of a period that a cool processor spends on the loop, and on the model-based controller if it runs."""
FIXED_LOAD = 0.4
"""The share of the controller's load that stays at any weight above 0."""
SENSOR, SENSOR_LIMIT = "sensor", 0.25
"""A sensor that has no target, and reads low by this share at a severity of 1."""

_ASTRAY, _WATCHED, _MOST_MISSED = 1 / 40, 1 / 10, 0.1
_ONSET, _PASSING = (3.0, 5.0), (1.0, 3.0)  # tenths of an episode
_MILD, _SEVERE = (0.25, 1.0), (1.0, 2.0)  # severities
_SLOWDOWN, _HEATING, _JITTER = (1.5, 7.0), 3.0, 0.05


@dataclass(frozen=True)
class Rules:
    robot: str
    """Its name in a report."""
    conditions: tuple[str, ...]
    """Consecutive seeds take them in turn."""
    ticks: int
    settling: int
    """The ticks at the start that are not scored."""
    tracked: tuple[str, ...]
    limits: tuple[Any, Any]
    tolerance: float
    unit: str
    """Of errors and of the tolerance."""
    judged: str
    """Whose error counts, such as "the tip"."""
    jerk_scale: float | Floats
    jerk_unit: str
    """Of the commands' third derivative, once it is multiplied by `jerk_scale`."""
    binary: tuple[float, Easing] | None = None
    """The binary gate's own threshold and easing, where they have been tuned."""

    def went_astray(self, error: Floats) -> bool:
        """Whether the RMS of `error`, (ticks,), passes the tolerance over any fortieth of an episode."""
        window = max(round(_ASTRAY * self.ticks), 1)
        squares = np.convolve(np.square(error[self.settling :]), np.ones(window), "valid")
        return not squares.max() <= window * self.tolerance**2

    def tripped_watchdog(self, missed: NDArray[np.bool_]) -> bool:
        """Whether over a tenth of the ticks got no command in time, in any tenth of an episode."""
        window = round(_WATCHED * self.ticks)
        return bool(np.convolve(missed, np.ones(window), "valid").max() > _MOST_MISSED * window)


class Trial(Protocol):
    """One episode."""

    @property
    def condition(self) -> str: ...
    @property
    def detail(self) -> str:
        """The kind of wear, or whether the throttling is sudden or gradual."""

    @property
    def age(self) -> float:
        """Which of the course's `pasts` the gate has lived through, if any."""

    @property
    def targets(self) -> Floats:
        """(ticks, tracked)"""

    @property
    def slowdown(self) -> Floats | float:
        """(ticks,): how much longer than usual the processor takes"""


class Field(Protocol):
    """The robots of some trials."""

    def read(self, tick: int) -> tuple[Floats, Floats, Floats]:
        """The readings (robots, sensors), the context (robots, context), and the true errors (robots,)."""

    def step(self, tick: int, commands: Floats) -> None: ...


class Course(Protocol):
    @property
    def rules(self) -> Rules: ...

    def trial(self, seed: int) -> Trial: ...

    def start(self, trials: Sequence[Any]) -> Field:
        """Their noise and wear are the same under every policy."""

    def pasts(self) -> Mapping[float, Episode]:
        """For each age, a healthy run to which the gate's temperature has adapted."""


def draw_onset(ticks: int, rng: np.random.Generator) -> int:
    return round(rng.uniform(*_ONSET) * (ticks / 10))


def draw_severity(condition: str, onset: int, ticks: int, rng: np.random.Generator) -> Floats:
    """(ticks,) of a sudden fault. Half of the mild ones pass, as a pinched hose or a brush with a wall does."""
    mild, each = condition == "ambiguous", np.arange(ticks)
    end = onset + rng.uniform(*_PASSING) * (ticks / 10) if mild and rng.random() < 0.5 else ticks
    return np.where((each >= onset) & (each < end), rng.uniform(*(_MILD if mild else _SEVERE)), 0.0)


def draw_throttling(onset: int, ticks: int, rng: np.random.Generator) -> tuple[str, Floats]:
    """Whether it is sudden or gradual, and the slowdown."""
    gradual, peak = rng.random() < 0.5, np.exp(rng.uniform(*np.log(_SLOWDOWN)))
    heat = ((np.arange(ticks) - onset + 1) / (_HEATING * (ticks / 10) if gradual else 1)).clip(0, 1)
    return "gradual" if gradual else "sudden", (1 + (peak - 1) * heat) * rng.lognormal(0, _JITTER, ticks)


def load_at(weight: float) -> float:
    """The share of a period that a cycle takes on a cool processor."""
    return LOOP_LOAD + (MODEL_LOAD * (FIXED_LOAD + (1 - FIXED_LOAD) * weight) if weight else 0.0)
