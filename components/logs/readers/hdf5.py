"""MATLAB v7.3 files, and other HDF5 files of named arrays. Nothing that points outside the file is followed."""

from typing import TYPE_CHECKING

import numpy as np

from softgate.components.logs.readers import pandas_store
from softgate.components.logs.readers.descriptions import is_description
from softgate.components.logs.readers.files import COLUMNS, LogFile, check_nesting
from softgate.components.logs.readers.table import Contents
from softgate.components.logs.readers.tree import Array, Node, Unread, decoded, is_image, node_of
from softgate.components.logs.readers.variables import tabulate
from softgate.edge.errors import InputError

if TYPE_CHECKING:
    import h5py
    from numpy.typing import NDArray

FORMAT = "MATLAB v7.3 or HDF5 file"

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_NODE_BYTES = 1024  # charged for each node, so that links which fan out use up the allowance
_LONGEST_TEXT = 1024


def matches(file: LogFile) -> bool:
    return file.head.startswith((_SIGNATURE, b"MATLAB 7.3")) or file.head[512:].startswith(_SIGNATURE)


def read(file: LogFile) -> Contents:
    import h5py

    with file.refusing_damage(FORMAT), h5py.File(file.path, "r", locking=False) as root:
        walk = _Walk(file)
        variables = walk.with_attributes(root, walk.members(root, 0))
    return tabulate(file, variables)


def _class_of(node: "h5py.HLObject") -> str:
    return decoded(node.attrs.get("MATLAB_class", ""))


def _attributes(node: "h5py.HLObject") -> dict[str, Node]:
    return {key: node_of(np.asarray(node.attrs[key])) for key in node.attrs if is_description(key)}


