import json
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from softgate.components.benchmark.replay import replay
from softgate.components.logs.ingest.corpus import read_episodes
from softgate.edge import Fault, Gate, InputError, Recorder
from softgate.edge.model.tare import Tare
from softgate.edge.monitor.control_charts import EPISODE
from tests.bellows import COMMANDS, RATE_HZ, SENSORS, bellows_episode
from tests.remounting import moved, on_a_rig

pytestmark = pytest.mark.slow

OFFSETS, LEAK = (0.4, -0.1), Fault("leak", "a")


@pytest.fixture
def gate(bellows):
    return Gate(on_a_rig(bellows))


def tare(gate, episode):
    return gate.tare(episode.sensors[:300], episode.commands[:300])


def test_a_step_from_start_up_is_a_new_setup_and_a_tare_removes_it(gate):
    episode = moved(bellows_episode(20, 3000), OFFSETS)
    assert replay(gate, [episode]).suspect.kind == "setup_changed"
    assert list(tare(gate, episode).values()) == pytest.approx(OFFSETS, abs=0.002)
    after = replay(gate, [moved(bellows_episode(21, 6000), OFFSETS)]).summary()
    assert not after["alarm"]
    assert after["modes"]["trust"] > 0.9


def test_the_same_step_in_mid_run_is_no_new_setup_and_no_tare_clears_it(gate):
    episode = bellows_episode(20, 4000)
    episode.sensors[2000:, 2:] += 0.02
    assert replay(gate, [episode]).suspect.kind != "setup_changed"
    tare(gate, episode.cut(2000, 4000))
    assert gate.step(episode.sensors[-1]).alarm


@pytest.mark.parametrize("fault", [LEAK, Fault("stiffness", "b")])
def test_wear_that_was_there_at_the_tare_is_still_caught(gate, fault):
    episode = moved(bellows_episode(22, 4000, fault, 0.6), OFFSETS)
    tare(gate, episode)
    assert replay(gate, [episode.cut(600, 4000)]).suspect[:2] == fault


def test_a_tare_absorbs_no_gain_and_no_offset_of_a_pressure(gate):
    for episode in (moved(bellows_episode(23, 3000), gain=1.1), bellows_episode(24, 3000)):
        episode.sensors[:, 0] += 3.0 * (episode.source == "bellows 24")
        gate.acknowledge()
        assert set(tare(gate, episode)) == {"xa", "xb"}
        assert replay(gate, [episode]).alarm[-1]


def test_rows_that_cannot_tell_an_offset_from_wear_are_refused(gate, bellows):
    episode, still = bellows_episode(20, 700), bellows_episode(20, 700, commands=np.full((700, 2), 40.0))
    unseen = replace(episode, sensors=episode.sensors * [1, 1, np.nan, 1])
    for rows, cause in (
        (episode.cut(0, 100), "takes 30 s"),
        (still, "hardly moves"),
        (unseen, "'xa' has no reading"),
    ):
        with pytest.raises(InputError, match=cause):
            tare(gate, rows)
    assert gate.offsets == {"xa": 0.0, "xb": 0.0}
    with pytest.raises(InputError, match=r"ingest\.poses"):
        tare(Gate(bellows.bundle), episode)


def test_a_tare_is_recorded_and_outlives_a_restart(gate, bellows, tmp_path):
    episode = moved(bellows_episode(20, 700), OFFSETS)
    with Recorder(gate, tmp_path) as recorder:
        for tick, (row, command) in enumerate(zip(episode.sensors[:40], episode.last_commands, strict=False)):
            if tick == 20:
                offsets = tare(gate, episode)
            recorder.record(gate.step(row, command))
    assert [each["offsets"] for each in json.loads((tmp_path / "tares.json").read_text())["tares"]] == [
        offsets
    ]
    before, after = read_episodes(tmp_path / "field", SENSORS, COMMANDS, RATE_HZ)
    np.testing.assert_array_equal(before.sensors, episode.sensors[:20])
    np.testing.assert_allclose(after.sensors, episode.sensors[20:40] - [0, 0, *offsets.values()])
    gate.save_state(tmp_path / "state.json")
    (restarted := Gate(on_a_rig(bellows))).restore_state(tmp_path / "state.json")
    assert restarted.offsets == offsets
    bundle = on_a_rig(bellows)
    anew = Gate(replace(bundle, model=replace(bundle.model, zero="of a new reference")))
    anew.restore_state(tmp_path / "state.json")
    anew.take_over(gate)
    assert anew.offsets == {"xa": 0.0, "xb": 0.0}


def test_shifting_leaves_sentinels_and_placeholders_as_they_are():
    rows = np.array([[0.0, 0.0], [1.0, -999.9], [0.0, 3.0], [np.nan, 3.0]])
    expected = [[0, 0], [0, -999.9], [-1, 1], [np.nan, 1]]
    np.testing.assert_array_equal(Tare.shift(np.array([1.0, 2.0])).taken_off(rows, [[], [-999.9]]), expected)


def test_a_leak_is_caught_across_short_episodes(gate, bellows):
    """As soon as in one long episode, but for the tests that need an episode's own past."""
    episode, pastless = bellows_episode(25, 9000, LEAK, np.arange(9000) / 9000), deepcopy(on_a_rig(bellows))
    pastless.thresholds.charts.charts.gain[:, EPISODE] = 0.0
    pastless.thresholds.faults.run_margin[:] = np.inf
    whole_s = replay(Gate(pastless), [episode]).first_alarm_s
    cut = replay(gate, [episode.cut(start, start + 10) for start in range(0, 9000, 10)])
    assert 0 < cut.first_alarm_s <= 1.25 * whole_s
    assert cut.suspect[:2] == LEAK
