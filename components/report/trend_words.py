"""A trend in the words that the terminal and the page share, and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass
from typing import Any

from softgate.components.benchmark.statistics import spoken
from softgate.components.report import suspects
from softgate.components.report.terminal import table
from softgate.components.trend.assess import FEWEST_PERIODS
from softgate.components.trend.records import Event, FaultTrend, SensorTrend, TimeLeft, Track, Trend
from softgate.edge.decision import Suspect

WHOLE_ROBOT = "whole robot"
TITLES = {
    "worsening": "It is getting worse",
    "changed": "It has changed",
    "steady": "It is not getting worse",
    "unknown": "The logs cannot say",
}
_MOST_SENSORS, _MOST_LINES = 3, 12


def is_flagged(track: Track) -> bool:
    return track.state in ("worsening", "changed")


def leading_faults(trend: Trend) -> list[FaultTrend]:
    """For each part, its flagged faults, or else the one that is nearest to its margin."""

    def nearness(fault: FaultTrend) -> float:
        return sum(each.value / each.margin for each in fault.points if each)

    leading = [each for each in trend.faults if is_flagged(each)]
    shown = {each.part for each in leading}
    for part in sorted({each.part for each in trend.faults} - shown, key=lambda name: (name is None, name)):
        own = [each for each in trend.faults if each.part == part]
        leading.append(
            max(own, key=lambda each: (sum(p.stands_out for p in each.points if p), nearness(each)))
        )
    return sorted(
        leading, key=lambda each: not (is_flagged(each) or any(p and p.stands_out for p in each.points))
    )


def _count(number: float, unit: str) -> str:
    return f"under 1 {unit}" if number < 1 else f"{number:,.0f} {unit}{'s' * (round(number) != 1)}"


def time_left(left: TimeLeft | None, unit: str) -> str:
    if left is None:
        return "unknown"
    if left.value <= 0:
        return "none: the limit is reached"
    return f"about {_count(left.value, unit)} (90%: {left.low:.0f} to {_count(left.high, unit)})"


def _since(trend: Trend, track: Track) -> str:
    return "" if track.since is None else trend.periods[track.since].label


def _fault_sentence(trend: Trend, fault: FaultTrend) -> str:
    name, size = suspects.name(Suspect(fault.kind, fault.part)), f"{abs(fault.now or 0):.0%} of its limit"
    if fault.state == "changed":
        return f"There is {name}, at {size}, since {_since(trend, fault)}. No steady growth shows."
    left = f" Time left: {time_left(fault.time_left, trend.unit)}." * bool(fault.time_left)
    return f"{name[0].upper()}{name[1:]} has grown since {_since(trend, fault)}, and is at {size}.{left}"


def _sensors_sentence(trend: Trend, sensors: Sequence[SensorTrend]) -> str:
    more = f" and {len(sensors) - _MOST_SENSORS} more" * (len(sensors) > _MOST_SENSORS)
    names, since = ", ".join(each.name for each in sensors[:_MOST_SENSORS]) + more, _since(trend, sensors[0])
    if sensors[0].state == "worsening":
        return f"A change in {names} has grown since {since}."
    return f"The readings of {names} have been unlike the healthy robot's since {since}."


def findings(trend: Trend) -> Iterator[str]:
    """Sentences that back the verdict, the most pressing first."""
    faults, judged = list(filter(is_flagged, trend.faults)), [p for p in trend.periods if not p.unjudged]
    sensors = [each for each in trend.sensors if each.state == trend.verdict and is_flagged(each)]
    yield from (_fault_sentence(trend, each) for each in faults)
    if sensors and all(each.state != trend.verdict for each in faults):
        unknown = " It fits no kind of wear that the gate can name." * (not faults)
        growth = " No steady growth shows." * (trend.verdict == "changed")
        yield _sensors_sentence(trend, sensors) + growth + unknown
    yield from trend.unseen
    if trend.verdict == "unknown" and (len(judged) < FEWEST_PERIODS or not trend.unseen):
        yield f"A trend takes {FEWEST_PERIODS} {trend.unit}s of familiar work, and the logs have {len(judged)}."
    if judged and trend.verdict in ("steady", "unknown"):
        yield f"The latest {trend.unit} with figures, {judged[-1].label}, is within the healthy range."
        if earlier := [each.label for each in trend.periods if each.stands_out]:
            span = earlier[0] if len(earlier) == 1 else f"between {earlier[0]} and {earlier[-1]}"
            yield f"Earlier, {_count(len(earlier), trend.unit)} stood out: {span}."
    last = len(trend.periods) - 1
    alarmed = trend.periods[last].alarm or any(e.kind == "alarm" and e.period == last for e in trend.events)
    if alarmed and trend.verdict in ("steady", "unknown"):
        yield f"But the gate raises the alarm in {trend.periods[last].label}: see `softgate replay`."
    after = (e for e in trend.events if e.kind == "repair" and e.period in (None, last) and e.at)
    if trend.verdict in ("worsening", "changed") and (repair := next(after, None)):
        yield f"A repair is noted on {(repair.at or '')[:10]}. Later logs will show whether it worked."


def headline(trend: Trend) -> str:
    return f"{TITLES[trend.verdict]}. {next(findings(trend))}"


def coverage(trend: Trend) -> str:
    periods = trend.periods
    span = periods[0].label + f" to {periods[-1].label}" * (len(periods) > 1)
    logs = f" in {_count(sum(each.runs for each in periods), 'run')}" * (trend.unit == "day")
    words = f"{_count(len(periods), trend.unit)}, {span}: "
    words += f"{spoken(sum(each.duration_s for each in periods))} of operation{logs}."
    for cause in dict.fromkeys(each.unjudged for each in periods if each.unjudged):
        words += f" Left out for {cause}: {_count(sum(p.unjudged == cause for p in periods), trend.unit)}."
    return words


def _severity(fault: FaultTrend) -> str:
    if fault.now is None or (point := next(filter(None, reversed(fault.points)), None)) is None:
        return ""
    if not is_flagged(fault):
        return f"none found (under {max(abs(point.low), abs(point.high), 0.01):.0%})"
    half = point.high - point.value
    return f"{fault.now:.0%} ({fault.now - half:.0%} to {fault.now + half:.0%})"


def part_rows(trend: Trend) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each of `leading_faults`."""
    rows = []
    for each in leading_faults(trend):
        flagged = is_flagged(each)
        rows.append(
            [
                each.part or WHOLE_ROBOT,
                each.state,
                each.kind,
                _since(trend, each),
                _severity(each),
                "" if each.pace is None else f"{each.pace:+.2%}",
                time_left(each.time_left, trend.unit) if flagged else "",
            ]
        )
    return _filled(
        ["Part", "Trend", "Kind", "Since", "Severity (90%)", f"Each {trend.unit}", "Time left"], rows
    )


