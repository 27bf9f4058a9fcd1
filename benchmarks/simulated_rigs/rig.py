"""A rig: its physics, its sensors, and the log of one run."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from simulated_rigs.variation import Conditions, Sensor, Task, draw_task, measure, remount


@dataclass(frozen=True)
class Rig:
    name: str
    rate_hz: float
    # Gives the sensors' true values (ticks, sensors), and the commands then the context (ticks, inputs).
    physics: Callable[[Conditions], tuple[np.ndarray, np.ndarray]]
    instruments: tuple[Sensor, ...]
    faults: tuple[str, ...]
    run_s: float  # the usual length of a run
    ramp_s: float  # the usual time from a fault's onset to severity 1
    training_days: int  # a lab would first record days 0 to this less one, which hold no novel task
    runs_a_day: int
    commands: tuple[str, ...] = ()
    context: tuple[str, ...] = ()

    @property
    def sensors(self) -> tuple[str, ...]:
        return tuple(sensor.name for sensor in self.instruments)

    @property
    def poses(self) -> tuple[str, ...]:
        """The x, y and z of each marker in turn."""
        return tuple(sensor.name for sensor in self.instruments if sensor.marker)

    def task(self, day: int, run: int) -> Task:
        return draw_task(self.name, day, run, may_be_novel=day >= self.training_days)

    def run(
        self,
        day: int,
        run: int,
        seconds: float | None = None,
        fault: str | None = None,
        severity: np.ndarray | float = 0.0,
    ) -> pd.DataFrame:
        """The log of one run. Row k's commands are applied after row k's sensors were read.

        `day` and `run` seed everything, and a shorter run is the start of a longer one. `severity` is one value, or one
        for each of the round(seconds × rate_hz) ticks: 0 is healthy, and at 1 an engineer would service the rig.
        """
        ticks = round((self.run_s if seconds is None else seconds) * self.rate_hz)
        if ticks < 1:
            raise ValueError(f"{seconds} s is less than a tick of {self.name}")
        if fault is not None and fault not in self.faults:
            raise ValueError(f"{self.name} has no fault {fault!r}; it has {', '.join(self.faults)}")
        severity = np.asarray(severity, float)
        if severity.shape not in ((), (ticks,)) or not np.all((severity >= 0) & (severity <= 1)):
            raise ValueError(f"severity must be one value or {ticks}, from 0 to 1; got {severity}")
        if fault is None and severity.any():
            raise ValueError(f"a severity needs a fault; {self.name} has {', '.join(self.faults)}")

        time = np.arange(ticks) / self.rate_hz
        wear = {kind: np.full(ticks, severity if kind == fault else 0.0) for kind in self.faults}
        conditions = Conditions(self.name, day, run, 1 / self.rate_hz, time, self.task(day, run), wear)
        truth, inputs = self.physics(conditions)
        if poses := [self.sensors.index(name) for name in self.poses]:
            truth[:, poses] = remount(conditions, truth[:, poses], self.instruments[poses[-1]].span)
        readings = measure(conditions, self.instruments, truth)
        names = ("time", *self.sensors, *self.commands, *self.context)
        return pd.DataFrame(dict(zip(names, (time, *readings.T, *inputs.T), strict=True)))
