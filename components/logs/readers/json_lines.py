"""JSON Lines, or a JSON array of records. An object becomes columns `tip.x`, and a list `q[0]` and on."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from softgate.components.logs.readers import text
from softgate.components.logs.readers.files import LimitError, LogFile, check_nesting, check_shape
from softgate.components.logs.readers.message_kinds import by_kind
from softgate.components.logs.readers.table import Contents, Table, listing, numbered_apart
from softgate.edge.errors import InputError

FORMAT = "JSON Lines or JSON file"

DOCUMENT_BYTES = 256 << 20
"""Of a file that is one JSON value, which must be parsed whole."""
_LONGEST_LIST = 256
_MOST_GARBLED = 0.05
_is_record = re.compile(r'\s*\{\s*"').match
_is_spread = re.compile(r'\s*(?:\[\s*\{|\{ *\n)\s*"').match
_VALUE = re.compile(r"[^\s,]")

_TEXT = "lines of text between the records that are left out"
_GARBLED = "partial or garbled lines that are left out"


class _Batch(NamedTuple):
    places: list[int]
    """Each record's line, or its place in the array, from 1."""
    records: list[dict[str, Any]]


def matches(file: LogFile) -> bool:
    lines = [line for line in text.opening(file) if line.strip() and not line.startswith("#")]
    return _is_document(file) or 2 * sum(bool(_is_record(line)) for line in lines) > len(lines)


def _is_document(file: LogFile) -> bool:
    """Rows of numbers show that the JSON is only the header of a table."""
    lines = text.opening(file)
    return bool(_is_spread("\n".join(lines))) and not any(line[:1].isdigit() for line in lines)


def read(file: LogFile) -> Contents:
    left_out: Counter[str] = Counter()
    bulky: list[str] = []
    notes: list[str] = []
    whole = _is_document(file) or _is_one_line(file)
    with file.refusing_damage(FORMAT):
        table = _table(file, [_document(file, notes)] if whole else _lines(file, left_out), bulky, whole)
    if left_out[_GARBLED] > 2 + _MOST_GARBLED * len(table):
        raise InputError(
            f"{file.name}: {left_out[_GARBLED]:,} lines begin as JSON objects, and are not valid. Write each with "
            "a JSON library, as one object on one line."
        )
    notes += (f"{what}: {count}" for what, count in left_out.items() if count)
    if bulky:
        notes.append(
            f"lists of more than {_LONGEST_LIST} values are left out: {listing([*dict.fromkeys(bulky)])}"
        )
    return Contents(by_kind(table, notes), notes)


def _is_one_line(file: LogFile) -> bool:
    with file.path.open(encoding=file.encoding, errors="replace") as source:
        source.readline(DOCUMENT_BYTES)
        return not source.read(1 << 12).strip()


def _lines(file: LogFile, left_out: Counter[str]) -> Iterator[_Batch]:
    number = 0
    for block in text.blocks(file):
        batch = _Batch([], [])
        for line in block.decode().removesuffix("\n").split("\n"):
            number, line = number + 1, line.strip()
            if not line.startswith("{"):
                left_out[_TEXT] += bool(line)
                continue
            try:
                batch.records.append(json.loads(line.removesuffix(",")))
                batch.places.append(number)
            except json.JSONDecodeError:
                left_out[_GARBLED] += 1
            except RecursionError:
                check_nesting(file.name, line.count("{") + line.count("["))
        yield batch


