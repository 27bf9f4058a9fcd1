"""The model-based controller: predictive control on the student's forecasts.

The plan is piecewise linear, through a few knots. At each knot the student forecasts the start of the plan from the
gate's present state, and the mean step response extends that forecast. One damped Gauss–Newton step, with the same
response as its Jacobian, then lowers

    Σ |pose(target) − pose(forecast) − correction|² + smoothness · Σ |the plan's second difference|²

within the limits. Errors are weighed by how far they move the sensors, so sound parts make up for one that lags.

Two errors keep one sign on a worn robot: the *miss* of the last forecast, which is taken to last, and the *revision*
of the next, which is taken for a disturbance of the commands. Their running means give the correction, each shrunk by
its own uncertainty. The gate is only read, so the correction hides nothing from the monitor.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from softgate.edge.control.identification import learn_poses
from softgate.edge.control.poses import Floats
from softgate.edge.decision import SURPRISE
from softgate.edge.jit import driver, plain
from softgate.edge.runtime.gate import Change, Gate, follow
from softgate.edge.trust.weight import CAUSE, WEIGHT

_KNOTS = 12
_KNOTS_A_RISE = 6
_FORESEEN_KNOTS = 6  # fewer track worse, and more no better
_DAMPING = 0.02
_COUPLING = 0.98  # of the cost is in the sensors. The rest keeps in place the parts that move them little.
_SWEEPS = 30
_MEAN, _VARIANCE = range(2)
_REVISION, _MISS = range(2)
_PACE, _VARIANCE_PACE = 0.3, 0.1  # in each knot
_STANDARD_ERRORS = (
    3.0  # that a disturbance must show before it is half believed, while the gate trusts the model
)
_CAUTION = 10.0  # the damping of a command, for each unit of its revision's variance, while the gate doubts


class _Problem(NamedTuple):
    from_error: Floats
    from_plan: Floats
    """These two give the best change of the free knots, where no limit is in the way."""
    curvature: Floats
    effects: Floats
    """(free knots · C, ticks · C): of each knot on the poses"""
    disturbed: Floats
    """(C, ticks · C): of a lasting revision on the poses"""
    unit: Floats
    """(C,) one over each command's variance"""
    low: Floats
    high: Floats


@driver
def _shift(knots: Floats, expected: Floats, ticks: int, stride: int) -> None:
    """Advance the plan by `ticks`, which is at least one stride and less than two."""
    for j in range(knots.shape[1]):
        for share in (1.0, ticks / stride - 1.0):
            for k in range(len(knots) - 1):
                knots[k, j] += share * (knots[k + 1, j] - knots[k, j])
        for t in range(len(expected)):
            expected[t, j] = expected[min(t + ticks, len(expected) - 1), j]


@driver
def _observe(moments: Floats, found: Floats, expected: Floats, ticks: int) -> None:
    """Update the running mean and variance of an error, (2, C), from the first `ticks` of the poses."""
    for j in range(found.shape[1]):
        change = -moments[_MEAN, j]
        for t in range(ticks):
            change += (found[t, j] - expected[t, j]) / ticks
        if math.isfinite(change):
            moments[_VARIANCE, j] += _VARIANCE_PACE * (change * change - moments[_VARIANCE, j])
            moments[_MEAN, j] += _PACE * change


@driver
def _believed(moments: Floats, j: int, standard_errors: float) -> float:
    mean, unsure = moments[_MEAN, j], moments[_VARIANCE, j] * _PACE / (2.0 - _PACE)
    return mean**3 / (mean**2 + standard_errors**2 * unsure) if mean**2 > 0.0 else 0.0


@driver
def _within_limits(p: _Problem, now: Floats, free: Floats, caution: Floats) -> Floats:
    """The change of the knots that is nearest in cost to the `free` one, by coordinate descent."""
    count, changes, bound = len(p.low), free.copy(), False
    for sweep in range(_SWEEPS):
        for k in range(len(changes)):
            j, best = k % count, free[k]
            if sweep:
                slope = caution[j] * changes[k]
                for i in range(len(changes)):
                    slope += p.curvature[k, i] * (changes[i] - free[i])
                best = changes[k] - slope / (p.curvature[k, k] + caution[j])
            changes[k] = min(max(best, p.low[j] - now[k]), p.high[j] - now[k])
            bound |= changes[k] != best or caution[j] > 0.0
        if not bound:
            break
    return changes


