"""Teleplot's serial protocol: `>name:value` or `>name:milliseconds:value`, then perhaps `§unit` and `|flags`."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from softgate.components.logs.readers import text
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.labelled import (
    LEFT_OUT,
    NUMBER,
    Pair,
    pairs_in,
    read_labelled,
    unstamped,
    whole_lines,
)
from softgate.components.logs.readers.table import Contents, Table, listing

FORMAT = "Teleplot capture"

_TIME = "timestamp (ms)"
_POINT = rf"(?:{NUMBER})(?::(?:{NUMBER})){{0,2}}"
# After a comma, a name gives the chart that shows it.
_MESSAGE = re.compile(
    rf"(?=[^:|§,]*[^\W\d])([^:|§,]+)(?:,[^:|]*)?: *({_POINT}(?:;{_POINT})*);?(?: ?Â?§([^|]*))?(?:\|([a-z,]*))?"
).fullmatch
_HEAD_LINES = 2000


class _Point(NamedTuple):
    stamp_ms: str | None
    pair: Pair


@dataclass
class _Series:
    unit: str = ""
    lines: array = field(default_factory=lambda: array("q"))
    stamps_ms: array = field(default_factory=lambda: array("d"))
    values: array = field(default_factory=lambda: array("d"))


def matches(file: LogFile) -> bool:
    """Any amount of other text may lie between its lines, but not a table."""
    bodies = [unstamped(line)[1] for line in text.opening(file)]
    found = [points for body in bodies if (points := _points(body))]
    rows = sum(bool(re.fullmatch(r"[-+\d.eE,;\s]+", body)) for body in bodies)
    return len(found) > max(rows, len({points[0].pair.label for points in found}))


def read(file: LogFile) -> Contents:
    points = [each for line in text.first_lines(file, _HEAD_LINES) for each in _points(unstamped(line)[1])]
    if sum(each.stamp_ms is not None for each in points) > 2:
        return _stamped(file)
    return Contents([read_labelled(file, _pairs)])


def _pairs(body: str) -> list[Pair]:
    return pairs_in(body) or [each.pair for each in _points(body) if each.stamp_ms is None]


def _points(body: str) -> list[_Point]:
    """Of each message in the line. Text, shapes and logs have none."""
    if not body.startswith(">"):
        return []
    return [point for message in body[1:].split(">") for point in _message(message.strip(" \t,"))]


def _message(message: str) -> Iterator[_Point]:
    found = _MESSAGE(message)
    if found is None or "t" in (flags := found[4] or ""):
        return
    name, unit = found[1].strip(), (found[3] or "").strip()
    for parts in (point.split(":") for point in found[2].split(";")):
        if "xy" in flags and len(parts) > 1:
            stamp = parts[2] if parts[2:] else None
            yield from (
                _Point(stamp, Pair(f"{name}.{a}", v, unit)) for a, v in zip("xy", parts, strict=False)
            )
        elif len(parts) < 3:
            yield _Point(parts[0] if parts[1:] else None, Pair(name, parts[-1], unit))


def _stamped(file: LogFile) -> Contents:
    """A table for each set of variables with the same stamps. One with none takes a stamp of the same pass."""
    series: dict[str, _Series] = defaultdict(_Series)
    borrowing: set[str] = set()
    skipped = 0
    for lines in _passes(file):
        stamp_ms = next((each.stamp_ms for _, own in lines for each in own if each.stamp_ms), None)
        for number, points in lines:
            skipped += not points or stamp_ms is None
            for stamp, (name, value, unit) in points if stamp_ms else ():
                own = series[name]
                own.unit = unit or own.unit
                own.lines.append(number)
                own.stamps_ms.append(_number(stamp or stamp_ms or ""))
                own.values.append(_number(value))
                if stamp is None:
                    borrowing.add(name)
    groups: dict[bytes, dict[str, _Series]] = defaultdict(dict)
    for name, own in series.items():
        if len(own.values) > 1 or file.asks_for(name):
            groups[own.stamps_ms.tobytes()][name] = own
        else:  # a garbled name
            skipped += 1
    notes = [f"{LEFT_OUT}: {skipped}"] * bool(skipped)
    if borrowing:
        notes.append(
            f"values with no stamp take that of the values beside them: {listing(sorted(borrowing))}"
        )
    return Contents([_table(file, each) for each in groups.values()], notes)


def _passes(file: LogFile) -> Iterator[list[tuple[int, list[_Point]]]]:
    """The numbered lines of each pass of the sketch's loop, which ends when a name recurs."""
    lines: list[tuple[int, list[_Point]]] = []
    seen: set[str] = set()
    for number, _, body in whole_lines(file):
        if body == "":
            continue
        points = _points(body or "")
        if not seen.isdisjoint(names := {each.pair.label for each in points}):
            yield lines
            lines, seen = [], set()
        lines.append((number, points))
        seen |= names
    yield lines


def _number(cell: str) -> float:
    return np.nan if cell == "ovf" else float(cell)


def _table(file: LogFile, series: dict[str, _Series]) -> Table:
    title, first = next(iter(series.items()))
    return Table.of(
        file,
        {_TIME: np.array(first.stamps_ms)} | {name: np.array(own.values) for name, own in series.items()},
        units={name: own.unit for name, own in series.items() if own.unit},
        locate=lambda row: f"line {first.lines[row]}",
        title=title,
    )
