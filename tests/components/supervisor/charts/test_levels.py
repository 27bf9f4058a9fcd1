"""The healthy level of a sensor, from the commands' recent past."""

import numpy as np
from scipy import signal

from softgate.components.supervisor.charts.frames import Frames, located
from softgate.components.supervisor.charts.operating_points import lay_out, with_levels
from softgate.edge.monitor.frames import LEVEL, VIEWS


def heater(seed, day, amplitude=1.0, frames=3000):
    """The first sensor follows the command's square at once, and the second follows the command over five blocks."""
    rng = np.random.default_rng(seed)
    command = amplitude * np.repeat(rng.uniform(-1.7, 1.7, frames // 30), 30)
    levels = np.c_[command**2, signal.lfilter([1 / 51], [1, -50 / 51], command), np.zeros(frames)]
    levels += rng.normal(0, 0.01, levels.shape)
    views = np.zeros((frames, len(VIEWS), 3), np.float32)
    views[:, LEVEL] = levels
    return Frames(views, np.c_[levels, command].astype(np.float32), f"run {seed}", day)


def misses(model, days, episode):
    """Of the levels that six runs on those `days` give."""
    runs = [heater(seed, day) for seed, day in enumerate(days)]
    layout = lay_out(model, runs, frames_a_block=10, frame_s=0.05)
    return located(with_levels(layout, runs), layout.cycle, episode).views[:, LEVEL]


def test_with_three_days_a_gentler_task_does_not_move_a_curved_level(spring_bundle):
    def moved(days):
        usual, gentle = (misses(spring_bundle.model, days, heater(9, "z", each))[:, 0] for each in (1.0, 0.5))
        return abs(np.nanmean(gentle) - np.nanmean(usual))

    assert moved("aaaaaa") > 0.5
    assert moved("aabbcc") < 0.03


def test_a_gate_that_starts_in_mid_work_waits_only_for_the_levels_that_recall_the_past(spring_bundle):
    episode = heater(9, "z")
    late = episode._replace(views=episode.views[1000:], channels=episode.channels[1000:])
    found = misses(spring_bundle.model, "aaaaaa", late)
    assert np.isnan(found[:50, 1]).all()
    assert np.nanmax(np.abs(found[:300, 1] - np.nanmean(found[:, 1]))) < 0.1
    assert np.isfinite(found[200:, 1]).mean() > 0.9
    assert np.isfinite(found[:50, 2]).mean() > 0.9
