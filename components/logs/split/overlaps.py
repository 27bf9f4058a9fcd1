"""Finds runs that are copies or slices of one another, on the logs' own rows and so at any control rate."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Overlap

# Two runs at rest can agree by chance, so a slice must share this many distinct rows.
_DISTINCT_ROWS = 16
_MOST_CANDIDATES = 32


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    start: int
    rows: NDArray[np.uint64]
    """(rows,) a hash of each row's sensors."""
    whole: bytes
    """A hash of the run's sensors and commands."""


def fingerprint(
    digest: str, start: int, sensors: NDArray[np.float64], commands: NDArray[np.float64]
) -> Fingerprint:
    """Of the run that begins at row `start` of its log. Both arrays are (rows, channels)."""
    rows = _hash_rows(sensors)
    return Fingerprint(
        digest, start, rows, hashlib.sha256(rows.tobytes() + _hash_rows(commands).tobytes()).digest()
    )


def find_overlaps(runs: Sequence[Fingerprint]) -> tuple[Overlap, ...]:
    """Copies, slices, and runs whose end is another's start. Files of the same bytes count as one."""
    originals: dict[bytes, Fingerprint] = {}
    overlaps = []
    for _, run in sorted({(run.digest, run.start): run for run in runs}.items()):
        original = originals.setdefault(run.whole, run)
        if original is not run:
            overlaps.append(Overlap(run.digest, run.start, original.digest, original.start, len(run.rows)))
    if len(originals) > 1:
        overlaps.extend(_find_slices(list(originals.values())))
    return tuple(overlaps)


def _hash_rows(values: NDArray[np.float64]) -> NDArray[np.uint64]:
    hashes = np.zeros(len(values), np.uint64)
    for column in values.T:
        # Single precision, since a trip through another program often changes the last digit.
        with np.errstate(over="ignore"):
            rounded = np.where(np.isnan(column), np.nan, column + 0.0).astype(np.float32)
        hashes = (hashes ^ rounded.view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def _find_slices(runs: list[Fingerprint]) -> Iterator[Overlap]:
    """Any overlap holds the start of one of its runs, so look up each run's rarest early row in the rest."""
    earlies = [np.flatnonzero(run.rows[1:] != run.rows[:-1])[:_DISTINCT_ROWS] + 1 for run in runs]
    sought = np.unique(np.concatenate([run.rows[early] for run, early in zip(runs, earlies, strict=True)]))
    if not len(sought):
        return
    firsts = np.cumsum([0, *(len(run.rows) for run in runs)])
    # Only rows that are sought get sorted: a day of logs has millions of others.
    hits = [np.flatnonzero(sought.take(np.searchsorted(sought, r.rows), mode="clip") == r.rows) for r in runs]
    hashes = np.concatenate([run.rows[rows] for run, rows in zip(runs, hits, strict=True)])
    positions = np.concatenate([first + rows for first, rows in zip(firsts, hits, strict=False)])
    order = np.argsort(hashes, kind="stable")
    hashes, positions = hashes[order], positions[order]
    for run, early in zip(runs, earlies, strict=True):
        if len(early) < _DISTINCT_ROWS:
            continue
        low, high = (np.searchsorted(hashes, run.rows[early], side) for side in ("left", "right"))
        rarest = int(np.argmin(high - low))
        for position in positions[low[rarest] : high[rarest]][:_MOST_CANDIDATES]:
            index = int(np.searchsorted(firsts, position, side="right")) - 1
            other, offset = runs[index], int(position - firsts[index] - early[rarest])
            if other is run or offset < 0:
                continue
            shared = other.rows[offset : offset + len(run.rows)]
            if np.array_equal(shared, run.rows[: len(shared)]) and len(np.unique(shared)) >= _DISTINCT_ROWS:
                yield Overlap(run.digest, run.start, other.digest, other.start + offset, len(shared))
