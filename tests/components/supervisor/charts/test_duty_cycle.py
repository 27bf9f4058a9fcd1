"""A cycle is found in logs that repeat one, with no column to give it, and in no others."""

import numpy as np
import pytest
from scipy import signal

from softgate.components.supervisor.charts.duty_cycle import find_cycle, places_in
from softgate.components.supervisor.charts.frames import Frames
from softgate.edge.monitor.frames import VIEWS

PERIOD, SENSORS = 40, 2


def work(phase):
    """Two readings and a command. `phase` counts cycles."""
    turn = 2 * np.pi * phase
    return np.c_[1.4 * np.sin(turn), np.cos(turn) + np.sin(3 * turn), 1.7 * signal.sawtooth(turn)]


def frames(channels, seed=0):
    noisy = channels + np.random.default_rng(seed).normal(0, 0.05, channels.shape)
    return Frames(np.zeros((len(noisy), len(VIEWS), SENSORS), np.float32), noisy.astype(np.float32), "", "")


def wandering(seed, count, poles=(1, -0.9)):
    values = signal.lfilter([1], poles, np.random.default_rng(seed).normal(size=(count, 3)), axis=0)
    return values / values.std(axis=0)


@pytest.mark.parametrize("commands", [0, 1])
@pytest.mark.parametrize(("runs", "cycles"), [(3, 8), (24, 1)])
def test_a_cycle_is_found_and_followed_at_another_pace(commands, runs, cycles):
    rng, width = np.random.default_rng(0), SENSORS + commands
    starts = rng.random(runs) * (cycles > 1)
    logs = [work(start + np.arange(cycles * PERIOD) / PERIOD)[:, :width] for start in starts]
    cycle = find_cycle([frames(each, seed) for seed, each in enumerate(logs)], commands)
    assert len(cycle.usual) * cycle.step[0] == PERIOD
    # No fault changes the commands, so they alone are followed where there are any.
    assert cycle.precision.any(axis=0).tolist() == ([False, False, True] if commands else [True, True])

    phase = 0.3 + 1.04 * np.arange(10 * PERIOD) / PERIOD
    places = places_in(cycle, frames(work(phase)[:, :width], 100).channels, SENSORS)[PERIOD:]
    lag = np.exp(2j * np.pi * (places / PERIOD - phase[PERIOD:]))[places >= 0]
    # Commands that have run ahead rule their place out, until the tracker has caught up.
    assert np.mean(places >= 0) >= (0.75 if commands else 1.0)
    assert np.quantile(np.abs(np.angle(lag / lag.mean())), 0.95) / (2 * np.pi) * PERIOD < 2


def test_a_cycle_that_keeps_to_the_clock_is_followed_to_the_frame():
    """Long ramps and a dwell say little of the place, and a tracker that may linger drifts along them."""
    stroke = np.interp(np.arange(300), [0, 115, 185, 299], [-1.5, 1.2, 1.2, -1.5])
    log = np.tile(stroke[:, None], (5, 3))
    cycle = find_cycle([frames(log, seed) for seed in range(4)], 1)
    places = places_in(cycle, frames(log, 100).channels, SENSORS)[300:]
    assert len(cycle.usual) == 300
    assert np.mean(places >= 0) > 0.85  # these commands are noisy
    assert np.abs((places - np.arange(len(places)) + 150) % 300 - 150)[places >= 0].max() <= 2


def test_the_readings_are_followed_where_the_commands_do_not_repeat():
    channels = np.c_[work(np.arange(1000) / PERIOD)[:, :SENSORS], wandering(0, 1000)[:, 0]]
    assert find_cycle([frames(channels)], 1).precision.any(axis=0).tolist() == [True, True, False]


NO_CYCLE = {
    "wandering": lambda seed: wandering(seed, 600),
    "ringing": lambda seed: wandering(seed, 600, (1, -1.85, 0.95)),
    "drifting": lambda seed: np.linspace(-2, 2, 600)[:, None] * [1, -1, 1],
    "random steps": lambda seed: np.random.default_rng(seed).normal(size=(30, 3)).repeat(20, axis=0),
    "still": lambda seed: np.zeros((600, 3)),
    "too few cycles": lambda seed: work(np.arange(3 * PERIOD) / PERIOD),
    "in one run of three": lambda seed: wandering(seed, 600) if seed else work(np.arange(600) / PERIOD),
}


@pytest.mark.parametrize("name", NO_CYCLE)
def test_no_cycle_is_found_where_there_is_none(name):
    assert len(find_cycle([frames(NO_CYCLE[name](seed), seed) for seed in range(3)], 1).usual) == 0
