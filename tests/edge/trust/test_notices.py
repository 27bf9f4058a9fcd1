"""What passes by itself costs trust while it lasts, is counted, and latches nothing."""

import numpy as np
import pytest

from softgate.edge import Gate, Notice
from softgate.edge.decision import NOTICES
from tests.bellows import bellows_episode
from tests.rigs import step_through

pytestmark = pytest.mark.slow
START, STOP, NONE = 500, 3500, dict.fromkeys(NOTICES, 0)


@pytest.fixture
def gate(bellows):
    return Gate(bellows.bundle)


def trust_share(decisions):
    return np.mean([each.mode == "trust" for each in decisions])


def glitch(column):
    column[START:STOP:30] += 0.8 * column.std()


def dropout(column):
    for start in range(START, STOP, 150):
        column[start : start + 30] = np.nan


def noise(column):
    """To three times the robot's own, which is about 0.013 of each sensor's spread. It has no outliers."""
    column[START:STOP] += np.random.default_rng(0).uniform(-0.06, 0.06, STOP - START) * column.std()


def test_a_healthy_robot_has_no_notices(gate):
    assert {each.notice for each in step_through(gate, bellows_episode(22, 4500))} == {None}
    assert gate.notices == NONE


@pytest.mark.parametrize(("spoil", "count"), [(glitch, 100), (dropout, 20), (noise, 1)])
@pytest.mark.parametrize("sensor", [0, 3])
def test_what_passes_is_a_notice_that_clears_itself(gate, spoil, count, sensor):
    episode = bellows_episode(22, 4500)
    spoil(episode.sensors[:, sensor])
    decisions = step_through(gate, episode)
    assert not decisions[-1].alarm
    noticed = [each for each in decisions if each.notice]
    assert {each.notice for each in noticed} == {Notice(spoil.__name__, gate.sensors[sensor])}
    assert gate.notices == NONE | {spoil.__name__: count}
    assert trust_share(noticed) < 0.2
    assert not any(each.notice for each in decisions[STOP + 300 :])
    assert trust_share(decisions[STOP + 300 :]) > 0.95


def test_the_counts_outlive_an_episode_an_acknowledgement_and_a_restart(gate, bellows, tmp_path):
    episode = bellows_episode(22, START + 3)
    glitch(episode.sensors[:, 3])
    assert step_through(gate, episode)[-1].notice == Notice("glitch", "xb")
    gate.reset()
    assert gate.step(episode.sensors[0]).notice is None
    gate.acknowledge()
    gate.save_state(tmp_path / "state.json")
    restarted, successor = Gate(bellows.bundle), Gate(bellows.bundle)
    restarted.restore_state(tmp_path / "state.json")
    successor.take_over(gate)
    assert gate.notices == restarted.notices == successor.notices == NONE | {"glitch": 1}
