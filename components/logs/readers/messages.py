"""The numbers in one decoded message, each under a name such as `/pose/position/x`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

LONGEST_ARRAY = 256
"""A longer one is an image, a scan or a cloud."""
_SKIPPED = frozenset(("header", "layout", "__msgtype__", "structure_needs_at_least_one_member"))
_SEQUENCES = (list, np.ndarray)


def _fields(message: Any) -> dict[str, Any]:
    return message if isinstance(message, dict) else getattr(message, "__dict__", {})


def parts(message: Any) -> Iterator[tuple[str, Any, int]]:
    """A name, a body and a stamp: the message's own, but a list of transforms has them for each pair of frames."""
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


def flatten(node: Any, name: str, into: dict[str, float]) -> None:
    """Arrays beside a list called `name` take its names, since a JointState may order its joints anew."""
    if isinstance(node, float | int):
        into[name] = node
    elif isinstance(node, _SEQUENCES):
        if len(node) <= LONGEST_ARRAY:
            for index, item in enumerate(node.tolist() if isinstance(node, np.ndarray) else node):
                flatten(item, f"{name}[{index}]", into)
    elif fields := _fields(node):
        labels = fields.get("name", fields.get("joint_names"))
        count = len(labels) if isinstance(labels, list) and len(set(map(str, labels))) == len(labels) else -1
        for key, child in fields.items():
            if type(child) is float:
                into[f"{name}/{key}"] = child
            elif key in _SKIPPED:
                continue
            elif labels and isinstance(child, _SEQUENCES) and len(child) == count:
                items = child.tolist() if isinstance(child, np.ndarray) else child
                for label, item in zip(labels, items, strict=True):
                    flatten(item, f"{name}/{key}/{label}", into)
            else:
                flatten(child, f"{name}/{key}", into)
