"""Parting the logs into healthy episodes and degraded runs, which have no row in common."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from softgate.components.augmentation.runs import WornRun
from softgate.components.degraded.labelling import Labeller, Mark
from softgate.components.degraded.rows import Rows, copies_of
from softgate.components.degraded.settings import DegradedSettings
from softgate.components.logs.episodes import Corpus, Episode, Overlap
from softgate.components.logs.finding import find_logs
from softgate.components.logs.ingest import ingest_runs
from softgate.components.logs.settings import IngestSettings
from softgate.edge.errors import InputError


def ingest_labelled(
    folder: Path, ingest: IngestSettings, degraded: DegradedSettings, root: Path, scratch: Path | None = None
) -> tuple[Corpus, tuple[WornRun, ...]]:
    """As `ingest_logs` for a folder, but with the degraded runs set apart from the corpus."""
    logs = find_logs([folder])
    labeller = Labeller(degraded, folder, logs)
    corpus, _ = ingest_runs(logs, ingest, root, scratch, labeller.column, labeller.read)
    labeller.require_column()

    runs: list[WornRun] = []
    worn: dict[str, list[Rows]] = {}
    for source, group in groupby(corpus.episodes, lambda episode: episode.source):
        if marks := labeller.marks.get(source):
            episodes = list(group)
            own = [_run(episodes, mark) for mark in marks]
            worn[source] = (
                [Rows.of(episodes)] if source in labeller.named else [Rows.of(r.episodes) for r in own]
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


def _refuse_copies(worn: dict[str, list[Rows]], overlaps: Sequence[Overlap]) -> None:
    """One copy could be trained on and the other scored, and their labels may disagree."""
    seen: dict[str, list[tuple[Rows, str]]] = {}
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


def _healthy(corpus: Corpus, worn: dict[str, list[Rows]]) -> Corpus:
    """An episode with any row of a degraded run goes whole, since wear may begin before anyone notices it."""
    barred = _by_digest(copies_of((rows for own in worn.values() for rows in own), corpus.overlaps))
    kept, copies = [], {}
    for episode in corpus.episodes:
        if not _among(Rows.of([episode]), barred):
            kept.append(episode)
        elif episode.source not in worn:
            copies[episode.source] = f"{episode.source}: an episode that repeats a degraded run is left out"
    if not kept:
        raise InputError(
            "Every episode in the logs is labelled as degraded, or holds a row that is. The models learn from a "
            "healthy robot: add healthy logs, or narrow the labels under degraded in params.yaml."
        )
    healthy = _by_digest(Rows.of([episode]) for episode in kept)
    overlaps = (each for each in corpus.overlaps if all(_among(rows, healthy) for rows in Rows.sides(each)))
    return replace(
        corpus, episodes=tuple(kept), overlaps=tuple(overlaps), notes=(*copies.values(), *corpus.notes)
    )


def _by_digest(stretches: Iterable[Rows]) -> dict[str, list[Rows]]:
    grouped: dict[str, list[Rows]] = {}
    for rows in stretches:
        grouped.setdefault(rows.digest, []).append(rows)
    return grouped


def _among(rows: Rows, others: dict[str, list[Rows]]) -> bool:
    return any(map(rows.meets, others.get(rows.digest, ())))
