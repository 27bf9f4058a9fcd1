"""From runs to the days, or the runs in order, that a trend is drawn over."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce
from itertools import groupby, takewhile
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.trend.records import Event, Period, Unit
from softgate.components.trend.summary import Summary
from softgate.components.trend.tally import Tally
from softgate.edge.runtime.bundle import Bundle

Floats = NDArray[np.float64]

FEWEST_BLOCKS = 20
TOO_LITTLE = "too little work"
_MOST_UNFAMILIAR = 0.75
_CREPT = 0.5  # of an untared shift, that the period before it had shown already


class Run(NamedTuple):
    name: str
    summary: Summary
    tared: bool = False
    """Whether a recorder had taken a tare off its rows."""
    at: str = ""
    """When a recorder began it, in ISO 8601."""


@dataclass(frozen=True)
class Timeline:
    """N periods."""

    unit: Unit
    periods: list[Period]
    runs: list[list[Run]]
    tallies: list[Tally]
    events: list[Event]
    mounting: NDArray[np.int64]
    """(N,) numbers the mountings"""
    tared: NDArray[np.int64]
    """(N,) 0 or 1"""
    crept: Floats
    """(N, S) in σ: what the summaries' own tares took off a pose that had drifted there slowly"""

    @property
    def time(self) -> Floats:
        return np.array([each.time for each in self.periods])

    @property
    def judged(self) -> NDArray[np.bool_]:
        return np.array([each.unjudged is None for each in self.periods])

    def renewed(self, part: str | None, parts: Sequence[str | None]) -> int:
        """The first period after the part's latest repair, or after the latest accepted change, that has figures.

        The period that holds such an event is partly from before it. A repair of no known part counts for all.
        """
        last = int(np.flatnonzero(self.judged).max(initial=-1))
        starts = (
            each.period + (each.at is not None and each.at[:10] == self.runs[each.period][0].summary.day)
            for each in self.events
            if each.period is not None
            and each.kind in ("repair", "reference")
            and (part is None or each.part is None or each.part == part or each.part not in parts)
        )
        return max((each for each in starts if each <= last), default=0)


def _period(label: str, time: float, runs: Sequence[Run], tally: Tally, block_s: float) -> Period:
    duration_s, unfamiliar_s, judged_s = tally.seconds.tolist()
    unjudged = None
    if unfamiliar_s > _MOST_UNFAMILIAR * duration_s:
        unjudged = "unfamiliar work"
    elif judged_s < FEWEST_BLOCKS * block_s:
        unjudged = TOO_LITTLE
    alarm = any(each.summary.suspect for each in runs)
    return Period(label, time, len(runs), duration_s, judged_s, unjudged, alarm)


def _shared_folder(name: str, other: str) -> int:
    """The length of the folders that both names begin with."""
    folders = zip(name.split("/")[:-1], other.split("/")[:-1], strict=False)
    return sum(len(own) + 1 for own, _ in takewhile(lambda pair: pair[0] == pair[1], folders))


def _placed(event: Event, groups: Sequence[Sequence[Run]]) -> Event | None:
    """None for an event from before the logs."""
    days = [each[0].summary.day or "" for each in groups]
    if event.at is None or not all(days):
        return event
    if event.at[:10] < min(days):
        return None
    if event.at[:10] in days:  # of that day's periods, the last that began before it
        own = [i for i, day in enumerate(days) if day == event.at[:10]]
        return event._replace(
            period=max((i for i in own if "" < groups[i][0].at <= event.at), default=own[0])
        )
    return event._replace(period=next((i for i, day in enumerate(days) if day > event.at[:10]), None))


def timeline_of(bundle: Bundle, runs: Sequence[Run], unit: Unit, events: Sequence[Event]) -> Timeline:
    """`runs` are in order, and for days they all have one."""
    if unit == "day":
        groups = [list(own) for _, own in groupby(runs, lambda run: run.summary.day)]
        labels = [each[0].summary.day or "" for each in groups]
        times = [float((date.fromisoformat(day) - date.fromisoformat(labels[0])).days) for day in labels]
    else:
        shared = min(_shared_folder(runs[0].name, each.name) for each in runs)
        groups, labels = [[each] for each in runs], [each.name[shared:] for each in runs]
        times = [float(number) for number in range(len(runs))]
    tallies = [reduce(add, (run.summary.tally for run in each)) for each in groups]
    block_s = bundle.thresholds.wear.block / bundle.rate_hz
    periods = [_period(*each, block_s) for each in zip(labels, times, groups, tallies, strict=True)]
    placed = [each for event in events if (each := _placed(event, groups))]
    tares = {each.period for each in placed if each.kind == "tare"}

    spread = bundle.model.linear.spread[: len(bundle.sensors)]
    poses = np.isin(bundle.sensors, bundle.model.poses)
    crept, moved = np.zeros((len(groups), len(spread))), np.zeros(len(groups), np.int64)
    offsets = [(tare.offsets if (tare := each[-1].summary.tare) else 0.0) / spread for each in groups]
    for at, own in enumerate(groups):
        moved[at], crept[at] = at in tares, crept[at - 1] * (at > 0 and at not in tares)
        if moved[at] or not any(each.summary.remounted for each in own):
            continue
        shift = offsets[at] - (offsets[at - 1] if at else 0.0)
        shown = poses * tallies[at - 1].levels[1] / np.maximum(tallies[at - 1].levels[0], 1.0)
        if at and np.linalg.norm(shift - shown) < _CREPT * np.linalg.norm(shift):
            crept[at] += shift
            continue
        moved[at], crept[at] = 1, 0.0
        furthest = int(np.argmax(np.abs(shift)))
        size = f" ({bundle.sensors[furthest]} by {shift[furthest] * spread[furthest]:+.3g})" * bool(
            shift.any()
        )
        text = f"The poses have moved together{size}, as after a re-mounting. The trend tared them itself."
        placed.append(Event("remounting", text, own[0].summary.day, period=at))
    tared = np.array([any(run.tared or run.summary.tare for run in each) for each in groups], np.int64)
    return Timeline(unit, periods, groups, tallies, placed, np.cumsum(moved), tared, crept)
