"""Which topics belong to one camera, and what it is called. Drivers name them alike, though not the same."""

import re
from collections.abc import Collection

from softgate.components.scenes.importing.reading.pictures import Kind

_ROLE = re.compile(
    r"colou?r|rgb|depth(?:_registered|_to_\w+)?|aligned_depth_to_\w+|rgb_to_depth|infra\d?|ir|stereo|confidence"
    r"|(?:\w+_)?masks?(?:_\w+)?|image(?:_\w+)?|camera_info"
).fullmatch
_UNWANTED = re.compile(
    r"(?:^|[/_])(?:infra\d?|ir|confidence|disparity|rgb_to_depth|debug|\w*viz)(?:$|[/_])"
).search
_TRANSPORT = re.compile(r"/compressed(?:Depth)?$")


def base_of(topic: str) -> str:
    return _TRANSPORT.sub("", topic)


def kind_of(topic: str, encoding: str) -> Kind | None:
    """None for infrared and the like."""
    if "mask" in (own := topic.removeprefix(device_of(topic))):
        return None if "robot" in own or "depth" in own else "mask"
    if _UNWANTED(topic):
        return None
    if encoding in ("16UC1", "32FC1", "64FC1") or topic.endswith("/compressedDepth"):
        return "depth"
    if "depth" in own:  # else it is a picture of depth, for people
        return "depth" if encoding in ("mono16", "png") else None
    return "colour"


def device_of(topic: str) -> str:
    """Its namespace, up to the first word that says what the pictures are of."""
    words = base_of(topic).split("/")
    return "/".join(words[: next((k for k, word in enumerate(words) if _ROLE(word)), len(words) - 1)])


def is_rectified(topic: str) -> bool:
    return "rect" in re.split(r"[/_]", topic.removeprefix(device_of(topic)))


def short_names(devices: Collection[str]) -> dict[str, str]:
    """Without the words that all of them share."""
    words = {each: list(dict.fromkeys(re.findall(r"[\w.+-]+", each))) or ["camera"] for each in devices}
    shared = set.intersection(*map(set, words.values())) if words else set()
    names = {each: "_".join([w for w in own if w not in shared] or own[:1]) for each, own in words.items()}
    if len({name.casefold() for name in names.values()}) < len(names):
        return {each: f"{name}_{k}" for k, (each, name) in enumerate(sorted(names.items()), 1)}
    return names
