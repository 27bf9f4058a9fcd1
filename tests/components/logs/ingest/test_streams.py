"""One run in several files, at several rates."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softgate.components.logs.ingest.corpus import read_episodes
from softgate.edge.errors import InputError
from tests.components.logs.rigs import ingest, rig, save

K = np.arange(400)


def apart(frame, key="time"):
    return frame[[key, "u1", "u2"]], frame[[key, "p1", "p2", "x"]]


@pytest.mark.parametrize(
    "names",
    [
        ("cmd_{}", "obs_{}"),
        ("cmd{}", "obs{}"),
        ("day{}/cmd", "day{}/obs"),
        ("cmd/run_{}", "obs/run_{}"),
        ("day{0}/cmd_10{0}", "day{0}/obs_20{0}"),
        ("valves2_{}", "cam1_{}"),
    ],
)
def test_files_find_their_partners(tmp_path, names):
    frames = [rig(2, seed=seed) for seed in range(3)]
    for number, frame in enumerate(frames):
        for name, part in zip(names, apart(frame), strict=True):
            path = tmp_path / name.format(number + 1)
            save(path.parent, **{path.name: part})
    save(tmp_path, whole=rig(2, seed=9))
    episodes = ingest(tmp_path).episodes
    assert len(episodes) == 4
    for episode, frame in zip(episodes, frames, strict=False):
        np.testing.assert_array_equal(np.c_[episode.commands, episode.sensors], frame.iloc[:, 1:6])


@pytest.mark.parametrize("runs", [("1", "2", "3"), ("slow", "ramp", "step")])
def test_a_file_without_its_partner_is_named(tmp_path, runs):
    (u1, y1), (u2, _), (_, y3) = (apart(rig(2, seed=seed)) for seed in range(3))
    whole, one, other = runs
    save(tmp_path, **{f"cmd_{whole}": u1, f"obs_{whole}": y1, f"cmd_{one}": u2, f"obs_{other}": y3})
    with pytest.raises(InputError, match=rf"cmd_{one}\.csv lacks p1, p2, x"):
        ingest(tmp_path)


@pytest.mark.parametrize("timed", ["neither", "one", "clocks apart"])
def test_a_counter_joins_files_that_time_cannot(tmp_path, timed):
    frame = rig(4).assign(frame=lambda f: f.index + 70)
    commands, readings = apart(frame, "frame")
    readings = readings if timed == "neither" else readings.assign(time=frame.time)
    commands = commands.assign(time=frame.time + 900) if timed == "clocks apart" else commands
    save(tmp_path, a=commands.drop(range(20, 25)), b=readings.drop(50))
    (episode,) = ingest(tmp_path, rate_hz=50 if timed == "neither" else None).episodes
    np.testing.assert_array_equal(episode.sensors[:, 0], frame.p1.mask(frame.index == 50))
    np.testing.assert_array_equal(episode.commands[:, 0], frame.u1.mask(frame.index.isin(range(20, 25))))


def test_files_with_nothing_in_common_are_refused(tmp_path):
    commands, readings = apart(rig(4))
    save(tmp_path, a=commands.assign(time=commands.time + 900), b=readings)
    with pytest.raises(InputError, match=r"a\.csv \+ b\.csv.*clocks do not overlap.*--time"):
        ingest(tmp_path)


def test_topics_with_one_field_name_are_told_apart_by_their_files(tmp_path):
    start = 1_700_000_000_000_000_001
    stamped = {"field.header.seq": K, "field.header.stamp": start + K * 5_000_000, "field.data": K + 1}
    save(
        tmp_path,
        run1_pressure=pd.DataFrame({"%time": start + (K // 4 + 1) * 20_000_000, **stamped}),
        run1_valve=pd.DataFrame({"%time": [start, start + 10**9], "field.data": [5, 6]}),
    )
    corpus = ingest(tmp_path, sensors=["pressure:field.*"], commands=["valve:field.data"])
    for (episode,) in (corpus.episodes, read_episodes(tmp_path, corpus.sensors, corpus.commands, 200)):
        assert episode.sensors.T.tolist() == [(K + 1).tolist()]
        assert np.flatnonzero(~np.isnan(episode.commands)).tolist() == [0, 200]


def test_rare_commands_on_their_own_rows_take_no_ticks(tmp_path):
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(K))
    readings = pd.DataFrame({"__time": 1.7e9 + (K + jitter) / 200, "/p": K + 1})
    commands = pd.DataFrame({"__time": readings["__time"][[100, 300]] + 0.0004, "/u": [5, 6]})
    save(tmp_path, plotjuggler=pd.concat([readings, commands]).sort_values("__time"))
    (episode,) = ingest(tmp_path, sensors=["/p"], commands=["/u"], rate_hz=200).episodes
    assert episode.sensors[:, 0].tolist() == (K + 1).tolist()
    assert np.flatnonzero(~np.isnan(episode.commands)).tolist() == [101, 301]


def test_a_label_in_one_file_cuts_the_joined_run(tmp_path):
    commands, readings = apart(rig(4))
    save(tmp_path, a=commands.assign(trial=commands.index // 50)[::5], b=readings)
    assert list(map(len, ingest(tmp_path, episode="trial").episodes)) == [50] * 4


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    rates=st.tuples(st.sampled_from([200, 333, 1000]), st.sampled_from([7, 30, 120, 200])),
    rate_hz=st.sampled_from([50, 100, 200]),
    jitter=st.sampled_from([0, 0.2]),
)
def test_each_tick_has_the_latest_sample_and_no_later_one(tmp_path_factory, seed, rates, rate_hz, jitter):
    """Every sample's value is its own time."""
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("run")
    fast, slow = ((np.arange(2 * hz) + random.uniform(0, jitter, 2 * hz)) / hz for hz in rates)
    times = {
        "p": fast,
        "x": slow + fast[0] + random.uniform(0, 0.1),
        "u": np.sort(random.uniform(0.01, 2, 9)),
    }
    save(folder, **{name: pd.DataFrame({"time": 1.7e9 + own, name: own}) for name, own in times.items()})
    (episode,) = ingest(folder, rate_hz=rate_hz).episodes
    ticks, slack = (
        np.arange(len(episode)) / rate_hz,
        0.25 / rate_hz + 2 * jitter / (rate_hz if rate_hz in rates else rates[0]) + 1e-5,
    )
    if rate_hz in rates:  # that stream's samples are the ticks
        leader = episode.sensors[:, rates.index(rate_hz)]
        ticks += np.nanmin(leader - ticks)
    for own, taken in zip(times.values(), np.c_[episode.sensors, episode.commands].T, strict=True):
        assert not np.any(taken > ticks + slack)
        due = np.r_[-np.inf, own][np.searchsorted(own, ticks - slack)]
        assert np.all(np.fmax.accumulate(np.nan_to_num(taken, nan=-np.inf)) >= due)
