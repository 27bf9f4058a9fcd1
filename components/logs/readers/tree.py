"""The tree of named arrays that MATLAB, HDF5 and NumPy files hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_TALL, _WIDE = 32, 512  # a table of bytes beyond both holds an image, or an encoded one in each row


class Rate(NamedTuple):
    source: str
    """The attribute or variable that states it."""
    hz: float


@dataclass(frozen=True)
class Array:
    """Numbers or dates, or a column of text in a table. It may be a lone number."""

    values: NDArray
    attributes: Mapping[str, "Node"] = field(default_factory=dict)
    unit: str = ""
    rate: Rate | None = None
    """As stated for this array alone."""
    shared_rate: Rate | None = None
    """As stated for the group that it lies in."""
    unpacked: bool = False
    """It is a column of a matrix or of a data frame, and was not stored under its own name."""
    bare: bool = False
    """Its column is named without the path that leads to it."""


class Unread(Enum):
    """What was passed over, as the note that says so."""

    OBJECT = "only MATLAB can open its tables and timeseries ({}): save them as structs of arrays"
    IMAGE = "images and other arrays of many axes are left unread: {}"
    PICKLE = "pickled Python objects, which can run code, are left unread: {}"


Node = Array | Unread | str | list["Node"] | dict[str, "Node"]
"""A list is a cell array, a struct array or several texts. A dict is a struct, or a group with its attributes."""


def is_image(shape: Sequence[int], dtype: np.dtype) -> bool:
    """Or any other array that is no table."""
    axes = [length for length in shape if length != 1]
    encoded = dtype == np.uint8 and len(axes) == 2 and axes[0] >= _TALL and axes[1] > _WIDE
    return encoded or len(axes) > 2


def node_of(values: NDArray) -> Node:
    """A structured array becomes a struct."""
    if values.dtype.names:
        return {name: _field(values[name]) for name in values.dtype.names}
    if values.dtype.kind in "SUO":
        texts: list[Node] = [*map(decoded, values.ravel().tolist())]
        return texts[0] if len(texts) == 1 else texts
    if values.dtype.kind in "Mm":
        return Array(values.astype(f"{values.dtype.kind}8[ns]"))
    return Array(values) if values.dtype.kind in "fiub" else ""


def _field(values: NDArray) -> Node:
    """Text in a table is kept, since it may say whose value a row holds."""
    if values.dtype.kind in "SUO" and values.ndim == 1 and len(values) > 1:
        return Array(np.array([decoded(each) for each in values.tolist()]))
    return Unread.IMAGE if is_image(values.shape, values.dtype) else node_of(values)


def decoded(cell: object) -> str:
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else cell
    return text.strip(" \0") if isinstance(text, str) else ""


def text_of(node: Node | None) -> str:
    return node if isinstance(node, str) else ""


def texts_of(node: Node | None) -> list[str]:
    """Empty unless it holds text alone."""
    texts = [each for each in (node if isinstance(node, list) else [node]) if isinstance(each, str)]
    return texts if any(texts) and (not isinstance(node, list) or len(texts) == len(node)) else []


def is_series(node: Node | None) -> bool:
    return isinstance(node, Array) and node.values.size > 1
