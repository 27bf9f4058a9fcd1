"""From ROS messages to a table for each topic, with no ROS installed. The three bag formats share it."""

import json
import re
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.readers.files import ZSTD, LogFile, check_shape, unpacking
from softgate.components.logs.readers.table import Contents, Stamps, Table, listing

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore


_SAME_CLOCK_NS = 1_000_000_000
_MOST_REPEATED = 0.5

LONGEST_ARRAY = 256
"""A longer one is an image, a scan or a cloud."""
_SKIPPED = frozenset(("header", "layout", "__msgtype__", "structure_needs_at_least_one_member"))
_SEQUENCES = (list, np.ndarray)

Decode = Callable[[bytes], Any]

_is_no_signal = re.compile(
    r"(?:rcl_interfaces|rosgraph_msgs|rosbag2_interfaces|diagnostic_msgs|visualization_msgs)/.*"
    r"|sensor_msgs/(?:msg/)?(?:Image|CompressedImage|CameraInfo|PointCloud2?)"
).fullmatch


class Arrivals(NamedTuple):
    """One topic's messages in order of arrival. Times are (messages,) nanoseconds."""

    topic: str
    arrived: NDArray[np.int64]
    stamped: NDArray[np.int64]
    """0 where there is no stamp."""

    @property
    def trusted(self) -> bool:
        steps = np.diff(self.stamped)
        usable = self.stamped.all() and np.all(steps > -_SAME_CLOCK_NS)
        return bool(usable and np.sum(steps == 0) <= _MOST_REPEATED * len(steps))

    @property
    def lateness(self) -> NDArray[np.int64]:
        return self.arrived - self.stamped


def choose_stamps(topics: Sequence[Arrivals], alone: bool = False) -> tuple[list[Stamps], list[str]]:
    """Put every topic on one clock: its header's stamps where those can be trusted, and else its arrival times.

    Returns the stamps, and notes. A topic that is `alone` in its file is put on the recorder's clock, so that it can be
    joined with other files.
    """
    leader = max((each for each in topics if each.trusted), key=lambda each: len(each.arrived), default=None)
    foreign = not alone and leader is not None and abs(np.median(leader.lateness)) > _SAME_CLOCK_NS
    chosen, notes = [], []
    for topic in topics:
        arrived = topic.arrived
        if foreign and leader:  # simulated time, which need not keep pace with the recorder's
            first, late = leader.arrived[0], leader.lateness
            drift = np.interp(arrived - first, leader.arrived - first, late - late[0])
            arrived = arrived - late[0] - drift.astype(np.int64)
        if not topic.trusted:
            if topic.stamped.any():
                notes.append(
                    f"the stamps of {topic.topic} are unset or do not advance, so arrival times are used"
                )
            chosen.append(Stamps.of_nanoseconds("arrival time", arrived))
            continue
        offset = int(np.median(arrived - topic.stamped))
        if abs(offset) <= _SAME_CLOCK_NS:
            offset = 0
        elif len(arrived) > 1:
            notes.append(
                f"the stamps of {topic.topic} are on a clock of their own, and are shifted to match the rest"
            )
        chosen.append(Stamps.of_nanoseconds("header.stamp", topic.stamped + offset))
    return chosen, notes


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


