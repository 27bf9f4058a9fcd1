"""What a column's name says of its role."""

import re
from collections.abc import Sequence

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
_TIME_WORDS |= {ARRIVAL, "ts", "zeit", "temps", "tempo", "tiempo", "tijd", "uhrzeit", "heure", "hora"}
_QUALIFIERS = {"date", "unix", "epoch", "utc", "ros", "sim", "wall", "host", "rel", "relative", "local", "in"}
_QUALIFIERS |= {"string", "str", "iso", "header", "pc", "system"}
_COUNTER_WORDS = {"id", "idx", "index", "frame", "seq", "sequence", "sample", "step", "tick", "cycle"}
_COUNTER_WORDS |= {"counter", "count", "iteration", "iter", "number", "no", "n", "k", "i"}
_COMMAND_WORDS = {
    "u",
    "cmd",
    "command",
    "commands",
    "input",
    "inputs",
    "control",
    "ctrl",
    "action",
    "actions",
}
_COMMAND_WORDS |= {"setpoint", "sp", "set", "ref", "reference", "target", "goal", "desired", "des"}
_COMMAND_WORDS |= {"pwm", "duty", "valve"}
_TRIAL_WORDS = {
    "trial",
    "run",
    "episode",
    "experiment",
    "demo",
    "test",
    "rep",
    "repetition",
    "session",
    "traj",
}
_ANGLE_WORDS = {
    "yaw",
    "pitch",
    "roll",
    "heading",
    "azimuth",
    "bearing",
    "angle",
    "angles",
    "theta",
    "phi",
    "euler",
}
_ANGLE_WORDS |= {"rpy", "rot", "rotation", "orientation", "ang", "rad", "deg", "degrees", "radians"}
_RATE_WORDS = {
    "vel",
    "velocity",
    "rate",
    "speed",
    "acc",
    "accel",
    "acceleration",
    "dot",
    "gyro",
    "torque",
    "s",
    "sec",
}
_RATE_WORDS |= {"c", "f", "temp", "temperature", "error", "err", "std", "var", "covariance"}
_QUANTITY_WORDS = {
    "force",
    "torque",
    "wrench",
    "effort",
    "load",
    "current",
    "voltage",
    "volt",
    "volts",
    "v",
    "ma",
}
_QUANTITY_WORDS |= {
    "pressure",
    "bar",
    "pa",
    "kpa",
    "psi",
    "flow",
    "strain",
    "temp",
    "temperature",
    "pwm",
    "duty",
}
_QUANTITY_WORDS |= {
    "speed",
    "rpm",
    "vel",
    "velocity",
    "twist",
    "linear",
    "angular",
    "acc",
    "accel",
    "gyro",
    "mag",
}
_POINT_WORDS = {
    "pos",
    "position",
    "pose",
    "marker",
    "point",
    "xyz",
    "tip",
    "translation",
    "quat",
    "column",
    "data",
}
_LOGGER_WORDS = {"dt", "nanosec", "nsecs", "uptime", "seqno", "num", "packet", "done", "millis", "micros"}
_COMPONENTS = (
    re.compile(
        r"(?i)(?<![a-z])[wxyz](?![a-z])|[wxyz](?=[\d_ ]*(?:[(\[].*)?$)"
        r"|^[xyz](?=pos|tip|base)|(?:(?<=^p)|(?<=pos))[xyz](?![a-z])"
    ),
    re.compile(r"\d+"),
)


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
    by_pandas = re.fullmatch(r"__index_level_\d+__|Unnamed: 0", name)
    return bool(by_pandas) or (bool(own := set(words(name))) and own <= _COUNTER_WORDS)


def is_command_name(name: str) -> bool:
    return any(word.rstrip("0123456789") in _COMMAND_WORDS for word in words(name))


def stems(name: str) -> set[str]:
    """Its words, without the numbers at their ends."""
    return {word.rstrip("0123456789") for word in words(name)}


def is_angle_name(name: str) -> bool:
    """Of an angle, and not of its rate. The name may end in the column's unit."""
    return bool(stems(name) & _ANGLE_WORDS or "°" in name) and not stems(name) & _RATE_WORDS


def is_trial_name(name: str) -> bool:
    return bool((own := set(words(name))) & _TRIAL_WORDS) and own <= _TRIAL_WORDS | _COUNTER_WORDS | {
        "name",
        "num",
    }


def names_a_quantity(name: str) -> bool:
    """Whether a name, which may end in its unit, is of something that is neither a position nor an angle."""
    return bool(stems(name) & _QUANTITY_WORDS) or any(
        re.fullmatch("[afgmvw][xyz]", word) for word in stems(name)
    )


def names_a_length(name: str) -> bool:
    return bool(stems(name) & {"mm", "cm", "stroke", "length", "distance", "height", "translation"})


def is_bookkeeping_name(name: str) -> bool:
    """Whether it may be that of a clock, a stamp or a number that a logger gives its rows. `flex_index` may not be."""
    own = set(words(name.partition(" #")[0]))
    return bool(own & (_TIME_WORDS | _COUNTER_WORDS | _LOGGER_WORDS)) or is_counter_name(name)


def points(names: Sequence[str]) -> list[list[str]]:
    """Those of the `vectors` that may be the coordinates or the pose of a marker."""
    return [
        group
        for group in vectors(names)
        if len(group) <= 7 and not names_a_quantity(group[0]) and not is_command_name(group[0])
        if _COMPONENTS[0].search(group[0].partition(" #")[0])
        or (len(group) > 2 and stems(group[0]) & _POINT_WORDS)
    ]


def vectors(names: Sequence[str]) -> list[list[str]]:
    """The names that differ in one axis or index alone, such as tip.x, tip.y and tip.z, or q[0] and q[1]."""
    groups: dict[str, list[str]] = {}
    for name in names:
        stem, _, copy = name.partition(" #")
        for kind, pattern in enumerate(_COMPONENTS):
            if found := list(pattern.finditer(stem)):
                key = f"{kind} {stem[: found[-1].start()]}#{stem[found[-1].end() :]} {copy}"
                groups.setdefault(key, []).append(name)
                break
    return [group for group in groups.values() if group[1:]]
