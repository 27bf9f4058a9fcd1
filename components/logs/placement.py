"""Gives every row of every log its part of the split, once."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.balancing import TRAIN, UNUSED, Sizes, share_out
from softgate.components.logs.episodes import Corpus, Episode, Origin
from softgate.components.logs.ledger import (
    PARTS,
    PLACES,
    Ledger,
    Method,
    PlacedLog,
    read_ledger,
    write_ledger,
)
from softgate.components.logs.settings import SplitSettings
from softgate.components.logs.stock import SealStock
from softgate.edge.errors import InputError

# One tick shows no motion.
_SHORTEST_EPISODE = 2
_SEALED, _RESERVE = PLACES.index("sealed"), PLACES.index("reserve")
# A seal goes on growing once it is open, so a steady flow of logs leaves a reserve of half its final length.
_OPENING_SHARE = 1 / 3
# A change of rate alters a block's length a little.
_NEARLY = 0.9


@dataclass(frozen=True)
class Placement:
    ledger: Ledger
    """What was recorded before, followed by the new logs."""
    new_runs: int
    parts: dict[str, Corpus]
    """Only the sealed part may be empty."""
    stock: SealStock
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
                rows.parts[rows.of(log.digest)][start:stop] = PLACES.index(part)
    new = sorted(rows.logs.keys() - {log.digest for log in recorded})
    all_runs, rate_hz = [run for digest in sorted(runs) for run in runs[digest]], corpus.rate_hz

    def shortfall(held: int, retired_s: float) -> int:
        """The ticks that a seal lacks. The first seal replaces none, and lacks nothing unless it is empty."""
        wanted = max(round(min(retired_s, settings.new_seal_s) * rate_hz), sizes.block)
        enough = max(_OPENING_SHARE * wanted, _NEARLY * sizes.block) if retired_s else 1
        return 0 if held >= enough else wanted - held

    if ledger is None:
        method, parts = share_out(all_runs, rate_hz, settings)
        rows.assign(all_runs, parts)
        ledger = Ledger(method=method, logs=())
    else:
        missing = shortfall(rows.count(all_runs, _SEALED), ledger.retired_s)
        replaced = _replaced_rows(recorded, rows.logs.keys())
        for digest in new:
            parts = _place_later(runs[digest], ledger.method, rate_hz, settings)
            for run, ticks in zip(runs[digest], parts, strict=True):
                fresh = _withhold_used(run, ticks, replaced[run.source], ledger.seal, sizes.guard)
                missing -= _fill_seal(fresh, missing, ledger.method, sizes)
            rows.assign(runs[digest], parts)

    # A copy is recorded in its original's place, so deleting the original later leaks nothing.
    inherited = rows.parts[rows.original]
    added = [_entry(rows.logs[digest], inherited[rows.of(digest)]) for digest in rows.logs if digest in new]
    repeated = sum(len(run) for run in corpus.episodes) - sum(
        len(run) for own in runs.values() for run in own
    )
    sealed, reserve = (rows.count(all_runs, place) for place in (_SEALED, _RESERVE))
    return Placement(
        ledger=ledger.adopting(added),
        new_runs=sum(len(rows.logs[digest]) for digest in new),
        parts=_gather(corpus, all_runs, rows),
        stock=SealStock(
            number=ledger.seal,
            sealed_s=sealed / rate_hz,
            missing_s=shortfall(sealed, ledger.retired_s) / rate_hz,
            reserve_s=reserve / rate_hz,
            next_missing_s=shortfall(reserve, sealed / rate_hz) / rate_hz,
            unrecorded=tuple(added),
        ),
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

    def count(self, runs: list[Episode], place: int) -> int:
        """The usable ticks of `runs` in one place."""
        stretches = (each for run in runs for each in _stretches(self.parts[self.at_ticks(run)]))
        return sum(
            stop - start for start, stop, at in stretches if at == place and stop - start >= _SHORTEST_EPISODE
        )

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
        return _cut_reserve(share_out(runs, rate_hz, settings)[1], settings.reserve, sizes)
    parts = []
    for run in runs:
        key = f"{settings.seed} {_origin(run).digest} {_origin(run).start}"
        draw = int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48
        part = np.searchsorted(np.cumsum(sizes.shares)[:-1], draw)
        parts.append(
            np.full(len(run), _RESERVE if draw < settings.reserve * settings.train else part, np.int8)
        )
    return parts


def _cut_reserve(parts: list[NDArray[np.int8]], share: float, sizes: Sizes) -> list[NDArray[np.int8]]:
    """Move `share` of one log's training ticks, and at least a block, to the reserve: longest stretch first."""
    training = [ticks[start:stop] for ticks in parts for start, stop, at in _stretches(ticks) if at == TRAIN]
    wanted = max(round(share * sum(map(len, training))), sizes.block) if share else 0
    for ticks in sorted(training, key=len, reverse=True):
        if wanted <= 0:
            break
        kept = len(ticks) - wanted - sizes.guard
        if kept >= sizes.block:
            ticks[kept:], ticks[-wanted:] = UNUSED, _RESERVE
            break
        ticks[:] = _RESERVE
        wanted -= len(ticks)
    return parts


