"""Telling a faulty sensor from a worn robot. Wear comes on smoothly, and does not silence a sensor."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.jit import kernel
from softgate.edge.model.linear import InputHistory, LinearModel
from softgate.edge.model.network import Activations
from softgate.edge.trust.staleness import StalenessCounters

SYMPTOMS = ("frozen", "missing", "jumping")
FROZEN, MISSING, JUMPING = range(len(SYMPTOMS))
NO_SENSOR = -1
JUMP_MEMORY = 1.0 - 1.0 / 60.0
"""What is left of the count of jumps after one block."""

_ABRUPT = 4.0  # times the recent misses
_MISS_MEMORY = 0.9  # for each reading
_LEAST_MISS = 1e-9
_RECENT = 0.4  # what is left of one jump after 55 blocks
_WELL_ON = 0.5  # of the evidence that raises the alarm
_FEW = 3  # sensors, such as the axes of one marker


class SensorLimits(NamedTuple):
    """(S,) each"""

    silence: NDArray[np.float64]
    """Ticks of being stale that make a fault."""
    jump_size: NDArray[np.float64]
    """The abrupt miss, in predicted scales, that counts as a jump."""
    usual_jumps: NDArray[np.float64]
    """The most that `SensorWatch.jumps` reaches on the healthy robot."""
    jumps: NDArray[np.float64]
    """The count that makes a fault."""
    glitch: NDArray[np.float64]
    """The abrupt miss, in predicted scales, that is withheld until the next reading confirms it; 0 for none."""
    roughness: NDArray[np.float64]
    """Above this, the sensor gets a notice of noise."""


class SensorWatch(NamedTuple):
    """(S,) each. It is kept across episodes."""

    silent: NDArray[np.int64]
    """Ticks of being stale since the sensor last gave a reading."""
    symptom: NDArray[np.int64]
    """Of that staleness: `FROZEN` or `MISSING`."""
    miss: NDArray[np.float64]
    """The fading peak of its misses, in predicted scales; 0 before the episode's first reading."""
    abrupt: NDArray[np.float64]
    """The largest miss of the block in progress that came without warning."""
    jumps: NDArray[np.float64]
    """A fading count of blocks with a jump."""
    steps: NDArray[np.float64]
    """The same for jumps after which the sensor stayed where it had gone."""
    stepped: NDArray[np.float64]
    """Whether the block in progress has one. While a jump is withheld, it is marked in `pending`."""
    pending: NDArray[np.float64]


def new_watch(sensors: int) -> SensorWatch:
    silent, symptom = np.zeros((2, sensors), np.int64)
    return SensorWatch(silent, symptom, *np.zeros((6, sensors)))


@kernel
def withhold_glitches(
    linear: LinearModel,
    limits: SensorLimits,
    watch: SensorWatch,
    history: InputHistory,
    activations: Activations,
) -> None:
    """Withhold abrupt readings that are far outside the predicted scale. `read` has withheld only the gross ones."""
    for c in range(len(limits.glitch)):
        if history.fresh[c] or history.jump[c] != 0.0:
            miss = (history.shown[c] - activations.mean[c]) / activations.scale[c]
            if miss * watch.pending[c] > 0.5 * watch.pending[c] ** 2:
                watch.stepped[c] = 1.0
            abrupt = abs(miss) > limits.glitch[c] > 0.0 and abs(miss) > _ABRUPT * watch.miss[c] > 0.0
            if (
                abrupt
                and history.jump[c] == 0.0
                and watch.pending[c] == 0.0
                and history.lead[c] <= linear.hold[c]
            ):
                history.jump[c], history.leap[c] = math.copysign(1.0, miss), abs(miss) * activations.scale[c]
                history.fresh[c], history.doubted[c], history.reading[c] = False, True, np.nan
                if linear.rests[c]:
                    history.last[c] = np.inf  # so that the same value again confirms it
            watch.pending[c] = miss if history.doubted[c] else 0.0


@kernel
def watch_sensors(
    limits: SensorLimits,
    watch: SensorWatch,
    staleness: StalenessCounters,
    history: InputHistory,
    activations: Activations,
) -> None:
    for c in range(len(watch.silent)):
        if history.jump[c] != 0.0 or not math.isnan(history.reading[c]):
            # A jump is withheld from the model, so only a lower bound on its size is known.
            miss = history.leap[c] if history.jump[c] else abs(history.reading[c] - activations.mean[c])
            miss /= activations.scale[c]
            if miss > _ABRUPT * watch.miss[c] > 0.0:
                watch.abrupt[c] = max(watch.abrupt[c], miss)
            if watch.miss[c] > 0.0:  # even a stuck value is fresh when an episode begins
                watch.silent[c] = 0
            if not (history.doubted[c] and limits.glitch[c] > 0.0):  # or one glitch would hide the next
                watch.miss[c] = max(miss, _MISS_MEMORY * watch.miss[c], _LEAST_MISS)
        elif staleness.belied[c] or staleness.gone[c]:
            watch.silent[c] += 1
            watch.symptom[c] = MISSING if staleness.gone[c] else FROZEN
        elif history.repeated[c] and watch.symptom[c] == MISSING:
            watch.silent[c] = 0


@kernel
def still_silent(watch: SensorWatch, rests: NDArray[np.bool_]) -> bool:
    """Whether a sensor that never rests has given no reading since it went stale, in this episode or before."""
    found = False
    for c in range(len(rests)):
        found |= watch.silent[c] > 0 and not rests[c]
    return found


@kernel
def count_jumps(limits: SensorLimits, watch: SensorWatch, levels: NDArray[np.float64]) -> bool:
    """End a block. Returns whether any sensor jumped in it. A first jump cannot explain evidence that came before."""
    jumped = False
    for c in range(len(watch.jumps)):
        jump = watch.abrupt[c] > limits.jump_size[c]
        counted = jump and (levels[c] < _WELL_ON or watch.jumps[c] > limits.usual_jumps[c] + _RECENT)
        watch.steps[c], watch.stepped[c] = JUMP_MEMORY * watch.steps[c] + counted * watch.stepped[c], 0.0
        watch.jumps[c], jumped = JUMP_MEMORY * watch.jumps[c] + counted, jumped or jump
    return jumped


@kernel
def faulty_sensor(limits: SensorLimits, watch: SensorWatch) -> tuple[int, int]:
    """A sensor that has been silent too long or jumps too often, and its symptom."""
    sensor, symptom, worst = NO_SENSOR, JUMPING, 1.0
    for c in range(len(watch.jumps)):
        silence, jumping = watch.silent[c] / limits.silence[c], watch.jumps[c] / limits.jumps[c]
        if max(silence, jumping) > worst:
            sensor, symptom, worst = (
                c,
                watch.symptom[c] if silence > jumping else JUMPING,
                max(silence, jumping),
            )
    return sensor, symptom


@kernel
def blamed_sensor(limits: SensorLimits, watch: SensorWatch, levels: NDArray[np.float64]) -> int:
    """A sensor that has just stepped, and shows most of the change. If many jumped, it was the robot that did."""
    sensor, count, highest = NO_SENSOR, 0, 0.0
    for c in range(len(levels)):
        highest = max(highest, levels[c])
        if (watch.steps[c] if limits.glitch[c] > 0.0 else watch.jumps[c]) > limits.usual_jumps[c] + _RECENT:
            count += 1
            if sensor == NO_SENSOR or levels[c] > levels[sensor]:
                sensor = c
    few = count == 1 or (count <= _FEW and 2 * count <= len(levels))
    return sensor if few and levels[sensor] >= 0.5 * highest else NO_SENSOR
