"""What a column's name says of its role."""

import re

ARRIVAL = "arrival"
"""The column for the stamp that a terminal puts before each line."""
_UNIT_WORDS = {
    word: unit
    for unit, words in {
        "s": "s sec secs second seconds",
        "ms": "ms msec millis millisec millisecond milliseconds",
        "us": "us μs usec micros microsec microsecond microseconds",
        "min": "min mins minute minutes",
        "h": "h hr hrs hour hours",
        "ns": "ns nsec nsecs nanos nanosec nanosecond nanoseconds",
    }.items()
    for word in words.split()
}
_TIME_WORDS = {"t", "time", "times", "timestamp", "timestamps", "stamp", "datetime", "elapsed", "tout"}
_TIME_WORDS |= {ARRIVAL, "zeit", "temps", "tempo", "tiempo", "tijd"}
_QUALIFIERS = {"date", "unix", "epoch", "utc", "ros", "sim", "wall", "host", "rel", "relative", "local", "in"}
_COUNTER_WORDS = {"id", "idx", "index", "frame", "seq", "sequence", "sample", "step", "tick", "cycle"}
_COUNTER_WORDS |= {"counter", "count", "iteration", "iter", "number", "no", "n", "k", "i"}
_COMMAND_WORDS = {"u", "cmd", "command", "commands", "input", "inputs", "control", "ctrl", "action"}
_COMMAND_WORDS |= {"setpoint", "sp", "set", "ref", "reference", "target", "goal", "desired", "des"}
_COMMAND_WORDS |= {"pwm", "duty", "valve"}


def words(name: str) -> list[str]:
    """The words of a name in lower case, split at punctuation and at camelCase."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def time_unit_in(text: str) -> str | None:
    return next((_UNIT_WORDS[word] for word in words(text) if word in _UNIT_WORDS), None)


def is_time_name(name: str) -> bool:
    own = set(words(name))
    if own <= _UNIT_WORDS.keys():  # millis, but not s
        return any(len(word) > 2 and _UNIT_WORDS[word] not in ("min", "h") for word in own)
    return bool(own & _TIME_WORDS) and own <= _TIME_WORDS | _QUALIFIERS | _UNIT_WORDS.keys()


def is_counter_name(name: str) -> bool:
    return bool(own := set(words(name))) and own <= _COUNTER_WORDS


def is_command_name(name: str) -> bool:
    return any(word.rstrip("0123456789") in _COMMAND_WORDS for word in words(name))
