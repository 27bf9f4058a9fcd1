"""Assigns every row of every log to a set of the split, once and for good."""

import hashlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.logs.folders import FALSE_ALARMS, GATE_JUDGED, VOUCHED, category_of
from softgate.components.logs.settings import SplitSettings
from softgate.components.logs.split.balance import Sizes, share_out
from softgate.components.logs.split.ledger import (
    PLACES,
    SUBSETS,
    Ledger,
    Method,
    PlacedLog,
    SealStock,
    read_ledger,
    write_ledger,
)
from softgate.components.logs.split.rows import (
    RESERVE,
    SEALED,
    SHORTEST_EPISODE,
    TRAIN,
    UNUSED,
    VALIDATION,
    LogRows,
    Subsets,
    origin_of,
    stretches,
)
from softgate.components.logs.split.split_bags import with_split_bags
from softgate.edge.errors import InputError

# The share of its wanted length at which a seal may be used. It goes on growing after that, so a steady flow of logs
# leaves a reserve of half its final length.
_OPENING_SHARE = 1 / 3
# A change of rate alters a block's length a little.
_NEARLY = 0.9


@dataclass
class LaterLogs:
    """Places the logs that arrive after the first split."""

    method: Method
    rate_hz: float
    settings: SplitSettings
    scored: dict[int, int]
    """The ticks that VALIDATION and SEALED hold."""

    def place(self, runs: list[Episode], opens_mounting: bool) -> Subsets:
        """The sets of one log's runs. The first log of a new mounting always gives data to training."""
        if not runs:
            return []
        settings, sizes = self.settings, Sizes.of(self.settings, self.rate_hz)
        category, total = category_of(runs[0].source), sum(map(len, runs))
        if category == GATE_JUDGED:
            return _whole(runs, TRAIN)
        if category == VOUCHED:  # the shorter of validation and the seal limits the certificate
            subset = min(self.scored, key=lambda each: self.scored[each])
            self.scored[subset] += total
            return _whole(runs, subset)
        if category == FALSE_ALARMS:
            return _whole(runs, self._at_random(runs[0].source, reserve=0.0))
        if self.method == "blocks" and total >= sizes.needed and total * settings.sealed >= sizes.block:
            return _cut_reserve(share_out(runs, self.rate_hz, settings)[1], settings.reserve, sizes)
        if opens_mounting:
            return _whole(runs, TRAIN)
        keys = (f"{origin.digest} {origin.start}" for origin in map(origin_of, runs))
        return [
            np.full(len(run), self._at_random(key, settings.reserve), np.int8)
            for run, key in zip(runs, keys, strict=True)
        ]

    def _at_random(self, key: str, reserve: float) -> int:
        """A set, drawn from a hash of `key`, so that it does not depend on what other logs there are."""
        lot = int.from_bytes(hashlib.sha256(f"{self.settings.seed} {key}".encode()).digest()[:6]) / 2**48
        unsealed = 1 - self.settings.sealed
        return SEALED if lot > unsealed else RESERVE if lot < reserve * unsealed else TRAIN


def _whole(runs: list[Episode], subset: int) -> Subsets:
    return [np.full(len(run), subset, np.int8) for run in runs]


def _cut_reserve(subsets: Subsets, share: float, sizes: Sizes) -> Subsets:
    """Move `share` of one log's training ticks, and at least a block, to the reserve: longest stretch first."""
    training = [ticks[start:stop] for ticks in subsets for start, stop, at in stretches(ticks) if at == TRAIN]
    wanted = max(round(share * sum(map(len, training))), sizes.block) if share else 0
    for ticks in sorted(training, key=len, reverse=True):
        if wanted <= 0:
            break
        kept = len(ticks) - wanted - sizes.guard
        if kept >= sizes.block:
            ticks[kept:], ticks[-wanted:] = UNUSED, RESERVE
            break
        ticks[:] = RESERVE
        wanted -= len(ticks)
    return subsets


@dataclass(frozen=True)
class Placement:
    ledger: Ledger
    """What was recorded before, followed by the new logs."""
    new_runs: int
    subsets: dict[str, Corpus]
    """A corpus for each of SUBSETS, where all but `train` may be empty, and for `reference`: the training episodes of
    the healthy reference, or none while they are all of training."""
    stock: SealStock
    repeated_s: float
    """Time that occurs more than once among the logs, and is used once."""


