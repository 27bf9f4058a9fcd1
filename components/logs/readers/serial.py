"""Serial captures that are more than delimited text: `label:value` pairs, and a terminal's stamp before each line."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from softgate.components.logs.column_names import ARRIVAL
from softgate.components.logs.readers import csv, text
from softgate.components.logs.readers.csv import Layout, read_lines
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.table import Contents, Table

FORMAT = "serial capture"

_STAMP = re.compile(r"\[?((?:\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d[.:]\d+)(?: -> |\] ?)")
_PAIR = re.compile(
    r"([^\W\d][\w.\[\]()/-]*(?: [^\W\d][\w.\[\]()/-]*)?) ?[:=] *"
    r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan)"
    r"(?: ?([^\W\d]+(?=[,;\t|]|\s*$|  )|%|°\w?|(?:[mkh]?(?:Pa|bar|V|A|N|s|m|g)|psi|C|deg)(?= )))?(?:[\s,;|]+|$)"
)
_ENDED = re.compile(r"[^;]*\.[^;]*;\s*").fullmatch  # with a semicolon after the last value
_RAREST = 0.02


def matches(file: LogFile) -> bool:
    lines = [line for line in text.opening(file) if line.strip()][-20:]
    marked = sum(bool(_STAMP.match(line) or _pairs(line) or _ENDED(line)) for line in lines)
    # A file's settings may fill its opening, as "gain: 3" does. Samples repeat their labels.
    return 2 * marked > len(lines) and 2 * len({re.sub(r"[-\d.]+", "", line) for line in lines}) <= len(lines)


def read(file: LogFile) -> Contents:
    bodies = [_unstamped(line)[1] for line in text.first_lines(file, 200)]
    if 2 * sum(bool(_pairs(body)) for body in bodies) > sum(map(bool, bodies)):
        return Contents([_labelled(file)])
    delimiter = next((each for each in "\t;," if 2 * sum(each in body for body in bodies) > len(bodies)), " ")

    def plain() -> Iterator[bytes]:
        for block in text.blocks(file):
            lines = map(_unstamped, block.decode().split("\n"))
            yield "\n".join(_with_stamp(stamp, body, delimiter) for stamp, body in lines).encode()

    return Contents([csv.read_table(file.holding(plain()))])


def _unstamped(line: str) -> tuple[str, str]:
    found = _STAMP.match(line)
    if found is None:
        return "", line.strip().removesuffix(";") if _ENDED(line) else line.strip()
    return re.sub(r"(:\d\d:\d\d):", r"\1.", found[1]).replace(" ", "T"), line[found.end() :].strip()


def _with_stamp(stamp: str, body: str, delimiter: str) -> str:
    if not stamp or not body:
        return body
    return f"{stamp if re.match(r'[-+.0-9]', body) else ARRIVAL}{delimiter}{body}"


def _pairs(body: str) -> list[re.Match[str]]:
    """Empty unless the line holds nothing else."""
    pairs, end = [], int(body.startswith(">"))
    while found := _PAIR.match(body, end):
        pairs.append(found)
        end = found.end()
    return pairs if end == len(body) else []


def _labelled(file: LogFile) -> Table:
    """A label that is rare comes from a status line, or from a line that was cut."""
    rows: list[tuple[int, dict[str, str]]] = []
    units, skipped, number = dict[str, str](), 0, 0
    for block in text.blocks(file):
        *lines, unended = block.decode().split("\n")
        skipped += bool(unended.strip())
        for line in lines:
            (stamp, body), number = _unstamped(line), number + 1
            if not (pairs := _pairs(body)):
                skipped += bool(body)
                continue
            units |= {pair[1]: pair[3] for pair in pairs if pair[3]}
            rows.append((number, ({ARRIVAL: stamp} if stamp else {}) | {pair[1]: pair[2] for pair in pairs}))
    counts = Counter(label for _, cells in rows for label in cells)
    usual = {label for label, count in counts.items() if count > max(_RAREST * len(rows), 1)}
    kept = [(number, cells) for number, cells in rows if usual.issuperset(cells)]
    names = tuple(dict.fromkeys(label for _, cells in kept for label in cells))
    merged: list[tuple[int, dict[str, str]]] = []
    for number, cells in kept:  # a sketch may print one sample over several lines
        if merged and cells.keys() & merged[-1][1].keys() <= {ARRIVAL}:
            merged[-1][1].update(cells)
        else:
            merged.append((number, cells))
    lines = [",".join(cells.get(name, "") for name in names) for _, cells in merged]
    table = read_lines(file, lines, [number for number, _ in merged], Layout(",", names, units, 0, "."))
    skipped += len(rows) - len(kept)
    return replace(
        table, notes=(f"partial lines and lines of text that are left out: {skipped}",) * bool(skipped)
    )
