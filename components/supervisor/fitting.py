"""Fitting a gate's thresholds by replaying calibration logs through the runtime's own cycle."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Corpus, Episode, held_values, thinned, walk
from softgate.components.supervisor.alarm import FEWEST_BLOCKS, choose_block, fit_alarm
from softgate.components.supervisor.fault_tests import fit_fault_tests, fit_precision
from softgate.components.supervisor.sensor_limits import fit_sensor_limits
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.components.supervisor.surprise import choose_pace, fit_trust
from softgate.edge.bundle import Bundle
from softgate.edge.engine import Engine
from softgate.edge.errors import InputError
from softgate.edge.model import Model
from softgate.edge.prior import new_track
from softgate.edge.sensor_faults import SensorLimits
from softgate.edge.signatures import frame_ticks
from softgate.edge.taring import Rows, dark_forecasts
from softgate.edge.thresholds import Thresholds
from softgate.edge.tracing import trace
from softgate.edge.trust import TrustLimits
from softgate.edge.wear import SIGNS, WearLimits

_SAMPLE_TICKS, _PIECE_HORIZONS = 100_000, 20
_USUAL_SCALES = 10.0
_FAULT_SHARE = 0.75  # of the false-alarm budget goes to the tests for known faults


def _speed_gain(model: Model, episodes: Sequence[Episode]) -> NDArray[np.float64]:
    rates = [trace(model.prior, new_track(model.prior), e.sensors, e.last_commands).rate for e in episodes]
    return 1.0 / np.maximum(np.sqrt(np.mean(np.square(np.concatenate(rates)), axis=0)), 1e-9)


def _frames(model: Model, episodes: Sequence[Episode], ticks: int) -> NDArray[np.float64]:
    """The residuals of forecasts like the shadow's, averaged over frames of `ticks`."""
    darks = (dark_forecasts(model, Rows(each.sensors, each.last_commands)) for each in episodes)
    parts = [(dark.miss / dark.scale).clip(-_USUAL_SCALES, _USUAL_SCALES) for dark in darks]
    misses, firsts = np.concatenate(parts), np.arange(0, sum(map(len, parts)), ticks)
    totals, counts = (
        np.add.reduceat(each, firsts) for each in (np.nan_to_num(misses), 1.0 * np.isfinite(misses))
    )
    return held_values(totals / np.where(counts > 0, counts, np.nan))


def _unfitted(
    model: Model,
    pace: NDArray[np.float64],
    block: int,
    speed_gain: NDArray[np.float64],
    precision: NDArray[np.float64],
) -> Thresholds:
    """What a replay records depends on none of the limits, so these never raise the alarm."""
    ones, never = np.ones((len(SIGNS), len(pace))), np.full(len(pace), 1e30)
    return Thresholds(
        TrustLimits(pace, 1.0, 2.0),
        WearLimits(block, speed_gain, ones, ones, ones[None], ones[None] * never),
        fit_fault_tests(np.zeros((0, 2, len(model.faults) + 1)), precision, model.faults, 1.0),
        SensorLimits(never, never, never, never),
        {},
        0.0,
    )


def fit_thresholds(model: Model, calibration: Corpus, settings: ThresholdSettings) -> Thresholds:
    """`calibration` must be healthy logs that the model never trained on."""
    interval = model.prior.interval
    pace, block = choose_pace(interval, model.rate_hz), choose_block(interval, model.rate_hz)
    if calibration.ticks < FEWEST_BLOCKS * block:
        raise InputError(
            f"Too little data: the calibration part lasts {calibration.duration_s:.3g} s, and the alarm needs "
            f"{FEWEST_BLOCKS * block / model.rate_hz:.3g} s at the least. Add more healthy logs to data/."
        )
    sample = thinned(calibration.episodes, _SAMPLE_TICKS, _PIECE_HORIZONS * len(model.prior.error))
    speed_gain, precision = (
        _speed_gain(model, sample),
        fit_precision(_frames(model, sample, 2 * frame_ticks(block))),
    )
    unfitted = _unfitted(model, pace, block, speed_gain, precision)
    engine = Engine(Bundle(model, unfitted))
    seen: dict[str, list[NDArray[Any]]] = {
        name: [] for name in ("surprise", "blocks", "matches", "silent", "abrupt")
    }
    for episode in walk(calibration.episodes):
        engine.reset()
        recording = engine.replay(episode.sensors, episode.last_commands)
        for name, parts in seen.items():
            parts.append(getattr(recording, name))
    surprise, sums, matches, silent, abrupt = map(np.concatenate, seen.values())
    between_alarms = 3600 * model.rate_hz / block / settings.false_alarms_per_hour
    fault_share = _FAULT_SHARE if model.faults else 0.0
    return Thresholds(
        fit_trust(surprise, pace, interval, model.rate_hz, settings),
        fit_alarm(sums, block, speed_gain, between_alarms / (1 - fault_share)),
        fit_fault_tests(matches, precision, model.faults, between_alarms / _FAULT_SHARE),
        fit_sensor_limits(silent, abrupt, block),
        {},
        settings.false_alarms_per_hour,
    )