def record_placement(corpus: Corpus, settings: SplitSettings, ledger: Path) -> int:
    """Add the logs that the ledger lacks, and return the number of their runs. Nothing recorded moves."""
    placement = place(corpus, settings, before := read_ledger(ledger))
    if placement.new_runs or (corpus.split_bags and placement.ledger != before):
        write_ledger(placement.ledger, ledger)
    return placement.new_runs


def place(corpus: Corpus, settings: SplitSettings, ledger: Ledger | None) -> Placement:
    """Split `corpus` as `ledger` says, and logs that it lacks as `record_placement` would record them."""
    ledger = ledger and with_split_bags(ledger, corpus.split_bags)
    recorded, held = (ledger.logs, ledger.held) if ledger else ((), set())
    corpus = replace(corpus, episodes=tuple(e for e in corpus.episodes if origin_of(e).digest not in held))
    rows, sizes = LogRows(corpus, recorded), Sizes.of(settings, corpus.rate_hz)
    runs = {digest: rows.own_runs(digest, sizes.guard) for digest in rows.logs}
    ordinary = [digest for digest, log in rows.logs.items() if not category_of(log[0].source)]
    _require_enough(corpus, [run for digest in ordinary for run in runs[digest]], sizes)

    new = sorted(rows.logs.keys() - {log.digest for log in recorded})
    # How a rotation is spelled changes its log's digest, and must not change the model.
    ordered = sorted(
        runs, key=lambda digest: (rows.logs[digest][0].source if corpus.rotations else "", digest)
    )
    all_runs, rate_hz = [run for digest in ordered for run in runs[digest]], corpus.rate_hz

    def shortfall(held: int, retired_s: float) -> int:
        """The ticks that a seal lacks. The first seal replaces none, and lacks nothing unless it is empty."""
        wanted = max(round(min(retired_s, settings.new_seal_s) * rate_hz), sizes.block)
        enough = max(_OPENING_SHARE * wanted, _NEARLY * sizes.block) if retired_s else 1
        return 0 if held >= enough else wanted - held

    first = (
        [digest for digest in ordinary if digest in new] if ledger is None or ledger.awaits_reference else []
    )
    if first:
        own = [run for digest in ordered if digest in first for run in runs[digest]]
        _require_enough(corpus, own, sizes)
        method, subsets = share_out(own, rate_hz, settings)
        rows.assign(own, subsets)
        reference = len(recorded), len(recorded) + len(first)
        ledger = (ledger or Ledger(method=method, logs=())).model_copy(
            update={"method": method, "reference": reference}
        )
    assert ledger
    others = [digest for digest in new if digest not in first]
    if others:
        scored = {subset: rows.count(all_runs, subset) for subset in (VALIDATION, SEALED)}
        missing = shortfall(scored[SEALED], ledger.retired_s)
        later = LaterLogs(ledger.method, rate_hz, settings, scored)
        replaced = _replaced_rows(recorded, rows.logs.keys())
        openers = _openers([run for digest in others for run in runs[digest]], all_runs, rows)
        # A mounting's first log is the last to be taken by a seal that is still filling.
        for digest in sorted(others, key=openers.__contains__):
            subsets = later.place(runs[digest], digest in openers)
            category = category_of(rows.logs[digest][0].source)
            for run, ticks in zip(runs[digest], subsets, strict=True):
                fresh = _withhold_used(run, ticks, replaced[run.source], ledger.seal, sizes.guard)
                if category != GATE_JUDGED:
                    missing -= _fill_seal(fresh, missing, "runs" if category else ledger.method, sizes)
            rows.assign(runs[digest], subsets)

    rows.settle()
    unplaced = set(others)
    order = [*first, *(digest for digest in rows.logs if digest in unplaced)]
    added = [_entry(rows.logs[digest], rows.subsets[rows.of(digest)]) for digest in order]
    repeated = corpus.ticks - sum(map(len, all_runs))
    sealed, reserve = (rows.count(all_runs, place) for place in (SEALED, RESERVE))
    ledger = ledger.adopting(added)
    return Placement(
        ledger=ledger,
        new_runs=sum(len(rows.logs[digest]) for digest in new),
        subsets=_gather(corpus, all_runs, rows, ledger),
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


def _require_enough(corpus: Corpus, runs: list[Episode], sizes: Sizes) -> None:
    usable = sum(len(run) for run in runs if len(run) >= SHORTEST_EPISODE)
    if usable >= sizes.needed:
        return
    names = list(dict.fromkeys(episode.source for episode in corpus.episodes)) or ["The logs"]
    logs = names[0] + (f" and {len(names) - 1} more" if names[1:] else "")
    counted = ", leaving out copies and episodes of one row" if usable < corpus.ticks else ""
    raise InputError(
        f"{logs}: too little data. There are {usable} rows at {corpus.rate_hz:g} Hz "
        f"({usable / corpus.rate_hz:.1f} s){counted}; training and the seal need "
        f"at least {sizes.needed} ({sizes.needed / corpus.rate_hz:.0f} s). Record more, or add logs."
    )


def _openers(arriving: list[Episode], runs: list[Episode], rows: LogRows) -> set[str]:
    """The digest of the first arriving log, by name, of each mounting that training lacks."""
    trained = {run.mounting for run in runs if rows.count([run], TRAIN)}
    firsts: dict[str, str] = {}
    for run in sorted(arriving, key=lambda each: each.source):
        if run.mounting not in trained and not category_of(run.source) and len(run) >= SHORTEST_EPISODE:
            firsts.setdefault(run.mounting, origin_of(run).digest)
    return set(firsts.values())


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

    The first seal may still take those rows, or correcting a workspace's only log would leave it with no seal.
    """
    used = int(np.searchsorted(origin_of(run).rows, used_rows))
    if not used:
        return ticks
    head = ticks[:used]
    head[head == RESERVE] = TRAIN
    if seal == 1:
        return ticks
    head[head == SEALED] = TRAIN
    ticks[used : used + guard] = UNUSED
    return ticks[used + guard :]


def _fill_seal(ticks: NDArray[np.int8], missing: int, method: Method, sizes: Sizes) -> int:
    """Seal the start of a new run, or all of it, for a seal that lacks `missing` ticks. Returns how many.

    More new logs can only make this take less, so a row that `dvc repro` has trained on is not sealed later.
    """
    if missing <= 0 or len(ticks) < SHORTEST_EPISODE:
        return 0
    stop = len(ticks)
    if method == "blocks":
        stop = min(max(missing, sizes.block), stop)
        end = next(end for _, end, _ in stretches(ticks) if end >= stop)
        if end - stop < sizes.block + sizes.guard:  # the rest of that stretch would be too short to use
            stop = end
    ticks[:stop], ticks[stop : stop + sizes.guard] = SEALED, UNUSED
    return stop


def _entry(episodes: list[Episode], subsets: NDArray[np.int8]) -> PlacedLog:
    spans = tuple(
        (start, stop, PLACES[subset]) for start, stop, subset in stretches(subsets) if subset != UNUSED
    )
    return PlacedLog(digest=origin_of(episodes[0]).digest, name=episodes[0].source, spans=spans)


def _gather(corpus: Corpus, runs: list[Episode], rows: LogRows, ledger: Ledger) -> dict[str, Corpus]:
    episodes: dict[str, list[Episode]] = {subset: [] for subset in SUBSETS}
    for run in runs:
        for start, stop, subset in stretches(rows.subsets[rows.at_ticks(run)]):
            if subset not in (UNUSED, RESERVE) and stop - start >= SHORTEST_EPISODE:
                episodes[SUBSETS[subset]].append(run.cut(start, stop))
    if not episodes["train"]:
        raise InputError(
            "splits.json leaves no data for training: the logs that were placed there are gone, have been "
            "edited or are labelled as degraded. Restore them or add more logs. Deleting splits.json splits all "
            "logs anew, sealed ones included."
        )
    episodes["reference"] = _reference(episodes["train"], ledger)
    trained = {origin_of(each).digest: each.mounting for each in episodes["train"]}
    # Robots' tares depend on the zero, so a log that an earlier release held out of training must not move it.
    zero = min(
        (log for log in ledger.logs if log.digest in trained),
        key=lambda log: all(name != "train" for _, _, name in log.spans),
    ).digest
    bare = replace(corpus, overlaps=(), notes=(), split_bags=(), frame=trained[zero], zero=zero[:16])
    return {name: replace(bare, episodes=tuple(own)) for name, own in episodes.items()}


def _reference(training: list[Episode], ledger: Ledger) -> list[Episode]:
    first = {log.digest for log in ledger.logs[slice(*ledger.reference or (None,))]}
    own = [each for each in training if origin_of(each).digest in first and not category_of(each.source)]
    return own if len(own) < len(training) else []
