"""How large a log may be. Each limit is far above real use, and is checked before the memory is taken."""

from collections.abc import Iterator
from typing import Protocol

from softgate.edge.errors import InputError

FILE_BYTES = 64 << 30
COLUMNS = 10_000
VALUES = 1_000_000_000
LINE_BYTES = 4 << 20
CHUNK_BYTES = 1 << 30
"""Of one compressed chunk in a bag, once unpacked."""

_UNPACKED_BYTES, _ALWAYS_UNPACKED, _RATIO = 16 << 30, 256 << 20, 200
_PIECE = 4 << 20
_SPLIT = "Save it as several shorter logs, with only the channels that you need."


class LimitError(InputError):
    """A log is past a limit. No reader may take this for damage, and go on."""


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


class Allowance:
    """The bytes that one file may unpack to."""

    def __init__(self, name: str, size: int) -> None:
        self._name, self._spent = name, 0
        self._limit = min(max(_RATIO * size, _ALWAYS_UNPACKED), _UNPACKED_BYTES)

    def spend(self, count: int) -> None:
        self._spent += count
        if self._spent > self._limit:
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
