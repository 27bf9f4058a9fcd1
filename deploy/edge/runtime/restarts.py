"""What a new episode, an acknowledgement, a restart and a tare each clear or keep, for Python and for C alike."""

import math
from typing import Any

from numpy.typing import NDArray

from softgate.edge.decision import DEAF
from softgate.edge.jit import shared
from softgate.edge.model.envelope import start_afresh
from softgate.edge.model.linear import forget
from softgate.edge.monitor.alarm import CARRIED, CAUSE, NO_REMOUNTING, QUIET, memory_of
from softgate.edge.monitor.control_charts import forget_baseline
from softgate.edge.monitor.operating_points import forget_position
from softgate.edge.monitor.startup import start_up
from softgate.edge.runtime.cycle import CycleState
from softgate.edge.trust.forecast_record import skill_memory
from softgate.edge.trust.temperature import temperature_state_memory, update_temperature
from softgate.edge.trust.weight import start_episode

COUNTS = "noticing.counts"
_BUILDING = 0.6  # of the evidence that raises the alarm


def kept_over_restarts(machine: CycleState) -> dict[str, NDArray[Any]]:
    return (
        memory_of(machine.monitor)
        | temperature_state_memory(machine.temperature_state)
        | skill_memory(machine.skill)
        | {COUNTS: machine.notice_state.counts}
    )


def cleared_with_the_alarm(machine: CycleState) -> tuple[NDArray[Any], ...]:
    monitor = machine.monitor
    return *memory_of(monitor).values(), monitor.serial, monitor.baseline.means, monitor.severities


@shared
def begin_episode(m: CycleState, made_up: bool) -> None:
    monitor = m.monitor
    forget(m.history)
    start_episode(m.steering)
    start_afresh(m.envelope_state)
    m.envelope_state.heeded[0] = not made_up
    m.activations.units[:] = m.open_loop.ticks[:] = 0
    monitor.matching.totals[:], monitor.matching.misses[:] = 0.0, math.nan
    monitor.watch.miss[:], m.residuals.power[:] = 0.0, 1.0
    m.residuals.scored[:] = m.staleness.ticks[:] = 0
    forget_position(monitor.limits.cycle, monitor.position)
    monitor.framing.totals[:] = monitor.framing.previous[:] = monitor.framing.bands[:] = 0.0
    forget_baseline(monitor.baseline)
    monitor.severities[:] = 0.0
    monitor.framing.roughness[:], monitor.watch.pending[:] = 1.0, 0.0
    m.notice_state.left[:DEAF] = 0
    m.staleness.frozen[:] = m.staleness.belied[:] = False


@shared
def take_up_evidence(m: CycleState) -> None:
    """Start up, once what a restart keeps has been put back."""
    start_up(m.monitor.startup, m.monitor.progress.level[0] < _BUILDING)
    update_temperature(m.temperature_state)


@shared
def latch_alarm(m: CycleState, of_wear: bool) -> None:
    """Raise an alarm from before a restart. `of_wear` is false for a faulty sensor and for a changed set-up."""
    monitor = m.monitor
    if monitor.progress.finding[CAUSE] == QUIET:
        monitor.progress.finding[CAUSE] = CARRIED
    monitor.serial[0] = 1
    if of_wear:  # older wear shows at once, and no tare may clear it
        start_up(monitor.startup, False)
        monitor.progress.finding[NO_REMOUNTING] = 1


@shared
def forget_mounting(m: CycleState, shifted: bool) -> None:
    m.skill.sums[:] = m.skill.record[:] = 0.0
    m.monitor.baseline.tared[:] = shifted
