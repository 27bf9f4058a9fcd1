"""Wear from the logs alone: the commands that a worn robot would have needed to make the logged movement.

Each kind of wear states its effect on one part. A feedback upstream of the wear follows the new command.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from softgate.components.augmentation.pairing import lagged, readings
from softgate.components.augmentation.parts import Part, SensorFit
from softgate.components.logs.episodes import Episode, filled
from softgate.components.wear_kinds import KINDS
from softgate.components.wear_kinds.kind import PartMotion

Floats = NDArray[np.float64]

_SMOOTHING = 0.1  # of the lag: enough to keep the sensor's noise out of the commands


def _smoothed(values: Floats, lag: float) -> Floats:
    return ndimage.gaussian_filter1d(values, max(_SMOOTHING * lag, 0.5), mode="nearest")


def _pressure(measured: Floats, follower: SensorFit, neutral: float) -> Floats:
    return (_smoothed(measured[:, follower.sensor], follower.lag) - follower.offset) / follower.gain - neutral


def part_wear(
    episode: Episode,
    part: Part,
    kind: str,
    severity: Floats,
    limit: float,
    sentinels: Sequence[Sequence[float]],
) -> tuple[Floats, Floats]:
    """What to add to the sensors and to the commands."""
    sensors, commands = np.zeros(episode.sensors.shape), np.zeros(episode.commands.shape)
    sent, amount = filled(episode.commands)[:, part.command], severity * limit
    command = sent - part.neutral
    measured = readings(episode, sentinels) if part.pressures or part.effort else episode.sensors
    pressures = [_pressure(measured, each, part.neutral) for each in part.pressures]
    level = np.mean(pressures, axis=0) if pressures else lagged(sent, part.lag) - part.neutral
    effort = _smoothed(measured[:, part.effort.sensor], part.lag) if part.effort else None
    polarity = part.effort.polarity if part.effort else 0
    motion = PartMotion(
        command, level, part.reach, part.span, part.speed, effort, polarity, bool(part.feedback)
    )
    effect = KINDS[kind].effect
    assert effect, "a part's kinds all have one"
    more, pressure_share, more_effort = effect(motion, amount, limit)
    if part.effort and more_effort is not None:
        sensors[1:, part.effort.sensor] = more_effort
    if pressure_share is not None:
        for each, pressure in zip(part.pressures, pressures, strict=True):
            sensors[1:, each.sensor] = each.gain * lagged(pressure_share, each.lag)[:-1] * pressure[1:]
    if part.feedback and part.upstream:
        later = np.pad(more, (round(part.feedback.lag), 0))[: len(more)]
        sensors[:, part.feedback.sensor] = part.feedback.gain * later
    commands[:, part.command] = more
    return sensors, commands


def sooner(commands: Floats, ticks: Floats) -> Floats:
    """What to add to the commands so that each is sent `ticks` (rows,) sooner."""
    rows, known = np.arange(len(commands)), filled(commands)
    return np.stack([np.interp(rows + ticks, rows, each) - each for each in known.T], axis=1)
