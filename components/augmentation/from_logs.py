"""Wear from the logs alone: the commands that a worn robot would have needed to make the logged movement.

This needs no model of the body. Let u be the command from its neutral, and q what the part has made of it: the mean of
its pressures in the command's units, or else u behind a lag. With w the severity times the limit, u grows by:

    leak        w R √(q / (R (1 - limit)))  the valve must also feed the hole, whose flow grows with √q; R is the
                                            highest command
    occlusion   w (u - q) / (1 - w)         the valve must open further, and it opens with the gap between u and q
    stiffness   w u                         the same pose takes 1 + w times the force, so pressures rise by w q too
    friction    w |q| tanh(q̇ / v)           a share of the load is lost against the movement, as round a capstan; v is
                                            a crawl, below which the part creeps into place
    backlash    w S d / 2                   the play must be crossed before the part moves: S is the command's range,
                                            and d is 1 if it last rose, or -1 if it last fell
    delay       u(t + w) - u(t)             the same commands must be sent sooner

So friction grows with the load, hardly with the speed, and is gone at rest. Backlash is the same at any load and speed,
and stays at rest. Occlusion and delay grow with the speed, and stiffness takes no notice of the direction.

A motor's measured effort e grows with friction, by w |e| tanh(q̇ / v). A servo that has both an effort and a feedback
supplies that by itself, under the logged command. A feedback upstream of the wear follows the new command.

A motor's command is taken to be a position or a force. For a speed, friction and backlash are wrong.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from softgate.components.augmentation.pairing import lagged, readings
from softgate.components.augmentation.parts import Follower, Part
from softgate.components.logs.episodes import Episode, filled
from softgate.edge.faults import BACKLASH, FRICTION, LEAK, OCCLUSION

Floats = NDArray[np.float64]

_SMOOTHING = 0.1  # of the lag: enough to keep the sensor's noise out of the commands
_MOST_OCCLUSION = 0.95
_CRAWL = 0.2  # of the part's usual speed
_DITHER = 0.005  # of the command's range: a smaller reversal crosses only its share of the play


def _smoothed(values: Floats, lag: float) -> Floats:
    return ndimage.gaussian_filter1d(values, max(_SMOOTHING * lag, 0.5), mode="nearest")


def _pressure(measured: Floats, follower: Follower, neutral: float) -> Floats:
    return (_smoothed(measured[:, follower.sensor], follower.lag) - follower.offset) / follower.gain - neutral


def _last_direction(command: Floats, dither: float) -> Floats:
    """From -1 to 1; 0 until the command first moves."""
    steps = (np.diff(command) * (2 / dither)).tolist()
    return np.array(list(accumulate(steps, lambda side, step: min(max(side + step, -1.0), 1.0), initial=0.0)))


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
    if kind == LEAK:
        more = amount * part.reach * np.sqrt((level / part.reach).clip(min=0) / (1 - limit))
    elif kind == OCCLUSION:
        blocked = np.minimum(amount, _MOST_OCCLUSION)
        more = blocked / (1 - blocked) * (command - level)
    elif kind == FRICTION:
        sliding = np.tanh(np.diff(level, prepend=level[0]) / max(_CRAWL * part.speed, 1e-300))
        more = np.zeros(len(level)) if part.effort and part.feedback else amount * np.abs(level) * sliding
        if part.effort:
            effort = _smoothed(measured[:, part.effort.sensor], part.lag)[1:]
            polarity, against = part.effort.polarity, sliding[:-1]
            lost = polarity * np.abs(effort) * against if polarity else effort * np.abs(against)
            sensors[1:, part.effort.sensor] = amount[:-1] * lost
    elif kind == BACKLASH:
        more = amount * part.span / 2 * _last_direction(command, _DITHER * part.span)
    else:
        more = amount * command
        for each, pressure in zip(part.pressures, pressures, strict=True):
            sensors[1:, each.sensor] = each.gain * lagged(amount, each.lag)[:-1] * pressure[1:]
    if part.feedback and part.upstream:
        later = np.pad(more, (round(part.feedback.lag), 0))[: len(more)]
        sensors[:, part.feedback.sensor] = part.feedback.gain * later
    commands[:, part.command] = more
    return sensors, commands


def sooner(commands: Floats, ticks: Floats) -> Floats:
    """What to add to the commands so that each is sent `ticks` (rows,) sooner."""
    rows, known = np.arange(len(commands)), filled(commands)
    return np.stack([np.interp(rows + ticks, rows, each) - each for each in known.T], axis=1)
