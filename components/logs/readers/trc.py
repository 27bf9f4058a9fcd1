"""TRC marker files, as Cortex, OpenSim and Motive write them. A column is named `marker.X`."""

from dataclasses import replace

from softgate.components.logs.readers import text
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.frames import frame_blocks, frame_stamps
from softgate.components.logs.readers.layout import Layout, split_cells
from softgate.components.logs.readers.rows import read_rows
from softgate.components.logs.readers.table import Contents, numbered_apart
from softgate.edge.errors import InputError

FORMAT = "TRC file"

_SIGNATURE, _FRAME = "PathFileType", "Frame#"
_HEAD_LINES = 30


def matches(file: LogFile) -> bool:
    return any(line.lstrip(' "').startswith(_SIGNATURE) for line in text.opening(file)[:5])


def read(file: LogFile) -> Contents:
    lines = text.first_lines(file, _HEAD_LINES)
    header = next((n for n, line in enumerate(lines) if line.lstrip(' "').startswith(_FRAME)), None)
    if header is None:
        raise InputError(f"{file.name} is a TRC file with no row that starts with {_FRAME}. Export it again.")
    delimiter = next((each for each in "\t;,|" if each in lines[header]), " ")
    rows = [split_cells(line, delimiter) for line in lines]
    keys, values = [[], [], *(row for row in rows[:header] if any(row))][-2:]
    stated = dict(zip(keys, values, strict=False))
    markers = numbered_apart([cell for cell in rows[header][2:] if cell])
    names = [f"{marker}.{axis}" for marker in markers for axis in "XYZ"]
    start = next((n for n in range(header + 1, len(rows)) if rows[n][0][:1].isdigit()), None)
    if start is None or not names:
        return Contents([], ["it is a TRC file with no markers or no frames"])
    if any(any(row[2 + len(names) :]) for row in rows[start:]):
        raise InputError(
            f"{file.name}, line {header + 1}: it names {len(markers)} markers, and its rows hold more. Give each "
            "marker a name in that line."
        )
    units = dict.fromkeys(names, stated.get("Units", ""))
    # Only between tabs does a lost marker keep its place as blank cells.
    layout = Layout(delimiter, (_FRAME, "Time", *names), units, start, None, padded=delimiter != " ")
    table = read_rows(file, lambda: frame_blocks(file, start), layout)
    stamps = frame_stamps(table.numbers(_FRAME), table.numbers("Time"), [stated.get("DataRate", "")], "Time")
    return Contents([replace(table.keeping(names), stamps=stamps)])
