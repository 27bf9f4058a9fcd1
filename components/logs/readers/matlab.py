"""MATLAB files up to v7, through SciPy. Those of v7.3 are HDF5."""

import struct
import warnings
import zlib
from collections.abc import Iterator

import numpy as np

from softgate.components.logs.readers.files import LogFile, check_nesting
from softgate.components.logs.readers.table import Contents
from softgate.components.logs.readers.tree import Node, Unread, is_image, node_of
from softgate.components.logs.readers.variables import tabulate

FORMAT = "MATLAB file"

_HEADER_BYTES, _COMPRESSED = 128, 15
_NUMERIC, _UINT8 = range(6, 16), 9
_PIECE, _START_BYTES = 1 << 14, 512


def matches(file: LogFile) -> bool:
    return file.head[124:128] in (b"\x00\x01IM", b"\x01\x00MI") or file.head.startswith(b"MATLAB 5.0 MAT")


def read(file: LogFile) -> Contents:
    from scipy.io import loadmat

    with file.refusing_damage(FORMAT), warnings.catch_warnings(action="ignore"):
        spans, images = _survey(file)
        rest = file.holding(_pieces(file, spans)) if images else file
        with rest.path.open("rb") as source:
            stored = loadmat(source)  # not squeezed, or a lone trial would look like a struct
        variables = {
            name: _node(file, value, 1) for name, value in stored.items() if not name.startswith("__")
        }
    return tabulate(file, variables | dict.fromkeys(images, Unread.IMAGE))


def _survey(file: LogFile) -> tuple[list[range], list[str]]:
    """The bytes to load, within the limit once they are unpacked; and the variables that are images."""
    order = "<" if file.head[126:128] == b"IM" else ">"
    spans, images = [range(_HEADER_BYTES)], []
    with file.path.open("rb") as source:
        source.seek(_HEADER_BYTES)
        while len(tag := source.read(8)) == 8:
            kind, size = struct.unpack(f"{order}II", tag)
            span, unpacker = range(source.tell() - 8, source.tell() + size), zlib.decompressobj()
            piece = source.read(min(_PIECE, size))
            start = (
                zlib.decompressobj().decompress(piece, _START_BYTES) if kind == _COMPRESSED else tag + piece
            )
            if name := _image_name(start, order):
                images.append(name)
            else:
                spans.append(span)
                source.seek(span.start + 8)
                while kind == _COMPRESSED and (piece := source.read(min(_PIECE, span.stop - source.tell()))):
                    file.allowance.spend(len(unpacker.decompress(piece)))
            source.seek(span.stop)
    return spans, images


def _image_name(start: bytes, order: str) -> str | None:
    """A variable starts with its class, its shape and its name. A name of four letters or fewer shares its tag."""
    if len(start) < 56 or (kind := struct.unpack_from(f"{order}I", start, 16)[0] & 0xFF) not in _NUMERIC:
        return None
    axes = struct.unpack_from(f"{order}I", start, 28)[0] // 4
    if axes > 32 or not is_image(
        struct.unpack_from(f"{order}{axes}i", start, 32), np.dtype("u1" if kind == _UINT8 else "f8")
    ):
        return None
    at = 32 + 4 * (axes + axes % 2)
    tag, length = struct.unpack_from(f"{order}II", start, at)
    return (start[at + 4 :][: tag >> 16] if tag >> 16 else start[at + 8 :][:length]).decode("latin-1")


def _pieces(file: LogFile, spans: list[range]) -> Iterator[bytes]:
    with file.path.open("rb") as source:
        for span in spans:
            source.seek(span.start)
            while piece := source.read(min(_PIECE, span.stop - source.tell())):
                yield piece


def _node(file: LogFile, value: object, depth: int) -> Node:
    check_nesting(file.name, depth)
    if not isinstance(value, np.ndarray):  # a sparse matrix
        return ""
    if type(value).__name__ in ("MatlabOpaque", "MatlabFunction"):
        return Unread.OBJECT
    if fields := value.dtype.names:
        structs: list[Node] = [
            {name: _node(file, each[name], depth + 1) for name in fields} for each in value.ravel("F")
        ]
        return structs[0] if len(structs) == 1 else structs
    if value.dtype.kind == "O":
        return [_node(file, each, depth + 1) for each in value.ravel("F")]
    if not value.size:
        return ""
    # SciPy gives doubles that are small whole numbers as bytes, so the type tells nothing here.
    return Unread.IMAGE if value.squeeze().ndim > 2 else node_of(value)
