"""The recorder's part in a tare: it logs the poses as the gate saw them, and notes what was taken off."""

import json
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from softgate.edge.atomic import write_json
from softgate.edge.shelves import FORMAT
from softgate.edge.shifting import shifted

TARES = "tares.json"
_MOST = 1000


class Tares:
    def __init__(self, folder: Path, sensors: Sequence[str], sentinels: Sequence[Sequence[float]]) -> None:
        self._path, self._sensors, self._sentinels = folder / TARES, sensors, sentinels
        self._offsets = np.zeros(len(sensors))
        self._coming: deque[tuple[int, NDArray[np.float64]]] = deque()

    def add(self, row: int, offsets: Sequence[float]) -> None:
        """The tare that is in force from `row` on."""
        self._coming.append((row, np.array(offsets)))
        named = {name: each for name, each in zip(self._sensors, offsets, strict=True) if each}
        with suppress(OSError):
            self._note(named)

    def take_off(self, sensors: NDArray[np.float64], first: int) -> None:
        """In place, for rows that begin with number `first`."""
        start = 0
        while start < len(sensors):
            while self._coming and self._coming[0][0] <= first + start:
                self._offsets = self._coming.popleft()[1]
            stop = self._coming[0][0] - first if self._coming else len(sensors)
            sensors[start:stop] = shifted(sensors[start:stop], self._offsets, self._sentinels)
            start = stop

    def _note(self, named: dict[str, float]) -> None:
        try:
            tares = list(json.loads(self._path.read_bytes())["tares"])
            latest = tares[-1]["offsets"]
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            tares, latest = [], {}
        if named != latest:
            tares.append({"at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), "offsets": named})
            write_json(self._path, {"format": FORMAT, "tares": tares[-_MOST:]})
