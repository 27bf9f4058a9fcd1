"""LabVIEW's TDMS files, through npTDMS: a table for each group's channels that share a length and a clock."""

import logging
import mmap
import re
import struct
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.column_names import is_time_name
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.table import Contents, Stamps, Table, listing

if TYPE_CHECKING:
    from nptdms import TdmsChannel

FORMAT = "TDMS file"

_LEAD_IN, _BIG_ENDIAN = 28, 64
_FROM_1904_S = 2_082_844_800
_PIECE = 4 << 20
_SCALES = {"Linear", "Polynomial", "Table", "Add", "Subtract", "AdvancedAPI"}
_SCALES |= {"RTD", "Strain", "Thermistor", "Thermocouple"}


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
    with file.needing("tdms", "a TDMS file"):
        from nptdms import TdmsFile
        from nptdms.log import log_manager

    log_manager.set_level(logging.ERROR)  # what it warns of becomes a note
    channels, empty, notes = [], [], []
    with file.refusing_damage(FORMAT):
        written, whole = _written_part(file)
        with written.path.open("rb") as source:  # given a path, the library would trust an index beside it
            starts = _first_starts(source)
            source.seek(0)
            stored = TdmsFile.read(source, raw_timestamps=True)
        if not whole:
            notes.append("the file was not closed, and is read as far as it goes")
        for group in stored.groups():
            for each in group.channels():
                properties = {**stored.properties, **group.properties, **each.properties}
                if unknown := (scales := _scales(properties)) - _SCALES:
                    notes.append(
                        f"{each.name} needs NI's {min(unknown)} scaling, and is left out: log scaled values"
                    )
                elif (values := _values(each, bool(scales))) is None:
                    empty.append(each.name)
                else:
                    channels.append(
                        _channel(group.name, each.name, values, properties | starts.get(each.path, {}))
                    )
        if empty:
            notes.append(f"channels with no numbers are left out: {listing(empty)}")
        return Contents([_table(file, each) for each in _together(channels)], notes)


def _written_part(file: LogFile) -> tuple[LogFile, bool]:
    """Without the zeros that a power cut leaves after the last segment; and whether the file is whole."""
    with file.path.open("rb") as source, mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end = 0
        while len(lead := content[end : end + _LEAD_IN]) == _LEAD_IN and lead.startswith(b"TDSm"):
            end += _LEAD_IN + struct.unpack_from(">Q" if lead[4] & _BIG_ENDIAN else "<Q", lead, 12)[0]
        if lead[:4] != bytes(4):
            return file, end == len(content)
        return file.holding(content[at : min(at + _PIECE, end)] for at in range(0, end, _PIECE)), False


def _first_starts(source: BinaryIO) -> dict[str, dict[str, Any]]:
    """By channel. A logger may give the waveform's start anew in each segment, and the library keeps the last."""
    from nptdms.reader import TdmsReader

    starts: dict[str, dict[str, Any]] = {}

    class Watching(TdmsReader):
        def _update_object_properties(self, properties: Mapping[str, list] | None, *_: object) -> None:
            for path, own in (properties or {}).items():
                for key, value in own:
                    if key.startswith("wf_start") and getattr(
                        value, "seconds", True
                    ):  # 0 is a date never set
                        starts.setdefault(path, {}).setdefault(key, value)

    Watching(source).read_metadata()
    return starts


def _scales(properties: Mapping[str, Any]) -> set[str]:
    """The kinds that apply. Given one that it does not know, the library would return raw counts."""
    if properties.get("NI_Scaling_Status") == "scaled":
        return set()
    count = properties.get("NI_Number_Of_Scales", np.inf)
    found = ((re.fullmatch(r"NI_Scale\[(\d+)\]_Scale_Type", key), kind) for key, kind in properties.items())
    return {kind for key, kind in found if key and int(key[1]) < count}


def _values(channel: "TdmsChannel", scaled: bool) -> NDArray | None:
    """None unless it holds numbers or times."""
    if not len(channel):
        return None
    values = channel.read_data(scaled=scaled)
    if isinstance(values, dict):  # DAQmx's counts, by scaler
        values = next(iter(values.values()))
    if values.dtype.names:
        return _nanoseconds(values).astype("datetime64[ns]")
    return values if values.dtype.kind in "fiub" else None


def _nanoseconds(stamps: Any) -> NDArray[np.int64]:
    """Since 1970, and to the nearest."""
    fraction = np.rint(np.asarray(stamps.second_fractions, np.uint64) / 2.0**64 * 1e9).astype(np.int64)
    return (np.asarray(stamps.seconds, np.int64) - _FROM_1904_S) * 10**9 + fraction


def _channel(group: str, name: str, values: NDArray, properties: dict[str, Any]) -> _Channel:
    start: Any = properties.get("wf_start_time")
    start_s = max(int(_nanoseconds(start)) / 1e9, 0.0) if hasattr(start, "second_fractions") else 0.0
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
