"""The segments of a TDMS file, gathered into each object's properties and raw values.

The one well-kept library for the format is under the LGPL, so the tests use it as a check and the product does not.
"""

import struct
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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
    chunks, rest = (
        raw[: count * sum(sizes)].reshape(count, sum(sizes) if count else 0),
        raw[count * sum(sizes) :],
    )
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
