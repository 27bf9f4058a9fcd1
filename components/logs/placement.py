"""Gives every row of every log its part of the split, once."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.balancing import UNUSED, Sizes, share_out
from softgate.components.logs.episodes import Corpus, Episode, Origin
from softgate.components.logs.ledger import PARTS, Ledger, Method, PlacedLog, read_ledger, write_ledger
from softgate.components.logs.settings import SplitSettings
from softgate.edge.errors import InputError

# One tick shows no motion.
_SHORTEST_EPISODE = 2


@dataclass(frozen=True)
class Placement:
    ledger: Ledger
    """What was recorded before, followed by the new logs."""
    new_runs: int
    parts: dict[str, Corpus]
    repeated_s: float
    """Time that occurs more than once among the logs, and is used once."""


def record_placement(corpus: Corpus, settings: SplitSettings, ledger: Path) -> int:
    """Add the logs that the ledger lacks, and return the number of their runs. Nothing recorded moves."""
    placement = place(corpus, settings, read_ledger(ledger))
    if placement.new_runs:
        write_ledger(placement.ledger, ledger)
    return placement.new_runs


def place(corpus: Corpus, settings: SplitSettings, ledger: Ledger | None) -> Placement:
    """Split `corpus` as `ledger` says, and logs that it lacks as `record_placement` would record them."""
    recorded = ledger.logs if ledger else ()
    rows, sizes = _Rows(corpus, recorded), Sizes.of(settings, corpus.rate_hz)
    runs = {digest: rows.own_runs(digest, sizes.guard) for digest in rows.logs}
    _require_enough(corpus, [run for own in runs.values() for run in own], sizes)

    for log in recorded:
        if log.digest in rows.logs:
            for start, stop, part in log.spans:
                rows.parts[rows.of(log.digest)][start:stop] = PARTS.index(part)
    new = sorted(rows.logs.keys() - {log.digest for log in recorded})
    if ledger is None:
        first_runs = [run for digest in new for run in runs[digest]]
        method, parts = share_out(first_runs, corpus.rate_hz, settings)
        rows.assign(first_runs, parts)
    else:
        method = ledger.method
        for digest in new:
            rows.assign(runs[digest], _place_later(runs[digest], method, corpus.rate_hz, settings))

    # A copy is recorded in its original's place, so deleting the original later leaks nothing.
    inherited = rows.parts[rows.original]
    added = [_entry(rows.logs[digest], inherited[rows.of(digest)]) for digest in rows.logs if digest in new]
    repeated = sum(len(run) for run in corpus.episodes) - sum(
        len(run) for own in runs.values() for run in own
    )
    return Placement(
        ledger=Ledger(method=method, logs=(*recorded, *added)),
        new_runs=sum(len(rows.logs[digest]) for digest in new),
        parts=_gather(corpus, [run for digest in sorted(runs) for run in runs[digest]], rows),
        repeated_s=repeated / corpus.rate_hz,
    )


class _Rows:
    """The data rows of all distinct logs, end to end: recorded logs first, then new ones, longest first."""

    def __init__(self, corpus: Corpus, recorded: tuple[PlacedLog, ...]) -> None:
        logs: dict[str, dict[int, Episode]] = {}
        for episode in corpus.episodes:
            logs.setdefault(_origin(episode).digest, {}).setdefault(_origin(episode).start, episode)
        lengths = {digest: max(_origin(e).stop for e in log.values()) for digest, log in logs.items()}
        rank = {log.digest: index for index, log in enumerate(recorded)}
        order = sorted(logs, key=lambda digest: (rank.get(digest, math.inf), -lengths[digest], digest))
        firsts = np.cumsum([0, *(lengths[digest] for digest in order)]).tolist()
        self._slices = {digest: slice(*ends) for digest, ends in zip(order, pairwise(firsts), strict=True)}

        self.logs = {digest: list(logs[digest].values()) for digest in order}
        self.parts = np.full(firsts[-1], UNUSED, np.int8)
        self.original = np.arange(firsts[-1])
        """For each row, the first row that holds the same data."""
        pairs = [
            (
                self.original[self.of(overlap.digest)][overlap.start :][: overlap.rows],
                self.original[self.of(overlap.other_digest)][overlap.other_start :][: overlap.rows],
            )
            for overlap in corpus.overlaps
            if {overlap.digest, overlap.other_digest} <= logs.keys()
        ]
        while unsettled := [(one, other) for one, other in pairs if not np.array_equal(one, other)]:
            for one, other in unsettled:
                one[:] = other[:] = np.minimum(one, other)

    def of(self, digest: str) -> slice:
        return self._slices[digest]

    def at_ticks(self, episode: Episode) -> NDArray[np.int64]:
        origin = _origin(episode)
        return self.of(origin.digest).start + origin.rows

    def own_runs(self, digest: str, guard: int) -> list[Episode]:
        """A log's runs, less what repeats earlier data and a guard gap beside that."""
        runs = []
        for episode in self.logs[digest]:
            rows = self.at_ticks(episode)
            for start, stop, own in _stretches(self.original[rows] == rows):
                start, stop = start + guard * (start > 0), stop - guard * (stop < len(episode))
                if own and stop > start:
                    runs.append(episode.cut(start, stop))
        return runs

    def assign(self, runs: list[Episode], parts: list[NDArray[np.int8]]) -> None:
        for run, ticks in zip(runs, parts, strict=True):
            origin = _origin(run)
            # Rows that no tick uses at this rate go with the tick before them.
            tick = np.searchsorted(origin.rows, np.arange(origin.start, origin.stop), side="right") - 1
            self.parts[self.of(origin.digest)][origin.start : origin.stop] = ticks[np.maximum(tick, 0)]


