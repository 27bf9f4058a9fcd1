"""What is kept of each episode, and running many of them in batches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from softgate.components.benchmark.closed_loop.loop import Course, Heats, grow_old, run_tasks
from softgate.components.benchmark.closed_loop.policies import Contender
from softgate.components.compute.mapping import Mapper, on_all_cores
from softgate.components.twin.demo import RATE_HZ
from softgate.components.twin.tasks import SETTLING_TICKS, Task, make_task, tripped_watchdog, went_astray

_SMALLEST_BATCH, _LARGEST_BATCH, _ENOUGH_BATCHES = 10, 25, 16


@dataclass(frozen=True)
class Outcome:
    condition: str
    detail: str
    error_mm: float
    """RMS, at the tip."""
    astray: bool
    watchdog: bool
    peak_jerk: float
    """kPa/s³: the largest third difference of any command."""
    fallbacks: int
    """How often the weight fell to 0."""
    fallback_share: float

    @property
    def failed(self) -> bool:
        return self.astray or self.watchdog


Outcomes = Sequence[Outcome]


def judge(task: Task, course: Course) -> Outcome:
    scored = slice(SETTLING_TICKS, None)
    return Outcome(
        task.condition,
        task.detail,
        error_mm=1000 * float(np.sqrt(np.mean(np.square(course.error_m[scored])))),
        astray=went_astray(course.error_m),
        watchdog=tripped_watchdog(course.missed),
        peak_jerk=float(np.abs(np.diff(course.commands[scored], 3, axis=0)).max()) * RATE_HZ**3,
        fallbacks=int(np.sum(np.diff(1 * (course.weight[scored] == 0)) > 0)),
        fallback_share=float(np.mean(course.weight[scored] == 0)),
    )


def _run_batch(field: Mapping[str, Contender], heats: Heats, seeds: Sequence[int]) -> list[Outcomes]:
    tasks, outcomes = [make_task(seed) for seed in seeds], []
    with threadpool_limits(1):
        for each in field.values():
            own = [task for task in tasks if task.condition in each.conditions]
            outcomes.append(list(map(judge, own, run_tasks(each, own, heats))) if own else [])
    return list(outcomes)


def compare(
    field: Mapping[str, Contender], seeds: Sequence[int], mapper: Mapper = on_all_cores
) -> dict[str, list[Outcome]]:
    """Every contender on the same episodes, which come back in order. They share one model."""
    count = max(min(len(seeds) // _SMALLEST_BATCH, _ENOUGH_BATCHES), -(-len(seeds) // _LARGEST_BATCH), 1)
    batches = [seeds[len(seeds) * at // count : len(seeds) * (at + 1) // count] for at in range(count)]
    done = list(mapper(partial(_run_batch, field, grow_old(next(iter(field.values())).bundle)), batches))
    return {name: [each for batch in done for each in batch[index]] for index, name in enumerate(field)}
