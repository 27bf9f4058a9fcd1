"""Joining two copies of a workspace's records. No look is forgotten, and no row that was used is sealed again."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Any

from softgate.components.logs.split import ledger as split
from softgate.components.logs.split.ledger import DoubtedLog, Ledger, PlacedLog, Recorded
from softgate.components.scenes.capture.split import Places
from softgate.components.seal import looks
from softgate.components.seal.looks import Seal
from softgate.edge.json_file import JsonFormat

_JOURNAL = JsonFormat(1, "Restore it from version control.")
_MOST_USED_FIRST: tuple[Recorded | None, ...] = (
    "train",
    "calibration",
    None,
    "validation",
    "sealed",
    "reserve",
)
"""None is a guard gap."""


def join_looks(ours: Path, theirs: Path, joined: Path) -> None:
    """Every look of both, in order of time. A seal that either has retired is retired."""
    seals = []
    for pair in zip_longest(looks.read_seals(ours), looks.read_seals(theirs), fillvalue=Seal()):
        taken = sorted(_union(*(each.looks for each in pair)), key=lambda look: (look.at, look.digest))
        retired = min((each.retired for each in pair if each.retired), default=None)
        seals.append(Seal(looks=taken, retired=retired))
    looks.write_seals(joined, seals)


def join_journals(ours: Path, theirs: Path, joined: Path) -> None:
    """Every entry of both, in order of time."""
    sides = []
    for path in (ours, theirs):
        with _JOURNAL.reading(path) as content:
            sides.append([(datetime.fromisoformat(e["at"]), json.dumps(e)) for e in content["entries"]])
    entries = sorted(_union(*sides), key=lambda entry: entry[0])
    _JOURNAL.write(joined, {"entries": [json.loads(text) for _, text in entries]})


def join_splits(base: Path | None, ours: Path, theirs: Path, joined: Path) -> None:
    """`splits.json`, of a robot or of a scene."""
    with split.FORMAT.reading(ours) as content:
        is_scene = "sequences" in content
    if is_scene:
        join_places(Places.load(ours), Places.load(theirs)).save(joined)
        return
    first, second = filter(None, map(split.read_ledger, (ours, theirs)))
    split.write_ledger(join_ledgers(split.read_ledger(base) if base else None, first, second), joined)


def lacks_looks(ours: Path, theirs: Path) -> bool:
    """Whether `theirs` has a look or a retirement that `ours` lacks."""
    pairs = zip_longest(looks.read_seals(ours), looks.read_seals(theirs), fillvalue=Seal())
    return any(
        set(other.looks) - set(own.looks) or (other.retired and not own.retired) for own, other in pairs
    )


def lacks_places(ours: Path, theirs: Path) -> bool:
    """Whether the split `theirs` has a later seal than `ours`, or has placed something that `ours` has not."""
    sides = []
    for path in (ours, theirs):
        with split.FORMAT.reading(path) as content:
            logs = (*content.get("logs", ()), *content.get("degraded", ()))
            placed = {*content.get("sequences", ()), *(log["digest"] for log in logs)}
            sides.append((int(content.get("seal", 1)), placed))
    (own_seal, own), (other_seal, other) = sides
    return other_seal > own_seal or bool(other - own)


def join_places(ours: Places, theirs: Places) -> Places:
    earlier, later = sorted((ours, theirs), key=lambda each: each.seal)
    while earlier.seal < later.seal:
        earlier = earlier.rotated()
    places = dict(later.sequences)
    for digest, place in earlier.sequences.items():
        places[digest] = min(places.get(digest, place), place, key=lambda p: _MOST_USED_FIRST.index(p.part))
    return Places(seal=later.seal, sequences=places)


def join_ledgers(base: Ledger | None, ours: Ledger, theirs: Ledger) -> Ledger:
    """The side whose seal is older retires it too, so what it sealed there joins training."""
    latest = max(ours, theirs, key=lambda each: (each.seal, each.retired_s))
    sides = []
    for side in (ours, theirs):
        while side.seal < latest.seal:
            side = side.rotated(latest.retired_s)
        sides.append(side)
    logs = _join_logs(*(side.logs for side in sides))
    moved = [side for side in sides if side.reference and side.reference != (base and base.reference)]
    order, reference = list(logs), latest.reference
    if moved:
        # A new healthy reference is a range of the logs. Those that the other side added are from before it.
        ranges = [(side.logs, *side.reference) for side in moved if side.reference]
        within = [log.digest for own, start, stop in ranges for log in own[start:stop]]
        after = [log.digest for own, _, stop in ranges for log in own[stop:]]
        before = [digest for digest in logs if digest not in {*within, *after}]
        order = list(dict.fromkeys([*before, *within, *after]))
        reference = len(before), len(before) + len(set(within))
    return Ledger(
        method=(moved or sides)[0].method,
        logs=tuple(logs[digest] for digest in order),
        seal=latest.seal,
        retired_s=latest.retired_s,
        reference=reference,
        degraded=tuple(_join_logs(*(side.degraded for side in sides)).values()),
        doubted=_join_doubts(base.doubted if base else (), ours.doubted, theirs.doubted),
    )


def _join_logs(ours: Sequence[PlacedLog], theirs: Sequence[PlacedLog]) -> dict[str, PlacedLog]:
    logs = {log.digest: log for log in ours}
    for log in theirs:
        own = logs.get(log.digest, log)
        logs[log.digest] = own if own.spans == log.spans else _most_used(own, log)
    return logs


def _most_used(ours: PlacedLog, theirs: PlacedLog) -> PlacedLog:
    """Of one log that was placed twice. A row stays unseen only if it is so in both, which keeps both sides' gaps."""
    edges = sorted({edge for log in (ours, theirs) for start, stop, _ in log.spans for edge in (start, stop)})
    spans: list[tuple[int, int, Recorded]] = []
    for start, stop in pairwise(edges):
        both = (next((at for a, b, at in log.spans if a <= start < b), None) for log in (ours, theirs))
        if place := min(both, key=_MOST_USED_FIRST.index):
            follows = spans and spans[-1][1:] == (start, place)
            spans.append((spans.pop()[0] if follows else start, stop, place))
    return ours.model_copy(update={"spans": tuple(spans)})


def _join_doubts(
    base: Sequence[DoubtedLog], ours: Sequence[DoubtedLog], theirs: Sequence[DoubtedLog]
) -> tuple[DoubtedLog, ...]:
    """A new answer stands. Of two, the one that keeps the log out of training does."""

    def weight(log: DoubtedLog) -> tuple[bool, bool, bool]:
        return log.answer is not None, log not in base, log.answer != "healthy"

    doubts: dict[str, DoubtedLog] = {}
    for log in (*ours, *theirs):
        doubts[log.digest] = max(doubts.get(log.digest, log), log, key=weight)
    return tuple(doubts.values())


def _union(ours: Iterable[Any], theirs: Iterable[Any]) -> list[Any]:
    """Each item as often as the side with more of it has it."""
    return list((Counter(ours) | Counter(theirs)).elements())
