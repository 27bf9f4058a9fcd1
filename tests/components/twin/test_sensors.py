from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import welch

from softgate.components.twin.operation import Operation
from softgate.components.twin.robot import STAND_IN
from softgate.components.twin.simulator import Simulator


def at_rest(robot, seconds):
    trace = Simulator(robot, [1]).run(np.zeros((seconds * 200, 4)))
    return (trace.sensors - trace.truth)[0]


def assert_white_plus_coloured(noise, rate_hz, white, coloured, time):
    frequency, power = welch(noise, rate_hz, nperseg=2048, axis=0, detrend=False)
    memory = np.exp(-1 / (rate_hz * time))
    shape = (1 - memory**2) / np.abs(1 - memory * np.exp(-2j * np.pi * frequency / rate_hz)) ** 2
    ratio = power.mean(axis=1) / (2 / rate_hz * (white**2 + coloured**2 * shape))
    bands = [band.mean() for band in np.split(ratio[1:-1], [8, 32, 128, 512])]
    assert bands == pytest.approx([1.0] * 5, rel=0.15)


def test_pressure_noise_has_its_spectrum_and_is_independent_between_chambers(quiet):
    noise = at_rest(replace(quiet, pressure_noise=0.1, pressure_drift=0.2), 600)[:, :4]
    assert_white_plus_coloured(noise, 200, white=0.1, coloured=0.2, time=0.5)
    assert np.corrcoef(np.diff(noise, axis=0).T) == pytest.approx(np.eye(4), abs=0.02)


def test_camera_noise_has_its_spectrum_from_frame_to_frame(quiet):
    noise = at_rest(replace(quiet, camera_noise=2e-4, camera_drift=3e-4, camera_rate=50.0), 600)[::4, 4:]
    assert_white_plus_coloured(noise, 50, white=2e-4, coloured=3e-4, time=1.0)


def test_quantisation_rounds_to_the_nearest_step(quiet):
    robot = replace(quiet, pressure_step=0.0625, camera_step=1e-4, camera_rate=200.0)
    trace = Simulator(robot, [0]).run(Operation(0, ("wander",)).take(8000))
    step = np.array([0.0625] * 4 + [1e-4] * 8)
    counts, error = trace.sensors[0] / step, (trace.sensors - trace.truth)[0] / step
    assert np.abs(counts - np.rint(counts)).max() < 1e-9
    assert np.abs(error).max() <= 0.5 + 1e-9
    assert error.std(axis=0) == pytest.approx([12**-0.5] * 12, rel=0.05)


def test_the_camera_reports_late_at_its_own_rate_and_holds_in_between(quiet):
    trace = Simulator(replace(quiet, camera_latency=0.02), [0]).run(Operation(0, ("sweep",)).take(2000))
    seen, truth = trace.sensors[0, :, 4:], trace.truth[0, :, 4:]
    fresh = np.flatnonzero(np.diff(seen, axis=0).any(axis=1)) + 1
    assert set(np.diff(fresh)) == {6, 7}
    assert np.diff(fresh).mean() == pytest.approx(200 / 30, rel=1e-3)
    assert np.array_equal(seen[fresh], truth[fresh - 4])


def test_losses_come_at_their_rates_and_in_bursts(quiet):
    robot = replace(quiet, camera_rate=50.0, camera_noise=1e-4, loss_persistence=0.4)
    frames = at_rest(replace(robot, frame_loss=0.05), 400)[::4, 4:]
    held = (np.diff(frames, axis=0) == 0).all(axis=1)
    assert not np.isnan(frames).any()
    assert held.mean() == pytest.approx(0.05 / (0.05 + 0.6), rel=0.12)
    assert held[1:][held[:-1]].mean() == pytest.approx(0.4, abs=0.05)

    missing = np.isnan(at_rest(replace(robot, marker_loss=0.02), 400)[::4])
    hidden = missing[:, 4::2]
    assert not missing[:, :4].any()
    assert np.array_equal(hidden, missing[:, 5::2])
    assert hidden.mean() == pytest.approx(0.02 / (0.02 + 0.6), rel=0.12)
    assert hidden[1:][hidden[:-1]].mean() == pytest.approx(0.4, abs=0.05)


def test_the_lens_distorts_what_is_seen_and_not_what_is_true(quiet):
    simulator = Simulator(replace(quiet, lens_distortion=STAND_IN.lens_distortion), [0])
    assert simulator.truth[0, -1] == pytest.approx(-0.3)
    assert simulator.sensors[0, -1] == pytest.approx(-0.3 * (1 - 0.08 * 0.3**2))
