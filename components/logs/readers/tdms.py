"""LabVIEW's TDMS files: a table for each group's channels that share a length and a clock.

The one well-kept library for the format is under the LGPL, so only the tests use it, as a check.
"""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.column_names import is_time_name
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.table import Contents, Stamps, Table, listing

_METADATA, _NEW_LIST, _RAW, _INTERLEAVED, _BIG_ENDIAN = 2, 4, 8, 32, 64
_LEAD_IN = 28
_NO_DATA, _AS_BEFORE, _DAQMX_ANALOGUE, _DAQMX_DIGITAL = 0xFFFFFFFF, 0, 0x1269, (0x126A, 0x1369)
_STRING, _TIMESTAMP = 0x20, 0x44
_TYPES = {
    **dict(enumerate(("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"), start=1)),
    **{0x19: "f4", 0x1A: "f8", 0x21: "u1", 0x08000C: "c8", 0x10000D: "c16"},
}
_DAQMX_TYPES = dict(enumerate(("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")))
_FROM_1904_S = 2_082_844_800
RAW = 0xFFFFFFFF
"""The key of a channel's values, unless they come from DAQmx, where each scaler has its own."""

FORMAT = "TDMS file"


class _Scaler(NamedTuple):
    key: int
    dtype: np.dtype
    buffer: int = 0
    offset: int = 0
    bit: int | None = None


class _Index(NamedTuple):
    """How one channel lies in each chunk of a segment."""

    count: int  # type: ignore[assignment]
    size: int
    """In bytes."""
    scalers: tuple[_Scaler, ...]
    """Empty for text, which is skipped."""
    widths: tuple[int, ...] = ()
    """Of a row in each DAQmx buffer."""


@dataclass
class TdmsObject:
    properties: dict[str, Any] = field(default_factory=dict)
    pieces: dict[int, list[NDArray]] = field(default_factory=dict)
    index: _Index | None = None

    def values(self) -> dict[int, NDArray]:
        joined = {key: np.concatenate(pieces) for key, pieces in self.pieces.items()}
        return {key: _as_times(each) if each.dtype.names else each for key, each in joined.items()}


