"""Seeded loops at 100 Hz whose stamps jitter, come late or are coarse, and that lose rows or overrun."""

import re

import numpy as np
import pandas as pd
import pytest

from softgate.components.logs.ingest.inspect import inspect_log
from tests.components.logs.rigs import ingest, save

ROWS = 3000
LOOPS = {
    "jitter": {"jitter": 0.4},
    "late": {"late": 0.8},
    "late, in a queue": {"late": 0.8, "queued": True},
    "stalls that are caught up": {"stalls": 0.003, "queued": True},
    "a clock of 15.6 ms": {"resolution": 1.5625},
    "a clock of 6 ms": {"resolution": 0.6},
    "a clock of 1 s": {"resolution": 100},
    "bursts": {"burst": 8, "queued": True},
    "lost rows": {"lost": 0.1},
    "overruns": {"overruns": 0.03},
    "jitter and lost rows": {"jitter": 0.2, "lost": 0.05},
    "late and lost rows": {"late": 0.8, "lost": 0.03},
    "a clock of 15.6 ms and lost rows": {"resolution": 1.5625, "lost": 0.03},
    "jitter, overruns and lost rows": {"jitter": 0.1, "overruns": 0.02, "lost": 0.02},
}
each_loop = pytest.mark.parametrize(("kind", "seed"), [(kind, seed) for kind in LOOPS for seed in range(3)])


def loop(seed, jitter=0, late=0, stalls=0, queued=False, resolution=0, burst=0, lost=0, overruns=0):
    """Each logged row's stamp in seconds, and the time of its sample in periods."""
    random, k = np.random.default_rng(seed), np.arange(ROWS)
    sampled = k + np.cumsum((random.random(ROWS) < overruns) * random.uniform(0.3, 2.5, ROWS) * (k > 0))
    stamps = sampled + jitter * random.uniform(-1, 1, ROWS) + late * random.exponential(1, ROWS)
    stamps += (random.random(ROWS) < stalls) * random.uniform(2, 30, ROWS)
    stamps = np.ceil(stamps / burst) * burst if burst else stamps
    stamps = np.maximum.accumulate(stamps - 0.003 * k) + 0.003 * k if queued else stamps
    stamps = (stamps + random.uniform(0, resolution)) // resolution * resolution if resolution else stamps
    kept = (random.random(ROWS) >= lost) | (k == 0)
    return stamps[kept] / 100, sampled[kept]


def counted(corpus, words):
    return sum(int(found[1]) for note in corpus.notes if (found := re.search(rf"{words}.*: (\d+)$", note)))


@each_loop
def test_the_rate_is_found_and_the_ticks_keep_to_the_clock(tmp_path, kind, seed):
    stamps, sampled = loop(seed, **LOOPS[kind])
    save(tmp_path, log=pd.DataFrame({"time": stamps, "p": 1.0 + np.arange(len(stamps))}))
    corpus = ingest(tmp_path, sensors=["p"], commands=[])
    assert inspect_log([tmp_path]).main.rate_hz == corpus.rate_hz == 100
    (episode,) = corpus.episodes
    ticks = np.flatnonzero(~np.isnan(episode.sensors[:, 0]))
    assert episode.sensors[ticks, 0].tolist() == list(range(1, len(stamps) + 1))
    exact = (
        not {"overruns", "late", "resolution"} & LOOPS[kind].keys()
        or not {"overruns", "lost"} & LOOPS[kind].keys()
    )
    assert np.abs(ticks - sampled).max() <= (0 if exact else 2)
    assert counted(corpus, "not logged") == pytest.approx(len(episode) - len(stamps), rel=0.03, abs=1)
    assert bool(counted(corpus, "overran")) == ("overruns" in LOOPS[kind])


@each_loop
@pytest.mark.parametrize("rate_hz", [40, 98, 100, 250])
def test_no_row_is_dropped_unreported_and_no_later_sample_changes_an_earlier_row(
    tmp_path, kind, seed, rate_hz
):
    stamps, _ = loop(seed, **LOOPS[kind])
    rows, first_changed = 1.0 + np.arange(len(stamps)), np.random.default_rng(seed).integers(100, 2500)

    def read(values):
        pd.DataFrame({"time": stamps, "p": values}).to_parquet(tmp_path / "log")
        corpus = ingest(tmp_path, sensors=["p"], commands=[], rate_hz=rate_hz)
        return corpus, corpus.episodes[0].sensors[:, 0]

    (corpus, before), (_, after) = read(rows), read(np.where(rows > first_changed, rows + 0.5, rows))
    assert np.isfinite(before).sum() + counted(corpus, "left out") == len(rows)
    changed = np.flatnonzero(after > before)[0]
    np.testing.assert_array_equal(before[:changed], after[:changed])
    assert before[changed] > first_changed >= np.nanmax(before[:changed])


