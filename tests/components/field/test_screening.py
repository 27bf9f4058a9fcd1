from dataclasses import replace

import numpy as np
import pytest

from softgate.components.field.screening import Screen
from softgate.components.logs.episodes import Origin
from softgate.edge import Fault
from tests.bellows import RATE_HZ, bellows_episode

pytestmark = pytest.mark.slow


def log(seed, seconds, severity=0.0):
    """On a day of its own."""
    ticks = round(seconds * RATE_HZ)
    episode = bellows_episode(seed, ticks, Fault("leak", "a"), severity)
    return [replace(episode, mounting=f"day {seed}", origin=Origin(str(seed), 0, ticks, np.arange(ticks)))]


@pytest.fixture
def screen(bellows):
    return Screen(bellows.bundle, bellows.training)


def test_a_worn_log_that_ends_before_the_alarm_can_sound_is_doubted(screen):
    short = log(1, 6, 0.8)
    assert not screen.replay(short).suspect
    assert [each.log[0].mounting for each in screen.doubts([log(2, 60), short, log(3, 6)])] == ["day 1"]


def test_short_healthy_logs_of_many_days_are_not_doubted(screen):
    assert screen.doubts(log(seed, 6) for seed in range(30)) == []


def test_logs_too_short_for_that_are_doubted_together_though_of_other_days(screen):
    doubts = screen.doubts(log(seed, 1, 0.8) for seed in range(60))
    assert sum(each.after_s is None for each in doubts) > 45
