"""Eleven things that happen to real logs, and the right result for each."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from softgate.components.logs.settings import SplitSettings, ValidateSettings
from softgate.components.logs.split.assign import place
from softgate.components.logs.validate.suites import validate_corpus
from softgate.edge import Gate
from softgate.edge.errors import InputError
from tests.bellows import bellows_episode
from tests.components.logs.rigs import ingest, ingest_frame, rig, save
from tests.rigs import spring_corpus, spring_episode, step_through
from tests.training import untrained_bundle


def test_swapped_and_repeated_rows_are_repaired_and_counted_and_a_jump_back_is_an_episode(tmp_path):
    frame = rig(4)
    order = [*range(10), 11, 10, *range(12, 30), 29, *range(30, 200)]
    corpus = ingest_frame(tmp_path, pd.concat([frame.iloc[order], rig(1, seed=1)]))
    assert list(map(len, corpus.episodes)) == [200, 50]
    np.testing.assert_array_equal(corpus.episodes[0].sensors, frame[["p1", "p2", "x"]])
    assert corpus.notes == (
        "log.csv: jumps back in time that start a new episode: 1",
        "log.csv: rows out of order were sorted by time: 1",
        "log.csv: repeated rows that count once: 1",
    )


@pytest.mark.parametrize("hole", ["absent rows", "blank cells", "blank rows and no time"])
def test_no_training_window_spans_a_hole(tmp_path, hole):
    frame = rig(60)
    frame.loc[1000:1049, frame.columns[1:]] = np.nan
    frame = {"absent rows": frame.dropna(), "blank cells": frame}.get(hole, frame.drop(columns="time"))
    corpus = ingest_frame(tmp_path, frame, sensors=["row"], rate_hz=50)
    assert list(map(len, corpus.episodes)) == [1000, 1950]
    for episode in (
        place(corpus, SplitSettings(), None).subsets["train"].episodes
    ):  # windows lie within episodes
        assert np.all(np.diff(episode.sensors[:, 0]) == 1)


def test_changing_a_later_sample_never_changes_an_earlier_row(tmp_path):
    times = {"p": np.arange(800) / 200, "x": np.arange(120) / 30 + 0.002, "u": np.array([0, 1.3, 2.003, 3.1])}

    def rows(shift):
        save(tmp_path, **{n: pd.DataFrame({"time": t, n: 1 + t + shift * (t > 2)}) for n, t in times.items()})
        (episode,) = ingest(tmp_path).episodes
        return np.c_[episode.sensors, episode.commands]

    before, after = rows(0), rows(50)
    np.testing.assert_array_equal(before[:401], after[:401])
    np.testing.assert_allclose(after[401] - before[401], 50)


def test_epoch_seconds_keep_their_intervals(tmp_path):
    frame = rig(10, rate_hz=200)
    corpus = ingest_frame(tmp_path, frame.assign(time=1.7e9 + frame.time))
    assert (corpus.rate_hz, corpus.notes) == (200, ())
    np.testing.assert_array_equal(corpus.episodes[0].sensors[:, 0], frame.p1)


@pytest.mark.parametrize("change", ["2024-03-31 01:00", "2024-10-27 01:00"])
@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/Los_Angeles"])
def test_daylight_saving_changes_nothing_in_any_zone(tmp_path, change, zone):
    frame = rig(4)
    local = (pd.Timestamp(change, tz="UTC") + pd.to_timedelta(frame.time - 2, "s")).dt.tz_convert(
        "Europe/Berlin"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        corpus = ingest_frame(tmp_path, frame.assign(time=local.dt.strftime("%Y-%m-%d %H:%M:%S.%f")))
    time.tzset()
    assert (corpus.rate_hz, list(map(len, corpus.episodes))) == (50, [200])


def test_a_channel_that_was_constant_in_training_and_moves_ends_trust():
    def episode(seed):
        own = spring_episode(seed, 3000)
        return replace(own, sensors=np.c_[own.sensors[:, :2], np.ones(3000)])

    train, held = (
        replace(spring_corpus([], 0), episodes=tuple(map(episode, s))) for s in ((0, 1, 2), (3, 4))
    )
    gate, moving = Gate(untrained_bundle(train, held)), episode(9)
    moving.sensors[2000:, 2] += np.sin(np.arange(1000) / 10)
    decisions = step_through(gate, moving)
    assert np.mean([each.mode == "trust" for each in decisions[500:2000]]) > 0.9
    assert np.mean([each.mode == "trust" for each in decisions[2010:]]) < 0.05
    assert np.isfinite([(each.confidence, each.weight) for each in decisions]).all()
    assert np.isfinite(gate.forecast(moving.commands[:20])).all()


def test_a_column_of_nan_fails_validation_by_name(tmp_path):
    with pytest.raises(InputError, match="channel 'p2': there are no readings"):
        validate_corpus(ingest_frame(tmp_path, rig(9).assign(p2=np.nan)), ValidateSettings(), None)


def freeze(pose, start, rate_hz):
    pose[start : start + round(0.5 * rate_hz)] = pose[start]


def swap(pose, start, rate_hz):
    pose[start : start + 20] = pose[start : start + 20, ::-1].copy()


@pytest.mark.parametrize(("spoil", "reason"), [(freeze, "stale_sensor"), (swap, "jump")])
def test_a_frozen_pose_and_swapped_markers_are_put_down_to_the_sensors(spoil, reason):
    gate = Gate(untrained_bundle(spring_corpus([0, 1, 2], 3000), spring_corpus([3, 4], 3000)))
    episode = spring_episode(9, 4000)
    spoil(episode.sensors[:, :2], 1500, gate.rate_hz)
    decisions = step_through(gate, episode)
    assert next(each.reason for each in decisions[1500:1520] if each.mode != "trust") == reason
    assert not decisions[-1].alarm
    assert np.mean([each.mode == "trust" for each in decisions[2000:]]) > 0.9


@pytest.mark.parametrize("spoil", [freeze, swap])
@pytest.mark.parametrize("seed", range(80, 85))
def test_a_frozen_pose_and_swapped_markers_are_never_wear(bellows, spoil, seed):
    gate, episode = Gate(bellows.bundle), bellows_episode(seed, 4000)
    spoil(episode.sensors[:, 2:], 1500, gate.rate_hz)  # as the commands step
    assert {each.suspect.kind for each in step_through(gate, episode) if each.alarm} <= {"sensor_fault"}


def test_a_slice_of_another_log_stays_on_one_side_of_the_split(tmp_path):
    frame = rig(120)
    save(tmp_path, whole=frame, part=frame[1000:4000])
    parts = place(ingest(tmp_path, sensors=["p*", "row"]), SplitSettings(), None).subsets
    rows = np.concatenate([episode.sensors[:, 2] for part in parts.values() for episode in part.episodes])
    assert 5000 < len(rows) == len(np.unique(rows))


def test_a_log_in_millimetres_fails_validation_by_name(tmp_path):
    save(tmp_path, a=rig(9), b=rig(9, seed=1).assign(x=lambda f: 1000 * f.x), c=rig(9, seed=2))
    with pytest.raises(InputError, match=r"b\.csv, channel 'x'.*another unit"):
        validate_corpus(ingest(tmp_path), ValidateSettings(), None)
