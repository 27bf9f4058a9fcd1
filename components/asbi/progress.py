"""Telling the user how far a step has come, and how long it will take."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

_FIRST_S, _EVERY_S = 5.0, 20.0
_LEAST_TIMED = 0.02  # of a step's simulations, before which the time is mostly that of starting workers


@dataclass(frozen=True)
class Progress:
    """How far one call of `ask` or `tell` has come. `str` gives it as a line."""

    round: int
    """Counted from 1."""
    step: str
    """Either "choosing" or "learning"."""
    done: int
    """How many simulations have finished."""
    total: int
    """The most simulations that the step will run."""
    seconds_left: float | None
    """For the rest of the simulations and the learning between them, at the pace so far. None until it is known."""

    def __str__(self) -> str:
        line = f"Round {self.round}, {self.step}: {self.done:,} of {self.total:,} simulations"
        if not (left := self.seconds_left):
            return line
        if left < 90:
            return f"{line}, about {max(left, 1):.0f} s left"
        return (
            f"{line}, about {left / 60:.0f} min left"
            if left < 5400
            else f"{line}, about {left / 3600:.1f} h left"
        )


Report = Callable[[Progress], None]


def lines(say: Callable[[str], None] | None = None) -> Report:
    """A report that gives `say` a line now and then, and none if all is soon over. The default is standard error."""
    due, last = 0.0, None

    def report(progress: Progress) -> None:
        nonlocal due, last
        if last != (last := (progress.round, progress.step)):
            due = time.monotonic() + _FIRST_S
        if time.monotonic() >= due and progress.done < progress.total:
            due = time.monotonic() + _EVERY_S
            say(str(progress)) if say else print(progress, file=sys.stderr, flush=True)

    return report


class Meter:
    """Counts one step's simulations, and reports after each batch."""

    def __init__(self, report: Report, round: int, step: str, total: int) -> None:
        self._report, self._round, self._step, self._total = report, round, step, total
        self._start, self._done, self._timed = time.monotonic(), 0, 0

    def advance(self, rows: int, timed: bool = True) -> None:
        """Rows that came from the journal are not `timed`."""
        self._done, self._timed = self._done + rows, self._timed + rows * timed
        left, total = None, max(self._total, self._done)
        if self._timed > _LEAST_TIMED * (total - self._done):
            left = (time.monotonic() - self._start) / self._timed * (total - self._done)
        self._report(Progress(self._round, self._step, self._done, total, left))
