"""From the monitor's finding to a `Suspect`. It says no more than was validated."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from softgate.edge.capabilities import NAMING, TIME_LEFT
from softgate.edge.decision import Suspect
from softgate.edge.faults import SENSOR_FAULT, SETUP_CHANGED, Fault
from softgate.edge.jit import shared
from softgate.edge.monitor import alarm
from softgate.edge.monitor.diagnosis import UNEXPLAINED
from softgate.edge.monitor.sensor_faults import SYMPTOMS

_FAINTEST = 0.08  # of the limit. Below it, steady wear cannot be told from wear that speeds up.
_PLAINLY_WEAR = 0.4  # of the residuals' excess power, that a fault must explain to be named from start-up


NOTHING, ITS_PART, ITS_KIND, ITS_TIME_LEFT, A_NEW_SETUP = range(5)
"""How much may be said of a fault; each of the first four adds to the one before."""
Claim = tuple[float, float, float, float]
"""How much may be said, and then the `gain`, `doubt` and `reach` of `Claims`."""
NO_CLAIM: Claim = (float(NOTHING), 1.0, 0.0, 0.0)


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


@shared
def _plainly_wear(finding: Sequence[float]) -> bool:
    return finding[alarm.SHARE] >= _PLAINLY_WEAR and finding[alarm.OVER_OFFSET] >= 1.0


@shared
def fault_in(finding: Sequence[float]) -> int:
    """The fault that a change is put down to, or `UNEXPLAINED`. A labelled run that looked the same comes first.

    A change from start-up has no onset to set its faults apart, so one of them must explain it plainly.
    """
    if finding[alarm.PATTERN]:
        return int(finding[alarm.PATTERN]) - 1
    if finding[alarm.AT_START] and not _plainly_wear(finding):
        return UNEXPLAINED
    return int(finding[alarm.FAULT])


@shared
def interpret(
    finding: Sequence[float], claim: Claim, movable: bool, block_s: float
) -> tuple[int, float, float, float, float]:
    """How much is said of a change; then its severity, the time left and that time's interval, or NaN.

    `claim` is for the fault that it is put down to, and `movable` for the sensor that shows it.
    """
    says, gain, doubt, reach = claim
    moved = movable and finding[alarm.AT_START] != 0 and finding[alarm.NO_REMOUNTING] == 0
    if moved and finding[alarm.PATTERN] == 0 and not _plainly_wear(finding):
        return A_NEW_SETUP, math.nan, math.nan, math.nan, math.nan
    if says < ITS_KIND or fault_in(finding) != finding[alarm.FAULT]:
        return int(min(says, ITS_KIND)), math.nan, math.nan, math.nan, math.nan
    severity = gain * finding[alarm.SEVERITY]
    if says < ITS_TIME_LEFT or abs(severity) < _FAINTEST or math.isnan(finding[alarm.SPAN]):
        return ITS_KIND, severity, math.nan, math.nan, math.nan
    span_s, age_s = finding[alarm.SPAN] / gain * block_s, finding[alarm.AGE] * block_s
    factor = math.exp(min(reach * math.hypot(doubt, finding[alarm.DOUBT]), 20.0))
    soonest, latest = max(span_s / factor - age_s, 0.0), max(span_s * factor - age_s, 0.0)
    return ITS_TIME_LEFT, severity, max(span_s - age_s, 0.0), soonest, latest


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

    def claim(self, fault: int) -> Claim:
        if fault == UNEXPLAINED or NAMING in self.withdrawn:
            return NO_CLAIM
        if (claims := self.claims.get(self.faults[fault].kind)) is None:
            return ITS_PART, *NO_CLAIM[1:]
        timed = claims.time_left_validated_on is not None and TIME_LEFT not in self.withdrawn
        return ITS_TIME_LEFT if timed else ITS_KIND, claims.gain, claims.doubt, claims.reach

    def _change(self, finding: Sequence[float], sensor: str) -> Suspect:
        fault = fault_in(finding)
        said, severity, left, *interval = interpret(
            finding, self.claim(fault), sensor in self.movable, self.block_s
        )
        if said in (NOTHING, A_NEW_SETUP):
            return Suspect(SETUP_CHANGED if said == A_NEW_SETUP else None, sensor)
        kind, part = self.faults[fault]
        if said == ITS_PART:
            return Suspect(part=part or sensor)
        claims = self.claims[kind]
        named = Suspect(
            kind, part, None if math.isnan(severity) else severity, validated_on=claims.validated_on
        )
        if said == ITS_KIND:
            return named
        return named._replace(
            time_left=left,
            time_left_interval=(interval[0], interval[1]),
            time_left_validated_on=claims.time_left_validated_on,
        )
