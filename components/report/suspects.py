"""What the alarm points at, in the words that the terminal and the page share."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from softgate.components.benchmark.replay import Replay
from softgate.components.benchmark.statistics import spoken
from softgate.components.wear_kinds import KINDS
from softgate.edge.decision import Suspect
from softgate.edge.faults import SENSOR_FAULT, SETUP_CHANGED, STIFFNESS

_TRUTHS = {
    "recorded": "validated on recorded degraded runs",
    "twin": "validated on the simulated twin, not on this robot",
    "augmentation": "validated only on synthetic wear added to healthy logs",
}
_MOST_LISTED = 8
_LONGEST_S = 1000 * 3600.0
_IN_CYCLE = re.compile(r"([\d.e+]+) to ([\d.e+]+)( s into the .*)")


class AlarmPeriod(NamedTuple):
    """A stretch in which the alarm names the same thing."""

    start_s: float
    end_s: float
    suspect: Suspect
    """As it stood at the end of the stretch."""


def alarm_periods(replay: Replay) -> list[AlarmPeriod]:
    runs = [list(run) for _, run in groupby(replay.suspects, lambda named: name(named[1]))]
    edges_s = [each / replay.rate_hz for each in (*(run[0][0] for run in runs), len(replay.mode))]
    return [AlarmPeriod(edges_s[i], edges_s[i + 1], run[-1][1]) for i, run in enumerate(runs) if run[-1][1]]


def main_periods(every: list[AlarmPeriod]) -> list[AlarmPeriod]:
    """The first, the last and the longest, in time order."""
    longest = sorted(every[1:-1], key=lambda each: each.start_s - each.end_s)[: _MOST_LISTED - 2]
    return [each for i, each in enumerate(every) if i in (0, len(every) - 1) or each in longest]


def name(suspect: Suspect) -> str:
    """The suspect as a phrase, such as "a leak in segment2"."""
    if suspect.kind == SENSOR_FAULT:
        return f"sensor {suspect.part} is {suspect.symptom or 'faulty'}"
    if suspect.kind == SETUP_CHANGED:
        return f"the setup has changed, clearest in {suspect.part}"
    if suspect.kind is None:
        clearest = suspect.sensors[0] if suspect.sensors else suspect.part
        return "a change that fits no known kind" + (f", clearest in {clearest}" if clearest else "")
    phrase = KINDS[suspect.kind].phrase if suspect.kind in KINDS else suspect.kind
    return phrase + (f" in {suspect.part}" if suspect.part else "")


def _validated(truth: str | None) -> str:
    return _TRUTHS.get(truth, f"validated on {truth}") if truth else "not validated"


def severity(suspect: Suspect) -> str:
    if suspect.severity is None:
        return "unknown"
    direction = (", softer" if suspect.severity < 0 else ", stiffer") if suspect.kind == STIFFNESS else ""
    return f"{abs(suspect.severity):.0%} of its limit{direction}"


def _span(seconds: float) -> str:
    return spoken(seconds) if seconds <= _LONGEST_S else f"over {_LONGEST_S / 3600:,.0f} h"


def time_left(suspect: Suspect) -> str:
    if suspect.time_left is None:
        return "unknown"
    soonest_s, latest_s = suspect.time_left_interval or (suspect.time_left, suspect.time_left)
    if latest_s <= 0:
        return "none: the limit is reached"
    if soonest_s == latest_s:
        return _span(suspect.time_left)
    return f"{_span(suspect.time_left)}, 90% between {_span(soonest_s)} and {_span(latest_s)}"


def _stretches(points: Sequence[str], constant: Sequence[str]) -> list[str]:
    """The operating points, with neighbouring places in the cycle joined, and without the `constant` channels."""
    for channel in map(re.escape, constant):
        setting = rf", {channel}( near)? [-+\d.e]+(?=,|$)"
        points = [re.sub(setting, "", f", {each}")[2:] or "everywhere" for each in points]
    spans: list[list[str]] = []
    places = [list(found.groups()) for found in map(_IN_CYCLE.fullmatch, points) if found]
    for start, stop, cycle in sorted(places, key=lambda each: (each[2], float(each[0]))):
        if spans and spans[-1][2] == cycle and float(start) <= float(spans[-1][1]):
            spans[-1][1] = max(spans[-1][1], stop, key=float)
        else:
            spans.append([start, stop, cycle])
    others = (each for each in points if not _IN_CYCLE.fullmatch(each))
    return [*(f"{start} to {stop}{cycle}" for start, stop, cycle in spans), *dict.fromkeys(others)]


def particulars(suspect: Suspect, constant: Sequence[str] = ()) -> dict[str, str]:
    """The lines that describe a suspect, by their labels. Context that was `constant` does not say where it shows."""
    where = {
        "Sensors": ", ".join(suspect.sensors or ()),
        "Shows at": "; ".join(_stretches(suspect.operating_points or (), constant)),
    }
    return _finding(suspect) | {label: words for label, words in where.items() if words}


def _finding(suspect: Suspect) -> dict[str, str]:
    if suspect.kind == SENSOR_FAULT:
        return {"Suspect": f"{name(suspect)} (a sensor fault, not wear)"}
    if suspect.kind == SETUP_CHANGED:
        advice = "the poses have moved together since start-up: if the robot was re-mounted, tare it"
        return {"Suspect": f"{name(suspect)} ({advice})"}
    if suspect.kind is None:
        return {"Suspect": f"{name(suspect)} (a payload or a moved sensor can do this too)"}
    validated_note = "" if suspect.time_left is None else f" ({_validated(suspect.time_left_validated_on)})"
    return {
        "Suspect": f"{name(suspect)} ({_validated(suspect.validated_on)})",
        "Severity": severity(suspect),
        "Time left": time_left(suspect) + validated_note,
    }
