"""What a trend says. Times count days from the first, or runs."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Unit = Literal["day", "run"]
State = Literal["worsening", "changed", "steady", "unknown"]
STATES: tuple[State, ...] = ("worsening", "changed", "unknown", "steady")
"""The most pressing first."""
EventKind = Literal["alarm", "tare", "remounting", "repair", "recovery", "check", "reference", "gate"]
_HORIZON = 30.0  # days or runs, over which robots are ranked
_UNSIZED = 0.5  # of the limit: what a change with no severity ranks as


class Event(NamedTuple):
    kind: EventKind
    text: str
    at: str | None = None
    """ISO 8601, if it is known."""
    part: str | None = None
    """Of a repair."""
    period: int | None = None
    """The first period that it does not follow; None if it follows them all."""


class Point(NamedTuple):
    value: float
    low: float
    high: float
    """The ends of a 90% interval."""
    margin: float
    """How far from 0 a healthy period can be."""
    stands_out: bool


class TimeLeft(NamedTuple):
    """Until the limit, in days or runs, at the present pace and use. `low` to `high` is a 90% interval."""

    value: float
    low: float
    high: float
    operating_s: float
    """`value` in operating time, if the logs hold all the robot's work."""
    validated_on: str


@dataclass(frozen=True)
class Track:
    """One figure through the periods."""

    state: State
    since: int | None
    """The period in which the change began."""
    now: float | None
    pace: float | None
    """For each day or run, if it is worsening."""
    points: tuple[Point | None, ...]
    """None for a period that says nothing."""


@dataclass(frozen=True)
class FaultTrend(Track):
    """Of a severity."""

    kind: str
    part: str | None
    validated_on: str
    time_left: TimeLeft | None


@dataclass(frozen=True)
class SensorTrend(Track):
    """Of the drift: the reading, less its healthy value under the same commands, in the log's units."""

    name: str
    departure: tuple[float | None, ...]
    """The furthest of the sensor's control charts, as a share of what healthy runs can show."""
    stands_out: tuple[bool, ...]
    """By its drift or its departure."""


@dataclass(frozen=True)
class Period:
    label: str
    """The day, or the run's name."""
    time: float
    runs: int
    duration_s: float
    judged_s: float
    """The time that gave evidence."""
    unjudged: str | None
    """Why it has no figures."""
    alarm: bool
    """Whether a gate that was started for each run raised the alarm in any."""
    stands_out: bool = False


@dataclass(frozen=True)
class Trend:
    name: str
    """Of the recorder, if the logs are of several robots."""
    verdict: State
    unit: Unit
    periods: tuple[Period, ...]
    faults: tuple[FaultTrend, ...]
    sensors: tuple[SensorTrend, ...]
    """Both with the most pressing first."""
    events: tuple[Event, ...]
    notes: tuple[str, ...]
    unseen: tuple[str, ...] = ()
    """Why the latest figures may not show the robot as it is now."""

    @property
    def urgency(self) -> tuple[float, float, int]:
        """Sorts to the front the robot that reaches a limit soonest, and then the one that will be most worn."""
        flagged = ("worsening", "changed")
        wear = [
            (abs(each.now or 0.0), abs(each.pace or 0.0)) for each in self.faults if each.state in flagged
        ]
        left = [0.0 if now >= 1 else (1 - now) / pace for now, pace in wear if pace or now >= 1]
        worst = max(
            (now + _HORIZON * pace for now, pace in wear), default=_UNSIZED * (self.verdict in flagged)
        )
        return min([*left, _HORIZON]), -worst, STATES.index(self.verdict)
