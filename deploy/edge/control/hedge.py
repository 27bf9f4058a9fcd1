"""Blending two controllers by the gate's weight, without a bump when the weight jumps.

    command = conservative + weight · (model-based − conservative) + offset

The offset cancels the step that a change of weight would cause, and then decays through three first-order lags.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from softgate.edge.control.poses import Floats, command_limits
from softgate.edge.jit import driver
from softgate.edge.runtime.gate import Change, Gate, follow

Controller = Callable[[Any, Any], ArrayLike]
"""Any function from (sensors, targets) to a command."""

_LAGS = 3
_LAGS_A_TRANSFER = 6.3  # by then 95% of an offset is gone
_MODEL_BASED, _CONSERVATIVE, _GAP, _LAST, _LOW, _HIGH, _OFFSET = range(7)


@driver
def _blend(rows: Floats, before: float, weight: float, pace: float) -> float:
    """Leave the command in `rows[_LAST]`. Returns the weight used, which is 0 if the model gave no number."""
    modelled, safe = weight > 0.0, True
    for j in range(rows.shape[1]):
        modelled &= math.isfinite(rows[_MODEL_BASED, j])
        safe &= math.isfinite(rows[_CONSERVATIVE, j])
    if not safe:
        return before
    weight = weight if modelled else 0.0
    for j in range(rows.shape[1]):
        last_gap, above = rows[_GAP, j], 0.0
        low, high = rows[_LOW, j], rows[_HIGH, j]  # or one wild value would live on in the offset
        base = min(max(rows[_CONSERVATIVE, j], low), high)
        if modelled:
            rows[_GAP, j] = min(max(rows[_MODEL_BASED, j], low), high) - base
        # A falling weight uses the last cycle's gap, since it may be falling because the new command is wild.
        bump = (before - weight) * (last_gap if weight < before else rows[_GAP, j])
        for lag in range(_OFFSET, _OFFSET + _LAGS):
            above = rows[lag, j] = rows[lag, j] + bump + pace * (above - rows[lag, j] - bump)
        rows[_LAST, j] = min(max(base + weight * rows[_GAP, j] + above, low), high)
    return weight


class Hedge:
    """Blends two controllers by the gate's weight, and smooths the command when the weight jumps.

    Args:
        gate: The gate that gives the weight. The blend starts afresh when it is reset.
        model_based: A function from (sensors, targets) to a command. It is not called while the weight is 0. If it
            has a method `spend`, that is given the weight before each call, so that it can do less for a small share.
        conservative: A function of the same form that needs no model. It is called in every cycle. If it has a
            method `sent`, that is given the blended command after each call, so that its integral does not wind up.
        limits: The (lowest, highest) command, in the log's units. Each is a number, or one for each command.
        transfer_s: The seconds in which the command follows 95% of a jump in the weight. Lower it to be rid of a bad
            model-based command sooner, and raise it if the robot jolts.

    Raises:
        ValueError: `limits` is malformed, or `transfer_s` is negative.
    """

    def __init__(
        self,
        gate: Gate,
        model_based: Controller,
        conservative: Controller,
        limits: tuple[ArrayLike, ArrayLike] = (-math.inf, math.inf),
        *,
        transfer_s: float = 0.2,
    ) -> None:
        if not 0 <= transfer_s < math.inf:
            raise ValueError(f"transfer_s must be 0 or more, not {transfer_s}")
        self._model_based, self._conservative = model_based, conservative
        self._spend: Callable[[float], None] | None = getattr(model_based, "spend", None)
        self._sent: Callable[[Floats], None] | None = getattr(conservative, "sent", None)
        self._engine, self._episode = gate.engine, gate.engine.episode
        self._pace = -math.expm1(-_LAGS_A_TRANSFER / (transfer_s * gate.rate_hz)) if transfer_s else 1.0
        self._rows, self._weight = np.zeros((_OFFSET + _LAGS, len(gate.commands))), 0.0
        self._rows[_LOW], self._rows[_HIGH] = command_limits(gate, limits)
        _blend(self._rows, 0.0, 0.0, self._pace)  # so that the first real call is as quick as the rest
        self._begun = self._swapped = False
        follow(gate, self)

    def __call__(self, weight: float, sensors: Any, targets: Any = None) -> Floats:
        """Compute this cycle's command.

        Args:
            weight: `decision.weight`, from 0 to 1.
            sensors: Passed to both controllers.
            targets: Passed to both controllers.

        Returns:
            (commands,), always finite and within the limits. If the conservative controller's command is not finite,
            the last command is repeated; at first, that is the one that the gate was given. Without one it is 0,
            or the centre of the logs' commands if 0 is outside the limits.

        Raises:
            ValueError: `weight` is out of range, or a controller returned the wrong shape.
        """
        if not 0 <= weight <= 1:
            raise ValueError(f"weight must be from 0 to 1, not {weight}")
        if self._episode != self._engine.episode:
            self._episode, self._weight, self._rows[_OFFSET:] = self._engine.episode, 0.0, 0.0
            self._begun = False
        if not self._begun:
            self._rows[_LAST] = self._first_command()
        last = self._rows[_LAST].copy() if self._swapped and self._begun else None
        self._put(_CONSERVATIVE, self._conservative(sensors, targets))
        if weight:
            if self._spend:
                self._spend(weight)
            self._put(_MODEL_BASED, self._model_based(sensors, targets))
        self._weight = _blend(self._rows, self._weight, float(weight), self._pace)
        if last is not None:  # the step that a new model causes decays like any other
            self._rows[_OFFSET:] += last - self._rows[_LAST]
            self._rows[_LAST] = last
        self._begun, self._swapped = True, False
        if self._sent:
            self._sent(self._rows[_LAST].copy())
        return self._rows[_LAST].copy()

    def prepare(self, incoming: Gate) -> Change:
        def change() -> None:
            self._engine, self._swapped = incoming.engine, True

        return change

    def _first_command(self) -> Floats:
        low, high = self._rows[_LOW], self._rows[_HIGH]
        unknown = np.isnan(self._engine.machine.command[: len(low)]) & (low <= 0) & (high >= 0)
        return np.where(unknown, 0.0, self._engine.command_in_force().clip(low, high))

    def _put(self, row: int, command: ArrayLike) -> None:
        values = np.asarray(command, np.float64)
        if values.shape != self._rows.shape[1:]:
            name = "conservative" if row == _CONSERVATIVE else "model-based"
            raise ValueError(
                f"the {name} controller must return {self._rows.shape[1]} numbers, not {command!r}"
            )
        self._rows[row] = values
