"""Names the cells of each row of `rostopic echo -p`, whose header describes the first message alone.

Later messages may have longer or shorter arrays, and their rows then have more or fewer cells.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from softgate.components.logs.readers.numbers import MISSING, is_number
from softgate.components.logs.readers.ros_messages import NAME_LISTS, is_identifier

_INDEXED = re.compile(r"(.*?[A-Za-z_])(\d+)((?:\..*)?)").fullmatch
_JOINT_STATE = ("position", "velocity", "effort")


class Misfit(ValueError):
    """No lengths of the arrays give a row this many cells."""


@dataclass(frozen=True)
class Array:
    name: str
    """Such as `field.pose`."""
    length: int
    fields: tuple[str, ...]
    """Of one item, such as `.position.x`. A number has one, which is blank."""

    def columns(self, length: int) -> list[str]:
        return [f"{self.name}{index}{field}" for index in range(length) for field in self.fields]

    @property
    def identifiers(self) -> list[str]:
        """The fields that say which item is which."""
        return [field for field in self.fields if is_identifier(field[1:].removesuffix("0"))]


class Header:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._pieces: list[str | Array] = []
        at = 0
        while at < len(names):
            array = _array_at(self.names, at)
            self._pieces.append(array or names[at])
            at += array.length * len(array.fields) if array else 1
        self.arrays = [each for each in self._pieces if isinstance(each, Array)]

    @cached_property
    def name_list(self) -> Array | None:
        lists = (each for each in self.arrays if each.fields == ("",))
        return next((each for each in lists if each.name.rpartition(".")[2] in NAME_LISTS), None)

    @cached_property
    def varying(self) -> list[Array]:
        """The arrays that grow and shrink together. None if the header leaves open which they are."""
        if self.name_list:
            return [each for each in self.arrays if each.length == self.name_list.length]
        arrays = [each for each in self.arrays if ".layout." not in each.name]
        arrays = [each for each in arrays if each.identifiers] or arrays
        return arrays if len(arrays) == 1 else []

    def shape(self, cells: Sequence[str]) -> tuple[int, int]:
        """How many cells a row has, and how many of them are the names of joints or links."""
        if not self.name_list:
            return len(cells), 0
        listed = cells[self.names.index(f"{self.name_list.name}0") :]
        return len(cells), len(
            list(takewhile(lambda cell: cell not in MISSING and not is_number(cell), listed))
        )

    def columns(self, width: int, listed: int) -> tuple[list[str], int]:
        """A name for each cell in a row of this `shape`, blank where it is unknown; and the varying arrays' length."""
        if not self.varying:
            if width != len(self.names):
                raise Misfit
            return self.names, 0
        each_item = sum(len(array.fields) for array in self.varying)
        fixed = len(self.names) - each_item * self.varying[0].length
        length, rest = divmod(width - fixed, each_item)
        if length >= 0 and not rest and listed in (0, length):
            return self._with_length(length), length
        return self._joint_state(width - fixed, listed), listed

    def _with_length(self, length: int) -> list[str]:
        return [
            name
            for each in self._pieces
            for name in (
                [each]
                if isinstance(each, str)
                else each.columns(length if each in self.varying else each.length)
            )
        ]

    def _joint_state(self, cells: int, joints: int) -> list[str]:
        """Any of a JointState's arrays may be empty. Of two, the second may be the velocity or the effort."""
        stem = self.varying[0].name.removesuffix("name")
        kinds = [
            each.name.removeprefix(stem)
            for each in self._pieces[-len(self.varying) :]
            if isinstance(each, Array)
        ]
        is_joint_state = kinds[:2] == ["name", "position"] and set(kinds[1:]) <= set(_JOINT_STATE)
        if not is_joint_state or not joints or cells % joints or cells // joints > 1 + len(_JOINT_STATE):
            raise Misfit
        arrays = (
            ["name", "position", ""] if cells == 3 * joints else ["name", *_JOINT_STATE][: cells // joints]
        )
        head = self.names[: self.names.index(f"{stem}name0")]
        return head + [f"{stem}{kind}{index}" if kind else "" for kind in arrays for index in range(joints)]


def _array_at(names: list[str], at: int) -> Array | None:
    if not (first := _INDEXED(names[at])) or first[2] != "0":
        return None
    matches = (_INDEXED(name) for name in names[at:])
    own = [each for each in takewhile(lambda each: each and each[1] == first[1], matches) if each]
    fields = tuple(each[3] for each in own if each[2] == "0")
    array = Array(first[1], len(own) // len(fields), fields)
    return array if array.columns(array.length) == names[at : at + len(own)] else None
