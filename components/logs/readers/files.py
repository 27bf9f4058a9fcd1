"""A reader's input: one file, unpacked if it was compressed."""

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
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO

from softgate.components.logs.readers.limits import Allowance, Stream, check_size
from softgate.components.logs.settings import DecimalMark
from softgate.edge.errors import InputError

ZSTD = b"\x28\xb5\x2f\xfd"
_PACKED = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY": "bz2", rb"\xfd7zXZ": "xz", re.escape(ZSTD): "zstd"}
_HEAD_BYTES = 4096


@dataclass(frozen=True)
class LogFile:
    name: str
    """What messages call it."""
    path: Path
    decimal: DecimalMark | None = None
    """The decimal mark, if the user has set it."""
    patterns: tuple[str, ...] = ()
    """The columns that will be asked for, if that is known. A reader may skip what none of them can match."""

    @cached_property
    def head(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(_HEAD_BYTES)

    @cached_property
    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @cached_property
    def allowance(self) -> Allowance:
        return Allowance(self.name, self.path.stat().st_size)

    def holding(self, pieces: Iterable[bytes], name: str | None = None) -> "LogFile":
        """Like this file but with other content, in a scratch file that lasts as long as the result."""
        descriptor, path = tempfile.mkstemp(prefix="softgate-")
        other = replace(self, name=name or self.name, path=Path(path))
        weakref.finalize(other, other.path.unlink, missing_ok=True)
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(pieces)
        return other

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
    """The file ready for a reader."""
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
        raise InputError(f"{file.name} is empty. Remove it, or record it again.")
    return file
