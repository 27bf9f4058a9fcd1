"""A ring buffer of the latest cycles, which the control loop shares with the recorder's process. Neither waits."""

import mmap

import numpy as np
from numpy.typing import NDArray

LEADING = ("time", "episode", "mode", "reason", "confidence", "weight", "alarm", "elapsed_ms")
"""A row's columns before the sensors and the commands."""
TIME, EPISODE, MODE, REASON, CONFIDENCE, WEIGHT, ALARM, ELAPSED = range(len(LEADING))


class Ring:
    def __init__(self, descriptor: int, rows: int, channels: int, parts: int) -> None:
        """The file must hold `size` bytes."""
        values = np.frombuffer(mmap.mmap(descriptor, self.size(rows, channels, parts)), np.float64)
        self.count, self.evidence = values[:1], values[1 : 1 + parts]
        self.rows = values[1 + parts :].reshape(rows, -1)
        self.taken = self.lost = 0

    @staticmethod
    def size(rows: int, channels: int, parts: int) -> int:
        return 8 * (1 + parts + rows * (len(LEADING) + channels))

    def take(self, last: bool) -> NDArray[np.float64]:
        """The rows since the last call. The newest may not have reached this core yet, so it is left unless `last`."""
        stop = max(int(self.count[0]) - (not last), self.taken)
        start = max(self.taken, stop - len(self.rows))
        rows = self.rows[np.arange(start, stop) % len(self.rows)]
        overwritten = min(max(int(self.count[0]) + 1 - len(self.rows) - start, 0), len(rows))
        self.taken, self.lost = stop, self.lost + start - self.taken + overwritten
        return rows[overwritten:]
