"""C3D motion capture: a table of markers, named `marker.X`, and one of analog channels at their own rate."""

import sys
import warnings
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.readers.files import LogFile, check_shape
from softgate.components.logs.readers.frames import steady_stamps
from softgate.components.logs.readers.table import Contents, Table, numbered_apart

if TYPE_CHECKING:
    from c3d import Reader

FORMAT = "C3D file"

_KEY, _BLOCK_BYTES = 0x50, 512
_MOST_COUNTED = 2**16 - 1
_PROCESSORS = (b"T", b"U", b"V")  # Intel, DEC and MIPS
_COMPUTED = ("ANGLES", "FORCES", "MOMENTS", "POWERS")  # stored as points, with units of their own


def matches(file: LogFile) -> bool:
    """The first byte gives the block of the parameters, whose fourth byte gives the processor."""
    if len(file.head) < _BLOCK_BYTES or file.head[0] < 2 or file.head[1] != _KEY or 0 not in file.head[:24]:
        return False
    with file.path.open("rb") as source:
        source.seek((file.head[0] - 1) * _BLOCK_BYTES + 3)
        return source.read(1) in _PROCESSORS


def read(file: LogFile) -> Contents:
    with (
        file.refusing_damage(FORMAT),
        file.path.open("rb") as source,
        warnings.catch_warnings(action="ignore"),
    ):
        stored = _opened(source)
        markers, channels = int(stored.point_used), int(stored.analog_used)
        check_shape(file.name, 0, 3 * markers + channels)
        if not (frames := _frames(stored) if markers or stored.header.analog_count else []):
            return Contents([], ["it is a C3D file with no frames of markers or analog channels"])
        rate_hz = float(stored.point_rate)
        origin_s = (int(stored.first_frame) - 1) / rate_hz
        tables = []
        if markers:
            points = np.stack([each for _, each, _ in frames])
            lost = points[:, :, 3] < 0
            points[lost] = np.nan
            labels = _labels(stored, "POINT", markers)
            computed = {label for kind in _COMPUTED for label in _texts(stored, f"POINT:{kind}")}
            unit = "".join(_texts(stored, "POINT:UNITS")[:1])
            tables.append(
                Table.of(
                    file,
                    {f"{n}.{a}": points[:, k, c] for k, n in enumerate(labels) for c, a in enumerate("XYZ")},
                    units={f"{n}.{a}": unit for n in labels if n not in computed for a in "XYZ"},
                    notes=(f"lost markers, with a residual of -1, that count as missing: {lost.sum()}",)
                    * bool(lost.any()),
                    title="markers",
                    stamps=steady_stamps("frame ÷ rate", len(frames), rate_hz, origin_s),
                )
            )
        if channels:
            analog = np.concatenate([each for _, _, each in frames], axis=1)
            labels, samples = _labels(stored, "ANALOG", channels), analog.shape[1]
            tables.append(
                Table.of(
                    file,
                    dict(zip(labels, analog, strict=True)),
                    units=dict(zip(labels, _texts(stored, "ANALOG:UNITS"), strict=False)),
                    title="analog",
                    stamps=steady_stamps("sample ÷ rate", samples, rate_hz * samples / len(frames), origin_s),
                )
            )
        stated = stored.last_frame - int(stored.first_frame) + 1
        cut = stored.last_frame != sys.maxsize and len(frames) < stated
        return Contents(tables, [f"the file ends after {len(frames):,} of its {stated:,} frames"] * cut)


def _opened(source: BinaryIO) -> "Reader":
    """The library's reader, which left to itself refuses several kinds of sound file."""
    from c3d import Reader

    class Tolerant(Reader):
        @property
        def analog_per_frame(self) -> int:
            """Not the ratio of the rates, which at 59.94 Hz is no whole number."""
            return int(self.header.analog_count) // max(int(self.analog_used), 1)

        @property
        def last_frame(self) -> int:
            """A count that has run out of bits means that the frames go on to the end of the file."""
            return sys.maxsize if (last := int(super().last_frame)) == _MOST_COUNTED else last

        def _check_metadata(self) -> None:
            analog = int(self.analog_used) * self.analog_per_frame
            if (self.header.point_count, self.header.analog_count) != (self.point_used, analog):
                raise ValueError("its header and its parameters disagree on the size of a frame")

    stored = Tolerant(source)
    for each in filter(None, map(stored.get, ("ANALOG:OFFSET", "ANALOG:SCALE"))):
        each.dimensions = each.dimensions or [1]  # those of a lone channel may be scalars
    return stored


def _frames(stored: "Reader") -> list[tuple[int, NDArray, NDArray]]:
    """Each frame's number, (markers, 5) points and (channels, samples) analog values."""
    frames = list(stored.read_frames())
    # Zeros fill the file's last block.
    while stored.last_frame == sys.maxsize and frames and not (frames[-1][1].any() or frames[-1][2].any()):
        frames.pop()
    return frames


def _texts(stored: "Reader", key: str) -> list[str]:
    """A list of more than 255 goes on in a second parameter, and so on."""
    texts: list[str] = []
    part = 1
    while (found := stored.get(key if part == 1 else f"{key}{part}")) is not None and found.num_elements:
        texts += (str(each).strip(" \0") for each in np.ravel(found.string_array))
        part += 1
    return texts


def _labels(stored: "Reader", group: str, count: int) -> list[str]:
    given = (_texts(stored, f"{group}:LABELS") + [""] * count)[:count]
    return numbered_apart([label or f"{group.lower()}{k + 1}" for k, label in enumerate(given)])
