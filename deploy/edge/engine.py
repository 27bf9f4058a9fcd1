"""The memory of one running gate, and the compiled calls that act on it."""

import numpy as np
from numba import typeof, types
from numpy.typing import NDArray

from softgate.edge.batches import Recording, forecast_plans, new_recording, replay_rows
from softgate.edge.bundle import Bundle
from softgate.edge.compiling import plain
from softgate.edge.cycle import Machine, coast, cycle, handle_of
from softgate.edge.decision import Suspect
from softgate.edge.network import new_activity
from softgate.edge.prior import ABSURD, forget, new_track
from softgate.edge.staleness import new_silences
from softgate.edge.trust import new_residuals
from softgate.edge.wear import NO_ALARM, new_evidence


def _new_machine(bundle: Bundle) -> Machine:
    model, thresholds = bundle.model, bundle.thresholds
    return Machine(
        prior=model.prior,
        network=model.network,
        trust=thresholds.trust,
        wear=thresholds.wear,
        track=new_track(model.prior),
        activity=new_activity(model.network),
        residuals=new_residuals(len(model.sensors)),
        silences=new_silences(len(model.sensors)),
        evidence=new_evidence(thresholds.wear),
        row=np.full(len(model.sensors), np.nan),
        command=np.full(len(model.commands), np.nan),
    )


class Engine:
    """Not public: `Gate` is the interface. Softgate's own stages use this for speed on long logs."""

    def __init__(self, bundle: Bundle) -> None:
        self.machine = _new_machine(bundle)
        self.handle = handle_of(self.machine)
        self.suspects = (*(Suspect(part=name) for name in bundle.sensors), None)
        """By the alarm's sensor. `NO_ALARM` is -1, so it finds the None at the end."""
        prior, sensors = bundle.model.prior, len(bundle.sensors)
        # A cycle ignores an absurd command, but a plan that holds one must not get a harmless forecast.
        reach = 0.99 * ABSURD * prior.spread[sensors:]
        self._command_range = prior.centre[sensors:] - reach, prior.centre[sensors:] + reach
        self._spare = handle_of(_new_machine(bundle))
        # The compiled entry points skip Numba's look-up of argument types, which costs as much as a cycle.
        self.cycle = cycle.compile((typeof(self.handle), types.boolean))  # type: ignore[attr-defined]
        self.coast = coast.compile((typeof(self.handle),))  # type: ignore[attr-defined]

    def reset(self) -> None:
        forget(self.machine.track)
        self.machine.activity.units[:] = 0.0
        self.machine.residuals.power[:] = 1.0
        self.machine.residuals.scored[:] = self.machine.silences.ticks[:] = 0
        self.machine.silences.frozen[:] = False

    def acknowledge(self) -> None:
        evidence = self.machine.evidence
        evidence.sums[:] = evidence.rising[:] = evidence.falling[:] = evidence.level[:] = 0.0
        evidence.ticks[:] = 0
        evidence.culprit[:] = NO_ALARM

    def replay(self, sensors: NDArray[np.float64], last_commands: NDArray[np.float64]) -> Recording:
        """One cycle for each row of (ticks, S) and (ticks, C), from the present state."""
        shapes = (len(sensors), len(self.machine.row)), (len(sensors), len(self.machine.command))
        if (sensors.shape, last_commands.shape) != shapes:
            raise ValueError(f"rows have the shapes {sensors.shape} and {last_commands.shape}, not {shapes}")
        recording = new_recording(self.machine, len(sensors))
        replay_rows(self.handle, plain(sensors), plain(last_commands), recording)
        return recording

    def forecast(self, plans: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """(plans, H, C) to the mean and standard deviation, (plans, H, S)."""
        mean, std = np.empty((2, *plans.shape[:2], len(self.machine.row)))
        forecast_plans(self.handle, self._spare, plain(plans.clip(*self._command_range)), mean, std)
        return mean, std
