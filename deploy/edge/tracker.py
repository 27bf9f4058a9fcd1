"""The model-based controller: predictive control on the student's forecasts.

The plan is a line through a few knots. At each knot the student forecasts the plan from the gate's present state, and
one damped Gauss–Newton step, with the mean step response as its Jacobian, lowers

    Σ |pose(target) − pose(forecast)|² + smoothness · Σ |the plan's second difference|²
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from softgate.edge.compiling import plain
from softgate.edge.gate import Gate
from softgate.edge.poses import Floats, learn_poses

_KNOTS = 6
_KNOTS_A_RISE, _RISEN = 3, 0.63
_DAMPING = 0.02


def _rise_ticks(step_response: Floats) -> int:
    size = np.linalg.norm(step_response, axis=(1, 2))
    return int(np.argmax(size >= _RISEN * size[-1])) + 1


class Tracker:
    """Follows targets for some of the sensors. Call it after `gate.step`, in each cycle in which it is needed.

    It has no integrator: it is as right as the model is, and the gate says when that is.
    """

    def __init__(
        self,
        gate: Gate,
        tracked: Sequence[str],
        limits: tuple[ArrayLike, ArrayLike],
        *,
        smoothness: float = 0.03,
    ) -> None:
        """`limits` is the commands' (lowest, highest). Raise `smoothness` if the commands jitter or the robot rings."""
        if not 0 <= smoothness < math.inf:
            raise ValueError(f"smoothness must be 0 or more, not {smoothness}")
        self._engine, self._poses = gate.engine, learn_poses(gate, tracked, limits)
        self._clock, response = gate.engine.machine.clock, self._poses.step_response
        self._stride = stride = max(round(_rise_ticks(response) / _KNOTS_A_RISE), 1)
        ticks, count = _KNOTS * stride, len(gate.commands)

        # Knot 0 is the past one, and knot 1 the command now in force. The rest are free.
        times = np.arange(1, ticks + 1) / stride + 1
        self._spline = np.maximum(1 - np.abs(times[:, None] - np.arange(_KNOTS + 2)), 0)
        lags = np.arange(ticks)[:, None] - np.arange(ticks)
        pulses = np.diff(response, axis=0, prepend=0, append=response[-1:])[lags.clip(0, len(response))]
        effect = np.einsum("tspc,ts,sk->tpkc", pulses, lags >= 0, self._spline[:, 2:], optimize=True)
        effect = effect.reshape(ticks * count, -1)

        unit = 1 / np.square(gate.engine.machine.prior.spread[-count:])
        weighted = effect.T * np.tile(unit, ticks) / stride
        bends = np.diff(np.eye(_KNOTS + 2), 2, axis=0)
        bending = smoothness * np.kron(bends[:, 2:].T @ bends, np.diag(unit))
        curvature = weighted @ effect + bending[:, 2 * count :] + _DAMPING * np.diag(np.tile(unit, _KNOTS))
        self._from_error, self._from_plan = (np.linalg.solve(curvature, each) for each in (weighted, bending))

        self._knots = np.zeros((_KNOTS + 2, count))
        self._planned, self._episode = 0, -1
        self(np.empty(0), self._poses.centre)  # so that the first real call is as quick as the rest
        self._episode = -1

    def __call__(self, sensors: ArrayLike, targets: ArrayLike) -> Floats:
        """The next command. The gate has seen the sensors already.

        `targets` is (ticks, tracked): row 0 is what they should read next, and the last row holds from then on.
        """
        now = int(self._clock[0])
        if self._episode != self._engine.episode:
            self._episode, self._planned = self._engine.episode, now - 2 * self._stride
        if now - self._planned >= self._stride:
            self._move_on(now - self._planned)
            self._improve(self._poses.checked(targets))
            self._planned = now
        return self._commands[now - self._planned]

    def _move_on(self, ticks: int) -> None:
        if ticks >= 2 * self._stride:  # another controller has been in charge
            self._knots[:] = self._engine.command_in_force().clip(self._poses.low, self._poses.high)
            return
        for share in (1.0, ticks / self._stride - 1):
            self._knots[:-1] += share * (self._knots[1:] - self._knots[:-1])

    def _improve(self, targets: Floats) -> None:
        poses, knots, ticks = self._poses, self._knots, len(self._spline)
        forecast = self._engine.forecast((self._spline @ knots)[None])[0][0]
        wanted = targets[np.minimum(np.arange(ticks), len(targets) - 1)]
        error = poses.of(plain(wanted)) - poses.of(plain(forecast[:, poses.tracked]))
        error[np.isnan(error)] = 0.0
        change = self._from_error @ error.ravel() - self._from_plan @ knots.ravel()
        knots[2:] = (knots[2:] + change.reshape(_KNOTS, -1)).clip(poses.low, poses.high)
        self._commands: Floats = self._spline[: self._stride] @ knots