def _origin(episode: Episode) -> Origin:
    if episode.origin is None:
        raise ValueError(f"{episode.source} has no origin: only episodes from ingest_logs can be placed")
    return episode.origin


def _stretches(values: NDArray) -> Iterator[tuple[int, int, int]]:
    """(start, stop, value) for each stretch of equal values."""
    cuts = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)]
    return ((start, stop, int(values[start])) for start, stop in pairwise(cuts))


def _require_enough(corpus: Corpus, runs: list[Episode], sizes: Sizes) -> None:
    usable = sum(len(run) for run in runs if len(run) >= _SHORTEST_EPISODE)
    if usable >= sizes.needed:
        return
    names = list(dict.fromkeys(episode.source for episode in corpus.episodes)) or ["The logs"]
    logs = names[0] + (f" and {len(names) - 1} more" if names[1:] else "")
    counted = ", leaving out copies and episodes of one row" if usable < corpus.ticks else ""
    raise InputError(
        f"{logs}: too little data. There are {usable} rows at {corpus.rate_hz:g} Hz "
        f"({usable / corpus.rate_hz:.1f} s){counted}; training, calibration, validation and the seal need "
        f"at least {sizes.needed} ({sizes.needed / corpus.rate_hz:.0f} s). Record more, or add logs."
    )


def _place_later(
    runs: list[Episode], method: Method, rate_hz: float, settings: SplitSettings
) -> list[NDArray[np.int8]]:
    """Place one log's runs without regard to any other log."""
    sizes, total = Sizes.of(settings, rate_hz), sum(map(len, runs))
    if method == "blocks" and total >= sizes.needed and total * sizes.shares.min() >= sizes.block:
        return share_out(runs, rate_hz, settings)[1]
    parts = []
    for run in runs:
        key = f"{settings.seed} {_origin(run).digest} {_origin(run).start}"
        draw = int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48
        parts.append(np.full(len(run), np.searchsorted(np.cumsum(sizes.shares)[:-1], draw), np.int8))
    return parts


def _entry(episodes: list[Episode], parts: NDArray[np.int8]) -> PlacedLog:
    spans = tuple((start, stop, PARTS[part]) for start, stop, part in _stretches(parts) if part != UNUSED)
    return PlacedLog(digest=_origin(episodes[0]).digest, name=episodes[0].source, spans=spans)


def _gather(corpus: Corpus, runs: list[Episode], rows: _Rows) -> dict[str, Corpus]:
    episodes: dict[str, list[Episode]] = {part: [] for part in PARTS}
    for run in runs:
        for start, stop, part in _stretches(rows.parts[rows.at_ticks(run)]):
            if part != UNUSED and stop - start >= _SHORTEST_EPISODE:
                episodes[PARTS[part]].append(run.cut(start, stop))
    if empty := [part for part in PARTS if not episodes[part]]:
        raise InputError(
            f"splits.json leaves no data for {' or '.join(empty)}: the logs that were placed there are gone "
            "or have been edited. Restore them or add more logs. Deleting splits.json splits all logs anew, "
            "sealed ones included."
        )
    return {part: replace(corpus, episodes=tuple(episodes[part]), overlaps=(), notes=()) for part in PARTS}
