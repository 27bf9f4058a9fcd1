"""Qualisys Track Manager's TSV exports of markers, rigid bodies and analog channels. A column is named `tip X`."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from softgate.components.logs.readers import text
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.frames import frame_blocks, frame_stamps, stated_rate, steady_stamps
from softgate.components.logs.readers.layout import Layout, is_text, is_value, split_cells
from softgate.components.logs.readers.rows import read_rows
from softgate.components.logs.readers.table import Contents, Stamps, Table, holds_numbers, numbered_apart
from softgate.edge.errors import InputError

FORMAT = "Qualisys TSV"

_COUNT = re.compile(r'"?(?:NO_OF_FRAMES|NO_OF_SAMPLES|TOT_NO_OF_CHAN)"? *([\t;,| ])').match
_is_key = re.compile(r"FREQUENCY|DESCRIPTION|EVENT|[A-Z]+(?:_[A-Z0-9]+)+").fullmatch
_is_x = re.compile(r"(?:.* )?X").fullmatch
_BODY = ("X", "Y", "Z", "Roll", "Pitch", "Yaw", "Residual", *(f"Rot[{k}]" for k in range(9)))
_HEAD_LINES = 5000  # each event has a line

_Header = dict[str, list[str]]


def matches(file: LogFile) -> bool:
    lines = text.opening(file)
    return any(map(_COUNT, lines[:8])) and any("DATA_INCLUDED" in line for line in lines)


def read(file: LogFile) -> Contents:
    lines = text.first_lines(file, _HEAD_LINES)
    delimiter = next(found[1] for found in map(_COUNT, lines) if found)
    rows = [split_cells(line, delimiter) for line in lines]
    start = next((n for n, row in enumerate(rows) if _is_sample(row)), None)
    if start is None:
        return Contents([], ["it is a Qualisys export with no frames"])
    above = [row for row in rows[:start] if any(row)]
    header = {row[0]: [cell for cell in row[1:] if cell] for row in above if _is_key(row[0])}
    if len(set(header.get("CHANNEL_FREQUENCIES", ()))) > 1:
        raise InputError(
            f"{file.name} has analog channels at different rates in one table. Export it as C3D, or export the "
            "channels of each rate apart."
        )
    samples = rows[start : start + 200]
    width = max(index + 1 for row in samples for index, cell in enumerate(row) if cell)
    headings = (
        row
        for row in above
        if 2 * sum(map(bool, row)) > width
        and (row[0] not in header or row[0] in header.get("CHANNEL_NAMES", ()))
    )
    names = next(headings, None) or _names(file, header, samples[0], width)
    names = numbered_apart(_with_bodies(names, header.get("BODY_NAMES", [])))
    layout = Layout(delimiter, tuple(names), {}, start, None, padded=True)
    table = read_rows(file, lambda: frame_blocks(file, start), layout)
    if header.keys() & {"MARKER_NAMES", "BODY_NAMES"}:
        table = _without_lost(table)
    time = next((name for name in table.names if name.casefold() == "time"), None)
    stamps = _stamps(table, time, [*header.get("FREQUENCY", ()), *header.get("CHANNEL_FREQUENCIES", ())])
    return Contents([replace(table.keeping([name for name in table.names if name != time]), stamps=stamps)])


def _is_sample(row: list[str]) -> bool:
    return not _is_key(row[0]) and sum(map(is_value, row)) > sum(map(is_text, row))


def _names(file: LogFile, header: _Header, first: list[str], width: int) -> list[str]:
    """For an export with no column header. Frame and time come first, if the rows have room for them."""
    if bodies := header.get("BODY_NAMES"):  # a blank cell may follow each body
        layouts = [[*_BODY, *gap] * len(bodies) for gap in ([""], [])]
    elif markers := header.get("MARKER_NAMES"):
        typed = any(is_text(cell) and not re.search(r"\d", cell) for cell in first)
        parts = ["X", "Y", "Z", *["Type"] * typed]
        layouts = [[f"{marker} {part}" for marker in markers for part in parts]]
    else:
        layouts = [header.get("CHANNEL_NAMES", [])]
    for names in layouts:
        if names and (spare := width - len(names) + (not names[-1])) in (0, 2):
            return ["Frame", "Time"][:spare] + names
    raise InputError(
        f"{file.name}: its rows have {width} cells, which the names in its header do not account for. Export it "
        'from Qualisys Track Manager with "Write column header" on.'
    )


def _spans(names: list[str]) -> list[tuple[int, int]]:
    """The columns of each marker or body, which begin with its X."""
    return list(pairwise([*(k for k, name in enumerate(names) if _is_x(name)), len(names)]))


def _with_bodies(names: list[str], bodies: list[str]) -> list[str]:
    """The header names a body over its first column at most, which will not do for several."""
    if len(bodies) < 2 or len(spans := _spans(names)) != len(bodies):
        return names
    owners = {k: body for body, span in zip(bodies, spans, strict=True) for k in range(*span)}
    return [
        f"{owners[k]} {name.removeprefix(f'{owners[k]} ')}" if name and k in owners else name
        for k, name in enumerate(names)
    ]


def _without_lost(table: Table) -> Table:
    """A marker or body that the cameras lost is written as zeros, and a body's residual as -1."""
    columns, count = dict(zip(table.names, table.columns, strict=True)), 0
    for start, stop in _spans(list(table.names)):
        names = [name for name in table.names[start:stop] if holds_numbers(columns[name])]
        values = table.matrix(names)
        residuals = values[:, np.array([name.endswith("Residual") for name in names], np.bool_)]
        lost = (values == 0).all(axis=1) | (residuals < 0).any(axis=1)
        values[lost], count = np.nan, count + int(lost.sum())
        columns |= {name: pa.chunked_array([each]) for name, each in zip(names, values.T, strict=True)}
    units = {name: "mm" for name in table.names if re.fullmatch(r"(?:.* )?(?:[XYZ]|Residual)", name)}
    note = (
        f"lost markers or bodies, written as zeros or with a residual of -1, that count as missing: {count}"
    )
    notes = (*table.notes, *[note] * bool(count))
    return replace(table, columns=tuple(columns.values()), units=units, notes=notes)


def _stamps(table: Table, time: str | None, rates: list[str]) -> Stamps | None:
    """With an external trigger, the frequency is no number."""
    if time:
        return frame_stamps(table.numbers(table.names[0]), table.numbers(time), rates[:1], time)
    rate_hz = next(filter(None, map(stated_rate, rates)), None)
    return steady_stamps("FREQUENCY", len(table), rate_hz) if rate_hz else None
