"""A reader's input: one file, unpacked if it was compressed, and the limits on its size."""

import bz2
import gzip
import hashlib
import io
import lzma
import os
import re
import stat
import tempfile
import weakref
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Protocol

import charset_normalizer

from softgate.components.logs.folders import refuse_broken_link
from softgate.components.logs.settings import DecimalMark
from softgate.edge.errors import InputError

# Each limit on a log's size is far above real use, and is checked before the memory is taken.
FILE_BYTES = 64 << 30
COLUMNS = 10_000
VALUES = 1_000_000_000
LINE_BYTES = 4 << 20
CHUNK_BYTES = 1 << 30
"""Of one compressed chunk in a bag, once unpacked."""
NESTING = 32
"""Of groups, structs or objects within one another."""

LEAVE_OUT = "To leave it out, move it out of the folder of logs."

_UNPACKED_BYTES, _ALWAYS_UNPACKED, _RATIO = 16 << 30, 256 << 20, 200
_PIECE = 4 << 20
_SPLIT = "Save it as several shorter logs, with only the channels that you need."

ZIP = (b"PK\x03\x04", b"PK\x05\x06")
ZSTD = b"\x28\xb5\x2f\xfd"
_PACKED = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY": "bz2", rb"\xfd7zXZ": "xz", re.escape(ZSTD): "zstd"}
# With an Asian or a Cyrillic code page beside them, a header such as `T °C` is taken for one.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_HEAD_BYTES, _SAMPLE_BYTES = 4096, 1 << 20


class LimitError(InputError):
    """A log exceeds a limit. A reader must not mistake this for damage and carry on."""


class Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...


def check_size(name: str, size: int) -> None:
    if size > FILE_BYTES:
        raise LimitError(f"{name} has {size >> 30} GiB, and the limit is {FILE_BYTES >> 30} GiB. {_SPLIT}")


def check_shape(name: str, rows: int, columns: int) -> None:
    if columns > COLUMNS:
        raise LimitError(
            f"{name} has {columns:,} columns, and the limit is {COLUMNS:,}. Save it with one row for each "
            "sample, and only the channels that you need."
        )
    if rows * columns > VALUES:
        raise LimitError(f"{name} holds more than {VALUES:,} values, which is the limit. {_SPLIT}")


def check_nesting(name: str, depth: int) -> None:
    if depth > NESTING:
        raise LimitError(
            f"{name} is nested more than {NESTING} levels deep, which is the limit, or a part of it contains "
            "itself. Save its channels nearer the top."
        )


class Allowance:
    """Counts the bytes that one file unpacks to, and refuses it at the limit."""

    def __init__(self, name: str, size: int) -> None:
        self._name, self.spent = name, 0
        self._limit = min(max(_RATIO * size, _ALWAYS_UNPACKED), _UNPACKED_BYTES)

    def spend(self, count: int) -> None:
        self.spent += count
        if self.spent > self._limit:
            raise LimitError(
                f"{self._name} unpacks to more than {self._limit >> 20:,} MiB, the limit for a file of its size. "
                f"If it is a log, save it without compression. {_SPLIT}"
            )

    def pieces(self, stream: Stream) -> Iterator[bytes]:
        while piece := stream.read(_PIECE):
            self.spend(len(piece))
            yield piece

    def chunk(self, stream: Stream) -> bytes:
        whole = bytearray()
        for piece in self.pieces(stream):
            whole += piece
            if len(whole) > CHUNK_BYTES:
                raise LimitError(
                    f"{self._name} has a chunk that unpacks to more than {CHUNK_BYTES >> 20:,} MiB, which is the "
                    "limit. Record it with smaller chunks."
                )
        return bytes(whole)


