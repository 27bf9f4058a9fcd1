from dataclasses import replace

import numpy as np
import pytest

from softgate.components.field.screen import Screen
from softgate.components.logs.episodes import Origin
from softgate.edge import Fault
from tests.bellows import FULL_KPA, RATE_HZ, bellows_episode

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


def test_a_log_that_the_champion_cannot_listen_to_is_named(screen):
    ticks = round(30 * RATE_HZ)
    higher = np.repeat(np.random.default_rng(0).uniform(2, 3, (ticks // 15, 2)), 15, axis=0) * FULL_KPA
    other_work = replace(
        bellows_episode(1, ticks, commands=higher), mounting="other work", origin=log(1, 30)[0].origin
    )
    assert screen.doubts([log(2, 30), [other_work], log(3, 30)]) == []
    assert [each[0].mounting for each in screen.unheard] == ["other work"]
