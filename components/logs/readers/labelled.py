"""Lines of `label:value` pairs, as a microcontroller prints them, gathered into one row for each sample."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from softgate.components.logs.column_names import ARRIVAL, is_time_name
from softgate.components.logs.readers import text
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.layout import Layout
from softgate.components.logs.readers.rows import read_lines
from softgate.components.logs.readers.table import Table, numbered_apart
from softgate.edge.errors import InputError

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|-?inf|ovf"
RAREST = 0.02
"""A label on a smaller share of the lines comes from a status line, or from a line that was cut."""
LEFT_OUT = "partial lines and lines of text that are left out"

_STAMP = re.compile(r"\[?((?:\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d[.:]\d+)(?: -?> |\] ?)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_WORD = r"[^\W\d][\w.\[\]()/-]*"
_BRACKETS = r"[(\[]([^\d\s()\[\]:=][^()\[\]:=]{0,11})[)\]]"
_RATIO = r"(?:[^\W\d]+|°)[/*·][^\W\d]+(?:\^?[23])?"
_PAIR = re.compile(
    rf"({_WORD}(?: {_WORD}| \d\d?)?(?: ?{_BRACKETS})?) ?[:=][ \t]*({NUMBER})"
    rf"(?: ?({_RATIO}(?![\w:=])|[^\W\d]+(?:2O|\^[23])?(?=[,;\t|]|\s*$|  )|%(?:RH)?|[°*]\w?|{_BRACKETS}|Â?§[^\s,;|]*"
    r"|(?:[mkh]?(?:Pa|bar|V|A|N|s|m|g)|psi|C|deg)(?= )))?(?:[\s,;|]+|$)"
)
_OWNER = re.compile(rf"({_WORD}(?: {_WORD})?(?: ?{_BRACKETS})?)(?::| ->) +(?=[^\W\d])")
_HEADING = re.compile(r"\W*([^\W\d]\w*(?: \w+)?)\W*").fullmatch


class Pair(NamedTuple):
    label: str
    value: str
    unit: str


class _Line(NamedTuple):
    number: int
    stamp: str
    labels: tuple[tuple[str, str], ...]
    """Each with the word before it that may say whose it is, as `Gyro` does in "Gyro X: 1, Y: 2"."""
    values: list[str]


def unstamped(line: str) -> tuple[str, str]:
    """The time that a terminal put before the line, if any, and the rest."""
    line = _COLOUR.sub("", line) if "\x1b" in line else line
    found = _STAMP.match(line)
    if found is None:
        return "", line.strip()
    return re.sub(r"(:\d\d:\d\d):", r"\1.", found[1]).replace(" ", "T"), line[found.end() :].strip()


def pairs_in(body: str) -> list[Pair]:
    """Empty unless the line holds nothing else. In "Gyro: X=1 Y=2", the labels are `Gyro X` and `Gyro Y`."""
    pairs, end, owner = [], int(body.startswith(">")), ""
    while found := _PAIR.match(body, end) or _OWNER.match(body, end):
        end = found.end()
        if found.re is _OWNER:
            owner = f"{found[1]} "
            continue
        label, stated = found[1], re.search(f"{_BRACKETS}$", found[1]) if found[1][-1] in ")]" else None
        unit = (found[4] or "").lstrip("Â§").strip("()[]") or (stated[1] if stated else "")
        pairs.append(Pair(owner + label if owner and not is_time_name(label) else label, found[3], unit))
    return pairs if end == len(body) else []


def whole_lines(file: LogFile) -> Iterator[tuple[int, str, str | None]]:
    """Each line's number, stamp and body. The body of a last line with no end is None, since it may be cut."""
    number = 0
    for block in text.blocks(file):
        *lines, unended = block.decode().split("\n")
        for line in lines:
            yield (number := number + 1), *unstamped(line)
        if unended.strip():
            yield number + 1, "", None


def read_labelled(file: LogFile, parse: Callable[[str], list[Pair]]) -> Table:
    lines: list[_Line] = []
    shapes: dict[tuple[tuple[str, str], ...], tuple[tuple[str, str], ...]] = {}
    said: dict[tuple[tuple[str, str], ...], list[Pair]] = {}
    skipped, heading = 0, ""
    for number, stamp, body in whole_lines(file):
        if not (pairs := parse(body) if body else []):
            skipped += body != ""
            heading = found[1] if body and (found := _HEADING(body)) else heading
            continue
        labels = tuple(_owned(pairs, heading))
        said.setdefault(labels, pairs)
        values = ["" if pair.value == "ovf" else pair.value for pair in pairs]
        lines.append(_Line(number, stamp, shapes.setdefault(labels, labels), values))
    fewest = max(RAREST * len(lines), 1)
    shared = _shared(lines, fewest)
    spelled = {
        shape: numbered_apart(
            [f"{owner} {label}" if owner and label in shared else label for owner, label in shape]
        )
        for shape in shapes
    }
    counts = Counter(name for line in lines for name in spelled[line.labels])
    usual = {shape for shape, own in spelled.items() if all(counts[name] > fewest for name in own)}
    merged: list[tuple[int, dict[str, str]]] = []
    for line in lines:  # a sketch may print one sample over several lines
        cells = ({ARRIVAL: line.stamp} if line.stamp else {}) | dict(
            zip(spelled[line.labels], line.values, strict=True)
        )
        if line.labels not in usual:
            skipped += 1
        elif merged and cells.keys() & merged[-1][1].keys() <= {ARRIVAL}:
            merged[-1][1].update(cells)
        else:
            merged.append((line.number, cells))
    if not merged:
        raise InputError(f"{file.name} is empty of data: no label in it recurs. Capture more samples.")
    names = tuple(dict.fromkeys(name for _, cells in merged for name in cells))
    units = {
        n: p.unit for shape in shapes for n, p in zip(spelled[shape], said[shape], strict=True) if p.unit
    }
    rows = [",".join(cells.get(name, "") for name in names) or "nan" for _, cells in merged]
    table = read_lines(file, rows, [number for number, _ in merged], Layout(",", names, units, 0, "."))
    return replace(table, notes=(f"{LEFT_OUT}: {skipped}",) * bool(skipped))


def _owned(pairs: list[Pair], owner: str) -> Iterator[tuple[str, str]]:
    for pair in pairs:
        first, _, rest = pair.label.partition(" ")
        if rest[:1].isalpha():
            owner = first
        yield "" if rest[:1].isalpha() else owner, pair.label


def _shared(lines: list[_Line], fewest: float) -> set[str]:
    """The labels that several owners use in turn. Headings that seldom change only mark the phases of a test."""
    uses: dict[str, list[str]] = {}
    for line in lines:
        for owner, label in line.labels:
            if owner:
                uses.setdefault(label, []).append(owner)
    return {
        label
        for label, owners in uses.items()
        if not is_time_name(label)
        and sum(count > fewest for count in Counter(owners).values()) > 1
        and 3 * sum(one != other for one, other in pairwise(owners)) > len(owners)
    }
