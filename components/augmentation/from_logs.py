"""Wear from the logs alone: the commands that a worn robot would have needed to make the logged movement.

This needs no model of the body. With q the pressure, in the command's units and from its neutral:

    leak        the valve must also feed the hole, whose flow grows with √q
    occlusion   the valve must open 1 / (1 - o) times as far, and it opens with the gap between command and q
    stiffness   the same pose takes 1 + δ times the pressure, and so that much more command
    delay       the same commands must be sent sooner
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from softgate.components.augmentation.parts import Part, lagged, readings
from softgate.components.logs.episodes import Episode, filled
from softgate.edge.faults import LEAK, OCCLUSION

Floats = NDArray[np.float64]

_SMOOTHING = 0.1  # of the lag: enough to keep the sensor's noise out of the commands
_MOST_OCCLUSION = 0.95


def _pressure(episode: Episode, part: Part, sentinels: Sequence[Sequence[float]]) -> Floats:
    if part.pressure is None:
        return lagged(filled(episode.commands)[:, part.command], part.lag) - part.neutral
    measured = readings(episode, sentinels)[:, part.pressure]
    smooth = ndimage.gaussian_filter1d(measured, max(_SMOOTHING * part.lag, 0.5), mode="nearest")
    return (smooth - part.offset) / part.gain - part.neutral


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
    command, amount = filled(episode.commands)[:, part.command] - part.neutral, severity * limit
    pressure = _pressure(episode, part, sentinels)
    if kind == LEAK:
        commands[:, part.command] = (
            amount * part.reach * np.sqrt((pressure / part.reach).clip(min=0) / (1 - limit))
        )
    elif kind == OCCLUSION:
        blocked = np.minimum(amount, _MOST_OCCLUSION)
        commands[:, part.command] = blocked / (1 - blocked) * (command - pressure)
    else:
        commands[:, part.command] = amount * command
        if part.pressure is not None:
            sensors[1:, part.pressure] = part.gain * lagged(amount, part.lag)[:-1] * pressure[1:]
    return sensors, commands


def sooner(commands: Floats, ticks: Floats) -> Floats:
    """What to add to the commands so that each is sent `ticks` (rows,) sooner."""
    rows, known = np.arange(len(commands)), filled(commands)
    return np.stack([np.interp(rows + ticks, rows, each) - each for each in known.T], axis=1)
