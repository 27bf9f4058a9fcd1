"""Asking the operating system to let a control loop run undisturbed."""

import os
import warnings


def claim_processor(*, cpu: int | None = None, priority: int | None = None) -> tuple[str, ...]:
    """Pin the calling thread to `cpu`, and give it the real-time `priority` (1 to 99). Either may be left out.

    Returns a sentence for each request that was refused, and warns of it too; the loop can still run. Call it after
    `Gate.load`. A real-time thread that never sleeps starves all else on its processor.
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
