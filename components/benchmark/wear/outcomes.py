"""What the gate and the baselines make of a run whose wear is known."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.worn_runs import Truth, WornRun
from softgate.components.benchmark.wear.baselines import deadline
from softgate.components.logs.episodes import Episode
from softgate.edge.decision import Decision, Suspect
from softgate.edge.runtime.gate import Gate

GATE = "gate"
NAMING_S = 30.0
"""The suspect is read this long after the alarm, or at the run's end."""
_GLANCE_S = 0.25


@dataclass(frozen=True)
class RunOutcome:
    group: str
    """The kind, or the shape if that is not the usual ramp."""
    truth: Truth
    allowed_s: float
    """From the onset to the limit, or to the run's end if that comes first."""
    delays_s: dict[str, float | None]
    """Of `GATE` and each baseline; None for a miss."""
    early_alarms: int
    """The gate's false alarms, before the onset."""
    named: str | None = None
    """The suspect's kind."""
    named_right: bool | None = None
    """Part and kind both. None without an alarm, or for wear that the gate has no name for."""
    left_s: float | None = None
    """The true time to the limit when the suspect was read, if it is known and has not run out."""
    interval_s: tuple[float, float | None] | None = None
    """The gate's interval for it. None at the top means no end."""
    fault: str = ""
    log: str = ""
    """The run's first, or the one that it is a worn copy of."""

    def delay_s(self, detector: str = GATE) -> float:
        delay = self.delays_s.get(detector)
        return np.inf if delay is None else delay


def glances(gate: Gate, episodes: Iterable[Episode]) -> Iterator[tuple[int, Decision]]:
    """Run the gate, and give the tick and the decision four times a second. Alarms latch, so none is lost."""
    first, every = 0, max(round(_GLANCE_S * gate.rate_hz), 1)
    for episode in episodes:
        gate.engine.reset(episode.made_up)
        sensors, commands = episode.sensors, episode.last_commands
        for start in range(0, len(episode), every):
            last = min(start + every, len(episode)) - 1
            if last > start:
                gate.engine.replay(sensors[start:last], commands[start:last])
            yield first + last, gate.step(sensors[last], commands[last])
        first += len(episode)


def false_alarms(gate: Gate, episodes: Iterable[Episode]) -> int:
    """Each alarm is acknowledged at once. Evidence from before is kept, so long logs can come in pieces."""
    count = 0
    for _, decision in glances(gate, episodes):
        if decision.alarm:
            count += 1
            gate.acknowledge()
    return count


def _watch(gate: Gate, run: WornRun) -> tuple[int, int | None, int, Suspect | None]:
    """The number of early alarms, the tick of the alarm, and the tick and suspect that were read after it."""
    early, alarm, tick, suspect, previous, last = 0, None, 0, None, -1, deadline(run)
    gate.acknowledge()
    for tick, decision in glances(gate, run.episodes):
        if alarm is None and decision.alarm:
            # An alarm between two samples gets whichever time is worse for the gate.
            if previous + 1 < run.onset:
                early += 1
                gate.acknowledge()
            elif tick <= last:
                alarm = tick
        previous, suspect = tick, decision.suspect
        if tick >= (last if alarm is None else alarm + NAMING_S * gate.rate_hz):
            break
    gate.acknowledge()
    return early, alarm, tick, suspect


def first_delay_s(alarms: NDArray[np.int64], run: WornRun, rate_hz: float) -> float | None:
    """From the onset to the end of the first tick in `alarms` that is in time."""
    timely = alarms[(alarms >= run.onset) & (alarms <= deadline(run))]
    return float(timely[0] + 1 - run.onset) / rate_hz if len(timely) else None


def judge(gate: Gate, run: WornRun, truth: Truth, rivals: Mapping[str, NDArray[np.int64]]) -> RunOutcome:
    """`rivals` has the ticks of each baseline's alarms. The gate's early alarms are acknowledged."""
    early, alarm, tick, suspect = _watch(gate, run)
    alarms = {GATE: np.array([] if alarm is None else [alarm], np.int64), **rivals}
    suspect = (suspect if alarm is not None else None) or Suspect()
    nameable = alarm is not None and run.fault.kind in {fault.kind for fault in gate.faults}
    left = run.limit - tick if alarm is not None and run.limit is not None else 0
    interval = suspect.time_left_interval
    return RunOutcome(
        group=run.fault.kind if run.shape == WornRun.shape or truth == "recorded" else run.shape,
        truth=truth,
        allowed_s=(deadline(run) + 1 - run.onset) / gate.rate_hz,
        delays_s={name: first_delay_s(ticks, run, gate.rate_hz) for name, ticks in alarms.items()},
        early_alarms=early,
        named=suspect.kind,
        named_right=(suspect.kind == run.fault.kind and run.fault.part in (suspect.part, None))
        if nameable
        else None,
        left_s=left / gate.rate_hz if left > 0 else None,
        interval_s=interval
        and (float(interval[0]), float(interval[1]) if np.isfinite(interval[1]) else None),
        fault=str(run.fault),
        log=run.episodes[0].source,
    )
