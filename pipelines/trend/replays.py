"""Summarising many runs on all cores, each from the tare that the run before it ended with."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from softgate.components.logs.ingest.discovery import group_files
from softgate.components.logs.settings import Hints
from softgate.components.trend.periods import Run
from softgate.components.trend.reading import PartialLogError, read_pieces
from softgate.components.trend.summary import Start, Summary, summarise
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.trend.sources import Source
from softgate.pipelines.trend.store import Store
from softgate.pipelines.workspace.interrupts import stop_if_asked

Progress = Callable[[int, int], None]
"""Takes the runs that are done, and all of them."""

_MOST_THREADS = 8
_MOST_BYTES = 400 << 20  # of the files that are being read at once; a larger one is read alone


class _Outcome(NamedTuple):
    summaries: Sequence[Summary] = ()
    content: tuple[str, ...] = ()
    replayed: bool = False
    problem: str = ""
    held: frozenset[str] = frozenset()
    """The channels of a file that lacks some."""


class Replays(NamedTuple):
    runs: list[Run]
    undated: list[Source]
    """Those of the runs that have no day."""
    unread: list[Source]
    """Logs that could not be used, and are later than all that could."""
    notes: list[str]


@dataclass
class Replayer:
    """The cycle and the parsers release the interpreter's lock, so threads are enough, and they share the kernels."""

    bundle: Bundle
    hints: Hints
    store: Store
    progress: Progress | None = None
    replayed: int = 0
    """The runs that were not in the store."""
    problems: list[str] = field(default_factory=list)
    """Why each run that could not be read was left out."""

    def runs(self, sources: Sequence[Source], tared: Callable[[Source], bool]) -> Replays:
        """A copy of a log counts once."""
        if all(each.day for each in sources):
            sources = sorted(sources, key=lambda each: (each.day, each.at))
        outcomes = self._all(sources, tared)
        held = {s.paths[0]: each.held for s, each in zip(sources, outcomes, strict=True) if each.held}
        with suppress(InputError):  # each file's own problem is then reported
            if groups := {run[0]: run for run in (group_files(held, None) if held else None) or ()}:
                whole = [each for each in sources if each.paths[0] in groups or each.paths[0] not in held]
                sources = [each._replace(paths=groups.get(each.paths[0], each.paths)) for each in whole]
                outcomes = self._all(sources, tared)
        notes = []
        if copies := _copies(sources, outcomes):
            copy, original = next(iter(copies.items()))
            notes.append(
                f"Copies count once: {len(copies)}, such as {copy.name}, which is {original.name} again."
            )
            sources = [each for each in sources if each not in copies]
            outcomes = self._all(sources, tared)  # a copy may have moved the tare
        self.problems += [each.problem for each in outcomes if each.problem]
        pairs = list(zip(sources, outcomes, strict=True))
        runs = [Run(s.name, each, tared(s), s.at) for s, outcome in pairs for each in outcome.summaries]
        undated = [s for s, outcome in pairs if any(each.day is None for each in outcome.summaries)]
        return Replays(runs, undated, _unread(pairs), notes)

    def _all(self, sources: Sequence[Source], tared: Callable[[Source], bool]) -> list[_Outcome]:
        """Later runs start with the tare in force. In the rare case that it changes, they start again."""
        threads = min((os.cpu_count() or 1) + 1, _MOST_THREADS)  # one may be waiting for the lock or the disk
        sizes, done, tare = list(map(_size, sources)), list[_Outcome](), None
        ahead: deque[Future[_Outcome]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            while len(done) < len(sources):
                stop_if_asked()
                while (at := len(done) + len(ahead)) < len(sources) and len(ahead) < threads:
                    if ahead and sum(sizes[len(done) : at + 1]) > _MOST_BYTES:
                        break
                    new_day = not (at and sources[at].day and sources[at].day == sources[at - 1].day)
                    ahead.append(
                        pool.submit(self._one, sources[at], Start(tare, tared(sources[at]), new_day))
                    )
                done.append(outcome := ahead.popleft().result())
                self.replayed += outcome.replayed
                if any(each.remounted for each in outcome.summaries):
                    tare = outcome.summaries[-1].tare
                    while ahead:
                        ahead.pop().result()
                if self.progress and outcome.replayed:
                    self.progress(len(done), len(sources))
        return done

    def _one(self, source: Source, start: Start) -> _Outcome:
        try:
            content = tuple(self.store.content(path) for path in source.paths)
            key = content, source.day, source.at, start[1:], [each.tolist() for each in start.tare or ()]
            with suppress(LookupError, TypeError, ValueError):  # it is not there, or is damaged
                stored = self.store.get(key)
                summaries = [Summary.from_plain(each, self.bundle) for each in stored["summaries"]]
                return _Outcome(summaries, content, False, stored["problem"], frozenset(stored["held"]))
            try:
                outcome = _Outcome(self._replay(source, start), content, True)
            except PartialLogError as error:
                outcome = _Outcome((), content, False, str(error), error.held)
            plain = [each.as_plain() for each in outcome.summaries]
            self.store.put(
                key, {"summaries": plain, "problem": outcome.problem, "held": sorted(outcome.held)}
            )
            return outcome
        except InputError as error:
            return _Outcome(problem=str(error))
        except OSError as error:
            return _Outcome(problem=f"{source.name} cannot be read: {error.strerror or error}.")

    def _replay(self, source: Source, start: Start) -> list[Summary]:
        summaries = []
        for piece in read_pieces(source.paths, source.day, self.bundle, self.hints):
            summaries.append(summary := summarise(self.bundle, piece, start))
            start = Start(summary.tare, start.tared)
        return summaries


def _copies(sources: Sequence[Source], outcomes: Sequence[_Outcome]) -> dict[Source, Source]:
    """The original of each: a recorder's log, or else the earliest. A recorder's own stamps tell its logs apart."""
    read = [(source, each) for source, each in zip(sources, outcomes, strict=True) if each.summaries]
    originals: dict[object, Source] = {}
    copies = {}
    for source, each in sorted(read, key=lambda pair: (not pair[0].at, pair[1].summaries[0].day or "~")):
        if (original := originals.setdefault((each.content, source.at), source)) is not source:
            copies[source] = original
        originals.setdefault((each.content, ""), source)
    return copies


def _unread(pairs: Sequence[tuple[Source, _Outcome]]) -> list[Source]:
    """Where days cannot tell, a log is later if it is listed later and is of a type that the others are."""
    read = [at for at, (_, outcome) in enumerate(pairs) if outcome.summaries]
    latest = max((each.day or "" for _, outcome in pairs for each in outcome.summaries), default="")
    types = {pairs[at][0].paths[0].suffix for at in read}
    return [
        source
        for at, (source, outcome) in enumerate(pairs)
        if outcome.problem
        and (
            source.day > latest
            if source.day and latest
            else source.paths[0].suffix in types and at > read[-1]
        )
    ]


def _size(source: Source) -> int:
    with suppress(OSError):
        return sum(each.stat().st_size for each in source.paths)
    return 0