class _Walk:
    def __init__(self, file: LogFile) -> None:
        self.file = file
        self._seen: dict[int, tuple[Node, int]] = {}
        """Each node with its cost, which is charged again for each further link to it."""

    def node(self, stored: "h5py.HLObject", depth: int) -> Node:
        import h5py

        check_nesting(self.file.name, depth)
        allowance, key = self.file.allowance, hash(stored.id)
        if key in self._seen:
            allowance.spend(self._seen[key][1])
            return self._seen[key][0]
        before = allowance.spent
        allowance.spend(_NODE_BYTES)
        node: Node = ""
        if "MATLAB_object_decode" in stored.attrs:
            node = Unread.OBJECT
        elif isinstance(stored, h5py.Group):
            node = self._group(stored, depth)
        elif isinstance(stored, h5py.Dataset):
            node = self._dataset(stored, depth)
        self._seen[key] = node, allowance.spent - before
        return node

    def members(self, group: "h5py.Group", depth: int) -> dict[str, Node]:
        return {name: self.node(stored, depth + 1) for name, stored in _children(group).items()}

    @staticmethod
    def with_attributes(stored: "h5py.HLObject", members: dict[str, Node]) -> dict[str, Node]:
        """Those of a group count as small variables in it."""
        said = _attributes(stored).items()
        small = {
            k: v for k, v in said if k not in members and not (isinstance(v, Array) and v.values.size > 1)
        }
        return members | small

    def _group(self, group: "h5py.Group", depth: int) -> Node:
        if "MATLAB_sparse" in group.attrs:
            return ""
        if frame := pandas_store.columns_of(group, _children, self._as_stored):
            return self.with_attributes(group, frame)
        fields = self.members(group, depth)
        # A struct array is stored by field, each as references with no class of their own.
        arrays = {
            name: own
            for name, own in fields.items()
            if isinstance(own, list) and _holds_references(group[name]) and not _class_of(group[name])
        }
        if arrays and len(arrays) == len(fields):
            return [dict(zip(arrays, each, strict=True)) for each in zip(*arrays.values(), strict=True)]
        return self.with_attributes(group, fields)

    def _dataset(self, stored: "h5py.Dataset", depth: int) -> Node:
        import h5py

        kind = _class_of(stored)
        if stored.shape is None or "MATLAB_empty" in stored.attrs:
            return ""
        if _holds_references(stored):
            return [self.node(stored.file[each], depth + 1) for each in self._values(stored).ravel()]
        if kind == "char" or h5py.check_string_dtype(stored.dtype):
            if stored.size > COLUMNS or stored.dtype.itemsize > _LONGEST_TEXT:
                return ""
            values = self._values(stored)
            if kind == "char":
                values = np.array(
                    [row.astype("<u2").tobytes().decode("utf-16-le", "replace") for row in values.T]
                )
            return node_of(values)
        shape = stored.shape[::-1] if kind else stored.shape  # MATLAB's axes are stored in reverse
        if is_image(shape, stored.dtype) or h5py.check_vlen_dtype(stored.dtype):
            return Unread.IMAGE
        if stored.dtype.names and not kind:
            fields = {name: stored.dtype[name] for name in stored.dtype.names}
            images = [name for name, own in fields.items() if is_image((*shape, *own.shape), own.base)]
            rest = [name for name in fields if name not in images]
            table = node_of(self._values(stored, rest)) if rest else {}
            unread: dict[str, Node] = dict.fromkeys(images, Unread.IMAGE)
            return self.with_attributes(stored, table | unread) if isinstance(table, dict) else ""
        if stored.dtype.base.kind not in "fiub" or is_image((*shape, *stored.dtype.shape), stored.dtype.base):
            return ""
        values = self._values(stored)
        if "_FillValue" in stored.attrs:  # netCDF's mark for no reading
            values = np.where(values == np.ravel(stored.attrs["_FillValue"])[0], np.nan, values)
        if "scale_factor" in stored.attrs or "add_offset" in stored.attrs:
            values = values * stored.attrs.get("scale_factor", 1.0) + stored.attrs.get("add_offset", 0.0)
        return Array(values.T if kind else values, _attributes(stored))

    def _values(self, stored: "h5py.Dataset", fields: list[str] | None = None) -> "NDArray":
        item = sum(stored.dtype[name].itemsize for name in fields) if fields else stored.dtype.itemsize
        if not self._admits(stored, item):
            return np.empty(0)
        return np.asarray(stored.fields(fields)[()] if fields else stored[()])

    def _as_stored(self, stored: "h5py.Dataset") -> "NDArray":
        """With no conversion, since HDF5 has none for the booleans that pandas saves."""
        import h5py

        kind = stored.id.get_type()
        if stored.dtype.hasobject or kind.get_size() != stored.dtype.itemsize:
            return self._values(stored)
        if not self._admits(stored, kind.get_size()):
            return np.empty(0)
        values = np.empty(stored.shape, stored.dtype)
        stored.id.read(h5py.h5s.ALL, h5py.h5s.ALL, values, kind)
        return values

    def _admits(self, stored: "h5py.Dataset", item_bytes: int) -> bool:
        """False if its values lie outside the file."""
        import h5py

        if stored.external or stored.is_virtual:
            return False
        settings = stored.id.get_create_plist()
        for code, *_, name in map(settings.get_filter, range(settings.get_nfilters())):
            if not h5py.h5z.filter_avail(code):
                raise InputError(
                    f"{self.file.name}: {stored.name} is compressed with {decoded(name) or code}, which HDF5 "
                    "itself cannot unpack. Save it with gzip (zlib) compression, or with none."
                )
        self.file.allowance.spend(stored.size * item_bytes)
        return True


def _children(group: "h5py.Group") -> dict[str, "h5py.HLObject"]:
    import h5py

    return {
        name: group[name]
        for name in group
        if not name.startswith("#") and isinstance(group.get(name, getlink=True), h5py.HardLink)
    }


def _holds_references(stored: "h5py.HLObject") -> bool:
    import h5py

    return isinstance(stored, h5py.Dataset) and bool(h5py.check_ref_dtype(stored.dtype))
