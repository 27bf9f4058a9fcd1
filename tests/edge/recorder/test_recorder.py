import json
import os
import signal
import tempfile
import time

import numpy as np
import pytest

from softgate.components.logs.ingest.corpus import ingest_logs, read_episodes
from softgate.components.logs.settings import IngestSettings
from softgate.edge import InputError, Recorder
from softgate.edge.recorder.ring import TIME, Ring
from tests.rigs import COMMANDS, RATE_HZ, SENSORS, spring_episode, step_through


def record(gate, recorder, episode):
    decisions = []
    for row, command in zip(episode.sensors, episode.last_commands, strict=True):
        decisions.append(gate.step(row, command, 1.5))
        recorder.record(decisions[-1], 1.5)
    return decisions


def breaking(seed=5, ticks=4000, at=2000):
    episode = spring_episode(seed, ticks)
    episode.sensors[at:, 1] = np.nan
    return episode


def size_of(folder):
    return sum(path.stat().st_size for shelf in ("field", "alarms") for path in (folder / shelf).rglob("*.*"))


def test_a_recording_replays_to_the_same_decisions(gate, spring_bundle, tmp_path):
    first, second = spring_episode(3, 700), spring_episode(4, 300)
    with Recorder(gate, tmp_path) as recorder:
        decided = record(gate, recorder, first)
        gate.reset()
        record(gate, recorder, second)
    # The workspace's own logs may have other names for time and episodes.
    settings = IngestSettings(
        sensors=list(SENSORS), commands=["v*"], time="stamp", time_unit="ms", episode="trial"
    )
    corpus = ingest_logs([tmp_path], settings)
    assert (corpus.rate_hz, corpus.commands, list(map(len, corpus.episodes))) == (
        RATE_HZ,
        COMMANDS,
        [700, 300],
    )
    np.testing.assert_array_equal(corpus.episodes[0].sensors, first.sensors)
    np.testing.assert_array_equal(corpus.episodes[1].commands[:-1], second.commands[:-1])
    assert step_through(type(gate)(spring_bundle), corpus.episodes[0]) == decided


def test_skipped_ticks_stay_missing(gate, tmp_path):
    episode = spring_episode(3, 200)
    with Recorder(gate, tmp_path) as recorder:
        for tick in (*range(100), *range(103, 200)):
            recorder.record(gate.step(episode.sensors[tick], skipped=3 * (tick == 103)))
    (read,) = read_episodes(tmp_path, SENSORS, COMMANDS, RATE_HZ)
    assert np.flatnonzero(np.isnan(read.sensors[:, 0])).tolist() == [100, 101, 102]


def test_the_time_around_each_alarm_is_kept_with_its_suspect(gate, tmp_path):
    with Recorder(gate, tmp_path, before_s=20, after_s=5) as recorder:
        raised = [each.alarm for each in record(gate, recorder, breaking())].index(True)
        gate.acknowledge()
        record(gate, recorder, breaking(6))
    first, _ = sorted((tmp_path / "alarms").iterdir())
    (log,) = read_episodes(first, SENSORS, COMMANDS, RATE_HZ)
    np.testing.assert_array_equal(log.sensors, breaking().sensors[raised - 1000 : raised + 251])
    alarm = json.loads((first / "alarm.json").read_text())
    assert (alarm["time_s"], alarm["suspect"]["part"], alarm["digest"]) == (
        raised / RATE_HZ,
        "position",
        gate.digest,
    )


def test_the_disk_stays_bounded_across_restarts_and_alarms_outlast_the_rest(gate, tmp_path):
    (tmp_path / "field").mkdir()
    (mine := tmp_path / "field" / "00000001_mine.csv").write_text("1")
    for episode in (breaking(), spring_episode(7, 9000), spring_episode(8, 9000)):
        gate.acknowledge()
        gate.reset()
        with Recorder(gate, tmp_path, max_mb=0.5, before_s=10, after_s=2) as recorder:
            record(gate, recorder, episode)
        assert size_of(tmp_path) <= 501_000
    newest = read_episodes(max((tmp_path / "field").iterdir()), SENSORS, COMMANDS, RATE_HZ)
    assert newest[-1].sensors[-1].tolist() == episode.sensors[-1].tolist()
    assert size_of(tmp_path) > 400_000
    assert (len(list((tmp_path / "alarms").iterdir())), mine.read_text()) == (1, "1")


def test_a_stalled_or_dead_writer_does_not_hold_up_the_loop(gate, tmp_path):
    recorder = Recorder(gate, tmp_path)
    os.kill(recorder._writer.pid, signal.SIGSTOP)
    record(gate, recorder, breaking(ticks=21_000))
    os.kill(recorder._writer.pid, signal.SIGCONT)
    with pytest.warns(RuntimeWarning, match="1,001 cycles came faster"):
        recorder.close()
    recorder = Recorder(gate, tmp_path)
    recorder._writer.kill()
    assert record(gate, recorder, breaking())[-1].alarm
    with pytest.warns(RuntimeWarning, match="ended with status -9"):
        recorder.close()


def test_a_folder_that_cannot_be_written_is_reported_at_the_end(gate, tmp_path):
    (tmp_path / "field").write_text("in the way")
    recorder = Recorder(gate, tmp_path)
    record(gate, recorder, spring_episode(3, 100))
    with pytest.warns(RuntimeWarning, match="is incomplete"):
        recorder.close()


def test_an_alarm_that_cannot_be_written_at_first_is_written_later(gate, tmp_path):
    (tmp_path / "alarms").write_text("in the way")
    recorder, episode = Recorder(gate, tmp_path, before_s=20), breaking()
    raised = [each.alarm for each in record(gate, recorder, episode)].index(True)
    while (
        not (tmp_path / "status.json").exists()
        or json.loads((tmp_path / "status.json").read_text())["time_s"] < 79
    ):
        time.sleep(0.05)
    (tmp_path / "alarms").unlink()
    with pytest.warns(RuntimeWarning, match="is incomplete"):
        recorder.close()
    (folder,) = (tmp_path / "alarms").iterdir()
    np.testing.assert_array_equal(
        read_episodes(folder, SENSORS, COMMANDS, RATE_HZ)[0].sensors, episode.sensors[raised - 1000 :]
    )
    assert (folder / "alarm.json").exists()


def test_it_closes_though_another_process_holds_its_pipe(gate, tmp_path):
    with Recorder(gate, tmp_path) as recorder:
        inherited = os.dup(recorder._pipe)
        record(gate, recorder, spring_episode(3, 100))
    os.close(inherited)
    assert json.loads((tmp_path / "status.json").read_text())["stopped"]


def test_a_second_recorder_and_too_little_room_are_refused(gate, tmp_path):
    with Recorder(gate, tmp_path), pytest.raises(InputError, match="Another recorder"):
        Recorder(gate, tmp_path)
    with pytest.raises(ValueError, match="one alarm's log needs 9"):
        Recorder(gate, tmp_path, max_mb=1)


def test_the_ring_gives_each_row_once_and_counts_those_it_lost():
    with tempfile.TemporaryFile() as file:
        file.truncate(Ring.size(10, 0, 0))
        ring, taken = Ring(file.fileno(), 10, 0, 0), []
    for count in range(1, 41):
        ring.rows[(count - 1) % 10, TIME], ring.count[0] = count, count
        if count in (3, 8, 33, 40):
            taken += ring.take(count == 40)[:, TIME].tolist()
    assert (taken, ring.lost) == ([*range(1, 8), *range(25, 41)], 17)
