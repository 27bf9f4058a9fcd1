"""Stretches of the logs' data rows, and where else the same readings occur."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from softgate.components.logs.episodes import Episode, Overlap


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
