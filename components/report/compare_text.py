"""A comparison of two gates in words and tables, which the terminal and the page share."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from softgate.components.benchmark.statistics import Estimate, spoken
from softgate.components.compare.changes import FileChanges
from softgate.components.compare.pair import LETTERS, Pair
from softgate.components.compare.results import Better, Comparison, Forecasts, Identity, Scores, WornLog
from softgate.components.report.terminal import table

Value = TypeVar("Value")

_UNKNOWN, _NOTHING = "not on record", "–"
_MOST_ROWS, _LONGEST_CELL = 12, 80  # in a terminal
_NEARLY_ALL = 0.995


class Table(NamedTuple):
    title: str
    remark: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    figures: int = 0
    """How many of the last columns hold figures."""


def describe(found: Comparison) -> str:
    """For a terminal. Long tables are cut short, since the page has them whole."""
    parts = [gates_table(found.gates), *change_tables(found)]
    parts += score_tables(found.scores).values() if found.scores else []
    texts = list(map(_in_terminal, parts))
    if notes := notes_of(found):
        texts.append("\n".join(f"Note: {_printable(each)}" for each in notes))
    return "\n\n".join([*texts, " ".join(conclusion(found))])


def conclusion(found: Comparison) -> list[str]:
    if found.gates.a.digest == found.gates.b.digest:
        return ["A and B are the same bundle, and decide alike."]
    if (scores := found.scores) is None:
        return ["A and B are different bundles, and could not be scored."]
    said = []
    if forecasts := scores.forecasts:
        said.append(_leads(forecasts.better, "forecasts better", "Neither leads in forecast error"))
    if trust := scores.trust:
        said.append(_leads(trust.better, "trusts more healthy cycles", "Neither leads in trust"))
    if scores.healthy:
        alarms = scores.alarms.map(lambda count: f"{count or 'no'} alarm{'s' * (count > 1)}")
        quiet = not any(scores.alarms)
        said.append(
            "Neither raises an alarm on the healthy logs."
            if quiet
            else f"On the healthy logs, A raises {alarms.a} and B {alarms.b}."
        )
    if scores.worn:
        caught, runs = _caught(scores.worn), f"{len(scores.worn)} worn run{'s' * (len(scores.worn) > 1)}"
        said.append(f"Of {runs}, A warns in time of {caught.a} and B of {caught.b}.")
    return said


def fairness(scores: Scores) -> str:
    """Which gate has trained on the healthy logs that were scored."""
    a, b = scores.trained_share
    if a == b == 0:
        return "Neither gate trained on them."
    if a is None or b is None:
        said = [
            f"What {letter} trained on is not on record."
            if share is None
            else f"{letter} trained on {_part(share)}."
            for letter, share in zip(LETTERS, scores.trained_share, strict=True)
        ]
        return " ".join(said)
    if _part(a) == _part(b):
        return f"Both gates trained on {_part(a)}, so both look better than they would on new logs."
    return f"A trained on {_part(a)} and B on {_part(b)}, which flatters {'A' if a > b else 'B'}."


def notes_of(found: Comparison) -> list[str]:
    a, b = found.gates
    notes = []
    if found.scores and found.scores.healthy:
        if set(a.sensors).isdisjoint(b.sensors):
            notes.append("The gates share no sensor, so their forecasts cannot be compared.")
        elif found.scores.forecasts is None:
            notes.append("The healthy logs are too short to compare forecasts on.")
        elif set(a.sensors) != set(b.sensors):
            notes.append(
                "Each gate reads its own channels, and forecasts are compared on the sensors they share."
            )
        if a.rate_hz != b.rate_hz:
            notes.append("Each gate runs at its own rate, and is scored on the readings at its own ticks.")
    return notes + found.notes


def gates_table(gates: Pair[Identity]) -> Table:
    def commit(gate: Identity) -> str:
        return gate.commit[:10] + ", with uncommitted changes" * gate.uncommitted if gate.commit else _UNKNOWN

    rows = [
        ("Gate", *gates.map(lambda each: each.name)),
        ("Digest", *gates.map(lambda each: each.digest[:12])),
        ("Verdict", *gates.map(lambda each: each.verdict or _UNKNOWN)),
        ("Trained on", *gates.map(lambda e: _UNKNOWN if e.training_s is None else f"{e.training_s:,.0f} s")),
        ("Softgate", *gates.map(lambda each: each.softgate or _UNKNOWN)),
        ("Git commit", *gates.map(commit)),
    ]
    if any(each.withdrawn for each in gates):
        rows.append(("Withdrawn", *gates.map(lambda each: ", ".join(each.withdrawn) or _NOTHING)))
    if gates.a.rate_hz != gates.b.rate_hz:
        rows.append(("Rate", *gates.map(lambda each: f"{each.rate_hz:g} Hz")))
    channels = gates.map(lambda each: [*each.sensors, *each.commands])
    if set(channels.a) != set(channels.b):
        shared = set(channels.a) & set(channels.b)
        alone = channels.map(lambda own: ", ".join(name for name in own if name not in shared) or _NOTHING)
        rows.append(("Channels of its own", *alone))
    elif channels.a != channels.b:
        rows.append(("Order of channels", *channels.map(", ".join)))
    return Table("", header=("", *LETTERS), rows=rows)


def change_tables(found: Comparison) -> list[Table]:
    def shown(value: Any, written: bool) -> str:
        return json.dumps(value, ensure_ascii=False) if written else "not set"

    def unknown(part: str) -> str:
        lacking = [
            letter for letter, gate in zip(LETTERS, found.gates, strict=True) if part in gate.not_on_record
        ]
        return (
            f"Not on record for {' or '.join(lacking)}." if lacking else "The two records cannot be compared."
        )

    rows = [(each.key, *map(shown, each.values, each.written)) for each in found.settings or ()]
    remark = unknown("settings") if found.settings is None else "" if rows else "The same."
    settings = Table("Settings", remark, ("Key", *LETTERS), rows)
    return [
        _files_table("Data", found.logs, unknown("logs")),
        settings,
        _files_table("Code", found.code, unknown("code")),
    ]


def score_tables(scores: Scores) -> dict[str, Table]:
    tables = {}
    if scores.healthy:
        count = f"{len(scores.healthy)} log{'s' * (len(scores.healthy) > 1)}"
        remark = f"{spoken(scores.duration_s)} of {count}. {fairness(scores)}"
        tables["summary"] = Table(
            "On the same healthy logs", remark, ("", *LETTERS, "B against A"), _summary(scores), 3
        )
    if scores.forecasts:
        tables |= _forecast_tables(scores.forecasts)
    if scores.healthy:
        header = ("Log", "Seen by", "Length", *_each("Trust"), *_each("Alarms"), *_each("Evidence"))
        rows = [
            (
                log.name,
                _trainers(log.trained_share),
                spoken(log.duration_s),
                *_cells(log.trust, _percent),
                *_cells(log.alarms, str),
                *_cells(log.peak_evidence, "{:.0%}".format),
            )
            for log in sorted(scores.healthy, key=lambda each: not any(each.alarms))
        ]
        remark = (
            "A gate has seen what it trained on. Evidence of wear is at its peak, and 100% raises the alarm."
        )
        tables["logs"] = Table("By log", remark, header, rows, 7)
    if scores.worn:
        header = ("Run", "Fault", "Seen by", "Time allowed", *_each("Delay"))
        rows = [
            (
                run.name,
                run.fault,
                _trainers(run.trained),
                spoken(run.allowed_s),
                *map(_delay, run.delay_s, run.early_alarms),
            )
            for run in sorted(scores.worn, key=lambda each: any(each.trained))
        ]
        remark = "The delay runs from the labelled onset to the alarm."
        tables["worn"] = Table("On the same worn runs", remark, header, rows, 3)
    return tables


def _summary(scores: Scores) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    if forecasts := scores.forecasts:
        ratio = _bounded(forecasts.ratio, "{:.2f}".format, " times")
        rows.append(("Forecast error, in standard deviations", *_cells(forecasts.error, _figure), ratio))
        rows.append(("Coverage of the 90% intervals", *_cells(forecasts.coverage, _percent), ""))
    if trust := scores.trust:
        gain = _bounded(trust.gain, lambda each: f"{100 * each:+z.1f}", " points")
        rows.append(("Cycles in trust", *_cells(trust.share, _percent), gain))
    return [*rows, ("Alarms", *_cells(scores.alarms, str), "")]


def by_difference(forecasts: Forecasts) -> list[int]:
    """The sensors' places, with those in which the gates differ most first."""

    def apart(index: int) -> float:
        a, b = forecasts.sensors[index].error
        return max(a / b, b / a) if a and b else 0.0

    return sorted(range(len(forecasts.sensors)), key=apart, reverse=True)