def _document(file: LogFile, notes: list[str]) -> _Batch:
    """An array of records, an object that holds one, or an object of columns."""
    if file.path.stat().st_size > DOCUMENT_BYTES:
        raise LimitError(
            f"{file.name} is one JSON value of more than {DOCUMENT_BYTES >> 20} MiB, which is the limit. Save it "
            "as JSON Lines, with one object on each line."
        )
    values = list(_values(file.path.read_text(file.encoding, "replace").removeprefix("\ufeff")))
    content = values if values[1:] else values[0]
    if isinstance(content, dict):
        lists = {key: own for key, own in content.items() if isinstance(own, list) and len(own) > 1}
        rows = max(map(len, lists.values()), default=0)
        used = [key for key, own in lists.items() if len(own) == rows]
        if all(isinstance(lists[key][0], dict) for key in used):
            used = [key for key, own in lists.items() if all(isinstance(each, dict) for each in own)]
            records = [{"topic": key} | each if used[1:] else each for key in used for each in lists[key]]
        else:
            records = [{key: lists[key][row] for key in used} for row in range(rows)]
        if unused := [key for key in content if key not in used]:
            notes.append(
                f"keys that hold no list with an entry for each sample are left out: {listing(unused)}"
            )
        content = records
    places = [place for place, each in enumerate(content, 1) if isinstance(each, dict)]
    return _Batch(places, [content[place - 1] for place in places])


def _values(content: str) -> Iterator[Any]:
    """There may be several, as when each record is indented over many lines."""
    decoder, end = json.JSONDecoder(), 0
    while start := _VALUE.search(content, end):
        value, end = decoder.raw_decode(content, start.start())
        yield value


def _table(file: LogFile, batches: Iterable[_Batch], bulky: list[str], whole: bool) -> Table:
    parts: list[tuple[int, dict[tuple[str, ...], pa.Array]]] = []
    paths: dict[tuple[str, ...], None] = {}
    places = np.empty(0, np.int64)
    for batch in batches:
        places, part = np.append(places, np.array(batch.places, np.int64)), {}
        for path, column in _columns(file, (), batch.records, bulky):
            part[path], paths[path] = column, None
            check_shape(file.name, len(places), len(paths))
        parts.append((len(batch.records), part))
    columns = []
    for path in paths:
        kinds = {part[path].type for _, part in parts if path in part}
        kind = next(each for each in (pa.string(), pa.float64(), pa.int64()) if each in kinds)
        chunks = [
            part.pop(path).cast(kind, False) if path in part else pa.nulls(n, kind) for n, part in parts
        ]
        columns.append(pa.chunked_array(chunks, kind))
    return Table(
        file,
        tuple(numbered_apart(list(map(_name, paths)))),
        tuple(columns),
        locate=lambda row: f"{'record' if whole else 'line'} {places[row]}",
        decimal_mark=file.decimal or ".",
    )


def _name(path: tuple[str, ...]) -> str:
    return "".join(path).removeprefix(".")


def _columns(
    file: LogFile, path: tuple[str, ...], cells: list[Any], bulky: list[str]
) -> Iterator[tuple[tuple[str, ...], pa.Array]]:
    """A key may hold an object in one record, and a list, a number, a word or nothing in the next."""
    check_nesting(file.name, len(path))
    kinds = set(map(type, cells))
    if dict in kinds:
        objects = [each if type(each) is dict else {} for each in cells]
        for key in dict.fromkeys(chain.from_iterable(objects)):
            yield from _columns(file, (*path, f".{key}"), [each.get(key) for each in objects], bulky)
    if list in kinds:
        lists = [each if type(each) is list else [] for each in cells]
        if (length := max(map(len, lists))) > _LONGEST_LIST:
            bulky.append(_name(path))
        for k in range(length if length <= _LONGEST_LIST else 0):
            yield from _columns(file, (*path, f"[{k}]"), [e[k] if k < len(e) else None for e in lists], bulky)
    if not kinds & {str, int, float, bool}:
        return
    if kinds & {dict, list, bool}:
        cells = [None if type(e) in (dict, list) else int(e) if type(e) is bool else e for e in cells]
    if str in kinds:
        yield path, pa.array([None if each is None else str(each) for each in cells], pa.string())
    elif float in kinds or max(map(abs, filter(None, cells)), default=0) >= 2**63:
        yield path, pa.array(np.array(cells, np.float64), from_pandas=True)
    else:
        yield path, pa.array(cells, pa.int64())
