"""Fitting a gate's thresholds by replaying calibration logs through the runtime's own cycle."""

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Corpus
from softgate.components.supervisor.alarm import FEWEST_BLOCKS, choose_block, fit_alarm
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.components.supervisor.surprise import choose_pace, fit_trust
from softgate.edge.bundle import Bundle
from softgate.edge.engine import Engine
from softgate.edge.errors import InputError
from softgate.edge.model import Model
from softgate.edge.prior import new_track
from softgate.edge.thresholds import Thresholds
from softgate.edge.tracing import trace
from softgate.edge.trust import TrustLimits
from softgate.edge.wear import SIGNS, WearLimits

_SPEED_TICKS = 50_000


def _speed_gain(model: Model, corpus: Corpus) -> NDArray[np.float64]:
    rates, left = [], _SPEED_TICKS
    for episode in corpus.episodes:
        part = episode.cut(0, left)
        rates.append(trace(model.prior, new_track(model.prior), part.sensors, part.last_commands).rate)
        if (left := left - len(part)) <= 0:
            break
    return 1.0 / np.maximum(np.sqrt(np.mean(np.square(np.concatenate(rates)), axis=0)), 1e-9)


def fit_thresholds(model: Model, calibration: Corpus, settings: ThresholdSettings) -> Thresholds:
    """`calibration` must be healthy logs that the model never trained on."""
    interval = model.prior.interval
    pace, block = choose_pace(interval, model.rate_hz), choose_block(interval, model.rate_hz)
    if calibration.ticks < FEWEST_BLOCKS * block:
        raise InputError(
            f"Too little data: the calibration part lasts {calibration.duration_s:.3g} s, and the alarm needs "
            f"{FEWEST_BLOCKS * block / model.rate_hz:.3g} s at the least. Add more healthy logs to data/."
        )
    speed_gain, signs = _speed_gain(model, calibration), np.ones((len(SIGNS), len(model.sensors)))
    # What is recorded does not depend on the limits, so any will do here.
    unfitted = Thresholds(
        TrustLimits(pace, 1.0, 2.0),
        WearLimits(block, speed_gain, signs, signs, signs[None], signs[None]),
        0.0,
    )
    engine, surprise, sums = Engine(Bundle(model, unfitted)), [], []
    for episode in calibration.episodes:
        engine.reset()
        recording = engine.replay(episode.sensors, episode.last_commands)
        surprise.append(recording.surprise)
        sums.append(recording.blocks)
    blocks_an_hour = 3600 * model.rate_hz / block
    return Thresholds(
        fit_trust(np.concatenate(surprise), pace, interval, settings),
        fit_alarm(np.concatenate(sums), block, speed_gain, blocks_an_hour / settings.false_alarms_per_hour),
        settings.false_alarms_per_hour,
    )