def _forecast_tables(forecasts: Forecasts) -> dict[str, Table]:
    by_horizon = [
        (spoken(ahead_s), *_cells(Pair(a, b), _figure), _ratio(Pair(a, b)))
        for ahead_s, a, b in zip(forecasts.horizon_s, *forecasts.by_horizon, strict=True)
    ]
    by_sensor = [
        (each.name, *_cells(each.error, _figure), _ratio(each.error), *_cells(each.coverage, _percent))
        for each in (forecasts.sensors[index] for index in by_difference(forecasts))
    ]
    return {
        "horizon": Table(
            "Forecast error by horizon",
            f"In standard deviations, over {forecasts.count} forecasts from the commands alone.",
            ("Up to", *LETTERS, "B / A"),
            by_horizon,
            3,
        ),
        "sensors": Table(
            "Forecast error by sensor",
            "In the log's units. The sensors in which the gates differ most come first.",
            ("Sensor", *_each("Error"), "B / A", *_each("Coverage")),
            by_sensor,
            5,
        ),
    }


def _files_table(title: str, changes: FileChanges | None, unknown: str) -> Table:
    if changes is None:
        return Table(title, unknown)
    groups = {
        "added": changes.added,
        "removed": changes.removed,
        "changed": changes.changed,
        "renamed": [f"{each.a} to {each.b}" for each in changes.renamed],
        "may differ": changes.undecided,
    }
    counts = ", ".join(f"{len(names)} {word}" for word, names in groups.items() if names)
    rows = [(word, name) for word, names in groups.items() for name in names]
    return Table(title, f"From A to B: {counts}." if rows else "The same files.", rows=rows)