def flatten(node: Any, name: str, into: dict[str, float]) -> None:
    """Collect a message's numbers under names such as `/pose/position/x`.

    Arrays beside a list called `name` take its names, since a JointState may reorder its joints.
    """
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
    try:
        store = _defined(name, kind.definition) if kind.definition.strip() else _standard()
        store.get_msgdef(name)
    except (TypesysError, KeyError, SyntaxError):
        raise Undecodable(
            f"has the type {kind.name}, which the file does not define: convert it to MCAP with `ros2 bag convert` "
            "where that type is installed"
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


@dataclass
class _Stream:
    arrived: array = field(default_factory=lambda: array("q"))
    stamped: array = field(default_factory=lambda: array("q"))
    forms: dict[tuple[str, ...], tuple[array, array]] = field(default_factory=dict)
    """For each set of names that its messages have had: their rows, and their values."""

    def add(self, arrived: int, stamped: int, values: dict[str, float]) -> None:
        if (form := self.forms.get(names := tuple(values))) is None:
            form = self.forms[names] = array("q"), array("d")
        form[0].append(len(self.arrived))
        form[1].extend(values.values())
        self.arrived.append(arrived)
        self.stamped.append(stamped)

    def columns(self, log: str) -> dict[str, NDArray[np.float64]]:
        names = dict.fromkeys(name for form in self.forms for name in form)
        check_shape(log, len(self.arrived), len(names))
        columns = {name: np.full(len(self.arrived), np.nan) for name in names}
        for form, (rows, values) in self.forms.items():
            for name, column in zip(form, np.reshape(values, (len(rows), -1)).T, strict=True):
                columns[name][rows] = column
        return columns


def _place(topic: str, row: int) -> str:
    return f"{topic}, message {row + 1}"


class Topics:
    """Gathers a bag's messages into a table for each topic."""

    def __init__(self, file: LogFile) -> None:
        self._file, self._streams = file, dict[str, _Stream]()
        self._unread: dict[str, str] = {}
        self._messages: Counter[str] = Counter()
        self._damaged: Counter[str] = Counter()
        self._values = 0

    def wanted(self, topics: Collection[str]) -> set[str]:
        """The topics that a pattern could match. If one matches none, all are read, for the error to list."""
        starts = [re.split(r"[*?\[]", pattern)[0].casefold() for pattern in self._file.patterns]
        each = [{t for t in topics if t.casefold()[: len(s)] == s[: len(t)]} for s in starts]
        return set[str]().union(*each) if each and all(each) else set(topics)

    def decoder(self, topic: str, kind: MessageType) -> Decode | None:
        try:
            return decoder(kind)
        except Undecodable as cause:
            self._unread[topic] = f"{topic} is left out, since it {cause}"
            return None

    def add(self, topic: str, decode: Decode | None, arrived: int, data: bytes) -> None:
        self._messages[topic] += 1
        if decode is None:
            return
        if data.startswith(ZSTD):  # rosbag2 can compress each message
            data = self._file.allowance.chunk(unpacking("zstd", data))
        try:
            message = decode(data)
        except Exception:  # generated decoders fail in any way on bytes that do not fit
            self._damaged[topic] += 1
            return
        for suffix, body, stamp in parts(message):
            values: dict[str, float] = {}
            flatten(body, topic + suffix, values)
            if values:
                if (stream := self._streams.get(topic + suffix)) is None:
                    stream = self._streams[topic + suffix] = _Stream()
                stream.add(arrived, stamp, values)
                self._values += len(values)
                check_shape(self._file.name, self._values // len(values), len(values))

    def contents(self, *notes: str) -> Contents:
        if not self._messages:
            return Contents([], [*notes, "it holds no messages"])
        streams = dict(sorted(self._streams.items()))
        orders = {name: np.argsort(each.arrived, kind="stable") for name, each in streams.items()}
        stamps, on_time = choose_stamps(
            [
                Arrivals(name, np.asarray(each.arrived)[orders[name]], np.asarray(each.stamped)[orders[name]])
                for name, each in streams.items()
            ]
        )
        tables = [
            Table.of(
                self._file,
                {key: column[orders[name]] for key, column in each.columns(self._file.name).items()},
                title=name,
                stamps=own,
                locate=partial(_place, name),
            )
            for (name, each), own in zip(streams.items(), stamps, strict=True)
        ]
        return Contents(tables, [*notes, *on_time, *self._left_out()])

    def _left_out(self) -> list[str]:
        notes = [note for topic, note in self._unread.items() if topic in self._messages]
        notes += (
            f"messages of {t} that cannot be decoded and are left out: {n}" for t, n in self._damaged.items()
        )
        silent = [
            topic
            for topic in sorted(self._messages.keys() - self._unread.keys() - self._damaged.keys())
            if not any(name == topic or name.startswith(f"{topic}/") for name in self._streams)
        ]
        return notes + [f"topics of text, logs or images are left out: {listing(silent)}"] * bool(silent)
