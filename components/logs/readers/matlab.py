"""MATLAB files up to v7, through SciPy. Those of v7.3 are HDF5."""

import struct
import warnings
import zlib

import numpy as np

from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.table import Contents
from softgate.components.logs.readers.variables import Node, tabulate

FORMAT = "MATLAB file"

_HEADER_BYTES, _COMPRESSED = 128, 15


def matches(file: LogFile) -> bool:
    return file.head[124:128] in (b"\x00\x01IM", b"\x01\x00MI") or file.head.startswith(b"MATLAB 5.0 MAT")


def read(file: LogFile) -> Contents:
    from scipy.io import loadmat

    with file.refusing_damage(FORMAT), warnings.catch_warnings(action="ignore"):
        _check_unpacked_size(file)
        with file.path.open("rb") as source:
            stored = loadmat(source)  # not squeezed, or a lone trial would look like a struct
        variables = {name: _node(value) for name, value in stored.items() if not name.startswith("__")}
    return tabulate(file, variables)


def _check_unpacked_size(file: LogFile) -> None:
    order = "<" if file.head[126:128] == b"IM" else ">"
    with file.path.open("rb") as source:
        source.seek(_HEADER_BYTES)
        while len(tag := source.read(8)) == 8:
            kind, size = struct.unpack(f"{order}II", tag)
            end, unpacker = source.tell() + size, zlib.decompressobj()
            while kind == _COMPRESSED and (piece := source.read(min(1 << 14, end - source.tell()))):
                file.allowance.spend(len(unpacker.decompress(piece)))
            source.seek(end)


def _node(value: object) -> Node:
    if not isinstance(value, np.ndarray):  # a sparse matrix
        return ""
    if type(value).__name__ in ("MatlabOpaque", "MatlabFunction"):
        return None
    if fields := value.dtype.names:
        structs: list[Node] = [{name: _node(each[name]) for name in fields} for each in value.ravel("F")]
        return structs[0] if len(structs) == 1 else structs
    if value.dtype.kind == "O":
        return [_node(each) for each in value.ravel("F")]
    return "" if value.dtype.kind in "US" else value
