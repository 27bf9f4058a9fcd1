"""LabVIEW's TDMS files: a table for each group's channels that share a length and a clock."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.names import is_time_name
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.table import Contents, Stamps, Table, listing
from softgate.components.logs.readers.tdms_scaling import UnknownScale, scaled
from softgate.components.logs.readers.tdms_segments import read_objects

FORMAT = "TDMS file"


class _Channel(NamedTuple):
    group: str
    name: str
    values: NDArray
    unit: str
    step_s: float
    """0 when it is no waveform."""
    start_s: float

    def goes_with(self, other: "_Channel") -> bool:
        """One converter samples its channels in turn, so their starts differ by part of a step."""
        alike = (self.group, len(self.values), self.step_s) == (other.group, len(other.values), other.step_s)
        return alike and abs(self.start_s - other.start_s) <= 0.99 * self.step_s


def matches(file: LogFile) -> bool:
    return file.head.startswith(b"TDSm")


def read(file: LogFile) -> Contents:
    with file.refusing_damage(FORMAT):
        objects, whole = read_objects(memoryview(np.memmap(file.path, mode="r").data))
        channels, empty = [], []
        notes = [] if whole else ["the file was not closed, and is read as far as it goes"]
        for path, stored in objects.items():
            names = [name.replace("''", "'") for name in re.findall(r"/'((?:[^']|'')*)'", path)]
            if len(names) != 2:
                continue
            raw = stored.values()
            if not any(len(each) and each.dtype.kind != "c" for each in raw.values()):
                empty.append(names[1])
                continue
            above = [objects[p].properties for p in ("/", path[: path.rindex("/'")]) if p in objects]
            properties = {key: value for own in (*above, stored.properties) for key, value in own.items()}
            try:
                channels.append(_channel(names[0], names[1], scaled(raw, properties), properties))
            except UnknownScale as scale:
                notes.append(f"{names[1]} needs NI's {scale} scaling, and is left out: log scaled values")
        if empty:
            notes.append(f"channels with no numbers are left out: {listing(empty)}")
        return Contents([_table(file, each) for each in _together(channels)], notes)


def _channel(group: str, name: str, values: NDArray, properties: dict[str, Any]) -> _Channel:
    start = properties.get("wf_start_time")
    start_s = max(int(start.astype(np.int64)) / 1e9, 0.0) if isinstance(start, np.datetime64) else 0.0
    step_s = float(properties.get("wf_increment", 0.0))
    if not step_s > 0 or (step_s == 1 and not start_s):  # LabVIEW's defaults, for values that had no timing
        step_s = start_s = 0.0
    unit = str(properties.get("unit_string", properties.get("NI_UnitDescription", "")))
    offset_s = float(properties.get("wf_start_offset", 0.0)) if step_s else 0.0
    return _Channel(group, name, values, unit, step_s, start_s + offset_s)


def _together(channels: list[_Channel]) -> list[list[_Channel]]:
    tables: list[list[_Channel]] = []
    for channel in channels:
        if (table := next((each for each in tables if each[0].goes_with(channel)), None)) is None:
            tables.append(table := [])
        table.append(channel)
    return tables


def _table(file: LogFile, channels: list[_Channel]) -> Table:
    first, stamps = channels[0], None
    if first.step_s and not any(is_time_name(each.name) and len(each.name) > 1 for each in channels):
        stamps = Stamps(
            "wf_increment", np.arange(len(first.values), dtype=np.float64) * first.step_s, first.start_s
        )
    units = {each.name: each.unit for each in channels if each.unit}
    return Table.of(file, {c.name: c.values for c in channels}, title=first.group, units=units, stamps=stamps)
