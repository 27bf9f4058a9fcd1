import numpy as np
import pandas as pd
import pytest

from softgate.components.logs.ingest.rates import round_rate
from softgate.edge.errors import InputError
from tests.components.logs.rigs import ingest

K = np.arange(400)


def read(folder, stamps, name="time", **settings):
    """A log whose one sensor counts its rows, so that each tick shows which row it took."""
    pd.DataFrame({name: stamps, "p": 1.0 + np.arange(len(stamps))}).to_csv(folder / "log.csv", index=False)
    return ingest(folder, **{"sensors": ["p"], "commands": [], **settings})


def rows(corpus):
    return [(episode.sensors[:, 0] - 1).tolist() for episode in corpus.episodes]


DATES = pd.Timestamp("2024-03-04 23:59:59") + pd.to_timedelta(5 * K, "ms")
CLOCKS = {
    "seconds": ("t", K * 0.005),
    "named milliseconds": ("Time (ms)", K * 5),
    "named microseconds": ("time_µs", K * 5000),
    "bare milliseconds": ("time", K * 5),
    "arduino": ("micros", 1_700_000_000 + K * 5000),
    "epoch seconds": ("__time", 1.7e9 + K * 0.005),
    "epoch milliseconds": ("timestamp", 1_700_000_000_000 + K * 5),
    "epoch nanoseconds": ("%time", 1_700_000_000_123_456_789 + K * 5_000_000),
    "ISO": ("timestamp", DATES.strftime("%Y-%m-%dT%H:%M:%S.%f+02:00")),
    "day first": ("Date Time", DATES.strftime("%d.%m.%Y %H:%M:%S,%f")),
    "month first": ("time", DATES.strftime("%m/%d/%Y %I:%M:%S.%f %p")),
    "time of day": ("time", (DATES - pd.Timedelta("1h")).strftime("%H:%M:%S.%f")),
    "ms alone": ("ms", K * 5),
    "spreadsheet days": ("Time", 45_000 + K / 200 / 86_400),
    "a counter that wraps": ("millis", (65_000 + K * 5) % 2**16),
    "past midnight": ("time", DATES.strftime("%H:%M:%S.%f")),
    "whole seconds only": ("time_s", K // 200),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_every_clock_gives_200_hz_and_one_row_a_tick(tmp_path, clock):
    name, stamps = CLOCKS[clock]
    corpus = read(tmp_path, stamps, name)
    assert (corpus.rate_hz, rows(corpus)) == (200, [K.tolist()])


def test_a_parquet_timestamp_is_time_whatever_its_name(tmp_path):
    pd.DataFrame({"when": DATES.tz_localize("Asia/Tokyo"), "p": K}).to_parquet(tmp_path / "log")
    assert ingest(tmp_path, sensors=["p"], commands=[]).rate_hz == 200


@pytest.mark.parametrize("header", [True, False])
def test_a_stamp_in_two_columns(tmp_path, header):
    stamps = {"sec": 1_700_000_000 + K // 200, "nanosec": K % 200 * 5_000_000}
    pd.DataFrame({**stamps, "column3": 1.5 + K}).to_csv(tmp_path / "log.csv", index=False, header=header)
    corpus = ingest(tmp_path, sensors=["*"], commands=[])
    assert (corpus.sensors, corpus.rate_hz, corpus.ticks) == (("column3",), 200, 400)


def test_an_inferred_unit_is_reported(tmp_path):
    assert "read as ms" in read(tmp_path, K * 10).notes[0]


@pytest.mark.parametrize(("step", "rate_hz"), [(1000, None), (1, 100)])
def test_an_ambiguous_unit_is_refused_until_it_is_set(tmp_path, step, rate_hz):
    with pytest.raises(InputError, match=r"1 Hz if .* 1000 Hz if .*ingest\.time_unit"):
        read(tmp_path, K * step, rate_hz=rate_hz)
    corpus = read(tmp_path, K * step, rate_hz=rate_hz, time_unit="ms")
    assert corpus.duration_s == pytest.approx(step * 0.4, rel=0.03)


def test_a_rising_temperature_beside_a_clock_is_a_sensor(tmp_path):
    pd.DataFrame({"time": K / 10, "T": 20 + K / 99}).to_csv(tmp_path / "log.csv", index=False)
    assert ingest(tmp_path, sensors=["*"], commands=[]).sensors == ("T",)


def test_a_frame_counter_shows_dropped_frames(tmp_path):
    corpus = read(tmp_path, np.delete(K, 50), "frame", time="frame", time_unit="ticks", rate_hz=120)
    assert np.flatnonzero(np.isnan(corpus.episodes[0].sensors)).tolist() == [50]


def test_a_temperature_called_t_is_not_time(tmp_path):
    assert rows(read(tmp_path, 20 + np.sin(K / 9), "T", rate_hz=10)) == [K.tolist()]


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        (K[::-1] / 100, "runs backwards"),
        (0 * K, "never changes"),
        (np.where(K == 7, np.nan, K / 100), "line 9, column 'time': the row has no time"),
        (["10:00:00", "10:00:01", "noon", "10:00:03"], "line 4, column 'time': 'noon' is not a time"),
    ],
)
def test_a_broken_clock_is_refused(tmp_path, stamps, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, stamps)


@pytest.mark.parametrize(
    ("measured", "rounded"), [(29.97, 30), (98.3, 98), (99.6, 100), (2.5, 2.5), (333.3, 333), (1.001, 1)]
)
def test_rates_are_rounded(measured, rounded):
    assert round_rate(measured) == rounded


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["jitter", "late row"])
def test_an_uneven_log_at_the_control_rate_keeps_one_row_a_tick(tmp_path, kind, seed):
    random, k = np.random.default_rng(seed), np.arange(3000)
    periods = {
        "jitter": k + random.uniform(-0.35, 0.35, len(k)),
        "late row": k + 0.9 * (k % 100 == 50 + seed),
    }[kind]
    assert rows(read(tmp_path, periods / 100, rate_hz=100)) == [k.tolist()]


