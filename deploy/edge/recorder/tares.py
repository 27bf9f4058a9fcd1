"""Tares in a recording: the poses are logged with the tare removed, and `tares.json` notes the offsets."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgate.edge.errors import InputError
from softgate.edge.model.tare import Tare
from softgate.edge.recorder.folder import RECORD_FORMAT

TARES = "tares.json"
_MOST = 1000


def packed(tare: Tare) -> list[Any]:
    """A tare as lists, short enough for one write to a pipe."""
    places = np.nonzero(tare.turn)
    return [each.tolist() for each in (tare.offsets, tare.pivot, *places, tare.turn[places])]


class Tares:
    def __init__(self, folder: Path, sensors: Sequence[str], sentinels: Sequence[Sequence[float]]) -> None:
        self._path, self._sensors, self._sentinels = folder / TARES, sensors, sentinels
        self._tare = Tare.shift(np.zeros(len(sensors)))
        self._coming: deque[tuple[int, Tare]] = deque()

    def add(self, row: int, tare: Sequence[Any]) -> None:
        """The `packed` tare that is in force from `row` on."""
        offsets, pivot, rows, columns, weights = tare
        turn = np.zeros((len(offsets), len(offsets)))
        turn[rows, columns] = weights
        self._coming.append((row, Tare(np.array(offsets), turn, np.array(pivot))))
        named = {name: each for name, each in zip(self._sensors, offsets, strict=True) if each}
        with suppress(OSError):
            self._note(named)

    def take_off(self, sensors: NDArray[np.float64], first: int) -> None:
        """In place, for rows that begin with number `first`."""
        start = 0
        while start < len(sensors):
            while self._coming and self._coming[0][0] <= first + start:
                self._tare = self._coming.popleft()[1]
            stop = self._coming[0][0] - first if self._coming else len(sensors)
            sensors[start:stop] = self._tare.taken_off(sensors[start:stop], self._sentinels)
            start = stop

    def _note(self, named: dict[str, float]) -> None:
        tares, latest = [], {}
        if self._path.exists():
            try:
                with RECORD_FORMAT.reading(self._path) as stored:
                    tares, latest = list(stored["tares"]), stored["tares"][-1]["offsets"]
            except InputError:  # what it holds may still be of use to a person
                self._path.rename(self._path.with_name(f".unread-{time.time_ns()}-{TARES}"))
        if named != latest:
            tares.append({"at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), "offsets": named})
            RECORD_FORMAT.write(self._path, {"tares": tares[-_MOST:]})