def _replaced_rows(recorded: tuple[PlacedLog, ...], present: Collection[str]) -> dict[str, int]:
    """By name, the length in rows of each recorded log that is gone."""
    lengths: dict[str, int] = defaultdict(int)
    for log in recorded:
        if log.digest not in present and log.spans:
            lengths[log.name] = max(lengths[log.name], log.spans[-1][1])
    return lengths


def _withhold_used(
    run: Episode, ticks: NDArray[np.int8], used_rows: int, seal: int, guard: int
) -> NDArray[np.int8]:
    """Keep what an edited or extended log held before out of later seals, and return a view of the other ticks.

    The first seal may still take those rows, or mending a workspace's only log would leave it with no seal.
    """
    used = int(np.searchsorted(_origin(run).rows, used_rows))
    if not used:
        return ticks
    head = ticks[:used]
    head[head == _RESERVE] = TRAIN
    if seal == 1:
        return ticks
    head[head == _SEALED] = TRAIN
    ticks[used : used + guard] = UNUSED
    return ticks[used + guard :]


def _fill_seal(ticks: NDArray[np.int8], missing: int, method: Method, sizes: Sizes) -> int:
    """Seal the start of a new run, or all of it, for a seal that lacks `missing` ticks. Returns how many.

    More new logs can only make this take less, so a row that `dvc repro` has trained on is not sealed later.
    """
    if missing <= 0 or len(ticks) < _SHORTEST_EPISODE:
        return 0
    stop = len(ticks)
    if method == "blocks":
        stop = min(max(missing, sizes.block), stop)
        end = next(end for _, end, _ in _stretches(ticks) if end >= stop)
        if end - stop < sizes.block + sizes.guard:  # the rest of that stretch would be a scrap
            stop = end
    ticks[:stop], ticks[stop : stop + sizes.guard] = _SEALED, UNUSED
    return stop


def _entry(episodes: list[Episode], parts: NDArray[np.int8]) -> PlacedLog:
    spans = tuple((start, stop, PLACES[part]) for start, stop, part in _stretches(parts) if part != UNUSED)
    return PlacedLog(digest=_origin(episodes[0]).digest, name=episodes[0].source, spans=spans)


def _gather(corpus: Corpus, runs: list[Episode], rows: _Rows) -> dict[str, Corpus]:
    episodes: dict[str, list[Episode]] = {part: [] for part in PARTS}
    for run in runs:
        for start, stop, part in _stretches(rows.parts[rows.at_ticks(run)]):
            if part not in (UNUSED, _RESERVE) and stop - start >= _SHORTEST_EPISODE:
                episodes[PARTS[part]].append(run.cut(start, stop))
    if empty := [part for part in PARTS if not episodes[part] and part != "sealed"]:
        raise InputError(
            f"splits.json leaves no data for {' or '.join(empty)}: the logs that were placed there are gone, "
            "have been edited or are labelled as degraded. Restore them or add more logs. Deleting splits.json "
            "splits all logs anew, sealed ones included."
        )
    return {part: replace(corpus, episodes=tuple(episodes[part]), overlaps=(), notes=()) for part in PARTS}
