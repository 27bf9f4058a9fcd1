"""Seeded loops, mostly at 100 Hz, whose stamps jitter, come late or are coarse, and that lose rows or overrun."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest

from softgate.components.logs.ingest.inspect import inspect_log
from softgate.components.logs.ingest.rates import measure_rate
from softgate.components.logs.ingest.runs import in_file_order
from softgate.edge.errors import InputError
from tests.components.logs.loops import ROWS, loop
from tests.components.logs.rigs import ingest, save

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


def in_places(seconds, place, rounded=False):
    return np.floor(seconds / place + (0.5 if rounded else 1e-6)) * place


def save_rows(folder, stamps, name="log"):
    pd.DataFrame({"time": stamps, "p": 1.0 + np.arange(len(stamps))}).to_parquet(folder / name)


def read_rows(folder, **settings):
    """The rate, and the tick of each row that is kept."""
    corpus = ingest(folder, sensors=["p"], commands=[], time_unit="s", **settings)
    (episode,) = corpus.episodes
    return corpus.rate_hz, np.flatnonzero(~np.isnan(episode.sensors[:, 0]))


FEW_DECIMALS = [(hz, 0.01) for hz in (48, 51, 60, 64, 75, 80, 90)]
FEW_DECIMALS += [(600, 0.001), (900, 0.001), (6, 0.1), (9, 0.1)]


@pytest.mark.parametrize(("own_hz", "place"), FEW_DECIMALS)
def test_stamps_with_few_decimals_give_the_loops_own_rate(tmp_path, own_hz, place):
    for seed, faults in enumerate([{}, {"jitter": 0.2}, {"lost": 0.03}, {"jitter": 0.15, "lost": 0.02}]):
        stamps, sampled = loop(seed, **faults)
        for rounded in (True, False):
            logged = in_places(stamps * 100 / own_hz, place, rounded)
            assert measure_rate([logged]) == (pytest.approx(own_hz, rel=0.005), "")
        if seed == 3 or own_hz == 75:
            save_rows(tmp_path, logged)
            rate_hz, ticks = read_rows(tmp_path)
            assert (rate_hz, len(ticks)) == (own_hz, len(stamps))
            assert np.abs(ticks - sampled).max() <= ("lost" in faults)


@pytest.mark.parametrize("rows", [100, ROWS])
def test_rows_lost_at_random_or_in_bursts_are_not_taken_for_a_slower_loop(rows):
    k, random = np.arange(rows), np.random.default_rng(0)
    losses = [random.random(rows) < share for share in (0.01, 0.03, 0.1, 0.2, 0.3) for _ in range(4)]
    for lost in [*losses, k % 50 > 44, k % 50 > 47, (k > rows / 2) & (random.random(rows) < 0.3)]:
        assert measure_rate([k[~lost] / 100]) == (pytest.approx(100), "")


@pytest.mark.parametrize("stated_hz", [99, 100])
def test_a_stated_rate_settles_too_few_stamps_with_few_decimals(tmp_path, stated_hz):
    stamps = in_places(np.arange(350) / 99, 0.01)[50:]
    save_rows(tmp_path, stamps)
    with pytest.raises(InputError, match=r"rounded to 0.01 s.*100 Hz.*99 Hz.*--rate, or ingest.rate_hz"):
        read_rows(tmp_path)
    expected = np.arange(300) if stated_hz == 99 else np.rint(100 * (stamps - stamps[0]))
    assert read_rows(tmp_path, rate_hz=stated_hz)[1].tolist() == expected.tolist()


SLIPPING = [{"jitter": jitter, "lost": lost} for jitter in (0.1, 0.2, 0.4) for lost in (0.3, 0.55)]
SLIPPING += [{"late": late, "lost": 0.3} for late in (0.1, 0.3)]
SLIPPING += [{"late": late, "overruns": share} for late in (0.1, 0.2) for share in (0.1, 0.2)]
SLIPPING += [{"jitter": 0.2, "overruns": 0.1}]


@pytest.mark.parametrize("faults", SLIPPING, ids=str)
def test_the_rate_is_found_through_noise_and_many_slips(faults):
    for seed in range(5):
        stamps = in_file_order(loop(seed, **faults)[0])
        assert measure_rate([stamps]) == (pytest.approx(100, rel=0.005), "")


@pytest.mark.parametrize("rows", [5000, 20_000])
def test_a_slow_start_does_not_set_the_rate(rows):
    steps = np.r_[np.full(rows, 0.02), np.full(3 * rows, 0.01)]
    assert measure_rate([np.cumsum(steps)]) == (pytest.approx(100), "")


@pytest.mark.parametrize("jitter", [0, 0.02, 0.1])
@pytest.mark.parametrize("rows", [20, 40, 100])
def test_a_very_short_log_that_lost_many_rows_shows_its_rate(rows, jitter):
    for seed in range(10):
        stamps = loop(seed, jitter=jitter, lost=0.4)[0][:rows]
        assert measure_rate([stamps]) == (pytest.approx(100, rel=0.005), "")


@pytest.mark.parametrize("own_hz", [95, 97, 98, 99, 102])
def test_a_loop_near_its_clocks_rate_shows_its_own_through_lost_rows(own_hz):
    for seed, (jitter, lost) in enumerate(product((0, 0.1), (0.01, 0.03, 0.1))):
        stamps = loop(seed, jitter=jitter, lost=lost)[0]
        found = measure_rate([in_places(stamps * 100 / own_hz + 0.003, 0.01)])
        assert (found.doubt and jitter and lost == 0.1) or found == (pytest.approx(own_hz, rel=0.005), "")


@pytest.mark.parametrize("rows", [600, ROWS])
@pytest.mark.parametrize("periods", [1.2, 3])
def test_a_regular_stall_is_not_taken_for_a_beat(rows, periods):
    k = np.arange(rows)
    stamps = np.maximum.accumulate(k + 0.5 + periods * (k % 50 == 0)) // 1 / 100
    for seed in range(3):
        kept = np.random.default_rng(seed).random(rows) > 0.02
        assert measure_rate([stamps[kept]]) == (pytest.approx(100, rel=0.005), "")


@pytest.mark.parametrize(("own_hz", "polled_hz"), [(30, 64), (60, 100)])
def test_a_slower_stream_that_a_faster_loop_stamps_keeps_its_own_rate(own_hz, polled_hz):
    noise = np.random.default_rng(0).normal(0, 0.0003, ROWS)
    stamps = np.ceil(np.arange(ROWS) * polled_hz / own_hz + 0.1) / polled_hz + noise
    assert measure_rate([stamps]) == (pytest.approx(own_hz, rel=0.005), "")


@pytest.mark.parametrize(
    ("own_hz", "place", "late"), [(48, 0.01, 0), (97, 0.01, 0), (100, 1e-6, 0.1)], ids=str
)
def test_rounding_and_noise_beside_lost_rows_are_no_overruns(tmp_path, own_hz, place, late):
    stamps = loop(0, late=late, lost=0.05)[0]
    save_rows(tmp_path, in_places(stamps * 100 / own_hz, place))
    corpus = ingest(tmp_path, sensors=["p"], commands=[], time_unit="s")
    assert (corpus.rate_hz, counted(corpus, "overran")) == (own_hz, 0)
    assert counted(corpus, "not logged") == pytest.approx(ROWS - len(stamps), rel=0.03)


@pytest.mark.parametrize("seed", [4, 8, 9])
def test_heavy_jitter_beside_many_lost_rows_is_no_overrun(tmp_path, seed):
    save_rows(tmp_path, loop(seed, jitter=0.4, lost=0.5)[0])
    corpus = ingest(tmp_path, sensors=["p"], commands=[], time_unit="s")
    assert (corpus.rate_hz, counted(corpus, "overran")) == (100, 0)


def test_a_clock_that_rounds_halves_to_even_loses_no_row(tmp_path):
    """As `%g` prints past 100,000 s: its seconds hold 9 and 11 rows by turns."""
    save_rows(tmp_path, np.array([float(f"{each:g}") for each in 100_500 + np.arange(ROWS) / 10]))
    rate_hz, ticks = read_rows(tmp_path)
    assert (rate_hz, len(ticks)) == (10, ROWS)
    assert np.abs(ticks - np.arange(ROWS)).max() <= 1


HARD_LOOPS = [{"resolution": each, "lost": lost} for each in (100, 10, 1.5625) for lost in (0.002, 0.01, 0.1)]
HARD_LOOPS += [
    {"late": late, **slips}
    for late in (0.8, 2)
    for slips in ({"overruns": 0.03}, {"overruns": 0.1}, {"lost": 0.15}, {"overruns": 0.02, "lost": 0.02})
]


@pytest.mark.parametrize("faults", HARD_LOOPS, ids=str)
def test_the_rate_is_right_or_in_doubt_and_a_stated_one_settles_it(faults):
    for seed in range(3):
        stamps = loop(seed, **faults)[0]
        stamps = in_file_order(stamps) if "late" in faults else stamps
        found = measure_rate([stamps])
        assert found.doubt or found.hz == pytest.approx(100, rel=0.005)
        assert measure_rate([stamps], 100) == (pytest.approx(100, rel=0.005), "")


@pytest.mark.parametrize(
    ("own_hz", "faults"),
    [
        (100, {"late": 0.8, "overruns": 0.03}),
        (100, {"late": 1, "lost": 0.02, "queued": True}),
        (100, {"resolution": 100, "lost": 0.002}),
        (100, {"resolution": 100, "late": 0.8, "queued": True}),
        (10, {"resolution": 10, "lost": 0.02}),
        (9.8, {"resolution": 9.8}),
    ],
    ids=str,
)
def test_stamps_that_show_the_rate_between_their_faults_are_read(tmp_path, own_hz, faults):
    stamps = loop(0, **faults)[0] * 100 / own_hz
    save_rows(tmp_path, stamps)
    assert read_rows(tmp_path)[0] == own_hz


@pytest.mark.parametrize(
    ("faults", "cause"),
    [({"resolution": 100, "lost": 0.05}, "moves only every 1 s"), ({"late": 2, "overruns": 0.1}, "too late")],
)
def test_a_rate_in_doubt_is_refused_until_it_is_stated_or_other_logs_show_it(tmp_path, faults, cause):
    stamps, sampled = loop(0, **faults)
    save_rows(tmp_path, stamps)
    with pytest.raises(InputError, match=f"{cause}.*--rate, or ingest.rate_hz"):
        read_rows(tmp_path)
    found = inspect_log([tmp_path])
    assert found.main.rate_hz is None
    assert any(cause in note for note in found.notes)
    ticks = read_rows(tmp_path, rate_hz=100)[1]
    assert (len(ticks), ticks[-1]) == pytest.approx((len(stamps), sampled[-1]), rel=0.002)
    save_rows(tmp_path, np.arange(2 * ROWS) / 100, "steady")
    assert ingest(tmp_path, sensors=["p"], commands=[], time_unit="s").rate_hz == 100


def test_a_coarse_clock_with_lost_rows_is_in_doubt_in_a_run_of_two_files(tmp_path):
    stamps = loop(0, resolution=100, lost=0.05)[0]
    save_rows(tmp_path, stamps)
    save(tmp_path, commands=pd.DataFrame({"time": [0.1, 20], "u": [1, 2]}))
    with pytest.raises(InputError, match="moves only every 1 s"):
        ingest(tmp_path, sensors=["p"], time_unit="s")


def test_cycles_of_uneven_length_keep_their_mean_rate_whatever_is_stated():
    for seed in range(10):
        random = np.random.default_rng(seed)
        stamps = np.cumsum(random.gamma(8, 1 / 8, 1000)) / 24 + random.uniform(0, 0.015, 1000)
        assert measure_rate([np.sort(stamps)], 30) == (pytest.approx(24, rel=0.08), "")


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


@pytest.mark.parametrize("lag", [0.1, 0.35, 0.8])
@pytest.mark.parametrize("lost", [[200], list(range(5, 395, 7))], ids=["one", "many"])
@pytest.mark.parametrize("lossy", ["p", "x", "u"])
def test_a_lost_message_moves_no_other(tmp_path, lossy, lost, lag):
    k, noise = np.arange(400), np.random.default_rng(0).uniform(0, 0.03, (3, 400))
    streams = {
        name: pd.DataFrame({"time": 1 + (k + after + own) / 100, name: k + 1})
        for name, after, own in zip("pxu", (0, lag / 2, lag), noise, strict=True)
    }

    def read():
        save(tmp_path, **streams)
        (episode,) = ingest(tmp_path).episodes
        return np.c_[episode.sensors, episode.commands][:400]

    expected, streams[lossy] = read(), streams[lossy].drop(lost)
    own = expected[:, "pxu".index(lossy)]
    own[np.isin(own - 1, lost)] = np.nan
    np.testing.assert_array_equal(read(), expected)


def test_late_stamps_keep_their_order_in_a_run_of_two_files(tmp_path):
    stamps, k = loop(0, late=0.8)[0], np.arange(ROWS)
    save(
        tmp_path,
        a=pd.DataFrame({"time": stamps, "p": k + 1}),
        b=pd.DataFrame({"time": [0.1, 20], "u": [1, 2]}),
    )
    (episode,) = ingest(tmp_path, sensors=["p"]).episodes
    assert episode.sensors[:, 0].tolist() == (k + 1).tolist()