@pytest.mark.parametrize(
    ("kept", "rate_hz"), [(np.random.default_rng(0).random(len(K)) > 0.1, None), (K % 10 != 4, 100)]
)
def test_dropped_samples_keep_the_rate_and_leave_missing_ticks(tmp_path, kept, rate_hz):
    """Without every tenth row, the stamps are those of 90 Hz in hundredths, so the rate must be stated."""
    corpus = read(tmp_path, K[kept] / 100, rate_hz=rate_hz)
    assert corpus.rate_hz == 100
    np.testing.assert_array_equal(np.isnan(corpus.episodes[0].sensors[:, 0]), ~kept)


@pytest.mark.parametrize("logged_hz", [110, 250, 1000])
def test_a_faster_log_gives_its_latest_row_at_each_tick(tmp_path, logged_hz):
    (taken,) = rows(read(tmp_path, K / logged_hz, rate_hz=100))
    rows_ahead = np.array(taken) - np.arange(len(taken)) * logged_hz / 100
    assert len(taken) == pytest.approx(400 * 100 / logged_hz, abs=1)
    assert rows_ahead.min() > -1
    assert rows_ahead.max() <= 1e-9


def test_a_slower_log_is_not_interpolated(tmp_path):
    (taken,) = rows(read(tmp_path, K[:4] / 50, rate_hz=100))
    np.testing.assert_array_equal(taken, [0, np.nan, 1, np.nan, 2, np.nan, 3])


def test_a_hole_and_a_restart_each_start_an_episode(tmp_path):
    corpus = read(tmp_path, np.concatenate([K[:100], K[200:300], K[:50]]) / 100)
    assert [len(episode) for episode in corpus.episodes] == [100, 100, 50]


def test_swapped_and_repeated_rows_are_repaired_and_counted(tmp_path):
    order = [*range(10), 11, 10, *range(12, 30), 29, *range(30, 60)]
    pd.DataFrame({"t": K / 100, "p": K + 1}).iloc[order].to_csv(tmp_path / "log.csv", index=False)
    corpus = ingest(tmp_path, sensors=["p"], commands=[])
    assert rows(corpus) == [list(range(60))]
    assert [note[-3:] for note in corpus.notes] == [": 1", ": 1"]


def test_topics_on_their_own_rows_are_aligned_causally(tmp_path):
    topics = [
        pd.DataFrame({"time": K / 200, "p": K / 200}),
        pd.DataFrame({"time": K[:60] / 30 + 0.002, "x": K[:60] / 30 + 0.002}),
        pd.DataFrame({"time": [0.0, 1.003], "u": [5, 6]}),
    ]
    pd.concat(topics).sort_values("time", kind="stable").to_csv(tmp_path / "log.csv", index=False)
    corpus = ingest(tmp_path)
    (episode,) = corpus.episodes
    assert corpus.rate_hz == 200
    np.testing.assert_array_equal(episode.sensors[:, 0], K / 200)
    age = (K / 200 - episode.sensors[:, 1])[~np.isnan(episode.sensors[:, 1])]
    assert len(age) == 60
    assert np.all((age > -1e-6) & (age < 0.005))
    assert np.flatnonzero(~np.isnan(episode.commands)).tolist() == [0, 201]


