"""One decoded ROS message as named numbers, with its stamp and what it says of its source."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

LONGEST_ARRAY = 4096
"""Of numbers, such as the cells of a tactile skin."""
LONGEST_LIST = 256
"""Of messages, such as a path's poses, and of the numbers in a scan, an image or a map."""

NAME_LISTS = ("name", "joint_names")
"""Such a list names the items of the arrays beside it."""
FRAME_FIELDS = ("frame_id", "child_frame_id", "name")
"""Text that says which body or sensor a whole message is about."""

is_identifier = re.compile(
    r"ns|id|name|child_frame_id|(?:marker|tag|fiducial|body|rigid_body|subject|sensor|motor|joint)_(?:id|name)"
).fullmatch
"""Whether a field says which of several things an item is."""

_SKIPPED = frozenset(("header", "layout", "__msgtype__", "structure_needs_at_least_one_member"))
_SEQUENCES = (list, np.ndarray)
_is_bulky = re.compile(
    r".*/\w*(?:Scan|Image|Cloud2?|Packet(?:Msg)?|AudioData|Mesh|[Mm]ap)(?:Stamped|Update)?|(?:nav2?|map|grid_map)_msgs/.*"
).fullmatch


class Item(NamedTuple):
    """A place in an array, and what the message says is there."""

    place: str
    """Such as `/mocap/markers[0]`."""
    array: str
    """Such as `/mocap/markers`."""
    label: str


@dataclass
class Findings:
    """What `flatten` saw besides the numbers."""

    items: list[Item] = field(default_factory=list)
    too_long: dict[str, int] = field(default_factory=dict)
    """The arrays that were left out, each with its limit."""


def _fields(message: Any) -> dict[str, Any]:
    return message if isinstance(message, dict) else getattr(message, "__dict__", {})


def parts(message: Any) -> Iterator[tuple[str, Any, int]]:
    """The message as (name, body, stamp). A list of transforms gives one for each pair of frames."""
    transforms = getattr(message, "transforms", None)
    if isinstance(transforms, list) and all(hasattr(each, "child_frame_id") for each in transforms):
        for each in transforms:
            yield (
                f"/{each.header.frame_id.strip('/')}/{each.child_frame_id.strip('/')}",
                each.transform,
                stamp_of(each),
            )
    else:
        yield "", message, stamp_of(message)


def stamp_of(message: Any) -> int:
    """In nanoseconds; 0 if it has none."""
    stamp = _fields(_fields(_fields(message).get("header")).get("stamp"))
    seconds, rest = stamp.get("sec", 0), stamp.get("nanosec", stamp.get("nsec", 0))
    return seconds * 10**9 + rest if isinstance(seconds, int) and isinstance(rest, int) else 0


def frame_of(message: Any) -> str:
    """The frames, or the name, that the whole message is about."""
    fields = _fields(message)
    texts = _fields(fields.get("header")).get("frame_id"), *map(fields.get, FRAME_FIELDS)
    return "/".join([each.strip("/") for each in texts if isinstance(each, str) and each])


def label_of(message: Any) -> str:
    """Its id or its own name; blank if it has neither."""
    fields = _fields(message)
    values = (fields[key] for key in _identifiers(tuple(fields)))
    alone = (each[0] if isinstance(each, np.ndarray) and len(each) == 1 else each for each in values)
    return "/".join(str(each) for each in alone if isinstance(each, str | int | np.integer) and each != "")


@lru_cache(maxsize=1024)
def _identifiers(keys: tuple[str, ...]) -> list[str]:
    return list(filter(is_identifier, keys))


@lru_cache(maxsize=256)
def _places(name: str, count: int) -> list[str]:
    return [f"{name}[{index}]" for index in range(count)]


def flatten(
    node: Any,
    name: str,
    into: dict[str, float],
    found: Findings | None = None,
    longest: int = LONGEST_ARRAY,
    joints: Sequence[str] = (),
) -> None:
    """Collect a message's numbers under names such as `/pose/position/x`.

    Arrays beside a list called `name` take its names, since a JointState may reorder its joints. `joints` are those
    names further down, as in a trajectory's points.
    """
    found = found or Findings()
    if isinstance(node, float | int):
        into[name] = node
    elif isinstance(node, _SEQUENCES):
        numbers = isinstance(node, np.ndarray) or not node or isinstance(node[0], float | int)
        if len(node) > (limit := longest if numbers else LONGEST_LIST):
            found.too_long[name] = limit
            return
        places = _places(name, len(node))
        if numbers and len(node) == len(joints):
            found.items += (Item(place, name, joint) for place, joint in zip(places, joints, strict=True))
        if isinstance(node, np.ndarray):
            into.update(zip(places, node.tolist(), strict=True))
            return
        for place, item in zip(places, node, strict=True):
            if not numbers and (label := label_of(item)):
                found.items.append(Item(place, name, label))
            flatten(item, place, into, found, longest, joints)
    elif fields := _fields(node):
        if _holds_bulk(getattr(node, "__msgtype__", "")):
            longest = LONGEST_LIST
        _flatten_fields(fields, name, into, found, longest, joints)


@lru_cache(maxsize=1024)
def _holds_bulk(kind: str) -> bool:
    return bool(_is_bulky(kind))


def _flatten_fields(
    fields: Mapping[str, Any],
    name: str,
    into: dict[str, float],
    found: Findings,
    longest: int,
    joints: Sequence[str],
) -> None:
    listed = fields.get(NAME_LISTS[0], fields.get(NAME_LISTS[1]))
    labels = list(map(str, listed)) if isinstance(listed, list) else []
    if len(set(labels)) < len(labels):
        labels = []
    for key, child in fields.items():
        if type(child) is float:
            into[f"{name}/{key}"] = child
        elif key in _SKIPPED or (key == "stamp" and _fields(child)):
            continue
        elif labels and isinstance(child, _SEQUENCES) and len(child) == len(labels):
            items = child.tolist() if isinstance(child, np.ndarray) else child
            for label, item in zip(labels, items, strict=True):
                flatten(item, f"{name}/{key}/{label}", into, found, longest, labels)
        else:
            flatten(child, f"{name}/{key}", into, found, longest, labels or joints)
