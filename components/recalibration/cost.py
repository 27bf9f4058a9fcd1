"""What a recalibration will spend on simulations, from a timed batch of them."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softgate.components.recalibration.probes import probe_ticks
from softgate.components.recalibration.settings import RecalibrateSettings
from softgate.components.recalibration.study import HEALTHY_STRETCHES, stretch_ticks
from softgate.components.twin.interface import Floats, Twin

_TIMED_S, _LARGEST_BATCH = 0.25, 256


@dataclass(frozen=True)
class Cost:
    simulations: int
    """If every probe is used."""
    workers: int
    healthy_s: float
    """For the fit to the healthy logs, on those workers."""
    probe_s: float
    """For each probe."""
    most_s: float


def cost_of(
    twin: Twin, theta: Sequence[float], commands: Floats, settings: RecalibrateSettings
) -> Cost | None:
    """`commands` are some logged ones, (ticks, commands). None if the twin has no parameter to infer."""
    if all(each.nuisance for each in twin.parameters.values()):
        return None
    ticks = probe_ticks(settings, twin.rate_hz)
    probe, wear = np.resize(commands, (ticks, commands.shape[1])), np.zeros((ticks, len(twin.faults)))
    robots, took = 0, 0.0
    while (
        took < _TIMED_S and robots < _LARGEST_BATCH
    ):  # a vectorised simulator is quicker for each robot of many
        robots, started = max(4 * robots, 1), time.perf_counter()
        twin.rollout(np.tile(theta, (robots, 1)), probe, wear, np.random.default_rng(0))
        took = time.perf_counter() - started
    cores = os.cpu_count() or 1
    workers = cores if settings.workers is None else max(min(settings.workers, cores), 1)
    probe_s = took / robots * settings.simulations / workers
    healthy_s = HEALTHY_STRETCHES * probe_s * stretch_ticks(settings, twin.rate_hz) / ticks
    simulations = (HEALTHY_STRETCHES + settings.max_probes) * settings.simulations
    return Cost(simulations, workers, healthy_s, probe_s, healthy_s + settings.max_probes * probe_s)
