"""Serial captures that are more than delimited text: `label:value` pairs, and a terminal's stamp before each line."""

import re
from collections.abc import Iterator

from softgate.components.logs.column_names import ARRIVAL
from softgate.components.logs.readers import csv, text
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.labelled import pairs_in, read_labelled, unstamped
from softgate.components.logs.readers.table import Contents

FORMAT = "serial capture"

_ENDED = re.compile(r"[^;]*\.[^;]*;\s*").fullmatch  # with a semicolon after the last value


def matches(file: LogFile) -> bool:
    lines = [line for line in text.opening(file) if line.strip()][-20:]
    marked = sum(bool(stamp or pairs_in(body) or _ENDED(body)) for stamp, body in map(unstamped, lines))
    # A file's settings may fill its opening, as "gain: 3" does. Samples repeat their labels.
    return _most(marked, lines) and 2 * len({re.sub(r"[-\d.]+", "", line) for line in lines}) <= len(lines)


def _most(count: int, lines: list[str]) -> bool:
    """Of the lines with a digit, and a third of all: each sample may have a heading or a rule."""
    return 2 * count > sum(bool(re.search(r"\d", line)) for line in lines) and 3 * count >= len(lines)


def read(file: LogFile) -> Contents:
    bodies = [_split(line)[1] for line in text.first_lines(file, 200)]
    if _most(sum(bool(pairs_in(body)) for body in bodies), list(filter(None, bodies))):
        return Contents([read_labelled(file, pairs_in)])
    delimiter = next((each for each in "\t;," if 2 * sum(each in body for body in bodies) > len(bodies)), " ")

    def plain() -> Iterator[bytes]:
        for block in text.blocks(file):
            lines = map(_split, block.decode().split("\n"))
            yield "\n".join(_with_stamp(stamp, body, delimiter) for stamp, body in lines).encode()

    return Contents([csv.read_table(file.holding(plain()))])


def _split(line: str) -> tuple[str, str]:
    stamp, body = unstamped(line)
    return stamp, body.removesuffix(";") if not stamp and _ENDED(line) else body


def _with_stamp(stamp: str, body: str, delimiter: str) -> str:
    if not stamp or not body:
        return body
    return f"{stamp if re.match(r'[-+.0-9]', body) else ARRIVAL}{delimiter}{body}"
