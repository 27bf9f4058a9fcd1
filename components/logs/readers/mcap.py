"""MCAP recordings, read from the front, so that one which lost its tail gives all that was written."""

import io
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from softgate.components.logs.readers.files import CHUNK_BYTES, LogFile, unpacking
from softgate.components.logs.readers.ros_topics import Source, Span, Topics, read_bag
from softgate.components.logs.readers.ros_types import MessageType
from softgate.components.logs.readers.table import Contents

FORMAT = "MCAP recording"

_MAGIC = b"\x89MCAP0\r\n"
_RECORD, _CHUNK = struct.Struct("<BQ"), struct.Struct("<BQ16xQII")
_CHUNK_OPCODE = 6


def matches(file: LogFile) -> bool:
    return file.head.startswith(_MAGIC)


def read(file: LogFile) -> Contents:
    return read_bag([file], gather)[0]


def gather(file: LogFile, topics: Topics) -> None:
    from mcap.records import Channel, Message, Schema

    schemas: dict[int, Schema] = {}
    sources: dict[int, Source | None] = {}
    with file.refusing_damage(FORMAT):
        for record in _records(file, topics.note):
            if isinstance(record, Message):
                if source := sources.get(record.channel_id):
                    topics.add(file, source, record.log_time, record.data)
            elif isinstance(record, Schema):
                schemas[record.id] = record
            elif isinstance(record, Channel) and record.id not in sources:
                schema = schemas.get(record.schema_id, Schema(id=0, data=b"", encoding="", name=""))
                kind = MessageType(schema.name, record.message_encoding, schema.data.decode(errors="replace"))
                sources[record.id] = topics.source(record.topic, kind, record.metadata.get("callerid"))


def span(file: LogFile) -> Span:
    """From the summary. A file that lacks one, as the last part does after a power cut, is read through."""
    from mcap.reader import SeekingReader
    from mcap.records import Message

    with suppress(Exception), file.path.open("rb") as source:
        summary = SeekingReader(source, record_size_limit=CHUNK_BYTES).get_summary()
        if summary and (known := summary.statistics):
            return Span(known.message_start_time, known.message_end_time, known.message_count)
    times = [each.log_time for each in _records(file, lambda note: None) if isinstance(each, Message)]
    return Span(min(times, default=0), max(times, default=0), len(times))


def _records(file: LogFile, note: Callable[[str], None]) -> Iterator[Any]:
    from mcap.records import Chunk, DataEnd
    from mcap.stream_reader import StreamReader

    with file.path.open("rb") as source:
        end, closed = _whole_length(source)
        source.seek(0)
        for record in StreamReader(source, emit_chunks=True).records if end > len(_MAGIC) else ():
            if isinstance(record, Chunk):
                data = file.allowance.chunk(unpacking(record.compression, record.data))
                if record.uncompressed_crc not in (0, zlib.crc32(data)):
                    raise ValueError("a chunk's checksum is wrong")
                yield from _in_chunk(data)
            else:
                yield record
            if isinstance(record, DataEnd) or source.tell() >= end:
                break
        if not closed:
            note("the file was not closed, and is read as far as it goes")
            source.seek(end)
            yield from _in_cut_chunk(file, source.read(CHUNK_BYTES))


def _whole_length(source: io.BufferedIOBase) -> tuple[int, bool]:
    """Where the last whole record ends, and whether the closing mark follows it."""
    size, end = source.seek(0, io.SEEK_END), len(_MAGIC)
    while source.seek(end) + _RECORD.size <= size:
        opcode, length = _RECORD.unpack(source.read(_RECORD.size))
        if not opcode or end + _RECORD.size + length > size:
            break
        end += _RECORD.size + length
    source.seek(end)
    return end, source.read(len(_MAGIC)) == _MAGIC


def _in_chunk(data: bytes) -> Iterator[Any]:
    from mcap.records import Chunk
    from mcap.stream_reader import breakup_chunk

    unknown = dict.fromkeys(
        ("message_start_time", "message_end_time", "uncompressed_crc", "uncompressed_size"), 0
    )
    yield from breakup_chunk(Chunk(compression="", data=data, **unknown))


def _in_cut_chunk(file: LogFile, rest: bytes) -> Iterator[Any]:
    """The whole records of the chunk that was being written, as far as it can be unpacked."""
    if len(rest) < _CHUNK.size or rest[0] != _CHUNK_OPCODE:
        return
    start = _CHUNK.size + _CHUNK.unpack_from(rest)[-1]
    data = bytearray()
    with suppress(EOFError, RuntimeError, ValueError):
        for piece in file.allowance.pieces(unpacking(rest[_CHUNK.size : start].decode(), rest[start + 8 :])):
            data += piece
    end = _whole_length(io.BytesIO(_MAGIC + data))[0] - len(_MAGIC)
    yield from _in_chunk(bytes(data[:end]))
