"""What a label may call a kind of wear: a built-in one, or one of the user's own."""

import re

from softgate.components.wear_kinds import KINDS
from softgate.edge.faults import SENSOR_FAULT, SETUP_CHANGED

HEALTHY_WORDS = frozenset({"", "0", "-", "healthy", "ok", "normal", "none", "nan", "na", "n/a", "null"})
_NO_WEAR = HEALTHY_WORDS | {"good", "fine", "okay", "nominal", "no fault", "no wear", "false"}
_GATES_OWN = (SENSOR_FAULT, SETUP_CHANGED, "unknown")
_LONGEST = 40
_ENDINGS = ("ed", "ing", "age")
# One letter from a built-in kind, but words for other troubles.
_NO_TYPOS = {"lead", "leaf", "lean", "leap", "decay", "fraction", "backwash"}


def spelling(name: str) -> str:
    """The same for `Valve late`, `valve_late` and `valve-late`."""
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", " ", name.strip()).casefold()


def checked_kind(typed: str) -> str:
    """The kind in lower case, with single spaces. Raises ValueError if it is reserved, or plainly a typo."""
    kind = " ".join(typed.split()).lower()
    if kind in KINDS:
        return kind
    plain = spelling(kind)
    if plain in _NO_WEAR:
        raise ValueError(
            f"{typed!r} means that nothing is worn, so it is not a kind of wear. A healthy log needs no label, "
            "and a healthy code is null"
        )
    if plain in map(spelling, _GATES_OWN):
        raise ValueError(f"{typed!r} is the gate's own word for an alarm that names no wear. Choose another")
    if len(kind) > _LONGEST or not (kind.isprintable() and kind[0].isalnum() and any(map(str.isalpha, kind))):
        raise ValueError(
            f"{typed[: 2 * _LONGEST]!r} cannot name a kind of wear. Use a word or a few, of up to {_LONGEST} "
            'characters, such as "valve late"'
        )
    if (both := re.fullmatch(r"(\w+) in (.+)", kind)) and both[1] in KINDS:
        raise ValueError(
            f"{typed!r} is a kind and a part. Give {both[1]} as the kind, and the part by itself"
        )
    if meant := _meant(plain):
        raise ValueError(
            f"{typed!r} is not a kind of wear. Did you mean {meant}? The built-in kinds are {', '.join(KINDS)}; "
            "a kind of your own needs a name that is less like them"
        )
    if _one_typo(plain, "healthy"):
        raise ValueError(f"{typed!r} is not a kind of wear. If it means healthy, the log needs no label")
    return kind


def _meant(plain: str) -> str | None:
    """The built-in kind of which this is a typo. The first letter must match: `weak` and `relay` are not typos."""
    close = (
        kind
        for kind in KINDS
        if plain[0] == kind[0] and (_one_typo(plain, kind) or plain in (kind + each for each in _ENDINGS))
    )
    return None if plain in _NO_TYPOS else next(close, None)


def _one_typo(typed: str, word: str) -> bool:
    """Whether they differ by one letter that is wrong, missing, added, or swapped with the next."""
    same = next(
        (i for i, (a, b) in enumerate(zip(typed, word, strict=False)) if a != b), min(len(typed), len(word))
    )
    a, b = typed[same:], word[same:]
    return a[1:] in (b[1:], b) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])
