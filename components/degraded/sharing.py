"""Gives each degraded run its part of the split, once."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

from softgate.components.augmentation.runs import WornRun
from softgate.components.degraded.rows import Rows
from softgate.components.logs.ledger import PARTS, Ledger, Part, PlacedLog, read_ledger, write_ledger

# It takes three open runs to learn a kind and to cross-validate it, so none is sealed before there are three.
_TURNS: tuple[Part, ...] = ("train", "train", "train", "sealed")


def share_runs(runs: Sequence[WornRun], ledger: Ledger) -> tuple[dict[str, list[WornRun]], Ledger]:
    """Each part's runs, and the ledger with those that it lacked. New runs take the free turns of their kind."""
    parts = [_recorded_part(run, ledger) for run in runs]
    held: dict[str, Counter[Part]] = defaultdict(Counter)
    for run, part in zip(runs, parts, strict=True):
        if part is not None:
            held[run.fault.kind][part] += 1

    shared: dict[str, list[WornRun]] = {part: [] for part in PARTS}
    entered = {
        (log.digest, start, stop, _counted(place))
        for log in ledger.degraded
        for start, stop, place in log.spans
    }
    added = []
    for run, part in zip(runs, parts, strict=True):
        if part is None:
            part = _free_turn(held[run.fault.kind], may_seal=not _was_open(run, ledger))
            held[run.fault.kind][part] += 1
        shared[part].append(run)
        if (*Rows.of(run.episodes), part) not in entered:
            added.append(_entry(run, part))
    return shared, ledger.model_copy(update={"degraded": (*ledger.degraded, *added)})


def record_runs(runs: Sequence[WornRun], path: Path) -> int:
    """Add to the ledger at `path`, in which the healthy logs are already placed. Returns the number added."""
    if not runs or (before := read_ledger(path)) is None:
        return 0
    after = share_runs(runs, before)[1]
    if added := len(after.degraded) - len(before.degraded):
        write_ledger(after, path)
    return added


def record_in_use(parts: Mapping[Part, Sequence[WornRun]], path: Path) -> None:
    """Record where they are the runs that were shared out without being recorded: a model may have seen them."""
    if (ledger := read_ledger(path)) is None:
        return
    added = [
        _entry(run, part) for part, runs in parts.items() for run in runs if not _recorded_part(run, ledger)
    ]
    if added:
        write_ledger(ledger.model_copy(update={"degraded": (*ledger.degraded, *added)}), path)


def _entry(run: WornRun, part: Part) -> PlacedLog:
    digest, start, stop = Rows.of(run.episodes)
    return PlacedLog(digest=digest, name=run.episodes[0].source, spans=((start, stop, part),))


def _places(rows: Rows, logs: Sequence[PlacedLog]) -> set[str]:
    return {
        place
        for log in logs
        if log.digest == rows.digest
        for start, stop, place in log.spans
        if rows.meets(Rows(log.digest, start, stop))
    }


def _counted(place: str) -> Part:
    """Every run that is not sealed is learned from, whichever part its entry names."""
    return "sealed" if place == "sealed" else "train"


def _recorded_part(run: WornRun, ledger: Ledger) -> Part | None:
    """A changed label may join open rows to sealed ones. The run is then open."""
    places = set(map(_counted, _places(Rows.of(run.episodes), ledger.degraded)))
    return next((part for part in PARTS if part in places), None)


def _was_open(run: WornRun, ledger: Ledger) -> bool:
    """Whether a model may have seen the run: before it had its label, or before its log was edited."""
    rows, source = Rows.of(run.episodes), run.episodes[0].source
    versions = (
        log for log in (*ledger.logs, *ledger.degraded) if log.name == source and log.digest != rows.digest
    )
    places = _places(rows, ledger.logs) | {place for log in versions for _, _, place in log.spans}
    return not places.isdisjoint({"train", "calibration", "validation"})


def _free_turn(held: Counter[Part], may_seal: bool) -> Part:
    left, turns = held.copy(), cycle(turn for turn in _TURNS if may_seal or turn != "sealed")
    while left[turn := next(turns)]:
        left[turn] -= 1
    return turn