@dataclass(frozen=True)
class LogFile:
    name: str
    """What messages call it."""
    path: Path
    decimal: DecimalMark | None = None
    """The decimal mark, if the user has set it."""
    patterns: tuple[str, ...] = ()
    """The columns that will be asked for, if that is known. A reader may skip what none of them can match."""
    source: "LogFile | None" = None
    """The file that this one was unpacked from. They share one allowance."""

    def asks_for(self, name: str) -> bool:
        """Whether a pattern spells out this column or array, as `q`, `q[0]` and `q*` do, and `*` does not."""
        return any(each in (name, f"{name}*") or each.startswith(f"{name}[") for each in self.patterns)

    @cached_property
    def head(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(_HEAD_BYTES)

    @cached_property
    def encoding(self) -> str:
        """Of a text file, judged by its first lines."""
        with self.path.open("rb") as file:
            sample = file.read(_SAMPLE_BYTES)
        # Whole lines alone, since a cut character would rule its encoding out. NULs end that of a wide encoding.
        sample = sample[: sample.rfind(b"\n", len(sample) // 2) + 1] or sample
        sample += bytes(-len(sample) % 4 * (b"\0" in sample))
        found = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
        # The library ranks by plausibility alone, and would take the two bytes of a lone `θ` for two letters.
        return min((each.encoding for each in found), key=lambda name: name != "utf_8", default="cp1252")

    @cached_property
    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @cached_property
    def allowance(self) -> Allowance:
        return self.source.allowance if self.source else Allowance(self.name, self.path.stat().st_size)

    @cached_property
    def zipped(self) -> list[str]:
        """The names in a zip archive, by which workbooks and NumPy's archives are told from the rest."""
        if not self.head.startswith(ZIP):
            return []
        with self.refusing_damage("zip archive or Excel workbook"), zipfile.ZipFile(self.path) as archive:
            return archive.namelist()

    def holding(self, pieces: Iterable[bytes], name: str | None = None) -> "LogFile":
        """A copy with other content, in a temporary file that lasts as long as the result."""
        descriptor, path = tempfile.mkstemp(prefix="softgate-")
        other = replace(self, name=name or self.name, path=Path(path), source=self)
        weakref.finalize(other, other.path.unlink, missing_ok=True)
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(pieces)
        return other

    @contextmanager
    def needing(self, extra: str, kind: str) -> Iterator[None]:
        """Around the import of a library that only an extra installs. `kind` has its article."""
        try:
            yield
        except ModuleNotFoundError as error:
            raise InputError(
                f"{self.name} is {kind}, and reading one needs the {extra} extra: pip install '.[{extra}]' in a "
                "clone of Softgate."
            ) from error

    @contextmanager
    def refusing_damage(self, kind: str) -> Iterator[None]:
        """Libraries that parse binary files fail on a damaged one with errors of any class."""
        try:
            yield
        except (InputError, MemoryError, ImportError):
            raise
        except Exception as error:
            raise InputError(
                f"{self.name} is a damaged or unfinished {kind} ({' '.join(str(error).split())[:200]}). "
                "Copy it again, or check that the logger closed it."
            ) from error


def unpacking(method: str, source: IO[bytes] | bytes) -> Stream:
    packed = io.BytesIO(source) if isinstance(source, bytes) else source
    if method == "zstd":
        import zstandard

        return zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
    if method == "lz4":
        import lz4.frame

        return lz4.frame.open(packed)
    if method == "gzip":
        return gzip.open(packed)
    if method == "bz2":
        return bz2.open(packed)
    if method == "xz":
        return lzma.open(packed)
    if method in ("", "none"):
        return packed
    raise ValueError(f"the compression {method!r} is unknown")


def opened(file: LogFile) -> LogFile:
    """The file, checked and unpacked for a reader."""
    refuse_broken_link(file.path, file.name)
    try:
        status = file.path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{file.name} is not an ordinary file. Give the path of a log file.")
        check_size(file.name, status.st_size)
        head = file.head
    except OSError as error:
        raise InputError(
            f"{file.name} cannot be read: {error.strerror}. Give the path of a log file."
        ) from error
    if method := next((method for mark, method in _PACKED.items() if re.match(mark, head)), None):
        with file.refusing_damage(f"{method} archive"), file.path.open("rb") as packed:
            file = file.holding(file.allowance.pieces(unpacking(method, packed)))
    if not file.head:
        raise InputError(f"{file.name} is empty: it has no bytes. Copy it again. {LEAVE_OUT}")
    return file