def _in_terminal(part: Table) -> str:
    def cell(text: str) -> str:
        return _printable(text if len(text) <= _LONGEST_CELL else f"{text[:30]}…{text[31 - _LONGEST_CELL :]}")

    lines = [f"{part.title}. {part.remark}".strip()] if part.title else []
    if part.rows:
        rows = [list(map(cell, row)) for row in part.rows[:_MOST_ROWS]]
        lines += [
            f"  {each}" if part.title else each for each in table(rows, part.header, part.figures).split("\n")
        ]
    if more := len(part.rows[_MOST_ROWS:]):
        lines.append(f"  and {more} more, which the page lists")
    return "\n".join(lines)


def _printable(text: str) -> str:
    return "".join(sign if sign.isprintable() else "\ufffd" for sign in text)


def _leads(better: Better, does: str, level: str) -> str:
    return f"{better} {does}." if better else f"{level}."


def _caught(runs: Sequence[WornLog]) -> Pair[int]:
    return Pair(
        sum(run.delay_s.a is not None and not run.early_alarms.a for run in runs),
        sum(run.delay_s.b is not None and not run.early_alarms.b for run in runs),
    )


def _part(share: float) -> str:
    if share == 0 or share > _NEARLY_ALL:
        return "all of them" if share else "none of them"
    return f"{max(share, 0.01):.0%} of them"


def _trainers(shares: Pair[float | None]) -> str:
    said = [
        f"perhaps {letter}" if share is None else letter if share > _NEARLY_ALL else f"partly {letter}"
        for letter, share in zip(LETTERS, shares, strict=True)
        if share != 0
    ]
    return "both" if said == [*LETTERS] else ", ".join(said) or "neither"


def _delay(delay_s: float | None, early_alarms: int) -> str:
    return ("missed" if delay_s is None else f"{delay_s:,.1f} s") + ", after a false alarm" * bool(
        early_alarms
    )


def _each(name: str) -> Pair[str]:
    return LETTERS.map(lambda letter: f"{name} {letter}")


def _cells(values: Pair[Value | None], written: Callable[[Value], str]) -> Pair[str]:
    return values.map(lambda each: _NOTHING if each is None else written(each))


def _bounded(estimate: Estimate, written: Callable[[float], str], unit: str) -> str:
    if estimate.low is None or estimate.high is None:
        return written(estimate.value) + unit
    return f"{written(estimate.value)}{unit} ({written(estimate.low)} to {written(estimate.high)})"


def _ratio(values: Pair[float | None]) -> str:
    return f"{values.b / values.a:.2f}" if values.a and values.b is not None else _NOTHING


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def _percent(share: float) -> str:
    return f"{share:.1%}"
