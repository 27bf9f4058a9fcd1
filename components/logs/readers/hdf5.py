"""MATLAB v7.3 files, and other HDF5 files of named arrays. Nothing that points outside the file is followed."""

from typing import TYPE_CHECKING

import numpy as np

from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.table import Contents
from softgate.components.logs.readers.variables import Node, tabulate

if TYPE_CHECKING:
    import h5py

FORMAT = "MATLAB v7.3 or HDF5 file"

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_NODE_BYTES = 1024  # charged for each node, so that links which fan out or loop use up the allowance
_DEEPEST = 32


def matches(file: LogFile) -> bool:
    return file.head.startswith((_SIGNATURE, b"MATLAB 7.3")) or file.head[512:].startswith(_SIGNATURE)


def read(file: LogFile) -> Contents:
    import h5py

    with file.refusing_damage(FORMAT), h5py.File(file.path, "r", locking=False) as root:
        variables = _members(file, root, 0)
    return tabulate(file, variables)


def _class_of(node: "h5py.HLObject") -> str:
    stored = node.attrs.get("MATLAB_class", "")
    return stored.decode() if isinstance(stored, bytes) else str(stored)


def _members(file: LogFile, group: "h5py.Group", depth: int) -> dict[str, Node]:
    import h5py

    names = [
        n for n in group if not n.startswith("#") and isinstance(group.get(n, getlink=True), h5py.HardLink)
    ]
    return {name: _node(file, group[name], depth + 1) for name in names}


def _node(file: LogFile, node: "h5py.HLObject", depth: int) -> Node:
    import h5py

    file.allowance.spend(_NODE_BYTES)
    if depth > _DEEPEST:
        raise ValueError("its groups contain themselves")
    if "MATLAB_object_decode" in node.attrs:
        return None
    if isinstance(node, h5py.Group):
        if "MATLAB_sparse" in node.attrs:
            return ""
        fields = _members(file, node, depth)
        # A struct array is stored by field, each as references with no class of their own.
        arrays = {
            name: own for name, own in fields.items() if isinstance(own, list) and not _class_of(node[name])
        }
        if arrays and len(arrays) == len(fields):
            return [dict(zip(arrays, each, strict=True)) for each in zip(*arrays.values(), strict=True)]
        return fields
    if not isinstance(node, h5py.Dataset) or node.external or node.is_virtual or not node.shape:
        return ""
    if _class_of(node) == "char" or "MATLAB_empty" in node.attrs:
        return ""
    file.allowance.spend(node.size * node.dtype.itemsize)
    values = node[()]
    if h5py.check_ref_dtype(node.dtype):
        return [_node(file, node.file[each], depth + 1) for each in values.ravel()]
    if values.dtype.names and not _class_of(node):
        return {name: values[name] for name in values.dtype.names}
    return np.transpose(values) if _class_of(node) else values  # MATLAB's axes are stored in reverse
