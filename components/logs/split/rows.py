"""The data rows of all logs, and the set of the split that each is in."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Corpus, Episode, Origin, Overlap
from softgate.components.logs.split.ledger import PLACES, PlacedLog

Subsets = list[NDArray[np.int8]]
"""For each run, (ticks,) its place as an index into PLACES, or UNUSED."""
TRAIN, VALIDATION, SEALED, RESERVE = map(PLACES.index, ("train", "validation", "sealed", "reserve"))
UNUSED = -1

# One tick shows no motion.
SHORTEST_EPISODE = 2


class LogRows:
    """The data rows of all distinct logs, end to end: recorded logs first, then new ones, longest first."""

    def __init__(self, corpus: Corpus, recorded: tuple[PlacedLog, ...]) -> None:
        logs: dict[str, dict[int, Episode]] = {}
        for episode in corpus.episodes:
            logs.setdefault(origin_of(episode).digest, {}).setdefault(origin_of(episode).start, episode)
        lengths = {digest: max(origin_of(e).stop for e in log.values()) for digest, log in logs.items()}
        rank = {log.digest: index for index, log in enumerate(recorded)}
        order = sorted(logs, key=lambda digest: (rank.get(digest, math.inf), -lengths[digest], digest))
        firsts = np.cumsum([0, *(lengths[digest] for digest in order)]).tolist()
        self._slices = {digest: slice(*ends) for digest, ends in zip(order, pairwise(firsts), strict=True)}

        self.logs = {digest: list(logs[digest].values()) for digest in order}
        self.subsets = np.full(firsts[-1], UNUSED, np.int8)
        for log in recorded:
            if log.digest in logs:
                for start, stop, name in log.spans:
                    self.subsets[self.of(log.digest)][start:stop] = PLACES.index(log.place_of(name))
        self.original = np.arange(firsts[-1])
        """For each row, the first row that holds the same data."""
        overlaps = [each for each in corpus.overlaps if {each.digest, each.other_digest} <= logs.keys()]
        pairs = [self._sides(each) for each in overlaps if each.other_rows is None]
        while unsettled := [(one, other) for one, other in pairs if not np.array_equal(one, other)]:
            for one, other in unsettled:
                one[:] = other[:] = np.minimum(one, other)
        # A near copy's ends are rough, so it must never tie one row of the earlier log to another.
        for overlap in (each for each in overlaps if each.other_rows is not None):
            later, earlier = self._sides(overlap)
            if self.of(overlap.digest).start < self.of(overlap.other_digest).start:
                later, earlier = earlier, later
            if len(earlier):
                later[:] = np.minimum(later, earlier[np.arange(len(later)) * len(earlier) // len(later)])
        while not np.array_equal(self.original, through := self.original[self.original]):
            self.original = through

    def _sides(self, overlap: Overlap) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Views of `original`."""
        other = self.original[self.of(overlap.other_digest)][overlap.other_start :]
        own = self.original[self.of(overlap.digest)][overlap.start :]
        return own[: overlap.rows], other[: overlap.other_rows or overlap.rows]

    def of(self, digest: str) -> slice:
        return self._slices[digest]

    def at_ticks(self, episode: Episode) -> NDArray[np.int64]:
        origin = origin_of(episode)
        return self.of(origin.digest).start + origin.rows

    def own_runs(self, digest: str, guard: int) -> list[Episode]:
        """A log's runs, less what repeats earlier data and a guard gap beside that."""
        runs = []
        for episode in self.logs[digest]:
            rows = self.at_ticks(episode)
            for start, stop, own in stretches(self.original[rows] == rows):
                start, stop = start + guard * (start > 0), stop - guard * (stop < len(episode))
                if own and stop > start:
                    runs.append(episode.cut(start, stop))
        return runs

    def count(self, runs: list[Episode], place: int) -> int:
        """The usable ticks of `runs` in one place."""
        spans = (each for run in runs for each in stretches(self.subsets[self.at_ticks(run)]))
        return sum(
            stop - start for start, stop, at in spans if at == place and stop - start >= SHORTEST_EPISODE
        )

    def assign(self, runs: list[Episode], subsets: Subsets) -> None:
        for run, ticks in zip(runs, subsets, strict=True):
            origin = origin_of(run)
            # Rows that no tick uses at this rate go with the tick before them.
            tick = np.searchsorted(origin.rows, np.arange(origin.start, origin.stop), side="right") - 1
            self.subsets[self.of(origin.digest)][origin.start : origin.stop] = ticks[np.maximum(tick, 0)]

    def settle(self) -> None:
        """Give copies their originals' places, so that deleting an original leaks nothing, and close the gaps
        that have training on both sides within one run."""
        self.subsets = self.subsets[self.original]
        for digest, episodes in self.logs.items():
            for origin in map(origin_of, episodes):
                subsets = self.subsets[self.of(digest)][origin.start : origin.stop]
                for start, stop, at in list(stretches(subsets))[1:-1]:
                    if at == UNUSED and subsets[start - 1] == subsets[stop] == TRAIN:
                        subsets[start:stop] = TRAIN


def origin_of(episode: Episode) -> Origin:
    if episode.origin is None:
        raise ValueError(f"{episode.source} has no origin: only episodes from ingest_logs can be placed")
    return episode.origin


def stretches(values: NDArray) -> Iterator[tuple[int, int, int]]:
    """(start, stop, value) for each stretch of equal values."""
    cuts = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)]
    return ((start, stop, int(values[start])) for start, stop in pairwise(cuts))
