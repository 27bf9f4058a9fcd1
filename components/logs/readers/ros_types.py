"""A decoder for each ROS message type, with no ROS installed."""

import json
import re
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

Decode = Callable[[bytes], Any]

_is_no_signal = re.compile(
    r"(?:rcl_interfaces|rosgraph_msgs|rosbag2_interfaces|diagnostic_msgs|visualization_msgs)/.*"
    r"|sensor_msgs/(?:msg/)?(?:Image|CompressedImage|CameraInfo|PointCloud2?)"
).fullmatch


class Undecodable(ValueError):
    """The message says why, and what to do."""


class MessageType(NamedTuple):
    name: str
    encoding: str
    """Of the messages: cdr, ros1 or json."""
    definition: str = ""


@cache
def decoder(kind: MessageType) -> Decode | None:
    """None for logs, images and the like, which hold no channels."""
    if _is_no_signal(kind.name):
        return None
    if kind.encoding == "json":
        return json.loads
    if kind.encoding not in ("cdr", "ros1"):
        raise Undecodable(f"is encoded as {kind.encoding or 'unknown'}: export it as CSV")
    from rosbags.typesys import TypesysError

    package, _, short = kind.name.partition("/")
    name = kind.name if "/" in short else f"{package}/msg/{short}"
    defined = bool(kind.definition.strip())
    try:
        store = _defined(name, kind.definition) if defined else _standard()
        store.get_msgdef(name)
    except (TypesysError, KeyError, SyntaxError):
        cause = "whose definition in the file is incomplete" if defined else "which the file does not define"
        remedy = (
            "convert it to MCAP with `ros2 bag convert`" if kind.encoding == "cdr" else "export it as CSV"
        )
        raise Undecodable(
            f"has the type {kind.name}, {cause}: {remedy} where that type is installed"
        ) from None
    return partial(store.deserialize_cdr if kind.encoding == "cdr" else store.deserialize_ros1, typename=name)


@cache
def _standard() -> "Typestore":
    """Bags hold their own definitions from Iron on, so one that lacks them is Humble's or older."""
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS2_HUMBLE)


def _defined(name: str, definition: str) -> "Typestore":
    """A store for each type, since two topics may define one name differently."""
    from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

    types: dict[str, Any] = {}
    if re.search(r"(?m)^\s*module \w+ *\{", definition):
        for part in re.split(r"(?m)^={80}\nIDL: .*\n", definition):
            types |= get_types_from_idl(part) if part.strip() else {}
    else:
        types |= get_types_from_msg(definition, name)
    store = get_typestore(Stores.EMPTY)
    store.register(
        {key: own for key, own in _standard().fielddefs.items() if key.startswith("builtin")} | types
    )
    return store