@driver
def _step(
    p: _Problem, errors: Floats, doubt: float, found: Floats, wanted: Floats, expected: Floats, knots: Floats
) -> None:
    """Correct the `expected` poses by those `found` in the forecast, improve the knots, and add the change's effect."""
    count, last = len(p.low), len(found) - 1
    error, free, caution = np.empty(p.from_error.shape[1]), np.zeros(len(p.effects)), np.empty(count)
    for j in range(count):
        miss = found[last, j] - expected[last, j]
        for t in range(len(expected)):
            expected[t, j] = found[t, j] if t <= last else expected[t, j] + miss
        for t in range(len(error) // count):
            gap = wanted[min(t, len(wanted) - 1), j] - expected[t, j]
            error[t * count + j] = 0.0 if math.isnan(gap) else gap
    standard_errors = _STANDARD_ERRORS * (1.0 - doubt)
    for j in range(count):
        revision = _believed(errors[_REVISION], j, standard_errors)
        for i in range(len(error)):
            error[i] -= revision * p.disturbed[j, i]
        error[j::count] -= _believed(errors[_MISS], j, standard_errors)
        caution[j] = _CAUTION * doubt * errors[_REVISION, _VARIANCE, j] * p.unit[j] ** 2
    plan, poses = knots.reshape(-1), expected.reshape(-1)
    for k in range(len(free)):
        for i in range(len(error)):
            free[k] += p.from_error[k, i] * error[i]
        for i in range(len(plan)):
            free[k] -= p.from_plan[k, i] * plan[i]
    changes = _within_limits(p, plan[2 * count :], free, caution)
    for k in range(len(changes)):
        change = changes[k]
        plan[2 * count + k] += change
        for i in range(len(poses)):
            poses[i] += change * p.effects[k, i]


class Tracker:
    """A model-predictive controller. Call it after `gate.step`, in each cycle in which it is needed.

    It corrects the model by an estimate of the disturbance. The more the gate is surprised, the sooner it believes that
    estimate, and the more gently it moves a part whose response is uncertain.

    Args:
        gate: Its model makes the forecasts, from its present state.
        tracked: The names of the sensors that have targets, from `gate.sensors`.
        limits: The (lowest, highest) command, in the log's units. Each is a finite number, or one for each command.
        smoothness: The penalty on bends in the planned commands. Raise it if they jitter or the robot rings.
        correct: Whether to correct the model. Without that it is only as accurate as the model.

    Raises:
        ValueError: An argument is out of range, a name is unknown, or held commands do not set the tracked sensors.
    """

    def __init__(
        self,
        gate: Gate,
        tracked: Sequence[str],
        limits: tuple[ArrayLike, ArrayLike],
        *,
        smoothness: float = 0.03,
        correct: bool = True,
    ) -> None:
        if not 0 <= smoothness < math.inf:
            raise ValueError(f"smoothness must be 0 or more, not {smoothness}")
        self._engine, self._poses = gate.engine, learn_poses(gate, tracked, limits)
        self._clock, response = gate.engine.machine.clock, self._poses.step_response
        self._stride = stride = max(round(self._poses.rise_ticks / _KNOTS_A_RISE), 1)
        ticks, count = _KNOTS * stride, len(gate.commands)

        # Knot 0 is the past one, and knot 1 the command now in force. The rest are free.
        reach = ticks + len(response)  # by then the last knot has had all its effect
        times = np.minimum(np.arange(1, reach + 1) / stride, _KNOTS) + 1
        spline = np.maximum(1 - np.abs(times[:, None] - np.arange(_KNOTS + 2)), 0)
        pulses = np.fft.rfft(np.diff(response, axis=0, prepend=0), 2 * reach, axis=0)
        weights = np.fft.rfft(spline[:, 2:], 2 * reach, axis=0)
        effect = np.fft.irfft(np.einsum("fpc,fk->fpkc", pulses, weights), axis=0)[:reach]
        self._spline, lasting = spline[:ticks], effect.reshape(reach * count, -1)
        effect = lasting[: ticks * count]

        unit = 1 / np.square(gate.engine.machine.linear.spread[len(gate.sensors) :][:count])
        metric = _COUPLING * self._poses.metric + (1 - _COUPLING) * np.eye(count)
        metric *= np.sqrt(np.outer(unit, unit)) / stride
        weighted = (effect.T.reshape(-1, ticks, count) @ metric).reshape(effect.T.shape)
        bends = np.diff(np.eye(_KNOTS + 2), 2, axis=0)
        bending = smoothness * np.kron(bends[:, 2:].T @ bends, np.diag(unit))
        curvature = weighted @ effect + bending[:, 2 * count :] + _DAMPING * np.diag(np.tile(unit, _KNOTS))
        from_error, from_plan = (plain(np.linalg.solve(curvature, each)) for each in (weighted, bending))
        held = response.take(range(ticks), 0, mode="clip").transpose(2, 0, 1).reshape(count, -1)
        arrays = from_error, from_plan, curvature, lasting.T, _KNOTS_A_RISE * held, unit
        self._problem = _Problem(*map(plain, (*arrays, self._poses.low, self._poses.high)))
        self._errors, self._correct, self._comparable = np.zeros((2, 2, count)), correct, False

        self._knots = np.zeros((_KNOTS + 2, count))
        self._expected, self._foreseen = np.zeros((reach, count)), _FORESEEN_KNOTS * stride
        """The poses that the plan should give, and how many ticks of them the student forecasts."""
        self._planned, self._episode, self._aimed = 0, -1, True
        self._hold = int(gate.engine.machine.linear.hold[self._poses.tracked].max())
        self(np.empty(0), self._poses.centre)  # so that the first real calls are as quick as the rest
        self._move_on(stride)
        self._improve(self._poses.centre[None])
        self._episode, self._tracked, self._smoothness = -1, tuple(tracked), smoothness
        follow(gate, self)

    def __call__(self, sensors: ArrayLike, targets: ArrayLike) -> Floats:
        """Compute the next command.

        Args:
            sensors: Not used, since the gate has seen them already.
            targets: (ticks, tracked) or (tracked,), in the log's units. Row 0 is what the tracked sensors should read
                next, and the last row holds from then on.

        Returns:
            (commands,) within the limits.

        Raises:
            ValueError: `targets` has the wrong shape. It is checked only in the cycles that make a new plan.
        """
        now = int(self._clock[0])
        if self._episode != self._engine.episode:
            self._episode, self._planned = self._engine.episode, now - 2 * self._stride
        if now - self._planned >= self._stride:
            self._move_on(now - self._planned)
            self._improve(self._poses.checked(targets))
            self._planned = now
        return self._commands[now - self._planned]

    def spend(self, share: float) -> None:
        """Shorten the forecasts from the next plan on, which is quicker and less exact. `Hedge` passes its weight.

        Args:
            share: The share of the full length to forecast, from 0 to 1.
        """
        self._foreseen = max(math.ceil(min(share, 1.0) * _FORESEEN_KNOTS * self._stride), 1)

    def prepare(self, incoming: Gate) -> Change:
        """Not public: get ready for a new release, whose model plans afresh from the command in force."""
        limits = self._poses.low, self._poses.high
        successor = Tracker(
            incoming, self._tracked, limits, smoothness=self._smoothness, correct=self._correct
        )
        return lambda: vars(self).update(vars(successor))

    def _move_on(self, ticks: int) -> None:
        steering = ticks < 2 * self._stride and self._aimed
        self._comparable = self._correct and steering
        if self._comparable:
            self._take_miss(ticks)
        if steering:
            _shift(self._knots, self._expected, ticks, self._stride)
        else:  # another controller has been in charge, or there was no target
            self._knots[:] = self._engine.command_in_force().clip(self._poses.low, self._poses.high)
            self._expected[:] = self._errors[:] = 0.0

    def _take_miss(self, ticks: int) -> None:
        """Compare the latest readings that the gate believes with the plan of `ticks` ago."""
        history, tracked = self._engine.machine.history, self._poses.tracked
        age = int(history.age.take(tracked).max())
        if age < ticks and not history.doubted.take(tracked).any():
            found = self._poses.of(history.last.take(tracked)[None])
            _observe(self._errors[_MISS], found, self._expected[ticks - 1 - age :], 1)
        elif age > self._hold:
            self._errors[_MISS, _MEAN] *= 1 - _PACE

    def _improve(self, targets: Floats) -> None:
        poses, knots = self._poses, self._knots
        forecast = self._engine.forecast((self._spline[: self._foreseen] @ knots)[None])[0][0]
        found = poses.of(forecast.take(poses.tracked, 1))
        wanted = poses.of(targets[: len(self._spline)].copy())
        self._aimed = not math.isnan(wanted[0, 0])
        if self._comparable:
            _observe(self._errors[_REVISION], found, self._expected, min(len(found), 2 * self._stride))
        hysteresis = self._engine.machine.steering.hysteresis
        doubt = 1.0 - hysteresis[WEIGHT] if hysteresis[CAUSE] == SURPRISE else 0.0
        _step(self._problem, self._errors, float(doubt), found, wanted, self._expected, knots)
        self._commands: Floats = self._spline[: self._stride] @ knots
