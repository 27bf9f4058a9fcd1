"""Which rows of the logs may be scored, and which of them a gate has trained on."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from softgate.components.benchmark.certification.comparison import Spans, cut_to
from softgate.components.compare.changes import Build
from softgate.components.degraded.split import RowRange, copies_of
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.logs.split.ledger import Ledger, PlacedLog
from softgate.components.logs.split.split_bags import with_split_bags

_CLOSED = ("sealed", "reserve")


def open_rows(ledger: Ledger, corpus: Corpus) -> Spans:
    """Those that are trained on or vouched for. A guard gap is not, since it lies beside sealed rows."""
    ledger = with_split_bags(ledger, corpus.split_bags)
    return _spans(rows for rows, place in _placed((*ledger.logs, *ledger.degraded)) if place not in _CLOSED)


def closed_rows(present: Sequence[Ledger], past: Iterable[Ledger], corpus: Corpus) -> Spans:
    """Those that any split seals or reserves, and their copies.

    A `past` split has no say on a log that a `present` one with a later seal knows: its seal has retired.
    """
    present = [with_split_bags(each, corpus.split_bags) for each in present]
    logs = [log for each in present for log in each.logs + each.degraded]
    for ledger in (with_split_bags(each, corpus.split_bags) for each in past):
        later = {
            log.digest for each in present if each.seal > ledger.seal for log in each.logs + each.degraded
        }
        logs += [log for log in ledger.logs + ledger.degraded if log.digest not in later]
    return _spans(copies_of((rows for rows, place in _placed(logs) if place in _CLOSED), corpus.overlaps))


def trained_rows(build: Build, corpus: Corpus, worn: Sequence[Episode], learns_all: bool) -> Spans | None:
    """Those that a gate has, or may have, trained on. None if its split is not on record.

    A gate of bundle format 1 did not learn from what its split calls validation. Any other `learns_all` of that.
    """
    if build.ledger is None:
        return None
    ledger = with_split_bags(build.ledger, corpus.split_bags)
    logs = (*ledger.logs, *ledger.degraded)
    found = [
        RowRange(log.digest, start, stop)
        for log in logs
        for start, stop, place in log.spans
        if log.place_of(place) == "train" and (learns_all or place != "validation")
    ]
    known = {log.digest for log in logs} | ledger.held
    lengths = {log.name: log.spans[-1][1] for log in logs if log.spans}
    for episode in (*corpus.episodes, *worn):
        if (rows := RowRange.of([episode])).digest in known:
            continue
        if episode.source in lengths:  # it has since been edited or extended
            found.append(RowRange(rows.digest, 0, lengths[episode.source]))
        elif build.logs and not build.logs.keys().isdisjoint(files_of(episode)):
            found.append(rows)  # `dvc repro` trains on a new log without recording its place
    return _spans(copies_of(found, corpus.overlaps))


def files_of(episode: Episode) -> list[str]:
    return episode.source.split(" + ")


def within(spans: Spans, run: Sequence[Episode]) -> bool:
    """Whether any row of the consecutive episodes lies in the spans."""
    rows = RowRange.of(run)
    return any(rows.meets(RowRange(rows.digest, *each)) for each in spans.get(rows.digest, ()))


def fairest(corpus: Corpus, trained: Iterable[Spans | None], fewest_s: float) -> Corpus:
    """The rows that no gate has trained on; failing that, those that all have; and failing that, all rows.

    A gate whose training is not on record counts as having trained on everything.
    """
    unseen = seen = corpus
    for spans in trained:
        unseen = replace(corpus, episodes=()) if spans is None else cut_to(spans, unseen, inside=False)
        seen = seen if spans is None else cut_to(spans, seen)
    return next((each for each in (unseen, seen) if each.duration_s >= fewest_s), corpus)


def _placed(logs: Iterable[PlacedLog]) -> list[tuple[RowRange, str]]:
    return [(RowRange(log.digest, start, stop), place) for log in logs for start, stop, place in log.spans]


def _spans(stretches: Iterable[RowRange]) -> Spans:
    spans = defaultdict(list)
    for digest, start, stop in stretches:
        spans[digest].append((start, stop))
    return dict(spans)
