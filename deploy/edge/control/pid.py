"""The conservative controller: learned feed-forward, and PID on poses with gains tuned from the logs' model.

    command = inverse(targets) + kp · e + ki · ∫e + kd · de/dt + start,    e = pose(target) − pose(reading), smoothed

The integral follows the command that was really sent (back-calculation), so it winds up neither at a limit nor while
another controller steers. `start` makes the first command the one in force, and then dies away.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from softgate.edge.control.feedforward import Inverse, feed_forward, learn_inverse
from softgate.edge.control.pd import PD, correct
from softgate.edge.control.poses import Floats
from softgate.edge.control.tuning import Gains, tune
from softgate.edge.jit import driver
from softgate.edge.runtime.gate import Gate

_INTEGRAL, _START, _WANTED, _SENT, _LOW, _HIGH = range(6)
_TUNED: dict[tuple[str, bytes], Gains] = {}


@driver
def _steer(
    rows: Floats,
    error: Floats,
    gains: tuple[float, float, float],
    paces: tuple[float, float, float],
    ahead: Floats,
) -> Floats:
    """`paces` are, for each tick: the integral gain, that of the back-calculation, and the fading of the start."""
    wanted, (ki, tracking, fading) = correct(error, gains[0], gains[1], gains[2], ahead), paces
    for j in range(len(wanted)):
        if math.isnan(wanted[j]):
            continue
        if math.isnan(rows[_WANTED, j]):  # the first command of an episode
            rows[_START, j] = 0.0 if math.isnan(rows[_SENT, j]) else rows[_SENT, j] - wanted[j]
        else:
            rows[_INTEGRAL, j] += ki * error[2, j] + tracking * (rows[_SENT, j] - rows[_WANTED, j])
            rows[_START, j] -= fading * rows[_START, j]
        rows[_WANTED, j] = wanted[j] + rows[_INTEGRAL, j] + rows[_START, j]
        wanted[j] = rows[_SENT, j] = min(max(rows[_WANTED, j], rows[_LOW, j]), rows[_HIGH, j])
    return wanted


class PID(PD):
    """A conservative controller: feed-forward plus PID feedback, tuned for you. Call it in every cycle.

    It has anti-windup and a bumpless start, and runs no forecast. While a tracked sensor is missing, frozen or far out
    of range, the feedback fades, the integral holds, and the feed-forward goes on.

    Args:
        gate: Its model gives the feed-forward and the gains. They are worked out once, in a few seconds.
        tracked: The names of the sensors that have targets, from `gate.sensors`.
        limits: The (lowest, highest) command, in the log's units. Each is a finite number, or one for each command.
        gain: A factor on the tuned gains. Lower it if the robot rings.

    Attributes:
        kp: The proportional gain in use. It has no unit: the error is in command units.
        ki_hz: The integral gain, for each second.
        kd_s: The derivative gain, in seconds.

    Raises:
        ValueError: An argument is out of range, a name is unknown, or held commands do not set the tracked sensors.
    """

    def __init__(
        self, gate: Gate, tracked: Sequence[str], limits: tuple[ArrayLike, ArrayLike], *, gain: float = 1.0
    ) -> None:
        if not 0 <= gain < math.inf:
            raise ValueError(f"gain must be 0 or more, not {gain}")
        self._factor = gain
        super().__init__(gate, tracked, limits)

    def sent(self, command: ArrayLike) -> None:
        """Say which command went to the robot, if it was not this controller's own. `Hedge` does so for you.

        Args:
            command: (commands,) as sent in this cycle. NaN means this controller's own.
        """
        values = np.asarray(command, np.float64)
        np.copyto(self._state[_SENT], values, where=np.isfinite(values))

    def _equip(self, gate: Gate) -> None:
        poses, pace, rise = self._poses, self._gains[0], self._poses.rise_ticks
        key = gate.digest, np.r_[poses.tracked, poses.low, poses.high].tobytes()
        if key not in _TUNED:
            _TUNED[key] = tune(poses.step_responses, rise, pace, (self._interval + 1) / 2)
        kp, ki, kd = (self._factor * each for each in _TUNED[key])
        self.kp, self.ki_hz, self.kd_s = kp, ki * gate.rate_hz, kd / gate.rate_hz
        self._gains, self._tuning = (pace, kp, kd), {"gain": self._factor}
        self._paces = ki, 1 / (rise + 1), 1 / (rise + 1)
        self._inverse: Inverse = learn_inverse(gate.engine, poses)
        self._past = np.full((1 - self._inverse.taps[0], len(poses.low)), np.nan)
        self._state = np.zeros((_HIGH + 1, len(poses.low)))
        self._integrals, self._moved = (
            np.zeros((len(poses.tracked), len(poses.low))),
            np.zeros(len(poses.tracked)),
        )
        """For each sensor, the integral and the tick at which its reading last changed."""
        self._blind = False
        self._state[_LOW], self._state[_HIGH], self._tick, self._clock = poses.low, poses.high, -1, 0

    def _adopt(self, new: Any) -> None:
        """The integral carries over. The targets' past does not, since the poses are new."""
        super()._adopt(new)
        self.kp, self.ki_hz, self.kd_s, self._paces = new.kp, new.ki_hz, new.kd_s, new._paces
        self._inverse, self._past, self._tick = new._inverse, new._past, -1

    def _begin(self) -> None:
        super()._begin()
        given = self._engine.machine.command[: self._state.shape[1]]
        within = (given >= self._poses.low) & (given <= self._poses.high)
        self._state[:_WANTED], self._state[_WANTED], self._tick = 0.0, np.nan, -1
        self._integrals[:], self._moved[:] = 0.0, -1
        self._state[_SENT] = np.where(within, given, np.nan)

    def _lose_sight(self) -> None:
        """What was integrated since a sensor last moved may be its doing."""
        super()._lose_sight()
        if not self._blind:
            self._state[_INTEGRAL] = self._integrals[self._moved.argmin()]
            self._error[:], self._blind = 0.0, True

    def _command(self, targets: Floats) -> Floats:
        ahead = self._poses.of(targets.take(self._inverse.ahead, 0, mode="clip"))
        for tap in np.flatnonzero(np.isnan(ahead[1:, 0])):  # the last target that is known holds
            ahead[tap + 1] = ahead[tap]
        if self._fresh.any():
            self._integrals[self._fresh], self._moved[self._fresh] = self._state[_INTEGRAL], self._tick
        self._blind &= not self._error[0].any()
        clock, past = int(self._engine.machine.clock[0]), self._past
        if not math.isnan(ahead[0, 0]):
            if self._tick < 0:
                past[:], self._tick = ahead[0], 0
            for _ in range(min(max(clock - self._clock, 1), len(past))):  # ticks may have been skipped
                self._tick += 1
                past[self._tick % len(past)] = ahead[0]
        self._clock = clock
        forward = feed_forward(self._inverse, past, self._tick, ahead)
        return _steer(self._state, self._error, self._gains, self._paces, forward)
