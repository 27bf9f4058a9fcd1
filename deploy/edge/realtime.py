"""Keeping a control loop on time: its own priority, and work that runs beside it."""

import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_WORK_S, _REST_S = 1e-4, 2e-4


def leave_the_loops_processor() -> None:
    """Drop the CPU affinity and the real-time priority that a new thread or process inherits from the control loop."""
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


def claim_processor(*, cpu: int | None = None, priority: int | None = None) -> tuple[str, ...]:
    """Ask Linux to let the calling thread run undisturbed. Call it after `Gate.load`.

    Args:
        cpu: The number of the core to pin the thread to, or None to leave it unpinned.
        priority: A real-time priority from 1 to 99, or None to leave it unchanged. A real-time thread that never sleeps
            starves everything else on its core.

    Returns:
        A sentence for each request that was refused, also issued as a `RuntimeWarning`. The loop can still run.

    Raises:
        ValueError: An argument is out of range.
    """
    if priority is not None and not 1 <= priority <= 99:
        raise ValueError(f"priority must be from 1 to 99, not {priority}")
    if cpu is not None and cpu < 0:
        raise ValueError(f"cpu must be 0 or more, not {cpu}")
    refusals = []
    try:
        if cpu is not None:
            os.sched_setaffinity(0, {cpu})
    except (OSError, AttributeError) as error:
        refusals.append(
            f"Pinning to CPU {cpu} was refused ({error}). It needs Linux, and a CPU that this process may use."
        )
    try:
        if priority is not None:
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
    except (OSError, AttributeError) as error:
        refusals.append(
            f"Real-time priority {priority} was refused ({error}). It needs Linux, and CAP_SYS_NICE or an rtprio limit."
        )
    for refusal in refusals:
        warnings.warn(refusal, RuntimeWarning, stacklevel=2)
    return tuple(refusals)
