"""A robot's trend, from its runs' summaries and what people and its recorder have noted."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from softgate.components.trend.course import Series, passed
from softgate.components.trend.faults import fault_trends
from softgate.components.trend.periods import TOO_LITTLE, Run, Timeline, timeline_of
from softgate.components.trend.records import (
    STATES,
    Event,
    FaultTrend,
    SensorTrend,
    State,
    Track,
    Trend,
    Unit,
)
from softgate.components.trend.sensors import sensor_trends
from softgate.edge.decision import Suspect
from softgate.edge.faults import SENSOR_FAULT
from softgate.edge.runtime.bundle import Bundle

FEWEST_PERIODS = 4
"""That can show a trend."""


def choose_unit(runs: Sequence[Run], asked: Unit | None) -> tuple[Unit, list[Run], list[str]]:
    """The unit, the runs that it can place, in order, and what to tell the reader about them."""
    dated = [each for each in runs if each.summary.day]
    days = {each.summary.day for each in dated}
    in_order = sorted(dated, key=lambda each: (each.summary.day, each.summary.at_s or 0.0))
    by_day = len(days) > 1 and 2 * len(dated) > len(runs)
    if (asked == "day" and dated) or (asked is None and (by_day or len(runs) == len(dated) == 1)):
        return "day", in_order, []
    if len(dated) == len(runs):
        return "run", in_order, ["The logs are all of one day, so the trend is by run."] * (asked is None)
    lack = f"{len(runs) - len(dated)} of the {len(runs)} logs have" if dated else "The logs have"
    note = (
        f"{lack} no date in their name or their clock, so the trend is by run: in the order in which the paths were "
        "given, and by name within a folder."
    )
    return "run", list(runs), [note]


def _replayed_alarms(timeline: Timeline, name: Callable[[Suspect], str]) -> Iterator[Event]:
    """The first of each unbroken series of periods with an alarm, unless a recorder noted one in it."""
    noted = {each.period for each in timeline.events if each.kind == "alarm"}
    streak: list[int] = []
    for at, period in enumerate([*timeline.periods, None]):
        if period and period.alarm:
            streak.append(at)
        elif streak and not (period and period.unjudged):
            if noted.isdisjoint(streak):
                run = next(each for each in timeline.runs[streak[0]] if each.summary.suspect)
                more = f" It does so in {len(streak)} {timeline.unit}s in a row." * (len(streak) > 1)
                text = (
                    f"In a replay, the gate raises the alarm: {name(run.summary.suspect or Suspect())}.{more}"
                )
                yield Event("alarm", text, run.summary.day, period=streak[0])
            streak = []


def _recoveries(timeline: Timeline, every: Sequence[Series], out: Sequence[bool]) -> Iterator[Event]:
    """Where a change has gone, and no entry says why."""
    explained = {each.period for each in timeline.events if each.kind not in ("alarm", "gate")}
    judged = np.flatnonzero(timeline.judged).tolist()
    for at in sorted({end for series in every for end in passed(series)[1]}):
        before = judged[judged.index(at) - 1]
        if out[before] and not out[at] and explained.isdisjoint(range(before, at + 2)):
            text = "The change has gone, although no repair is noted."
            yield Event("recovery", text, timeline.runs[at][0].summary.day, period=at)


def _with_sensor_faults(sensor: SensorTrend, timeline: Timeline) -> SensorTrend:
    """A sensor that is dead has no drift to show."""
    since = None
    for at, runs in enumerate(timeline.runs):
        suspect = runs[-1].summary.suspect
        faulty = suspect is not None and suspect[:2] == (SENSOR_FAULT, sensor.name)
        since = (at if since is None else since) if faulty else None
    return sensor if since is None else replace(sensor, state="changed", since=since, pace=None)


def _pressing(track: FaultTrend | SensorTrend) -> tuple[int, float]:
    sizes = track.departure if isinstance(track, SensorTrend) else [track.now]
    if track.state == "steady":  # these keep the gate's order, after any that once stood out
        return STATES.index("steady"), -any(each.stands_out for each in track.points if each)
    size = next((abs(each) for each in reversed(sizes) if each is not None), 0.0)
    return STATES.index("steady") + 1 if track.state == "unknown" else STATES.index(track.state), -size


def _verdict(faults: Sequence[Track], sensors: Sequence[Track], timeline: Timeline) -> State:
    """A worn part moves many sensors, each by as much as the day's work allows, so its own course comes first."""
    for tracks in (faults, sensors):
        if flagged := {each.state for each in tracks} & {"worsening", "changed"}:
            return "worsening" if "worsening" in flagged else "changed"
    known = any(each.state == "steady" for each in (*faults, *sensors))
    return "steady" if known and timeline.judged.sum() >= FEWEST_PERIODS else "unknown"


