"""The state of one running gate, and the compiled calls that act on it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import typeof, types
from numpy.typing import NDArray

from softgate.edge.capabilities import WHAT_IF
from softgate.edge.decision import DEAF, NEW_TASK, NOTICES, Notice, Suspect
from softgate.edge.faults import SENSOR_FAULT, SETUP_CHANGED, STIFFNESS, Fault
from softgate.edge.handle import Handle
from softgate.edge.jit import aligned, plain
from softgate.edge.model.correlation import correlations, new_factors
from softgate.edge.model.envelope import new_envelope_state, no_envelope
from softgate.edge.model.linear import ABSURD, new_input_history
from softgate.edge.model.network import new_activations
from softgate.edge.model.open_loop import new_open_loop
from softgate.edge.model.rotations import GIVEN, channels_of, continued
from softgate.edge.model.tare import Tare
from softgate.edge.model.wear_heads import Condition, no_signatures
from softgate.edge.monitor.alarm import (
    BY_CHANGE,
    CARRIED,
    CAUSE,
    PATTERN,
    QUIET,
    new_monitor,
)
from softgate.edge.monitor.startup import start_up
from softgate.edge.monitor.suspects import FaultIsolation
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.cycle import (
    CycleState,
    CycleTrace,
    advance_blind,
    catch_up,
    cycle,
    forecast_aside,
    forecast_plans,
    new_cycle_trace,
    replay_rows,
)
from softgate.edge.runtime.restarts import (
    COUNTS,
    begin_episode,
    cleared_with_the_alarm,
    forget_mounting,
    kept_over_restarts,
    latch_alarm,
    take_up_evidence,
)
from softgate.edge.trust.forecast_record import new_forecast_record
from softgate.edge.trust.notices import new_notice_state
from softgate.edge.trust.policy import no_policy
from softgate.edge.trust.residuals import new_residuals
from softgate.edge.trust.staleness import new_staleness
from softgate.edge.trust.temperature import (
    new_temperature_state,
)
from softgate.edge.trust.weight import new_weight_state

_WORST_SEVERITY = 2.0


def _new_machine(bundle: Bundle, centre: NDArray[np.float64], recalibrate: bool = False) -> CycleState:
    model, thresholds = bundle.model, bundle.thresholds
    envelope = model.envelope or no_envelope(len(model.commands))
    signatures = model.wear.signatures if model.wear else no_signatures(len(model.sensors))
    return CycleState(
        linear=aligned(model.linear)._replace(centre=centre),
        network=aligned(model.network),
        envelope=envelope,
        trust=thresholds.trust,
        history=new_input_history(model.linear),
        activations=new_activations(model.network),
        residuals=new_residuals(len(model.sensors)),
        factors=new_factors(model.network),
        staleness=new_staleness(len(model.sensors)),
        envelope_state=new_envelope_state(envelope),
        open_loop=new_open_loop(model.linear, model.network),
        monitor=new_monitor(
            signatures, thresholds.wear, thresholds.faults, thresholds.sensors, thresholds.charts
        ),
        notice_state=new_notice_state(),
        temperature_state=new_temperature_state(len(model.sensors), model.rate_hz, recalibrate),
        skill=new_forecast_record(len(model.sensors), thresholds.skill),
        steering=new_weight_state(
            len(model.sensors), model.rate_hz, thresholds.easing, thresholds.policy or no_policy()
        ),
        clock=np.zeros(1, np.int64),
        row=np.full(len(model.sensors), np.nan),
        command=np.full(len(model.commands), np.nan),
    )


class Engine:
    """Not public: `Gate` is the interface. Softgate's own stages use this for speed on long logs."""

    def __init__(self, bundle: Bundle, recalibrate: bool = False) -> None:
        centre = bundle.model.linear.centre.copy()  # a tare moves it
        self.bundle, self.machine = bundle, _new_machine(bundle, centre, recalibrate)
        self.tare = Tare.none(bundle.model)
        """A new tare is a new object."""
        self._turned = False
        self.steered = len(bundle.commands) - len(bundle.model.context)
        self._at_startup: dict[str, NDArray[Any]] = {}
        self.handle: Any = Handle(self.machine)
        self.episode = 0
        """Counts resets, so that the controllers can start afresh with the gate."""
        limits = bundle.thresholds
        block_s = limits.wear.block / bundle.rate_hz
        movable = bundle.model.poses if limits.cells else bundle.sensors
        self.naming = FaultIsolation(
            bundle.sensors,
            bundle.model.faults,
            limits.claims,
            block_s,
            limits.cells,
            limits.withdrawn,
            movable,
        )
        self.notices = (
            None,
            *(
                Notice(kind, None if k in (NEW_TASK, DEAF) else name)
                for k, kind in enumerate(NOTICES)
                for name in bundle.sensors
            ),
        )
        """By the number that a cycle returns."""
        self._wear, self._carried = bundle.model.wear, Suspect()
        linear, sensors = bundle.model.linear, len(bundle.sensors)
        # A cycle ignores an absurd command, but a plan that holds one must not get a harmless forecast.
        reach = 0.99 * ABSURD * linear.spread[sensors:]
        self.command_range = linear.centre[sensors:] - reach, linear.centre[sensors:] + reach
        turning = channels_of(linear.rotations)
        for end, bound in zip(self.command_range, (-np.inf, np.inf), strict=True):
            end[turning[turning >= sensors] - sensors] = bound
        self._scratch: Any = Handle(_new_machine(bundle, centre))
        # The compiled entry points skip Numba's look-up of argument types, which costs as much as a cycle.
        self.cycle = cycle.compile((typeof(self.handle), types.float64))  # type: ignore[attr-defined]

    def coast(self, ticks: int) -> None:
        """Let ticks pass under the latest command, with no readings."""
        self.machine.clock[0] += ticks
        for _ in range(ticks):
            advance_blind(self.handle, False)
            advance_blind(self.handle, True)

    def reset(self, made_up: bool = False) -> None:
        """Begin a new episode. `made_up` says that its commands are synthetic, from the augmentation."""
        catch_up(self.handle, True)
        begin_episode(self.machine, made_up)
        self.episode += 1

    @property
    def memory(self) -> dict[str, NDArray[Any]]:
        """The arrays that outlive an episode, and that a restart must keep."""
        catch_up(self.handle, True)
        return kept_over_restarts(self.machine)

    def acknowledge(self) -> None:
        """Clear the alarm. Wear that was not repaired is then reported as wear again, and not as a changed set-up."""
        catch_up(self.handle, True)
        monitor = self.machine.monitor
        worn = monitor.progress.finding[CAUSE] == BY_CHANGE and not self.setup_changed
        for array in cleared_with_the_alarm(self.machine):
            array[...] = 0
        start_up(monitor.startup, fresh=not worn)
        self._at_startup = {}

    def resume(self, memory: Mapping[str, NDArray[Any]]) -> None:
        """Start up with the arrays of `memory`."""
        self.acknowledge()
        for name, values in memory.items():
            self.memory[name][...] = values
        take_up_evidence(self.machine)
        self._at_startup = {name: values for name, values in memory.items() if name != COUNTS}

    @property
    def setup_changed(self) -> bool:
        return (suspect := self.suspect()) is not None and suspect.kind == SETUP_CHANGED

    def set_tare(self, tare: Tare) -> None:
        m, sensors = self.machine, len(tare.offsets)
        self.tare, self._turned = Tare(*tare), tare.turns
        m.linear.centre[:sensors], spread = tare.pivot + tare.offsets, m.linear.spread[:sensors]
        back = np.linalg.inv(tare.turn) * spread / spread[:, None]
        m.history.axes[:], m.history.turn[:] = 0, 0.0
        for c in range(sensors):
            others = [other for other in np.flatnonzero(tare.turn[c]).tolist() if other != c]
            m.history.axes[c, : len(others)], m.history.turn[c, : 1 + len(others)] = (
                others,
                back[c, [c, *others]],
            )
        forget_mounting(self.machine, bool(tare.offsets.any()))
        self.reset()

    def remount(self, tare: Tare) -> None:
        """Apply a new tare. It clears a `setup_changed` alarm and the evidence since start-up, but no other alarm."""
        if self.setup_changed:
            before = self._at_startup
            self.resume({} if before and before["progress.finding"][CAUSE] != QUIET else before)
        self.set_tare(tare)

    def command_in_force(self) -> NDArray[np.float64]:
        """The latest plausible command; before there is one, the centre of those in the logs."""
        linear, sensors = self.machine.linear, len(self.machine.row)
        commands = slice(sensors, sensors + self.steered)
        return linear.centre[commands] + linear.spread[commands] * self.machine.history.memory[commands]

    def suspect(self) -> Suspect | None:
        finding = self.machine.monitor.progress.finding.tolist()
        if finding[CAUSE] == QUIET:
            return None
        return self._carried if finding[CAUSE] == CARRIED else self.naming.suspect(finding)

    def resume_alarm(self, suspect: Suspect) -> None:
        """Latch an alarm from before a restart. Where the monitor has no finding of its own, it shows `suspect`."""
        self._carried = suspect
        latch_alarm(self.machine, suspect.kind not in (SETUP_CHANGED, SENSOR_FAULT))

    def replay(self, sensors: NDArray[np.float64], last_commands: NDArray[np.float64]) -> CycleTrace:
        """One cycle for each row of (ticks, S) and (ticks, C), from the present state."""
        shapes = (len(sensors), len(self.machine.row)), (len(sensors), len(self.machine.command))
        if (sensors.shape, last_commands.shape) != shapes:
            raise ValueError(f"rows have the shapes {sensors.shape} and {last_commands.shape}, not {shapes}")
        recording = new_cycle_trace(self.machine, len(sensors))
        replay_rows(self.handle, plain(sensors), plain(last_commands), recording)
        catch_up(self.handle, True)
        return recording

    def condition(self, wear: Mapping[Fault, float] | None) -> Condition | None:
        """Check the severities, and return their effect on a forecast; None for a healthy robot."""
        faults, severities = self.naming.faults, np.zeros(len(self.naming.faults))
        if wear and WHAT_IF in self.naming.withdrawn:
            raise ValueError(
                "this gate's what-if forecasts failed their checks, and are withdrawn: see its report"
            )
        for fault, severity in (wear or {}).items():
            if fault not in faults:
                known = "; ".join(map(str, faults)) or "none"
                raise ValueError(f"this gate has not learnt the wear {fault!r}. It knows: {known}")
            least = -_WORST_SEVERITY if fault[0] == STIFFNESS else 0.0
            if not least <= severity <= _WORST_SEVERITY:
                raise ValueError(
                    f"the severity of {fault} is {severity}, not from {least:g} to {_WORST_SEVERITY:g}"
                )
            severities[faults.index(fault)] = severity
        if self._wear is None or not severities.any():
            return None
        return Condition(self._wear.effects, len(self.machine.linear.error) - 1, severities)

    def forecast(
        self, plans: NDArray[np.float64], condition: Condition | None = None, *, aside: bool = False
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """(plans, H, C) to the mean and standard deviation, (plans, H, S). `aside` lets other threads run.

        Context that is left out stays as it is.
        """
        kept = len(self.machine.network.head_weights) if condition else 0
        mean, std, _ = self._roll(plans, condition, kept, aside)
        return self._as_given(mean), std

    def forecast_jointly(
        self, plans: NDArray[np.float64], condition: Condition | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """The same, and the covariance of the sensors in each tick, (plans, H, S, S)."""
        m = self.machine
        mean, std, units = self._roll(plans, condition, len(m.activations.units), False)
        ages = m.history.age[: len(m.row)] + np.arange(1, plans.shape[1] + 1)[:, None]
        given = self._as_given(mean)
        signed = std if given is mean else np.where(np.isclose(given, -mean, 1e-4) & (mean != 0), -std, std)
        return given, std, correlations(m.network, units, ages) * signed[..., None] * signed[..., None, :]

    def _as_given(self, mean: NDArray[np.float64]) -> NDArray[np.float64]:
        """Rotations go on from the last reading as the caller spelled it."""
        linear, spelling = self.machine.linear, self.machine.history.spelling
        return continued(linear.rotations, linear.sentinels, spelling[GIVEN, : mean.shape[2]], mean)

    def _roll(
        self, plans: NDArray[np.float64], condition: Condition | None, kept: int, aside: bool
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float32]]:
        """The mean, the standard deviation, and the first `kept` of the network's units."""
        if lacking := len(self.machine.command) - plans.shape[2]:
            plans = np.concatenate([plans, np.full((*plans.shape[:2], lacking), np.nan)], axis=2)
        mean, std = np.empty((2, *plans.shape[:2], len(self.machine.row)))
        units = np.empty((*plans.shape[:2], kept), np.float32)
        roll = forecast_aside if aside else forecast_plans
        roll(self.handle, self._scratch, plain(plans.clip(*self.command_range)), mean, std, units)
        if condition is not None:
            features = units[..., : len(self.machine.network.head_weights)]
            shift, variance = condition.shift(features, np.arange(1, plans.shape[1] + 1))
            spread = self.machine.linear.spread[: mean.shape[2]]
            mean, std = mean + spread * shift, np.sqrt(std**2 + spread**2 * variance)
        if self._turned:
            centre = self.machine.linear.centre[: mean.shape[2]]
            mean = centre + (mean - centre) @ self.tare.turn.T
        return mean, std, units


def evidence_names(engine: Engine) -> list[str]:
    """The labels of `evidence_levels`: each known fault, and then a change of any kind in each sensor."""
    return [*map(str, engine.naming.faults), *(f"change in {name}" for name in engine.naming.sensors)]


def evidence_levels(engine: Engine) -> NDArray[np.float64]:
    """(faults + sensors,) the evidence of wear, for display. At 1 the alarm is raised."""
    monitor = engine.machine.monitor
    faults = monitor.fault_cusum.evidence.max(axis=0, initial=0.0) / monitor.faults.limit
    if like := int(monitor.progress.finding[PATTERN]):  # a labelled run matches the alarm
        faults[like - 1] = max(faults.max(), monitor.progress.level[0])
    return np.concatenate([faults, monitor.evidence.levels])
