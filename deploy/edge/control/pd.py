"""Steady feed-forward and PD on poses. It runs no model, and screens the readings.

command = pose(target, `lead_s` ahead) + kp · e + kd · de/dt,    e = pose(target) − pose(reading), smoothed
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softgate.edge.control.identification import learn_poses
from softgate.edge.control.poses import Floats
from softgate.edge.jit import driver, plain
from softgate.edge.model.freshness import mark_fresh
from softgate.edge.runtime.gate import Change, Gate, follow

_PLAUSIBLE_STDS, _STUCK_SCALES = 10.0, 5.0
_SMOOTHING = 0.5  # the time constant of each of two lags, in sample intervals of the slowest tracked sensor


@driver
def _take(
    row: Floats, sentinels: Floats, traits: Floats, last: Floats, waits: Floats, fresh: NDArray[np.bool_]
) -> bool:
    """Keep each sensor's latest plausible reading in `last`. Returns whether the readings make a new pose.

    One marker's old position among the others' new ones would give a pose far from both, so after any new reading every
    sensor must report first. `waits` is (2, T): the ticks since each last reported, and whether it is still awaited.
    """
    lowest, highest, hold, rests = traits[0], traits[1], traits[2], traits[3]
    for c in range(len(row)):
        row[c] = row[c] if lowest[c] <= row[c] <= highest[c] else np.nan
    mark_fresh(row, sentinels, last, fresh)
    news, gathering, whole = False, False, True
    for c in range(len(row)):
        waits[0, c] = 0.0 if fresh[c] or (row[c] == last[c] and rests[c]) else waits[0, c] + 1.0
        news, gathering = news or waits[0, c] == 0.0, gathering or waits[1, c] > 0.0
    for c in range(len(row)):
        waits[1, c] = row[c] != last[c] and (waits[1, c] > 0.0 if gathering else news)
        whole &= waits[0, c] <= hold[c] and waits[1, c] == 0.0
    return (news or gathering) and whole


@driver
def correct(error: Floats, pace: float, kp: float, kd: float, ahead: Floats) -> Floats:
    """`error` is (3, C): as measured, and after each lag. `kd` is in ticks."""
    command = np.empty(len(ahead))
    for j in range(len(ahead)):
        error[1, j] += pace * ((0.0 if math.isnan(error[0, j]) else error[0, j]) - error[1, j])
        change = pace * (error[1, j] - error[2, j])
        error[2, j] += change
        command[j] = ahead[j] + kp * error[2, j] + kd * change
    return command


class PD:
    """Steady feed-forward plus proportional-derivative feedback, with gains that you set. Call it in every cycle.

    It has no integrator, so it leaves an offset, and `PID` follows targets more closely. While a tracked sensor is
    missing, frozen or far out of range, the feedback fades and the feed-forward goes on alone.

    Args:
        gate: Its model gives the steady command for each target. That is worked out once, in about a second.
        tracked: The names of the sensors that have targets, from `gate.sensors`.
        limits: The (lowest, highest) command, in the log's units. Each is a finite number, or one for each command.
        kp: The proportional gain. It has no unit: the error is in command units. Lower it if the robot rings.
        kd_s: The derivative gain, in seconds.
        lead_s: How many seconds ahead the feed-forward looks. Set it to the time by which the robot trails its targets.

    Raises:
        ValueError: An argument is out of range, a name is unknown, or held commands do not set the tracked sensors.
    """

    def __init__(
        self,
        gate: Gate,
        tracked: Sequence[str],
        limits: tuple[ArrayLike, ArrayLike],
        *,
        kp: float = 0.2,
        kd_s: float = 0.0,
        lead_s: float = 0.0,
    ) -> None:
        if not all(0 <= each < math.inf for each in (kp, kd_s, lead_s)):
            raise ValueError(f"kp, kd_s and lead_s must be 0 or more, not {kp}, {kd_s} and {lead_s}")
        self._poses = poses = learn_poses(gate, tracked, limits)
        linear, places, self._sensor_count = gate.engine.machine.linear, poses.tracked, len(gate.sensors)
        self._interval = int(linear.interval[places].max())
        self._gains = 1 / (1 + _SMOOTHING * self._interval), float(kp), kd_s * gate.rate_hz
        self._lead, self._hold = round(lead_s * gate.rate_hz), int(linear.hold[places].max())
        reach = _PLAUSIBLE_STDS * linear.spread
        traits = linear.centre - reach, linear.centre + reach, linear.hold, linear.rests
        self._screen = (
            plain(linear.sentinels[places]),
            np.array([each[places] for each in traits], np.float64),
        )
        # The target that the next reading should meet, and the latest reading.
        self._rows = np.full((2, len(places)), np.nan)
        self._waits, self._fresh = np.full((2, len(places)), np.inf), np.zeros(len(places), np.bool_)
        self._error, self._waited = np.zeros((3, len(gate.commands))), 0
        self._engine, self._episode = gate.engine, -1
        self._rests, self._stuck = bool(linear.rests[places].any()), np.zeros(len(places), np.bool_)
        self._tuning: dict[str, Any] = {"kp": kp, "kd_s": kd_s, "lead_s": lead_s}
        self._equip(gate)
        self(np.full(self._sensor_count, np.nan), poses.centre)  # compiles its kernels
        self._episode, self._tracked = -1, tuple(tracked)
        follow(gate, self)

    def __call__(self, sensors: ArrayLike, targets: ArrayLike) -> Floats:
        """Compute the next command.

        Args:
            sensors: (sensors,) all the readings, as for `Gate.step`.
            targets: (ticks, tracked) or (tracked,), as for `Tracker`.

        Returns:
            (commands,) within the limits, or NaN if the target is NaN.

        Raises:
            ValueError: An argument has the wrong shape.
        """
        poses, row = self._poses, np.asarray(sensors, np.float64)
        if row.shape != (self._sensor_count,):
            raise ValueError(f"sensors must have the shape ({self._sensor_count},), not {row.shape}")
        if self._episode != self._engine.episode:
            self._begin()
        rows, self._waited = poses.checked(targets), self._waited + 1
        taken = _take(
            poses.respelled(row[None, poses.tracked])[0],
            *self._screen,
            self._rows[1],
            self._waits,
            self._fresh,
        )
        doubted = self._engine.machine.history.doubted.take(poses.tracked).any()
        patience = 2 * self._interval if doubted else math.inf if taken else self._hold
        if self._waited > patience or (self._rests and self._is_stuck()):
            self._lose_sight()
        elif taken and not doubted:
            wanted, found = poses.of(self._rows)
            self._error[0], self._waited = wanted - found, 0
        self._rows[0] = rows[0]
        return self._command(rows)

    def prepare(self, incoming: Gate) -> Change:
        """Not public: get ready for a new release. The readings and the smoothed error carry over."""
        new = type(self)(incoming, self._tracked, (self._poses.low, self._poses.high), **self._tuning)
        return lambda: self._adopt(new)

    def _equip(self, gate: Gate) -> None:
        """Where a subclass sets itself up."""

    def _adopt(self, new: Any) -> None:
        self._engine, self._poses, self._gains = new._engine, new._poses, new._gains
        self._hold, self._screen, self._rests = new._hold, new._screen, new._rests

    def _begin(self) -> None:
        self._episode, self._rows[:], self._error[:] = self._engine.episode, np.nan, 0.0

    def _is_stuck(self) -> bool:
        """A reading that may rest looks the same when it is frozen. The model can tell that it should have moved."""
        m, tracked = self._engine.machine, self._poses.tracked
        last = (m.history.last[tracked] - m.linear.centre[tracked]) / m.linear.spread[tracked]
        allowed = _STUCK_SCALES * (m.activations.scale[tracked] + m.linear.error[1, tracked])
        belied = (m.history.age[tracked] > 2 * self._interval) & (
            abs(m.activations.mean[tracked] - last) > allowed
        )
        self._stuck = (self._stuck | belied | m.staleness.frozen[tracked]) & ~self._fresh
        return bool(self._stuck.any())

    def _lose_sight(self) -> None:
        self._error[0] = 0.0

    def _command(self, targets: Floats) -> Floats:
        ahead = self._poses.of(targets[None, min(self._lead, len(targets) - 1)].copy())[0]
        return correct(self._error, *self._gains, ahead).clip(self._poses.low, self._poses.high)
