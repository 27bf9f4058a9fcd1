"""Finding a gate's channels in live messages, under the names that Softgate gives them in a bag."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from softgate.edge import InputError

_STEP = re.compile(r"/(\w+)((?:\[\d+\])*)(.*)")
_is_identifier = re.compile(
    r"ns|id|name|child_frame_id|(?:marker|tag|fiducial|body|rigid_body|subject|sensor|motor|joint)_(?:id|name)"
).fullmatch


def locate(names: Sequence[str], aliases: Iterable[str]) -> list[str]:
    """Each channel's topic and field. An alias is written as `x=/tip/pose/position/x`."""
    places = dict(zip(names, names, strict=True))
    for alias in filter(None, aliases):
        name, _, place = alias.rpartition("=")
        if name not in places:
            raise InputError(
                f"The parameter channels has {alias!r}. Write NAME=/topic/field, where NAME is one of "
                f"{', '.join(names)}."
            )
        places[name] = place
    if unmapped := [name for name, place in places.items() if not place.startswith("/")]:
        raise InputError(
            f"No topic is known for {', '.join(unmapped)}. Name each in the parameter channels, as in "
            f"-p \"channels:=['{unmapped[0]}=/topic/field']\"."
        )
    return list(places.values())


def topic_of(place: str, topics: Iterable[str]) -> str | None:
    """The longest topic that the place begins with."""
    return max((topic for topic in topics if place.startswith(f"{topic}/")), key=len, default=None)


def read(message: Any, paths: Mapping[int, str]) -> dict[int, dict[int, float]]:
    """By stamp, the values of the channels whose path, such as `/pose/position/x` or `/data[0]`, is in the message.

    A stamp is in nanoseconds, or 0 if there is none. Each of a list of transforms has its own.
    """
    found: dict[int, dict[int, float]] = {}
    parts = [("", message, _stamp_of(message))]
    for each in getattr(message, "transforms", ()):
        if hasattr(each, "child_frame_id"):
            frames = f"/{each.header.frame_id.strip('/')}/{each.child_frame_id.strip('/')}"
            parts.append((frames, each.transform, _stamp_of(each)))
    for prefix, body, stamp in parts:
        for channel, path in paths.items():
            if path.startswith(prefix):
                try:
                    value = _follow(body, path[len(prefix) :], ())
                except (AttributeError, LookupError, TypeError, ValueError):
                    continue
                found.setdefault(stamp, {})[channel] = value
    return found


def _stamp_of(message: Any) -> int:
    stamp = getattr(getattr(message, "header", None), "stamp", None)
    return 0 if stamp is None else stamp.sec * 10**9 + stamp.nanosec


@lru_cache(maxsize=65_536)
def _first_step(path: str) -> tuple[str, tuple[int, ...], str]:
    if not (step := _STEP.fullmatch(path)):
        raise LookupError(path)
    return step[1], tuple(map(int, re.findall(r"\d+", step[2]))), step[3]


def _follow(node: Any, path: str, joints: Sequence[str]) -> float:
    """`joints` name the items of the arrays further down, as in a JointState or a trajectory's points."""
    if not path:
        return float(node)
    field, indices, rest = _first_step(path)
    child, listed = getattr(node, field), getattr(node, "name", getattr(node, "joint_names", None))
    joints = listed if isinstance(listed, list) else joints
    for index in indices:
        child = child[index]
    if not indices and hasattr(child, "__len__"):
        labels = list(joints) if len(joints) == len(child) else [_label_of(each) for each in child]
        label = max((each for each in labels if f"{rest}/".startswith(f"/{each}/")), key=len)
        child, rest = child[labels.index(label)], rest[len(label) + 1 :]
    return _follow(child, rest, joints)


def _label_of(item: Any) -> str:
    """The id or the name of a marker or the like."""
    fields = getattr(item, "get_fields_and_field_types", lambda: vars(item))()
    values = (getattr(item, field) for field in fields if _is_identifier(field))
    alone = (
        each[0] if not isinstance(each, str) and hasattr(each, "__len__") and len(each) == 1 else each
        for each in values
    )
    return "/".join(filter(None, map(str, alone)))
