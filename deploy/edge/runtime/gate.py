"""The gate, as a control loop calls it."""

import math
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, Protocol, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softgate.edge.capabilities import CAPABILITIES, NAMING, TIME_LEFT, WHAT_IF
from softgate.edge.decision import MODES, NOTICES, REASONS, Decision, Suspect
from softgate.edge.errors import InputError
from softgate.edge.faults import Fault
from softgate.edge.model.tare import Tare
from softgate.edge.runtime import state
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.engine import Engine
from softgate.edge.runtime.tare_fit import TareRows, find_tare, require_fit_for_tare

Values = Sequence[float] | NDArray[np.floating] | NDArray[np.integer]

Floats = NDArray[np.float64]
Wear = Mapping[Fault, float]

_record = tuple.__new__  # twice as quick as a named tuple's own constructor


def _claimed(bundle: Bundle) -> tuple[str, ...]:
    claims, withdrawn = bundle.thresholds.claims.values(), bundle.thresholds.withdrawn
    lacking = {
        NAMING: not claims,
        TIME_LEFT: NAMING in withdrawn or not any(each.time_left_validated_on for each in claims),
        WHAT_IF: not bundle.model.faults,
    }
    return tuple(each for each in CAPABILITIES if each not in withdrawn and not lacking.get(each))