PARTS = {
    "Year": DATES.year,
    "Month": DATES.month,
    "Day": DATES.day,
    "Hour": DATES.hour,
    "Minute": DATES.minute,
}
MS = DATES.microsecond // 1000
WHOLE = 1_700_000_000 + K // 200
SPLIT_CLOCKS = {
    "year to millisecond": PARTS | {"Second": DATES.second, "Millisecond": MS},
    "seconds with a fraction": {"hh": DATES.hour, "min": DATES.minute, "sec": DATES.second + MS / 1000},
    "date and time": {"Date": DATES.strftime("%d.%m.%Y"), "Time": DATES.strftime("%H:%M:%S.%f")},
    "date, time and ms": {
        "Date": DATES.strftime("%Y-%m-%d"),
        "Time": DATES.strftime("%H:%M:%S"),
        "Millitm": MS,
    },
    "letters": {"h": DATES.hour, "m": DATES.minute, "s": DATES.second, "ms": MS},
    "digits": {
        "time": DATES.strftime("%H%M%S.%f")
        .str.replace("^23", "10", regex=True)
        .str.replace("^00", "11", regex=True)
    },
    "year first": {"time": DATES.strftime("%y/%m/%d %H:%M:%S.%f")},
    "ctime": {"time": DATES.strftime("%a %b %d %H:%M:%S.%f %Y")},
    "a timedelta": {"time": pd.to_timedelta(5 * K + 0.001, "ms")},
    ".NET's ticks": {"time": 638 * 10**15 + 50_000 * K},
    "timeval": {"tv_sec": WHOLE, "tv_usec": K % 200 * 5000},
    "a header's stamp": {"header.stamp.secs": WHOLE, "header.stamp.nsecs": K % 200 * 5_000_000},
    "made for a file's name": {"when": DATES.strftime("%Y-%m-%d_%H-%M-%S-%f")},
    "a colon before the fraction": {"time": DATES.strftime("%H:%M:%S:%f")},
    "with its unit in the cells": {"time": [f"{5 * k} ms" for k in K]},
}


@pytest.mark.parametrize("clock", SPLIT_CLOCKS)
def test_a_clock_in_any_shape_is_one_clock_and_no_sensor(tmp_path, clock):
    pd.DataFrame({**SPLIT_CLOCKS[clock], "p": K + 1.0}).to_csv(tmp_path / "log.csv", index=False)
    corpus = ingest(tmp_path, sensors=["*"], commands=[])
    assert (corpus.sensors, corpus.rate_hz, rows(corpus)) == (("p",), 200, [K.tolist()])


@pytest.mark.parametrize("fine", [{"millis": 7000 + 100 * K}, {"Time_ms": 4.5e10 + K * 1e5 / 86_400}])
def test_of_two_clocks_that_agree_the_finer_is_used(tmp_path, fine):
    coarse = (DATES[0] + pd.to_timedelta(K // 10, "s")).strftime("%d.%m.%Y %H:%M:%S")
    pd.DataFrame({"TimeString": coarse, **fine, "p": K + 1.0}).to_csv(tmp_path / "log.csv", index=False)
    corpus = ingest(tmp_path, sensors=["*"], commands=[])
    assert (corpus.sensors, corpus.rate_hz, rows(corpus)) == (("p",), 10, [K.tolist()])
    assert not [note for note in corpus.notes if "share a stamp" in note]


@pytest.mark.parametrize(("digits", "first"), [(3, 0), (3, 7), (6, 1234), (9, 123_456)])
@pytest.mark.parametrize("shape", ["{}.{}", "10:00:0{}.{}", "2024-03-04 10:00:0{}.{}"])
def test_fractions_that_lost_their_zeros(tmp_path, shape, digits, first):
    stamps = [shape.format(*divmod(first + k * 10**digits // 100, 10**digits)) for k in K.tolist()]
    corpus = read(tmp_path, stamps)
    assert (corpus.rate_hz, rows(corpus)) == (100, [K.tolist()])


def test_lost_zeros_are_refused_where_the_text_is_gone(tmp_path):
    pd.DataFrame({"time": [float(f"{k // 100}.{k % 100 * 10 + 3}") for k in K], "p": K}).to_parquet(
        tmp_path / "log"
    )
    with pytest.raises(InputError, match="lost their leading zeros"):
        ingest(tmp_path, sensors=["p"], commands=[])


def test_dates_in_float32_give_way_to_a_stated_rate(tmp_path):
    stamps = (1.7e9 + K / 2).astype(np.float32).astype(float)
    with pytest.raises(InputError, match="float32"):
        read(tmp_path, stamps)
    assert rows(read(tmp_path, stamps, rate_hz=2)) == [K.tolist()]
