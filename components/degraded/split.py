"""Separating degraded runs from the healthy logs, and assigning each to a set of the split."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle, groupby
from pathlib import Path
from typing import NamedTuple

from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.degraded.labels import Labeller, Mark, refuse_stray_sidecars
from softgate.components.degraded.settings import DegradedSettings
from softgate.components.logs.episodes import Corpus, Episode, Overlap
from softgate.components.logs.folders import find_logs
from softgate.components.logs.ingest.corpus import ingest_runs
from softgate.components.logs.settings import IngestSettings
from softgate.components.logs.split.ledger import (
    SUBSETS,
    Ledger,
    PlacedLog,
    Subset,
    read_ledger,
    write_ledger,
)
from softgate.edge.errors import InputError

# Learning a kind and cross-validating it takes three runs, so only every fourth run of a kind is sealed.
_TURNS: tuple[Subset, ...] = ("train", "train", "train", "sealed")


class RowRange(NamedTuple):
    digest: str
    start: int
    stop: int

    @classmethod
    def of(cls, episodes: Sequence[Episode]) -> "RowRange":
        """From the first to the last of consecutive episodes of one log."""
        first, last = episodes[0].origin, episodes[-1].origin
        if first is None or last is None:
            raise ValueError(f"{episodes[0].source} has no origin: it was not read from a log")
        return cls(first.digest, first.start, last.stop)

    @classmethod
    def sides(cls, overlap: Overlap) -> tuple["RowRange", "RowRange"]:
        other_stop = overlap.other_start + (overlap.other_rows or overlap.rows)
        return (
            cls(overlap.digest, overlap.start, overlap.start + overlap.rows),
            cls(overlap.other_digest, overlap.other_start, other_stop),
        )

    def meets(self, other: "RowRange") -> bool:
        return self.digest == other.digest and self.start < other.stop and other.start < self.stop

    def holds(self, other: "RowRange") -> bool:
        return self.digest == other.digest and self.start <= other.start and other.stop <= self.stop


def copies_of(stretches: Iterable[RowRange], overlaps: Sequence[Overlap]) -> set[RowRange]:
    """The stretches, and every other that repeats some of their rows, directly or through a third."""
    links = [link for one, other in map(RowRange.sides, overlaps) for link in ((one, other), (other, one))]
    found, waiting = set(), list(stretches)
    while waiting:
        if (rows := waiting.pop()) in found:
            continue
        found.add(rows)
        for here, there in links:
            if rows.meets(here):
                scale = (there.stop - there.start) / (here.stop - here.start)
                start = max(rows.start, here.start) - here.start
                stop = min(rows.stop, here.stop) - here.start
                copy = RowRange(
                    there.digest, there.start + round(start * scale), there.start + round(stop * scale)
                )
                if not any(each.holds(copy) for each in found):
                    waiting.append(copy)
    return found


def share_runs(runs: Sequence[WornRun], ledger: Ledger) -> tuple[dict[str, list[WornRun]], Ledger]:
    """Each set's runs, and the ledger with the new ones added. A new run takes its kind's next free turn."""
    subsets = [_recorded_subset(run, ledger) for run in runs]
    held: dict[str, Counter[Subset]] = defaultdict(Counter)
    for run, subset in zip(runs, subsets, strict=True):
        if subset is not None:
            held[run.fault.kind][subset] += 1

    shared: dict[str, list[WornRun]] = {subset: [] for subset in SUBSETS}
    entered = {
        (log.digest, start, stop, _counted(place))
        for log in ledger.degraded
        for start, stop, place in log.spans
    }
    added = []
    for run, subset in zip(runs, subsets, strict=True):
        if subset is None:
            subset = _free_turn(held[run.fault.kind], may_seal=not _was_open(run, ledger))
            held[run.fault.kind][subset] += 1
        shared[subset].append(run)
        if (*RowRange.of(run.episodes), subset) not in entered:
            added.append(_entry(run, subset))
    return shared, ledger.model_copy(update={"degraded": (*ledger.degraded, *added)})


def record_runs(runs: Sequence[WornRun], path: Path) -> int:
    """Add to the ledger at `path`, in which the healthy logs are already placed. Returns the number added."""
    if not runs or (before := read_ledger(path)) is None:
        return 0
    after = share_runs(runs, before)[1]
    if added := len(after.degraded) - len(before.degraded):
        write_ledger(after, path)
    return added


def record_in_use(subsets: Mapping[Subset, Sequence[WornRun]], path: Path) -> None:
    """Record runs that were assigned to a set but never entered in the ledger, since a model may have seen them."""
    if (ledger := read_ledger(path)) is None:
        return
    added = [
        _entry(run, subset)
        for subset, runs in subsets.items()
        for run in runs
        if not _recorded_subset(run, ledger)
    ]
    if added:
        write_ledger(ledger.model_copy(update={"degraded": (*ledger.degraded, *added)}), path)


def _entry(run: WornRun, subset: Subset) -> PlacedLog:
    digest, start, stop = RowRange.of(run.episodes)
    return PlacedLog(digest=digest, name=run.episodes[0].source, spans=((start, stop, subset),))


def _places(rows: RowRange, logs: Sequence[PlacedLog]) -> set[str]:
    return {
        place
        for log in logs
        if log.digest == rows.digest
        for start, stop, place in log.spans
        if rows.meets(RowRange(log.digest, start, stop))
    }


def _counted(place: str) -> Subset:
    """Every run that is not sealed is trained on, whichever set its entry names."""
    return "sealed" if place == "sealed" else "train"


def _recorded_subset(run: WornRun, ledger: Ledger) -> Subset | None:
    """A changed label may join unsealed rows to sealed ones. The run then counts as unsealed."""
    places = set(map(_counted, _places(RowRange.of(run.episodes), ledger.degraded)))
    return next((subset for subset in SUBSETS if subset in places), None)


def _was_open(run: WornRun, ledger: Ledger) -> bool:
    """Whether a model may have seen the run: before it had its label, or before its log was edited."""
    rows, source = RowRange.of(run.episodes), run.episodes[0].source
    versions = (
        log for log in (*ledger.logs, *ledger.degraded) if log.name == source and log.digest != rows.digest
    )
    places = _places(rows, ledger.logs) | {place for log in versions for _, _, place in log.spans}
    return not places.isdisjoint({"train", "calibration", "validation"})


def _free_turn(held: Counter[Subset], may_seal: bool) -> Subset:
    left, turns = held.copy(), cycle(turn for turn in _TURNS if may_seal or turn != "sealed")
    while left[turn := next(turns)]:
        left[turn] -= 1
    return turn


def ingest_labelled(
    folder: Path, ingest: IngestSettings, degraded: DegradedSettings, root: Path, scratch: Path | None = None
) -> tuple[Corpus, tuple[WornRun, ...]]:
    """Ingest a folder as `ingest_logs` does. Returns the healthy corpus and the degraded runs, which share no row."""
    logs = find_logs([folder])
    refuse_stray_sidecars(folder, logs, root)
    labeller = Labeller(degraded, folder, logs)
    corpus, _ = ingest_runs(logs, ingest, root, scratch, labeller.column, labeller.read)
    labeller.require_column()

    runs: list[WornRun] = []
    worn: dict[str, list[RowRange]] = {}
    for source, group in groupby(corpus.episodes, lambda episode: episode.source):
        if marks := labeller.marks.get(source):
            episodes = list(group)
            own = [_run(episodes, mark) for mark in marks]
            worn[source] = (
                [RowRange.of(episodes)]
                if source in labeller.named
                else [RowRange.of(r.episodes) for r in own]
            )
            runs += own
    if not runs:
        return corpus, ()
    _refuse_copies(worn, corpus.overlaps)
    return _healthy(corpus, worn), tuple(runs)


def _run(episodes: Sequence[Episode], mark: Mark) -> WornRun:
    pieces, first = [], 0
    for episode in episodes:
        start, stop = max(mark.start - first, 0), min(mark.stop - first, len(episode))
        if start < stop:
            pieces.append(episode.cut(start, stop))
        first += len(episode)
    limit, severity = None if mark.limit is None else mark.limit - mark.start, mark.label.severity
    run = WornRun(tuple(pieces), mark.label.fault, mark.onset - mark.start, limit, severity)
    return run if severity is None else replace(run, shape="steady")


def _refuse_copies(worn: dict[str, list[RowRange]], overlaps: Sequence[Overlap]) -> None:
    """One copy could be trained on and the other scored, and their labels may disagree."""
    seen: dict[str, list[tuple[RowRange, str]]] = {}
    for source, own in worn.items():
        for rows in copies_of(own, overlaps):
            for other_rows, other in seen.get(rows.digest, ()):
                if rows.meets(other_rows):
                    raise InputError(
                        f"{other} and {source} hold the same readings, and both are labelled as degraded. Remove "
                        "one of the two."
                    )
        for rows in own:
            seen.setdefault(rows.digest, []).append((rows, source))


def _healthy(corpus: Corpus, worn: dict[str, list[RowRange]]) -> Corpus:
    """Drop every episode that has a row of a degraded run, since wear may begin before anyone notices it."""
    barred = _by_digest(copies_of((rows for own in worn.values() for rows in own), corpus.overlaps))
    kept, copies = [], {}
    for episode in corpus.episodes:
        if not _among(RowRange.of([episode]), barred):
            kept.append(episode)
        elif episode.source not in worn:
            copies[episode.source] = f"{episode.source}: an episode that repeats a degraded run is left out"
    if not kept:
        raise InputError(
            "Every episode in the logs is labelled as degraded, or holds a row that is. The models learn from a "
            "healthy robot: add healthy logs, or narrow the labels under degraded in params.yaml."
        )
    healthy = _by_digest(RowRange.of([episode]) for episode in kept)
    overlaps = (
        each for each in corpus.overlaps if all(_among(rows, healthy) for rows in RowRange.sides(each))
    )
    return replace(
        corpus, episodes=tuple(kept), overlaps=tuple(overlaps), notes=(*copies.values(), *corpus.notes)
    )


def _by_digest(stretches: Iterable[RowRange]) -> dict[str, list[RowRange]]:
    grouped: dict[str, list[RowRange]] = {}
    for rows in stretches:
        grouped.setdefault(rows.digest, []).append(rows)
    return grouped


def _among(rows: RowRange, others: dict[str, list[RowRange]]) -> bool:
    return any(map(rows.meets, others.get(rows.digest, ())))
