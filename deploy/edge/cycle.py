"""The control cycle, written once for the robot, for replay, for threshold fitting and for the benchmark."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.compiling import driver, routine
from softgate.edge.correlation import Factors, whiten
from softgate.edge.decision import JUMP, NOISE, OK, POOR_FORECAST, UNFAMILIAR
from softgate.edge.envelope import HELD, OUTSIDE, Envelope, Familiarity, allow_commands, is_idle
from softgate.edge.handles import address_of
from softgate.edge.monitor import (
    MUTE_BLOCK,
    UNFAMILIAR_BLOCK,
    Monitor,
    end_block,
    has_charts,
    is_deaf,
    take_frame,
    take_tick,
)
from softgate.edge.network import Activity, Network
from softgate.edge.notices import Noticing, notice
from softgate.edge.policy import look
from softgate.edge.prior import Prior, Track, absorb, read
from softgate.edge.sensor_faults import still_silent, watch_sensors, withhold_glitches
from softgate.edge.shadow import Shadow, expect, expect_both, is_settled, keep_pace, see_nothing
from softgate.edge.skill import Skill, follow_shadow, is_useless, score_forecast
from softgate.edge.staleness import LOST, STALE, Silences, find_stale
from softgate.edge.steering import Steering, steer
from softgate.edge.temperature import Warmth, compare_shadow, count_misses, recalibrate
from softgate.edge.trust import Residuals, TrustLimits, confidence_at, score, screen, standardise

Outcome = tuple[int, int, float, float, int, int, float]
"""Mode, reason, confidence, weight, the alarm's serial, the notice, and surprise."""


class Machine(NamedTuple):
    """Every array that a cycle touches."""

    prior: Prior
    network: Network
    envelope: Envelope
    trust: TrustLimits
    track: Track
    activity: Activity
    residuals: Residuals
    factors: Factors
    silences: Silences
    familiarity: Familiarity
    shadow: Shadow
    monitor: Monitor
    noticing: Noticing
    warmth: Warmth
    skill: Skill
    steering: Steering
    clock: NDArray[np.int64]
    """(1,) ticks, skipped ones included"""
    row: NDArray[np.float64]
    """(S,) the caller leaves this tick's sensors here"""
    command: NDArray[np.float64]
    """(C,) and the last command here"""


@routine
def _advance_blind(address: Any, shadowed: bool | np.bool_) -> None:
    m = address[0]
    track, activity = (m.shadow.track, m.shadow.activity) if shadowed else (m.track, m.activity)
    expect(m.prior, m.network, track, activity, m.command)
    see_nothing(m.prior, track)


# These two are rare. Within `_cycle`, every tick would pay for fetching their arrays.
@routine
def _take_frame(address: Any, idle: bool, spoilt: int) -> None:
    m = address[0]
    take_frame(m.monitor, m.prior, m.track, m.shadow, idle, spoilt, m.familiarity.heeded[0])


@routine
def _end_block(address: Any) -> None:
    end_block(address[0].monitor)


@routine
def _cycle(address: Any, load: float) -> Outcome:
    m = address[0]
    m.clock[0] += 1
    m.shadow.ticks[0] += 1
    keep_pace(m.prior, m.shadow, m.track, m.activity)
    follow_shadow(m.prior, m.skill, m.track, m.shadow)
    believable = expect_both(m.prior, m.network, m.track, m.activity, m.shadow, m.command)
    see_nothing(m.prior, m.shadow.track)
    believable &= read(m.prior, m.track, m.row)
    withhold_glitches(m.prior, m.monitor.sensors, m.monitor.watch, m.track, m.activity)
    absorb(m.prior, m.track)
    standardise(m.residuals, m.track, m.activity)
    whiten(m.network, m.factors, m.track, m.activity, m.residuals.white)
    surprise = score(m.prior, m.trust, m.residuals, m.track, m.warmth.temperature[0])
    staleness = find_stale(m.prior, m.silences, m.track, m.activity)
    stale = staleness in (STALE, LOST) or still_silent(m.monitor.watch, m.prior.rests)
    covered = allow_commands(m.prior, m.envelope, m.familiarity, m.track)
    unfamiliar = m.residuals.scored[0] > 0 and (covered < 1.0 or m.familiarity.ticks[OUTSIDE] > 0)
    calm = surprise <= m.trust.hedge
    if has_charts(m.monitor):
        idle = is_idle(m.prior, m.envelope, m.familiarity, calm, surprise > m.trust.fallback)
    else:
        idle = calm and m.familiarity.ticks[HELD] > m.envelope.hold[0]
    spoilt = UNFAMILIAR_BLOCK if unfamiliar else MUTE_BLOCK if stale or idle else 0
    if take_tick(m.monitor, m.prior, m.trust, m.residuals, m.track, m.shadow, spoilt):
        _take_frame(address, idle, spoilt)
    watch_sensors(m.monitor.sensors, m.monitor.watch, m.silences, m.track, m.activity)
    if m.monitor.progress.ticks[0] >= m.monitor.wear.block:
        _end_block(address)

    flaw, soundness = screen(
        m.residuals, m.track, m.activity, m.monitor.sensors.jump_size, staleness, believable
    )
    if unfamiliar and soundness > 0.0:
        flaw = UNFAMILIAR if flaw in (OK, JUMP) or covered < soundness else flaw
        soundness = min(soundness, covered)
    roughness, roughest = m.monitor.framing.roughness, m.monitor.sensors.roughness
    noticed = notice(
        m.noticing,
        m.track,
        m.silences,
        stale,
        unfamiliar and covered < 1.0,
        is_deaf(m.monitor),
        roughness,
        roughest,
        m.monitor.wear.block,
    )
    if len(m.monitor.faults.limit) > 0 or has_charts(m.monitor):
        compare_shadow(m.prior, m.warmth, m.track, m.shadow)
        if covered >= 1.0 and is_settled(m.prior, m.shadow):
            steered = len(m.familiarity.anchor) > 0
            score_forecast(m.prior, m.skill, m.warmth, m.track, m.shadow, steered)
    if is_useless(m.skill) and soundness > 0.0:
        flaw, soundness = POOR_FORECAST, 0.0
    if m.warmth.every:
        # A plain fault is not something to get used to.
        if flaw == OK and surprise <= m.trust.fallback and not m.noticing.left[NOISE]:
            count_misses(m.prior, m.warmth, m.residuals.latest, m.shadow)
        recalibrate(m.warmth)
    look(m.steering.outlook, m.trust.pace, surprise, m.warmth.shadow_miss)
    mode, reason, weight = steer(m.steering, m.trust, flaw, soundness, surprise, load)
    return (
        mode,
        reason,
        soundness * confidence_at(m.trust, surprise),
        weight,
        m.monitor.serial[0],
        noticed,
        surprise,
    )


@driver
def advance_blind(handle: Any, shadowed: bool | np.bool_) -> None:
    """Let one tick pass under `command` with no readings, for the model or its shadow. Its forecast stays behind."""
    _advance_blind(address_of(handle), shadowed)


@driver
def cycle(handle: Any, load: float) -> Outcome:
    """Take `row` and `command`, and the last cycle's time as a share of the budget."""
    return _cycle(address_of(handle), load)