def _unseen(timeline: Timeline, unread: Sequence[str], undated: Sequence[str]) -> Iterator[str]:
    """Why the latest figures may not show the robot as it is now."""
    if timeline.judged.any():
        last, *later = timeline.periods[np.flatnonzero(timeline.judged)[-1] :]
        causes = [each.unjudged or "" for each in later]
        if causes not in ([], [TOO_LITTLE]):  # one period may only just have begun
            yield f"Nothing after {last.label} could be judged: {' and '.join(dict.fromkeys(causes))}."
    if unread:
        yield f"The latest logs could not be used: {len(unread)}, such as {unread[0]}."
    if undated:
        yield (
            f"Logs with no date in their name or their clock are left out, and may be the latest: {len(undated)}, "
            f"such as {undated[0]}. Date them, or use `--by run`."
        )


def assess(
    bundle: Bundle,
    runs: Sequence[Run],
    events: Sequence[Event],
    name: Callable[[Suspect], str],
    unit: Unit | None = None,
    unread: Sequence[str] = (),
) -> Trend:
    """`runs` are one robot's, and there is at least one. `name` puts a suspect into words.

    `unread` names later logs that could not be used.
    """
    undated = [each.name for each in runs if not each.summary.day]
    unit, runs, notes = choose_unit(runs, unit)
    timeline = timeline_of(bundle, runs, unit, events)
    faults, sensors = fault_trends(bundle, timeline), sensor_trends(bundle, timeline)
    every = [series for _, series in (*faults, *sensors)]
    parts = sorted((each for each, _ in faults), key=_pressing)
    drifts = sorted((_with_sensor_faults(each, timeline) for each, _ in sensors), key=_pressing)
    out = [
        any(point and point.stands_out for point in (each.points[at] for each in parts))
        or any(each.stands_out[at] for each in drifts)
        for at in range(len(timeline.periods))
    ]
    marks = [*timeline.events, *_replayed_alarms(timeline, name), *_recoveries(timeline, every, out)]
    marks.sort(key=lambda each: (len(out) if each.period is None else each.period, each.at or ""))
    if not parts:
        notes.append("This gate can name no kind of wear, so the trend is of its sensors alone.")
    elif unnamed := sorted({each.kind for each in bundle.model.faults} - {each.kind for each in parts}):
        notes.append(
            f"This gate may not name {' or '.join(unnamed)}, so such wear shows only in the sensors."
        )
    if not drifts:
        notes.append(
            "This gate is of an older format, which cannot show drift. `softgate run` builds one that can."
        )
    periods = tuple(replace(each, stands_out=o) for each, o in zip(timeline.periods, out, strict=True))
    verdict = _verdict(parts, drifts, timeline)
    unseen = tuple(_unseen(timeline, unread, undated if unit == "day" else ()))
    verdict = "unknown" if unseen and verdict == "steady" else verdict
    return Trend("", verdict, unit, periods, tuple(parts), tuple(drifts), tuple(marks), tuple(notes), unseen)
