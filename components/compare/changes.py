"""How each gate was built, and what changed from the first to the second."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from softgate.components.compare.pair import Pair
from softgate.components.logs.folders import natural_order
from softgate.components.logs.split.ledger import Ledger

Hashes = Mapping[str, str]
"""By the path of a file, or of a folder that is hashed whole."""


@dataclass(frozen=True)
class Build:
    """What a gate was built from. Whatever is None is not on record."""

    logs: Hashes | None = None
    """The files in `data/`, by their paths from the workspace's root."""
    ledger: Ledger | None = None
    settings: Mapping[str, Any] | None = None
    """By dotted key."""
    code: Hashes | None = None
    commit: str | None = None
    uncommitted: bool = False
    """Whether the workspace differed from that commit."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class FileChanges:
    added: list[str]
    removed: list[str]
    changed: list[str]
    renamed: list[Pair[str]] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)
    """Folders that one record hashes whole and the other file by file."""


@dataclass(frozen=True)
class SettingChange:
    key: str
    values: Pair[Any]
    written: Pair[bool]
    """A key that is left out takes the default of its day."""


def changes_in_logs(builds: Pair[Build]) -> FileChanges | None:
    """By the files in `data/`, or else by the splits, which never forget a log."""
    old, new = (each.logs for each in builds)
    if old is None or new is None:
        if builds.a.ledger is None or builds.b.ledger is None:
            return None
        old, new = _placed(builds.a.ledger), _placed(builds.b.ledger)
    added, removed, renamed = _only_in(new, old), [], []
    arrivals = {new[name]: name for name in reversed(added)}
    for name in _only_in(old, new):
        if now := arrivals.pop(old[name], None):
            renamed.append(Pair(name, now))
        else:
            removed.append(name)
    moved = {each.b for each in renamed}
    return FileChanges([name for name in added if name not in moved], removed, _changed(old, new), renamed)


def changes_in_code(builds: Pair[Build]) -> FileChanges | None:
    old, new = (each.code for each in builds)
    if old is None or new is None:
        return None
    undecided: set[str] = set()

    def alone(own: Hashes, other: Hashes) -> list[str]:
        found = []
        for path in _only_in(own, other):
            folders = {min(path, each, key=len) for each in other if _nested(path, each)}
            undecided.update(each for each in folders if not (each in old and each in new))
            found += [] if folders else [path]
        return found

    added, removed = alone(new, old), alone(old, new)
    return FileChanges(added, removed, _changed(old, new), undecided=sorted(undecided))


def changes_in_settings(builds: Pair[Build]) -> list[SettingChange] | None:
    old, new = (each.settings for each in builds)
    if old is None or new is None:
        return None
    return [
        SettingChange(key, Pair(old.get(key), new.get(key)), Pair(key in old, key in new))
        for key in {**new, **old}
        if (key in old, old.get(key)) != (key in new, new.get(key))
    ]


def _placed(ledger: Ledger) -> Hashes:
    return {log.name: log.digest for log in (*ledger.logs, *ledger.degraded)}


def _only_in(own: Hashes, other: Hashes) -> list[str]:
    return sorted(own.keys() - other.keys(), key=natural_order)


def _changed(old: Hashes, new: Hashes) -> list[str]:
    return sorted((name for name in old.keys() & new.keys() if old[name] != new[name]), key=natural_order)


def _nested(one: str, other: str) -> bool:
    return one.startswith(f"{other}/") or other.startswith(f"{one}/")
