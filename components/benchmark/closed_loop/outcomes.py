"""What is kept of each episode, and running many of them on all cores."""

import multiprocessing
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from softgate.components.benchmark.closed_loop.loop import Course, Heats, grow_old, run_tasks
from softgate.components.benchmark.closed_loop.policies import Contender
from softgate.components.twin.demo import RATE_HZ
from softgate.components.twin.tasks import SETTLING_TICKS, Task, make_task, tripped_watchdog, went_astray

_BATCH = 25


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
    mean_weight: float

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
        mean_weight=float(course.weight[scored].mean()),
    )


def _run_batch(field: Mapping[str, Contender], heats: Heats, seeds: Sequence[int]) -> list[Outcomes]:
    tasks = [make_task(seed) for seed in seeds]
    with threadpool_limits(1):
        return [list(map(judge, tasks, run_tasks(each, tasks, heats))) for each in field.values()]


def compare(field: Mapping[str, Contender], seeds: Sequence[int]) -> dict[str, list[Outcome]]:
    """Every contender on the same episodes. They share one model."""
    work = partial(_run_batch, field, grow_old(next(iter(field.values())).bundle))
    batches = [seeds[start : start + _BATCH] for start in range(0, len(seeds), _BATCH)]
    if len(batches) == 1:
        done = [work(seeds)]
    else:
        with ProcessPoolExecutor(
            min(os.cpu_count() or 1, len(batches)), multiprocessing.get_context("spawn")
        ) as pool:
            done = list(pool.map(work, batches))
    return {name: [each for batch in done for each in batch[index]] for index, name in enumerate(field)}
