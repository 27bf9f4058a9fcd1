"""Vicon's CSV export: stacked sections, each with its own rate. A column is named `marker.X`."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from softgate.components.logs.readers import text
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.layout import Layout, is_value, split_cells
from softgate.components.logs.readers.rows import read_lines
from softgate.components.logs.readers.table import Contents, Stamps, Table, numbered_apart

FORMAT = "Vicon export"

_TITLE = re.compile(
    r"(?i)(devices|trajectories|model outputs|segments|joints|objects|events|analog|gait cycle parameters)"
    r"[,;\t\s]*"
).fullmatch
_RATE = re.compile(r'"?(\d+(?:\.\d+)?)"?(?:[,;\t]Hz)?[,;\t\s]*').fullmatch
_AXES = re.compile(r"(?:Frame|Field #|Sample #)([,;\t])").match


def matches(file: LogFile) -> bool:
    return any(_TITLE(title) and _RATE(rate) for title, rate in pairwise(text.opening(file)[:8]))


def read(file: LogFile) -> Contents:
    lines = list(text.lines(file))
    starts = [number for number, line in enumerate(lines) if line[:1].isalpha() and _TITLE(line)]
    tables, notes = [], []
    for start, stop in pairwise([*starts, len(lines)]):
        title = lines[start].strip(",;\t ")
        if (table := _section(file, lines[start:stop], start)) is None:
            notes.append(f"the section {title} holds no samples, and is left out")
        else:
            tables.append(replace(table, title=title))
    return Contents(tables, notes)


def _section(file: LogFile, lines: list[str], offset: int) -> Table | None:
    """Five rows come first: the title, the rate, the names, the axes and the units."""
    if len(lines) < 5 or not (rate := _RATE(lines[1])) or not (found := _AXES(lines[3])):
        return None
    delimiter = found[1]
    owners, axes, units = (split_cells(line, delimiter) for line in lines[2:5])
    while not axes[-1]:
        axes.pop()
    counters, owner, names = 2 if axes[1:2] == ["Sub Frame"] else 1, "", []
    for above, axis in zip((owners + [""] * len(axes))[counters:], axes[counters:], strict=False):
        owner = above or owner  # a name stands over the first of its columns
        names.append(f"{owner}.{axis}" if owner and axis else axis)
    names = numbered_apart(names)
    rows = [n for n in range(4, len(lines)) if is_value(lines[n].partition(delimiter)[0].strip())]
    if not rows or not any(names) or not float(rate[1]):
        return None
    stated = {} if rows[0] == 4 else dict(zip(names, units[counters:], strict=False))
    layout = Layout(delimiter, (*axes[:counters], *names), stated, 0, None, padded=True)
    table = read_lines(file, [lines[n] for n in rows], [offset + n + 1 for n in rows], layout)
    samples = table.numbers(axes[0]) - 1
    if counters == 2:  # frames are the cameras', and a faster device has several sub-frames in each
        within = np.nan_to_num(table.numbers("Sub Frame"))
        samples = samples * (within.max() + 1) + within
    return replace(
        table.keeping(table.names[counters:]), stamps=Stamps("frame ÷ rate", samples / float(rate[1]))
    )
