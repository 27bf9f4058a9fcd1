"""Working beside a control loop without making it wait."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_WORK_S, _REST_S = 1e-4, 2e-4


def leave_the_loops_processor() -> None:
    """A new thread or process inherits the control loop's processor and priority, and must have neither."""
    with suppress(OSError, AttributeError):
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        os.sched_setaffinity(0, range(os.cpu_count() or 1))


@contextmanager
def in_slices() -> Iterator[None]:
    """Make this thread give up the interpreter's lock at its first call or return after each 0.1 ms of work.

    Left alone, Python lets a busy thread keep the lock for 5 ms after another has asked for it: a whole period at
    200 Hz. Shortening that interval would not do, as this thread would then interrupt the loop's cycles too.
    """
    due = 0.0

    def rest(*_: object) -> None:
        nonlocal due
        if time.perf_counter() > due:
            time.sleep(_REST_S)
            due = time.perf_counter() + _WORK_S

    before = sys.getprofile()
    sys.setprofile(rest)
    try:
        yield
    finally:
        sys.setprofile(before)
