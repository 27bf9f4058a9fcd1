"""Small made-up robots whose faults are of the kinds that real ones have. All run at 10 Hz."""

import numpy as np
import torch
from scipy import signal

from softgate.components.dynamics.envelope import with_coverage
from softgate.components.dynamics.networks.backbone import Backbone
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.supervisor.limits.thresholds import fit_thresholds
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.edge.model.student import Model
from softgate.edge.runtime.bundle import Bundle
from tests.training import fitted_linear

RATE_HZ = 10.0
CYCLE_TICKS = 120
_STROKE = np.repeat([[0.0, 1.0], [1.0, 0.2], [0.4, 0.9], [0.8, 0.0], [0.1, 0.5], [0.6, 0.7]], 20, axis=0)
MARKERS = ("x1", "y1", "x2", "y2")


def bundle_for(robot, sensors, commands=(), poses=()):
    """A fitted linear model and thresholds around an untrained network, each from three runs of four minutes."""

    def logs(*seeds):
        episodes = tuple(robot(seed, 2400) for seed in seeds)
        return Corpus(sensors, commands, RATE_HZ, ((),) * len(sensors), episodes, poses=poses)

    linear = fitted_linear(training := logs(0, 1, 2), horizon=20)
    torch.manual_seed(0)
    network = Backbone(linear, hidden=22, width=7).to_network()
    model = with_coverage(Model(sensors, commands, RATE_HZ, linear, network), training)
    return Bundle(model, fit_thresholds(model, logs(10, 11, 12), ThresholdSettings()))


def _lagged(values, keep):
    return values[0] + signal.lfilter([0, 1 - keep], [1, -keep], values - values[0], axis=0)


def _wander(rng, shape, keep):
    """Of unit variance."""
    return signal.lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=shape), axis=0)


def press(seed, ticks):
    """It repeats six strokes in 12 s, and logs neither its commands nor its place among them."""
    rng = np.random.default_rng(seed)
    strokes = _lagged(_STROKE[np.arange(ticks) % CYCLE_TICKS], 0.6)
    sensors = np.c_[strokes, _lagged(strokes.sum(axis=1), 0.8)]
    return Episode(f"press {seed}", sensors + rng.normal(0, 0.01, sensors.shape), np.zeros((ticks, 0)))


def water_loop(seed, ticks):
    """No commands, and three readings that each wander about a level, by 1."""
    rng = np.random.default_rng(seed)
    sensors = rng.normal([30.0, 20.0, 50.0], 0.1, (ticks, 3)) + _wander(rng, (ticks, 3), 0.9)
    return Episode(f"water loop {seed}", sensors, np.zeros((ticks, 0)))


def beam(seed, ticks):
    """Three gauges that sway together by 1, and against each other by 0.02."""
    rng = np.random.default_rng(seed)
    sensors = _wander(rng, (ticks, 1), 0.9) + rng.normal(0, 0.02, (ticks, 3))
    return Episode(f"beam {seed}", sensors, np.zeros((ticks, 0)))


def arm(seed, ticks, gain=1.0):
    """Two commands swing two markers in a plane, in mm. The last sensor is a pressure, which no mounting moves."""
    rng = np.random.default_rng(seed)
    commands = np.repeat(rng.uniform(-1, 1, (ticks // 15 + 1, 2)), 15, axis=0)[:ticks]
    pressures = _lagged(commands, 0.6)
    swing = gain * _lagged(pressures, 0.5)
    markers = np.c_[[0, 100] + swing @ [[20, 3], [-4, 15]], [0, 200] + swing @ [[50, 5], [-8, 40]]]
    sensors = np.c_[markers, 50 + 20 * pressures[:, 0]]
    return Episode(f"arm {seed}", sensors + rng.normal(0, 0.1, sensors.shape), commands)