@pytest.mark.parametrize("own_hz", [98, 99.7, 100.3, 102])
def test_a_loop_a_little_off_the_rate_does_not_drift(tmp_path, own_hz):
    stamps = np.arange(ROWS) / own_hz
    save(tmp_path, log=pd.DataFrame({"time": stamps, "p": 1 + stamps}))
    (episode,) = ingest(tmp_path, sensors=["p"], commands=[], rate_hz=100).episodes
    assert np.nanmax(np.abs(100 * (episode.sensors[:, 0] - 1) - np.arange(len(episode)))) < 2.5


@pytest.mark.parametrize(
    ("own_hz", "tick_s"),
    [(50, 1 / 64), (60, 1 / 64), (120, 1 / 64), (130, 1 / 64), (200, 1 / 64), (50, 0.016), (120, 0.01)],
)
def test_a_coarse_clock_loses_no_row_at_any_rate(tmp_path, own_hz, tick_s):
    values = 1.0 + np.arange(ROWS) // 3 * 3 + (np.arange(ROWS) % 7 > 1) * np.arange(ROWS) % 3
    save(
        tmp_path,
        log=pd.DataFrame({"time": (np.arange(ROWS) / own_hz + 1e-9) // tick_s * tick_s, "p": values}),
    )
    corpus = ingest(tmp_path, sensors=["p"], commands=[])
    assert (corpus.rate_hz, corpus.episodes[0].sensors[:, 0].tolist()) == (own_hz, values.tolist())


def test_events_at_no_steady_rate_are_placed_by_their_stamps(tmp_path):
    stamps = np.r_[0, np.sort(np.random.default_rng(0).uniform(0, 30, ROWS))]
    save(tmp_path, log=pd.DataFrame({"time": stamps, "p": 1 + stamps}))
    (episode,) = ingest(tmp_path, sensors=["p"], commands=[], rate_hz=100).episodes
    age = np.arange(len(episode)) / 100 - (episode.sensors[:, 0] - 1)
    assert -2e-6 < np.nanmin(age) < np.nanmax(age) < 0.01


@pytest.mark.parametrize("after_s", [1e-4, 0.002])
def test_a_sample_just_after_a_tick_waits_for_the_next(tmp_path, after_s):
    k = np.arange(400)
    slow = {
        name: pd.DataFrame({"time": k[::step] / 100 + after_s, name: k[::step] + 1})
        for name, step in (("x", 4), ("u", 50))
    }
    save(tmp_path, p=pd.DataFrame({"time": k / 100, "p": k + 1}), **slow)
    (episode,) = ingest(tmp_path).episodes
    assert np.flatnonzero(~np.isnan(episode.sensors[:, 1])).tolist() == (k[::4] + 1).tolist()
    assert np.flatnonzero(~np.isnan(episode.commands)).tolist() == (k[::50] + 1).tolist()


def test_the_streams_that_one_cycle_writes_share_its_row(tmp_path):
    """The row's time is then that of the cycle's last stamp. The live loop passes that command at its next step."""
    k, jitter = np.arange(400), np.random.default_rng(0).uniform(0, 0.001, (3, 400))
    lags = {"p": jitter[0], "x": jitter[0] + jitter[1] - 0.0005, "u": jitter[0] + 0.001 + jitter[2]}
    save(
        tmp_path,
        **{name: pd.DataFrame({"time": 1 + k / 100 + lag, name: k + 1}) for name, lag in lags.items()},
    )
    (episode,) = ingest(tmp_path).episodes
    assert np.c_[episode.sensors, episode.commands].T.tolist() == [(k + 1).tolist()] * 3


def test_late_stamps_keep_their_order_in_a_run_of_two_files(tmp_path):
    stamps, k = loop(0, late=0.8)[0], np.arange(ROWS)
    save(
        tmp_path,
        a=pd.DataFrame({"time": stamps, "p": k + 1}),
        b=pd.DataFrame({"time": [0.1, 20], "u": [1, 2]}),
    )
    (episode,) = ingest(tmp_path, sensors=["p"]).episodes
    assert episode.sensors[:, 0].tolist() == (k + 1).tolist()
