"""Split bags: which files are the parts of one recording, and those parts read as one bag."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from types import ModuleType

from softgate.components.logs.readers import mcap, ros1, ros2
from softgate.components.logs.readers.files import LogFile, opened
from softgate.components.logs.readers.ros_topics import Span, Topics, read_bag
from softgate.components.logs.readers.table import Contents, printable
from softgate.edge.errors import InputError

# ROS 1 puts the time at which it opened each part before the number, and newer versions of rosbag2 put it after.
_DATE = r"\d{4}(?:[-_]\d\d){5}"
_PART_NAMES = [
    re.compile(rf"{stem}\.(?P<kind>bag|mcap|db3)(?:\.(?:active|zstd?|gz|bz2|xz))?", re.IGNORECASE).fullmatch
    for stem in (
        rf"(?P<number>\d+)_(?P<name>.*)_(?P<date>{_DATE})",
        rf"(?P<name>.*?)(?P<date>{_DATE})?_(?P<number>\d+)",
    )
]
# The longest pause between parts is that of a few messages, within these bounds. Starting a recorder takes longer.
_PAUSE_MESSAGES, _PAUSE_NS = 10, (500_000_000, 2_000_000_000)


def group_parts(paths: Sequence[Path]) -> list[tuple[Path, ...]]:
    """Every file in one tuple. Files share one if they are numbered in a row, and each starts as the last ends."""
    families: dict[tuple[Path, str, str], list[tuple[str, int, Path]]] = defaultdict(list)
    groups: list[list[Path]] = []
    for path in set(paths):
        if part := next(filter(None, (match(path.name) for match in _PART_NAMES)), None):
            family = path.parent, part["name"], part["kind"]
            families[family].append((part["date"] or "", int(part["number"]), path))
        else:
            groups.append([path])
    for members in families.values():
        numbers = {number for _, number, _ in members}
        expected, last = None, Span(0, 0, 0)
        for _, number, path in sorted(members):
            span = _span_of(path) if {number - 1, number + 1} & numbers else None
            if span and number == expected and _follows(last, span):
                groups[-1].append(path)
                last = span if span.messages else last
            else:
                groups.append([path])
                last = span or last
            expected = number + 1 if span else None
    return sorted(map(tuple, groups))


def _follows(last: Span, span: Span) -> bool:
    """Parts may overlap a little, since a recorder's threads write in their own order."""
    if not last.messages or not span.messages:
        return True
    lengths = last.end - last.start, span.end - span.start
    step = sum(lengths) / max(last.messages + span.messages - 2, 1)
    pause = min(max(_PAUSE_MESSAGES * step, _PAUSE_NS[0]), _PAUSE_NS[1])
    return -min(pause, lengths[0] / 2) <= span.start - last.end <= pause


def _span_of(path: Path) -> Span | None:
    """None for a file that is no bag, or is damaged. Whoever reads it will say so."""
    try:
        status = path.stat()
        return _span(path.resolve(), status.st_size, status.st_mtime_ns)
    except Exception:  # libraries fail on a damaged file with errors of any class
        return None


@lru_cache(maxsize=4096)
def _span(path: Path, size: int, modified: int) -> Span:
    """It is kept until the file changes, since a compressed part must be unpacked to find it."""
    file = opened(LogFile(path.name, path))
    return _reader(file).span(file)


def _reader(file: LogFile) -> ModuleType:
    for reader in (ros1, ros2, mcap):
        if reader.matches(file):
            return reader
    raise InputError(
        f"{file.name} is named as a part of a split bag, but is no ROS bag. Give it another name."
    )


def read_parts(files: Sequence[LogFile]) -> tuple[str, Contents, list[float]]:
    """The format's name, the tables of the whole bag, and for each part the time from which its messages count.

    Those times are on the clock of the tables' stamps, and never fall. A part with no rows starts with the next.
    """
    formats = []

    def gather(packed: LogFile, topics: Topics) -> None:
        reader = _reader(file := opened(packed))
        formats.append(reader.FORMAT)
        reader.gather(file, topics)

    contents, starts = read_bag(files, gather)
    if not contents.tables:
        name = " + ".join(file.name for file in files)
        raise InputError(f"{name} has no numeric channels ({printable('; '.join(contents.notes))}).")
    tables = [
        replace(table.renamed({name: printable(name) for name in table.names}), title=printable(table.title))
        for table in contents.tables
    ]
    joined = [f"parts of a split bag that are read as one recording: {len(files)}"] * (len(files) > 1)
    return formats[0], Contents(tables, [*contents.notes, *joined]), starts