class Gate:
    """Says in each cycle whether the model can be trusted, and over time whether the robot has changed.

    A gate holds the state of one robot, and is for one thread at a time.
    """

    def __init__(self, bundle: Bundle, budget_ms: float | None = None, recalibrate: bool = True) -> None:
        if budget_ms is not None and not budget_ms > 0:
            raise ValueError(f"budget_ms must be above 0, not {budget_ms}")
        self.sensors = bundle.sensors
        self.context, self.poses = bundle.model.context, bundle.model.poses
        self.commands = bundle.commands[: len(bundle.commands) - len(self.context)]
        self.rate_hz = bundle.rate_hz
        self.digest = bundle.digest
        self.faults = bundle.model.faults
        self.capabilities = _claimed(bundle)
        self.engine = engine = Engine(bundle, recalibrate)
        self._budget_ms = budget_ms or 1000.0 / bundle.rate_hz
        self._row, self._inputs = engine.machine.row, engine.machine.command
        self._command, self._context = np.split(self._inputs, [len(self.commands)])
        self._sensor_count, self._command_count = len(self.sensors), len(self.commands)
        self._cycle, self._handle, self._notices = engine.cycle, engine.handle, engine.notices
        self._serial = 0
        self._suspect: Suspect | None = None

        self.step(self._row, self._command, skipped=1)
        self.forecast(np.zeros((1, len(self.commands))))
        self.reset()
        self.acknowledge()
        engine.machine.notice_state.counts[:] = 0

    @classmethod
    def load(
        cls, bundle: str | os.PathLike[str], *, budget_ms: float | None = None, recalibrate: bool = True
    ) -> "Gate":
        """Verify the bundle in a folder, and warm up, so that the first `step` is as quick as the rest.

        `budget_ms` is the time allowed for a whole control cycle: one period unless given. With `recalibrate`, the
        intervals widen as the robot ages. A missing or damaged bundle raises `BundleError`.
        """
        return cls(Bundle.load(bundle), budget_ms, recalibrate)

    def step(
        self,
        sensors: Values,
        last_command: Values | None = None,
        elapsed_ms: float = 0.0,
        skipped: int = 0,
        *,
        context: Values | None = None,
    ) -> Decision:
        """Decide one cycle. No value of a reading raises; a wrong shape raises `ValueError`.

        Args:
            sensors: just measured, in the log's units and the order of `gate.sensors`. NaN means missing.
            last_command: applied since the last step. NaN, or None for all, means unchanged or not yet known.
            elapsed_ms: how long the previous control cycle took in all. Past half of the budget the weight
                falls, and past 80% the gate falls back, as it does for NaN or a time below zero.
            skipped: ticks dropped since the last step. The model coasts through them.
            context: the values of `gate.context`. They hold, across episodes too, until others are given. They may
                follow the commands in `last_command` instead.
        """
        try:
            if len(sensors) != self._sensor_count:
                raise ValueError
            self._row[...] = sensors
            if last_command is None:
                self._command.fill(math.nan)
            elif len(last_command) == self._command_count:
                self._command[...] = last_command
            elif len(last_command) == len(self._inputs):
                self._inputs[...] = last_command
            else:
                raise ValueError
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"step takes {self._sensor_count} numbers for the sensors {self.sensors} and "
                f"{self._command_count} for the commands {self.commands}, not {sensors!r} and {last_command!r}"
            ) from error
        if context is not None:
            self._set_context(context)
        if skipped:
            self._skip(skipped)
        mode, reason, confidence, weight, serial, notice, _ = self._cycle(
            self._handle, elapsed_ms / self._budget_ms
        )
        if serial != self._serial:
            self._serial, self._suspect = serial, self.engine.suspect()
        return _record(
            Decision,
            (
                MODES[mode],
                REASONS[reason],
                confidence,
                weight,
                serial > 0,
                self._suspect,
                self._notices[notice],
            ),
        )

    @overload
    def forecast(
        self, commands: ArrayLike, *, wear: Wear | None = None, covariance: Literal[False] = False
    ) -> tuple[Floats, Floats]: ...

    @overload
    def forecast(
        self, commands: ArrayLike, *, wear: Wear | None = None, covariance: Literal[True]
    ) -> tuple[Floats, Floats, Floats]: ...

    def forecast(
        self, commands: ArrayLike, *, wear: Wear | None = None, covariance: bool = False
    ) -> tuple[Floats, ...]:
        """The sensors' mean and standard deviation under planned commands, from now. The gate is left as it was.

        (..., H, commands) gives two arrays (..., H, sensors), in which row i follows `commands[i]`. Past the
        horizon that was trained, the standard deviation stops growing.

        `wear` gives severities for any of `gate.faults`: what would the sensors show if that wear set in now?
        With `covariance`, a third array (..., H, sensors, sensors) gives the sensors' covariance in each row.
        """
        plans = np.asarray(commands, np.float64)
        if plans.ndim < 2 or plans.shape[-1] not in (self._command_count, len(self._inputs)):
            raise ValueError(
                f"commands must have the shape (..., H, {self._command_count}), not {plans.shape}"
            )
        flat = plans.reshape(math.prod(plans.shape[:-2]), *plans.shape[-2:])
        roll = self.engine.forecast_jointly if covariance else self.engine.forecast
        found = roll(flat, self.engine.condition(wear) if wear else None)
        return tuple(each.reshape(*plans.shape[:-1], *each.shape[2:]) for each in found)

    @property
    def notices(self) -> dict[str, int]:
        """How often each kind of notice has begun. A saved state keeps the counts."""
        return dict(zip(NOTICES, self.engine.machine.notice_state.counts.tolist(), strict=True))

    def reset(self) -> None:
        """Begin a new episode: the motion history is cleared; wear evidence, the alarm and the temperature stay."""
        self.engine.reset()

    def acknowledge(self) -> None:
        """Clear the alarm and its evidence. The temperature stays, and cools by itself after a repair."""
        self.engine.acknowledge()
        self._serial, self._suspect = 0, None

    def tare(
        self, sensors: ArrayLike, commands: ArrayLike | None = None, *, context: Values | None = None
    ) -> dict[str, float]:
        """Remove the shift and the small rotation of a new mounting from `gate.poses`, and return the offsets.

        `sensors` (ticks, S) and `commands` (ticks, C) are 30 s or more of ordinary operation, as a log holds it: row
        k's command came after row k's readings. It takes some seconds, so call it outside the control loop. Rows that
        cannot tell an offset from wear raise `InputError`, and change nothing. `context` is as for `step`.
        It begins a new episode.
        """
        rows = np.asarray(sensors, np.float64)
        sent = np.empty((len(rows), 0)) if commands is None else np.asarray(commands, np.float64)
        widths = self._command_count, len(self._inputs)
        if rows.shape[1:] != self._row.shape or sent.shape not in [(len(rows), width) for width in widths]:
            raise ValueError(
                f"tare takes (ticks, {self._sensor_count}) sensors and (ticks, {self._command_count}) commands, "
                f"not {rows.shape} and {sent.shape}"
            )
        if context is not None:
            self._set_context(context)
        sent = np.c_[sent, np.tile(self._inputs[sent.shape[1] :], (len(rows), 1))]
        return self.tare_on([TareRows(rows, np.vstack([np.full(len(self._inputs), np.nan), sent])[:-1])])

    def tare_on(self, episodes: list[TareRows]) -> dict[str, float]:
        """Not public: `tare`, for several episodes."""
        if not self.poses:
            raise InputError(
                "This gate has no poses to tare. Name them under ingest.poses in params.yaml, and run again."
            )
        require_fit_for_tare(self.engine.bundle.model, episodes)
        self.engine.remount(find_tare(self.engine.bundle.model, episodes))
        self._serial = -1
        return self.offsets

    @property
    def offsets(self) -> dict[str, float]:
        """The tare in force: what is taken off each pose, in the log's units."""
        return dict(self.engine.tare.by_name(self.engine.bundle.model)["tare"])

    def take_over(self, other: "Gate", *, alarm: bool = True) -> None:
        """Not public: take the tare and the context of the gate that this one replaces, and a latched alarm."""
        theirs = other.engine.bundle.model
        tare = Tare.from_names(other.engine.tare.by_name(theirs), theirs.zero, self.engine.bundle.model)
        if not tare.same_as(self.engine.tare):
            self.engine.set_tare(tare)
        self.engine.machine.notice_state.counts[:] = other.engine.machine.notice_state.counts
        if other.context == self.context:
            self._context[...] = other._context
        if alarm and (suspect := other.engine.suspect()):
            self.latch(suspect)

    def latch(self, suspect: Suspect) -> None:
        """Not public: raise an alarm that was found before this gate started."""
        self.engine.resume_alarm(suspect)
        self._serial = -1

    def save_state(self, path: str | os.PathLike[str]) -> None:
        """Write the wear evidence, the alarm, the temperature and the tare. It waits for the disk."""
        state.save_state(Path(path), self.engine, self.digest)

    def restore_state(self, path: str | os.PathLike[str]) -> bool:
        """Take up what `save_state` wrote. Returns whether it came from this same bundle.

        From another bundle only the tare and a latched alarm carry over: evidence depends on the thresholds.
        A missing or damaged file raises `InputError`, and changes nothing.
        """
        own = state.restore_state(Path(path), self.engine, self.digest)
        self._serial = -1
        return own

    def _set_context(self, context: Values) -> None:
        try:
            if len(context) != len(self._context):
                raise ValueError
            values = np.asarray(context, np.float64)
            np.copyto(self._context, values, where=~np.isnan(values))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"context takes one number for each of {self.context}, not {context!r}"
            ) from error

    def _skip(self, ticks: int) -> None:
        if ticks < 0:
            raise ValueError(f"skipped must not be negative, and is {ticks}")
        if ticks >= len(self.engine.machine.prior.error):  # past the horizon, the history says nothing
            hysteresis = self.engine.machine.steering.hysteresis.copy()
            self.reset()
            self.engine.machine.steering.hysteresis[:] = hysteresis  # a stall ends no doubt
        else:
            self.engine.coast(ticks)


# How a controller or a recorder goes on when a new release takes over its gate.


Change = Callable[[], None]


class Follower(Protocol):
    def prepare(self, incoming: Gate) -> Change:
        """Called off the control thread, where it may take its time and must leave both gates as they are.

        The change that it returns is made between two cycles. By then `incoming` has the old gate's clock and episode.
        """


def follow(gate: Gate, follower: Follower) -> None:
    """Call it last in a constructor. A gate whose bundle never changes keeps no followers."""
    if (followers := getattr(gate, "followers", None)) is not None:
        followers.append(weakref.ref(follower))