def sensor_rows(trend: Trend, sensors: Sequence[SensorTrend]) -> tuple[list[str], list[list[str]]]:
    rows = []
    for each in sensors:
        point = next(filter(None, reversed(each.points)), None)
        departure = next((share for share in reversed(each.departure) if share is not None), None)
        rows.append(
            [
                each.name,
                each.state,
                _since(trend, each),
                f"{point.value:+.3g} ± {point.high - point.value:.2g}" if point else "",
                "" if each.pace is None else f"{each.pace:+.2g}",
                "" if departure is None else f"{departure:.2f}",
            ]
        )
    return _filled(["Sensor", "Trend", "Since", "Drift (90%)", f"Each {trend.unit}", "Departure"], rows)


def _filled(header: list[str], rows: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    """Without the columns that are blank."""
    kept = [at for at in range(len(header)) if any(row[at] for row in rows)]
    return [header[at] for at in kept], [[row[at] for at in kept] for row in rows]


def when(trend: Trend, event: Event) -> str:
    if event.at and (trend.unit == "day" or event.period is None):
        return event.at[:10]
    return trend.periods[event.period or 0].label


def describe(trend: Trend) -> str:
    """For a terminal."""
    title = f"{trend.name}: " * bool(trend.name) + f"{TITLES[trend.verdict]}."
    sections = ["\n".join([title, *findings(trend), coverage(trend)])]
    flagged = list(filter(is_flagged, trend.sensors))
    for header, rows in (part_rows(trend), sensor_rows(trend, flagged[:_MOST_LINES])):
        sections += [table([list(map(plain, row)) for row in rows], header)] if rows else []
    if trend.sensors:
        steady = sum(each.state == "steady" for each in trend.sensors)
        sections.append(f"Steady sensors: {steady} of {len(trend.sensors)}.")
    if trend.events:
        earlier = [("", f"({len(trend.events) - _MOST_LINES} earlier events are on the page.)")]
        rows = [[when(trend, each), plain(each.text)] for each in trend.events[-_MOST_LINES:]]
        sections.append(table([*earlier * (len(trend.events) > _MOST_LINES), *rows]))
    sections += ["\n".join(f"Note: {each}" for each in trend.notes)] * bool(trend.notes)
    return "\n".join(map(plain, "\n\n".join(sections).split("\n")))


def plain(text: str) -> str:
    """Users' text must not move a terminal's cursor."""
    return "".join(sign if sign.isprintable() else " " for sign in text)


def as_json(trend: Trend) -> dict[str, Any]:
    return {"summary": headline(trend), **_plain_data(trend)}


def _plain_data(value: Any) -> Any:
    if is_dataclass(value) or hasattr(value, "_asdict"):
        named = vars(value) if is_dataclass(value) else value._asdict()
        return {key: _plain_data(each) for key, each in named.items()}
    return list(map(_plain_data, value)) if isinstance(value, tuple | list) else value