class _Cursor:
    def __init__(self, data: memoryview, order: str) -> None:
        self.data, self.order, self.at = data, order, 0

    def take(self, codes: str) -> tuple[int, ...]:
        values = struct.unpack_from(self.order + codes, self.data, self.at)
        self.at += struct.calcsize(self.order + codes)
        return values

    def count(self) -> int:
        return self.take("I")[0]

    def text(self) -> str:
        size = self.count()
        self.at += size
        return bytes(self.data[self.at - size : self.at]).decode(errors="replace")

    def dtype(self, code: int) -> np.dtype:
        if code == _TIMESTAMP:
            fields = [("fraction", f"{self.order}u8"), ("seconds", f"{self.order}i8")]
            return np.dtype(fields if self.order == "<" else fields[::-1])
        if code not in _TYPES:
            raise ValueError(f"the data type {code:#x} is unknown")
        return np.dtype(self.order + _TYPES[code])

    def value(self) -> Any:
        if (code := self.count()) == _STRING:
            return self.text()
        value = np.frombuffer(self.data, self.dtype(code), 1, self.at)
        self.at += value.nbytes
        return _as_times(value)[0] if code == _TIMESTAMP else value[0].item()

    def index(self, kind: int) -> _Index:
        code, _, count = self.take("IIQ")
        if kind == _DAQMX_ANALOGUE or kind in _DAQMX_DIGITAL:
            scalers = tuple(self._scaler(kind != _DAQMX_ANALOGUE) for _ in range(self.count()))
            return _Index(count, 0, scalers, tuple(self.count() for _ in range(self.count())))
        if code == _STRING:
            return _Index(count, self.take("Q")[0], ())
        return _Index(count, count * self.dtype(code).itemsize, (_Scaler(RAW, self.dtype(code)),))

    def _scaler(self, digital: bool) -> _Scaler:
        code, buffer, offset, _, key = self.take("IIIBI" if digital else "IIIII")
        dtype = np.dtype(self.order + _DAQMX_TYPES[code]) if code in _DAQMX_TYPES else self.dtype(_TIMESTAMP)
        return _Scaler(key, dtype, buffer, *((offset // 8, offset % 8) if digital else (offset, None)))


def read_objects(content: memoryview) -> tuple[dict[str, TdmsObject], bool]:
    """By path, and whether the file is whole."""
    objects: dict[str, TdmsObject] = {}
    listed: dict[str, bool] = {}  # in the order of their data, with whether each has any
    at = 0
    while at < len(content):
        if len(content) - at < _LEAD_IN or not any(content[at : at + 4]):
            return objects, False
        tag, flags = struct.unpack_from("<4sI", content, at)
        if tag != b"TDSm":
            raise ValueError(f"no segment starts at byte {at}")
        order = ">" if flags & _BIG_ENDIAN else "<"
        size, raw = struct.unpack_from(f"{order}QQ", content, at + 12)
        body, at = content[at + _LEAD_IN : at + _LEAD_IN + size], at + _LEAD_IN + size
        if raw > len(body):
            return objects, False
        if flags & _METADATA:
            listed = {} if flags & _NEW_LIST else listed
            _read_metadata(_Cursor(body[:raw], order), objects, listed)
        channels = [
            (objects[path], index) for path, has in listed.items() if has and (index := objects[path].index)
        ]
        if flags & _RAW and (channels := [(each, index) for each, index in channels if index.count]):
            chunk = sum(index.size for _, index in channels)
            if chunk and len(body) == size and (size - raw) % chunk and all(i.scalers for _, i in channels):
                raise ValueError(f"the segment before byte {at} does not hold whole chunks")
            _read_values(np.frombuffer(body[raw:], np.uint8), channels, bool(flags & _INTERLEAVED))
    return objects, at == len(content)


def _read_metadata(cursor: _Cursor, objects: dict[str, TdmsObject], listed: dict[str, bool]) -> None:
    for _ in range(cursor.count()):
        path, kind = cursor.text(), cursor.count()
        own = objects.setdefault(path, TdmsObject())
        listed[path] = kind != _NO_DATA
        if kind not in (_NO_DATA, _AS_BEFORE):
            own.index = cursor.index(kind)
        for _ in range(cursor.count()):
            name, value = cursor.text(), cursor.value()
            if not (name.startswith("wf_start") and own.pieces and name in own.properties):
                own.properties[name] = value


def _read_values(
    raw: NDArray[np.uint8], channels: list[tuple[TdmsObject, _Index]], interleaved: bool
) -> None:
    if widths := channels[0][1].widths:
        rows = [
            max(
                (index.count for _, index in channels if any(s.buffer == k for s in index.scalers)), default=0
            )
            for k in range(len(widths))
        ]
        buffers = _regions(raw, [count * width for count, width in zip(rows, widths, strict=True)])
        for own, index in channels:
            for scaler in index.scalers:
                _keep(own, scaler, buffers[scaler.buffer], widths[scaler.buffer], scaler.offset)
    elif interleaved and all(index.scalers for _, index in channels):
        offsets = np.cumsum([0, *(index.scalers[0].dtype.itemsize for _, index in channels)]).tolist()
        for (own, index), offset in zip(channels, offsets, strict=False):
            _keep(own, index.scalers[0], raw, offsets[-1], offset)
    else:
        for (own, index), region in zip(channels, _regions(raw, [i.size for _, i in channels]), strict=True):
            for scaler in index.scalers:
                _keep(own, scaler, region, scaler.dtype.itemsize, 0)


def _regions(raw: NDArray[np.uint8], sizes: list[int]) -> list[NDArray[np.uint8]]:
    """Chunks repeat to the segment's end, each with a region of each size. The last chunk may be cut."""
    count, regions, start = len(raw) // max(sum(sizes), 1), [], 0
    chunks = raw[: count * sum(sizes)].reshape(count, sum(sizes) if count else 0)
    rest = raw[count * sum(sizes) :]
    for size in sizes:
        whole = chunks[:, start : start + size].ravel()
        regions.append(np.concatenate([whole, rest[start : start + size]]) if len(rest) else whole)
        start += size
    return regions


def _keep(own: TdmsObject, scaler: _Scaler, region: NDArray[np.uint8], width: int, offset: int) -> None:
    rows = region[: len(region) // width * width].reshape(-1, width)
    values = np.ascontiguousarray(rows[:, offset : offset + scaler.dtype.itemsize]).view(scaler.dtype).ravel()
    own.pieces.setdefault(scaler.key, []).append(values if scaler.bit is None else values >> scaler.bit & 1)


def _as_times(stored: NDArray) -> NDArray[np.datetime64]:
    fraction = np.rint(stored["fraction"] / 2.0**64 * 1e9).astype(np.int64)
    return ((stored["seconds"].astype(np.int64) - _FROM_1904_S) * 10**9 + fraction).astype("datetime64[ns]")


class UnknownScale(ValueError):
    """Its argument is the scale's kind."""


def scaled(raw: Mapping[int, NDArray], properties: Mapping[str, Any]) -> NDArray:
    """A channel's physical values, through the chain of scales in its properties."""
    numbers = [
        int(found[1]) for key in properties if (found := re.fullmatch(r"NI_Scale\[(\d+)\]_Scale_Type", key))
    ]
    if not numbers or properties.get("NI_Scaling_Status") == "scaled":
        return next(iter(raw.values()))

    def output(number: int) -> NDArray[np.float64]:
        prefix = f"NI_Scale[{number}]_"
        if (kind := properties.get(f"{prefix}Scale_Type")) is None:
            return raw[number if number in raw else RAW if RAW in raw else min(raw)].astype(np.float64)
        own = {k.removeprefix(f"{prefix}{kind}_"): v for k, v in properties.items() if k.startswith(prefix)}
        if kind == "Add":
            return output(own["Left_Operand_Input_Source"]) + output(own["Right_Operand_Input_Source"])
        values = output(own.get("Input_Source", RAW))
        if kind == "Linear":
            return own["Slope"] * values + own["Y_Intercept"]
        if kind == "Polynomial":
            terms = [own[f"Coefficients[{power}]"] for power in range(own.get("Coefficients_Size", 4))]
            return np.polynomial.polynomial.polyval(values, terms or [0.0])
        raise UnknownScale(kind)

    return output(max(numbers))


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
