"""All that the node does, without ROS: messages go in, and decisions come out. Times are in nanoseconds."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from softgate.edge import Decision, Gate, InputError
from softgate_ros.channels import locate, read, topic_of
from softgate_ros.ticks import Aligner

WAIT_MS = 20.0
_LONGEST_WAIT_MS = 10_000.0
_SLOWEST_POLL_S = 0.02


class Quality(NamedTuple):
    """What a publisher offers, or a subscription asks for. Asking for more than is offered receives nothing."""

    reliable: bool = False
    latched: bool = False


class _Copy(NamedTuple):
    quality: Quality
    sent: int
    content: str


class Monitor:
    """Steps a gate on a robot's messages.

    Args:
        channels: The topic and field of each channel that is not named after them, as `x=/tip/pose/position/x`.
        wait_ms: How much longer to wait for a cycle's messages than the latest have lately needed. Raise it if
            `late_messages` grows. Each decision comes that much later.
    """

    def __init__(self, gate: Gate, channels: Iterable[str] = (), wait_ms: float = WAIT_MS) -> None:
        if not 0 <= wait_ms <= _LONGEST_WAIT_MS:
            raise InputError(f"wait_ms must be from 0 to {_LONGEST_WAIT_MS:.0f}, not {wait_ms}.")
        names = (*gate.sensors, *gate.commands, *gate.context)
        self.gate = gate
        self.poll_s = min(1 / gate.rate_hz, _SLOWEST_POLL_S)
        """The time between calls of `poll`."""
        self.decision: Decision | None = None
        """The latest."""
        self.unheard = dict(enumerate(locate(names, channels)))
        """By channel, the topic and field of each that no message has held yet."""
        self._paths: dict[str, dict[int, str]] = {}
        self._copies: dict[tuple[str, tuple[int, ...]], _Copy] = {}
        as_bag = all(name.startswith("/") for name in gate.commands)
        self._aligner = Aligner(len(gate.sensors), len(names), gate.rate_hz, round(wait_ms * 1e6), as_bag)

    @property
    def silent(self) -> bool:
        """Whether the messages have stopped or have yet to come, so that `decision` says nothing of the present."""
        return self._aligner.silent

    @property
    def late_messages(self) -> int:
        return self._aligner.late

    def choose_topics(self, topics: Iterable[str]) -> list[str]:
        """Of the topics that exist now or did before, those that hold a channel."""
        topics = {*topics, *self._paths}
        for channel, place in self.unheard.items():
            if topic := topic_of(place, topics):
                self._paths.setdefault(topic, {})[channel] = place.removeprefix(topic)
        return list(self._paths)

    def qualities(self, topic: str, offered: Iterable[Quality]) -> set[Quality]:
        """The subscriptions that a topic needs.

        The least demanding hears every publisher. But a command that is lost, or was latched before the node started,
        may never be sent again, so each is also taken with all that its publisher offers.
        """
        return {Quality(), *(offered if max(self._paths[topic]) >= len(self.gate.sensors) else ())}

    def hear(
        self, topic: str, message: Any, arrived: int, quality: Quality | None = None, sent: int = 0
    ) -> None:
        """`quality` is the subscription's, and `sent` the middleware's stamp from the publisher, or 0 if unknown."""
        for stamp, values in read(message, self._paths[topic]).items():
            if quality is not None and self._is_copy((topic, tuple(values)), quality, sent, (stamp, values)):
                continue
            for channel in values if self.unheard else ():
                self.unheard.pop(channel, None)
            self._aligner.hear(topic, values, stamp, arrived)

    def _is_copy(
        self, stream: tuple[str, tuple[int, ...]], quality: Quality, sent: int, content: object
    ) -> bool:
        """Whether another subscription has brought this message already, or a newer one."""
        own, last = _Copy(quality, sent, "" if sent else repr(content)), self._copies.get(stream)
        if last and last.quality != quality and own.sent <= last.sent and own.content == last.content:
            return True
        self._copies[stream] = own
        return False

    def poll(self, now: int) -> Iterator[tuple[int, Decision]]:
        """The time and the decision of each cycle that has become due."""
        for tick in self._aligner.poll(now):
            if tick.begins_episode:
                self.gate.reset()
            self.decision = self.gate.step(tick.sensors, tick.last_command)
            yield tick.time, self.decision
