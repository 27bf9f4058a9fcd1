import json

import numpy as np
import pandas as pd
import pytest

from softgate.components.benchmark.replay import replay
from softgate.components.report.lapses import longest_lapses
from tests.rigs import COMMANDS, SENSORS, spring_episode


def write(episode, path):
    pd.DataFrame(np.c_[episode.sensors, episode.commands], columns=[*SENSORS, *COMMANDS]).to_csv(
        path, index=False
    )
    return path


@pytest.mark.parametrize(("gain", "rows"), [(1, 3), (1, 1500), (2, 1500)])
def test_the_page_says_what_the_replay_found(softgate, spring_bundle, tmp_path, gain, rows):
    spring_bundle.save(tmp_path / "bundle", b"", {})
    log = write(spring_episode(20, rows, gain), tmp_path / "<b>log.csv")
    summary = json.loads(
        softgate("replay", log, "--bundle", "bundle", "--json", "--html", "out/page.html").out
    )
    page = (tmp_path / "out/page.html").read_text()
    assert (f"alarm at {summary['first_alarm_s']:.1f} s" if gain == 2 else "No maintenance alarm") in page
    assert "&lt;b&gt;log.csv" in page
    assert "<b>" not in page


def test_the_page_cannot_replace_a_log(softgate, tmp_path):
    log = write(spring_episode(20, 10), tmp_path / "log.csv")
    assert ".html" in softgate("replay", log, "--html", log, status=2).err
    assert log.read_text().startswith("force")


def test_a_lapse_gives_its_time_and_its_cause(gate):
    episode = spring_episode(20, 1000)
    episode.sensors[200:300, 1] = np.nan
    episode.sensors[700:760, 0] += np.random.default_rng(0).normal(0, 0.3, 60)
    lapses = [each for each in longest_lapses(replay(gate, [episode]), SENSORS) if each.duration_s > 1]
    assert [each.reason for each in lapses] == ["stale_sensor", "surprise"]
    assert [each.start_s for each in lapses] == pytest.approx([4, 14], abs=0.3)
