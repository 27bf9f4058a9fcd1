"""Finding a gate's channels in live messages, under the names that Softgate gives them in a bag."""

import math
import re
from collections.abc import Iterable
from typing import Any

_INDEXED = re.compile(r"(\w+)((?:\[\d+\])*)(.*)")


def topic_of(channel: str, topics: Iterable[str]) -> str | None:
    """The longest topic that the channel's name begins with."""
    return max((topic for topic in topics if channel.startswith(f"{topic}/")), key=len, default=None)


def value_in(message: Any, path: str) -> float:
    """The number at a path such as `/pose/position/x` or `/data[0]`; NaN if this message has none."""
    try:
        for each in getattr(message, "transforms", ()):
            frames = f"/{each.header.frame_id.strip('/')}/{each.child_frame_id.strip('/')}/"
            if path.startswith(frames) and hasattr(each.transform, path[len(frames) :].partition("/")[0]):
                return _follow(each.transform, path[len(frames) - 1 :])
        return _follow(message, path)
    except (AttributeError, LookupError, TypeError, ValueError):
        return math.nan


def _follow(node: Any, path: str) -> float:
    if not path:
        return float(node)
    if not (step := _INDEXED.fullmatch(path[1:])):
        return math.nan
    field, indices, rest = step.groups()
    child = getattr(node, field)
    for index in re.findall(r"\d+", indices):
        child = child[int(index)]
    if not indices and hasattr(child, "__len__"):  # a JointState's arrays go by the joints' names
        labels = list(getattr(node, "name", None) or node.joint_names)
        label = max((each for each in labels if f"{rest}/".startswith(f"/{each}/")), key=len)
        child, rest = child[labels.index(label)], rest[len(label) + 1 :]
    return _follow(child, rest)
