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
Change = Callable[[], None]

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

    Make one with `Gate.load`. It holds the state of one robot, and is for one thread at a time.

    Attributes:
        sensors: The sensors' names, in the order that every array uses.
        commands: The commands' names, in order.
        context: The context channels' names, in order.
        poses: The sensors that a tare may shift.
        rate_hz: The rate at which to call `step`. One period is a *tick*.
        digest: The SHA-256 that identifies the bundle.
        faults: Each `Fault` that the model has learned.
        capabilities: Which it claims of "forecast", "trust", "detection", "naming", "time_left" and "what_if".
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
        """Verify a bundle, and return a gate that is warmed up, so that its first `step` is as quick as the rest.

        Args:
            bundle: The folder of a bundle or a release, such as `releases/champion`.
            budget_ms: The time allowed for a whole control cycle. The default is one period.
            recalibrate: Whether the prediction intervals widen as the robot ages.

        Raises:
            BundleError: The bundle is missing, damaged, or in a newer format.
            ValueError: `budget_ms` is not above 0.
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
        """Decide one control cycle.

        Args:
            sensors: (sensors,) the readings just measured, in the log's units. NaN means missing.
            last_command: (commands,) applied since the last step. NaN, or None for all, means unchanged or not known.
            elapsed_ms: How long the whole previous cycle took. Past half of the budget the weight falls. Past 80%, or
                if it is NaN or negative, the gate falls back.
            skipped: The ticks dropped since the last step. The model predicts through them. More than the horizon
                begins a new episode.
            context: (context,) values, which hold until others are given, even after `reset`. They may instead follow
                the commands in `last_command`.

        Returns:
            The mode, the weight and the alarm, with their reasons.

        Raises:
            ValueError: An array has the wrong shape, or `skipped` is negative. No value of a reading raises an error.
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
        mode, reason, notice = MODES[mode], REASONS[reason], self._notices[notice]
        return _record(Decision, (mode, reason, confidence, weight, serial > 0, self._suspect, notice))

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
        """Predict the sensors under planned commands, from the present state. The gate is left unchanged.

        Args:
            commands: (..., H, commands) one or more plans of H ticks. The context may follow in further columns.
            wear: The severity of any of `gate.faults`, to forecast as if that wear set in now. Each is from 0 to 2,
                where 1 is the limit. Stiffness may go down to -2.
            covariance: Whether to return the sensors' covariance in each tick too, (..., H, sensors, sensors).

        Returns:
            The mean and the standard deviation, each (..., H, sensors) in the log's units. Row i is the reading after
            command i. Past the trained horizon, the standard deviation stops growing.

        Raises:
            ValueError: The shape is wrong, a fault or its severity is not allowed, or what-if forecasts are withdrawn.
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
        """Begin a new episode. It clears the motion history, and keeps the evidence, the alarm and the temperature."""
        self.engine.reset()

    def acknowledge(self) -> None:
        """Clear the alarm and its evidence. The temperature stays, and falls by itself after a repair."""
        self.engine.acknowledge()
        self._serial, self._suspect = 0, None

    def tare(
        self, sensors: ArrayLike, commands: ArrayLike | None = None, *, context: Values | None = None
    ) -> dict[str, float]:
        """Remove the shift and the small rotation of a new mounting from `gate.poses`, and begin a new episode.

        It takes some seconds, so call it outside the control loop.

        Args:
            sensors: (ticks, sensors) from 30 s or more of ordinary operation, in the log's units.
            commands: (ticks, commands) as a log holds them: row k's command came after row k's readings.
            context: As for `step`.

        Returns:
            The new `offsets`.

        Raises:
            InputError: The gate has no poses, or the rows cannot tell an offset from wear. The tare stays as it was.
            ValueError: An array has the wrong shape.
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
        """The tare's offset for each pose, by name and in the log's units. It leaves out the rotation."""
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

    def save_state(self, path: str | os.PathLike[str], *, native: bool = False) -> None:
        """Save the evidence of wear, the alarm, the temperature and the tare.

        Args:
            path: The file to replace. The call waits for the disk, so make it outside the control loop.
            native: Whether to write the binary form that `softgate_restore` reads in C, in place of JSON.
        """
        save = state.save_packed_state if native else state.save_state
        save(Path(path), self.engine, self.digest)

    def restore_state(self, path: str | os.PathLike[str]) -> bool:
        """Load a saved state.

        Args:
            path: A file that `save_state`, a `StateFile` or C's `softgate_save` wrote.

        Returns:
            Whether it holds this same bundle's evidence. If not, only the tare and a latched alarm carry over, since
            evidence depends on the thresholds.

        Raises:
            InputError: The file is missing or damaged, or its alarm is on a part that this gate lacks. Nothing changes.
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
        if ticks >= len(self.engine.machine.linear.error):  # past the horizon, the history says nothing
            hysteresis = self.engine.machine.steering.hysteresis.copy()
            self.reset()
            self.engine.machine.steering.hysteresis[:] = hysteresis  # a stall must not restore the weight
        else:
            self.engine.coast(ticks)


class Follower(Protocol):
    def prepare(self, incoming: Gate) -> Change:
        """Get a controller or a recorder ready for a new release. It runs off the control thread, and changes no gate.

        The change that it returns is made between two cycles. By then `incoming` has the old gate's clock and episode.
        """


def follow(gate: Gate, follower: Follower) -> None:
    """Register for new releases, last in a constructor. A gate whose bundle never changes keeps no followers."""
    if (followers := getattr(gate, "followers", None)) is not None:
        followers.append(weakref.ref(follower))
