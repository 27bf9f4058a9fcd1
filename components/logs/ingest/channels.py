"""From names and patterns to a log's columns."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Protocol, TypeVar

from softgate.components.logs.readers.table import listing
from softgate.edge.errors import InputError

T = TypeVar("T")


class Named(Protocol):
    """A table or a log."""

    @property
    def name(self) -> str: ...

    @property
    def names(self) -> Sequence[str]: ...


class MissingChannelError(InputError):
    """A log lacks a channel, which another file of the same run may have."""


def match(pattern: str, names: Sequence[str]) -> list[str]:
    """The names that `pattern` selects, in their own order.

    A name such as `p[0]` selects itself. Case is ignored only if nothing matches with it, so that `p*` can
    mean pressures beside positions `P*`.
    """
    if pattern in names:
        return [pattern]
    folded = pattern.casefold()
    # Brackets in channel names are indices or units more often than character classes.
    for glob in (pattern.replace("[", "[[]"), pattern):
        if found := [name for name in names if fnmatchcase(name, glob)]:
            return found
    globs = folded, folded.replace("[", "[[]")
    return [name for name in names if any(fnmatchcase(name.casefold(), glob) for glob in globs)]


def select(table: Named, patterns: Sequence[str], role: str, reserved: Sequence[str]) -> list[str]:
    """The columns that any of the patterns selects, in file order, leaving out time and labels."""
    names = [name for name in dict.fromkeys(table.names) if name not in reserved]
    chosen: set[str] = set()
    for pattern in patterns:
        found = match(pattern, names)
        if not found:
            taken = match(pattern, reserved)
            cause = f"only the time, episode or label column {taken[0]!r}" if taken else "no column"
            key = role if role == "context" else f"{role}s"
            raise MissingChannelError(
                f"{table.name}: the {role} {pattern!r} matches {cause}. Its columns are "
                f"{listing(table.names)}. Correct the pattern (--{key}, or ingest.{key} in params.yaml), "
                "or leave this log out."
            )
        chosen.update(found)
    return [name for name in names if name in chosen]


def find(table: Named, name: str) -> str | None:
    """The one column called `name`, whatever its case."""
    found = [column for column in table.names if column.casefold() == name.casefold()]
    return name if name in found else found[0] if len(found) == 1 else None


def require(table: Named, name: str, role: str) -> str:
    if (found := find(table, name)) is None:
        raise InputError(
            f"{table.name}: the {role} column {name!r} is missing. Its columns are "
            f"{listing(table.names)}. Correct the name, or use a log that has this column."
        )
    return found


def by_channel(values: Mapping[str, T], channels: Sequence[str], setting: str) -> dict[str, list[T]]:
    """For each channel, the values of the patterns that match it."""
    result: dict[str, list[T]] = {channel: [] for channel in channels}
    for pattern, value in values.items():
        found = match(pattern, channels)
        if not found:
            raise InputError(
                f"params.yaml, {setting}: {pattern!r} matches none of {listing(channels)}. "
                "Correct the pattern, or remove it."
            )
        for channel in found:
            result[channel].append(value)
    return result
