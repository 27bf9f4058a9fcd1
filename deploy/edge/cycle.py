"""The control cycle, written once for the robot, for replay, for threshold fitting and for the benchmark."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.compiling import driver, routine
from softgate.edge.decision import JUMP, OK, UNFAMILIAR
from softgate.edge.envelope import HELD, OUTSIDE, Envelope, Familiarity, allow_commands
from softgate.edge.handles import address_of
from softgate.edge.monitor import MUTE_BLOCK, UNFAMILIAR_BLOCK, Monitor, end_block, take_tick
from softgate.edge.network import Activity, Network
from softgate.edge.policy import look
from softgate.edge.prior import Prior, Track, absorb, read
from softgate.edge.sensor_faults import still_silent
from softgate.edge.shadow import Shadow, expect, is_settled, keep_pace, see_nothing
from softgate.edge.staleness import LOST, STALE, Silences, find_stale
from softgate.edge.steering import Steering, steer
from softgate.edge.temperature import Warmth, compare_shadow, count_misses, recalibrate
from softgate.edge.trust import Residuals, TrustLimits, confidence_at, score, screen


class Machine(NamedTuple):
    """Every array that a cycle touches."""

    prior: Prior
    network: Network
    envelope: Envelope
    trust: TrustLimits
    track: Track
    activity: Activity
    residuals: Residuals
    silences: Silences
    familiarity: Familiarity
    shadow: Shadow
    monitor: Monitor
    warmth: Warmth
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


@routine
def _cycle(address: Any, load: float) -> tuple[int, int, float, float, int, float]:
    m = address[0]
    m.clock[0] += 1
    m.shadow.ticks[0] += 1
    shadowed = len(m.monitor.faults.limit) > 0
    if shadowed:
        keep_pace(m.prior, m.shadow, m.track, m.activity)
        _advance_blind(address, np.bool_(True))
    believable = expect(m.prior, m.network, m.track, m.activity, m.command)
    believable &= read(m.prior, m.track, m.row)
    absorb(m.prior, m.track)
    surprise = score(m.prior, m.trust, m.residuals, m.track, m.activity, m.warmth.temperature[0])
    staleness = find_stale(m.prior, m.silences, m.track, m.activity)
    stale = staleness in (STALE, LOST) or still_silent(m.monitor.watch, m.prior.rests)
    covered = allow_commands(m.prior, m.envelope, m.familiarity, m.track)
    unfamiliar = m.residuals.scored[0] > 0 and (covered < 1.0 or m.familiarity.ticks[OUTSIDE] > 0)
    # In a long hold the model makes one small error over and over, which is no evidence. A surprise still is.
    idle = m.familiarity.ticks[HELD] > m.envelope.hold[0] and surprise <= m.trust.hedge
    spoilt = UNFAMILIAR_BLOCK if unfamiliar else MUTE_BLOCK if stale or idle else 0
    settled = is_settled(m.prior, m.shadow)
    if take_tick(m.monitor, m.residuals, m.silences, m.track, m.activity, m.shadow, settled, spoilt):
        end_block(m.monitor)

    flaw, soundness = screen(
        m.residuals, m.track, m.activity, m.monitor.sensors.jump_size, staleness, believable
    )
    if unfamiliar and soundness > 0.0:
        flaw = UNFAMILIAR if flaw in (OK, JUMP) or covered < soundness else flaw
        soundness = min(soundness, covered)
    if shadowed:
        compare_shadow(m.prior, m.warmth, m.track, m.shadow)
    if m.warmth.every:
        if flaw == OK and surprise <= m.trust.fallback:  # a plain fault is not something to get used to
            count_misses(m.prior, m.warmth, m.residuals.latest, m.shadow)
        recalibrate(m.warmth)
    look(m.steering.outlook, m.trust.pace, surprise, m.warmth.shadow_miss)
    mode, reason, weight = steer(m.steering, m.trust, flaw, soundness, surprise, load)
    return mode, reason, soundness * confidence_at(m.trust, surprise), weight, m.monitor.serial[0], surprise


@driver
def advance_blind(handle: Any, shadowed: bool | np.bool_) -> None:
    """Let one tick pass under `command` with no readings, for the model or its shadow. Its forecast stays behind."""
    _advance_blind(address_of(handle), shadowed)


@driver
def cycle(handle: Any, load: float) -> tuple[int, int, float, float, int, float]:
    """Take `row` and `command`, and the last cycle's time as a share of the budget.

    Returns mode, reason, confidence, weight, the alarm's serial, and surprise.
    """
    return _cycle(address_of(handle), load)
