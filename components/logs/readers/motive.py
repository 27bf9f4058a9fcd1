"""OptiTrack Motive's CSV export. A column is named `body.Position.X`."""

from collections import Counter
from dataclasses import replace

from softgate.components.logs.readers import text
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.frames import frame_stamps
from softgate.components.logs.readers.layout import Layout, split_cells
from softgate.components.logs.readers.rows import read_rows
from softgate.components.logs.readers.table import Contents, numbered_apart
from softgate.edge.errors import InputError

FORMAT = "Motive CSV"

_SIGNATURE = "Format Version"
_LENGTHS = {"Meters": "m", "Centimeters": "cm", "Millimeters": "mm"}


def matches(file: LogFile) -> bool:
    return any(line.startswith(_SIGNATURE) and "Frame Rate" in line for line in text.opening(file)[:1])


def read(file: LogFile) -> Contents:
    lines = text.first_lines(file, 20)
    delimiter = lines[0][len(_SIGNATURE)]
    rows = [split_cells(line, delimiter) for line in lines]
    take = dict(zip(rows[0][::2], rows[0][1::2], strict=False))
    header = next((number for number, row in enumerate(rows) if row[0] == "Frame"), None)
    if header is None:
        raise InputError(
            f"{file.name} is a Motive export with no row that starts with Frame. Export it again."
        )
    names = _names(rows[1:header], rows[header])
    units = {name: _LENGTHS.get(take.get("Length Units", ""), "") for name in names if ".Position." in name}
    layout = Layout(delimiter, ("Frame", "Time", *names), units, header + 1, None, padded=True)
    if not any(names):
        return Contents([], ["it holds frames and times alone: export it with markers or rigid bodies"])
    table = read_rows(file, lambda: text.blocks(file, header + 1), layout)
    rates = [take.get(key, "") for key in ("Export Frame Rate", "Capture Frame Rate")]
    stamps = frame_stamps(table.numbers("Frame"), table.numbers("Time"), rates, "Time (Seconds)")
    return Contents([replace(table.keeping(table.names[2:]), stamps=stamps)])


def _names(above: list[list[str]], axes: list[str]) -> list[str]:
    """The rows above the axes give the type, the name, perhaps an id and a parent, and last the quantity."""
    rows = [(row + [""] * len(axes))[2 : len(axes)] for row in above if any(row[2:])]
    if len(rows) < 3:
        return []
    kinds, owners, *_, quantities = rows
    names = [".".join(filter(None, parts)) for parts in zip(owners, quantities, axes[2:], strict=True)]
    # A rigid body's marker is exported twice: as it was seen, and as the body's pose puts it.
    counts = Counter(names)
    return numbered_apart(
        [
            f"{kind} {name}" if name and counts[name] > 1 and kind.endswith(" Marker") else name
            for kind, name in zip(kinds, names, strict=True)
        ]
    )
