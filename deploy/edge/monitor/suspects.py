"""From the monitor's finding to a `Suspect`. It says no more than was validated."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from softgate.edge.capabilities import NAMING, TIME_LEFT
from softgate.edge.decision import Suspect
from softgate.edge.faults import SENSOR_FAULT, SETUP_CHANGED, Fault
from softgate.edge.monitor import alarm
from softgate.edge.monitor.diagnosis import UNEXPLAINED
from softgate.edge.monitor.sensor_faults import SYMPTOMS

_FAINTEST = 0.08  # of the limit. Below it, steady wear cannot be told from wear that speeds up.
_PLAINLY_WEAR = 0.4  # of the residuals' excess power, that a fault must explain to be named from start-up


class Claims(NamedTuple):
    """What may be said of one kind of wear."""

    validated_on: str | None
    """What the kind and its severity were tested on. None for a labelled kind whose runs are too few or unalike."""
    time_left_validated_on: str | None
    gain: float
    """The true severity over the fitted one."""
    doubt: float
    """The standard deviation of that gain's logarithm."""
    reach: float
    """Standard deviations to either end of a 90% interval."""


def _plainly_wear(finding: Sequence[float]) -> bool:
    return finding[alarm.SHARE] >= _PLAINLY_WEAR and finding[alarm.OVER_OFFSET] >= 1.0


def fault_in(finding: Sequence[float]) -> int:
    """The fault that a change is put down to, or `UNEXPLAINED`. A labelled run that looked the same comes first.

    A change from start-up has no onset to set its faults apart, so one of them must explain it plainly.
    """
    if finding[alarm.PATTERN]:
        return int(finding[alarm.PATTERN]) - 1
    if finding[alarm.AT_START] and not _plainly_wear(finding):
        return UNEXPLAINED
    return int(finding[alarm.FAULT])


class FaultIsolation(NamedTuple):
    sensors: tuple[str, ...]
    faults: tuple[Fault, ...]
    claims: Mapping[str, Claims]
    """By kind. A kind that is not here is never named."""
    block_s: float
    cells: tuple[str, ...]
    withdrawn: tuple[str, ...]
    movable: tuple[str, ...]
    """The sensors that a change of set-up can affect."""

    def suspect(self, finding: Sequence[float]) -> Suspect:
        sensor = self.sensors[int(finding[alarm.SENSOR])]
        if finding[alarm.CAUSE] == alarm.BY_SENSOR:
            return Suspect(SENSOR_FAULT, sensor, symptom=SYMPTOMS[int(finding[alarm.SYMPTOM])])
        sensors = tuple(self.sensors[int(at) - 1] for at in finding[alarm.SENSORS : alarm.CELLS] if at)
        cells = tuple(self.cells[int(at) - 1] for at in finding[alarm.CELLS :] if at)
        return self._change(finding, sensor)._replace(sensors=sensors or None, operating_points=cells or None)

    def _change(self, finding: Sequence[float], sensor: str) -> Suspect:
        fault = fault_in(finding)
        moved = finding[alarm.AT_START] and not finding[alarm.NO_REMOUNTING] and sensor in self.movable
        if moved and not (finding[alarm.PATTERN] or _plainly_wear(finding)):
            return Suspect(SETUP_CHANGED, sensor)
        if fault == UNEXPLAINED or NAMING in self.withdrawn:
            return Suspect(part=sensor)
        kind, part = self.faults[fault]
        if (claims := self.claims.get(kind)) is None:
            return Suspect(part=part or sensor)
        if fault != finding[alarm.FAULT]:
            return Suspect(kind, part, validated_on=claims.validated_on)
        named = Suspect(kind, part, claims.gain * finding[alarm.SEVERITY], validated_on=claims.validated_on)
        faint = claims.gain * abs(finding[alarm.SEVERITY]) < _FAINTEST
        timed = claims.time_left_validated_on is not None and TIME_LEFT not in self.withdrawn
        if not timed or faint or math.isnan(finding[alarm.SPAN]):
            return named
        span_s = finding[alarm.SPAN] / claims.gain * self.block_s
        age_s = finding[alarm.AGE] * self.block_s
        factor = math.exp(min(claims.reach * math.hypot(claims.doubt, finding[alarm.DOUBT]), 20.0))
        return named._replace(
            time_left=max(span_s - age_s, 0.0),
            time_left_interval=(max(span_s / factor - age_s, 0.0), max(span_s * factor - age_s, 0.0)),
            time_left_validated_on=claims.time_left_validated_on,
        )
