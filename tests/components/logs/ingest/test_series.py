"""Two signals never share a channel, and one signal is never taken apart."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from softgate.components.logs.ingest.corpus import read_episodes
from softgate.components.logs.ingest.tail import LogTail
from softgate.components.logs.readers import rows, text
from softgate.edge.errors import InputError
from tests.components.logs.rigs import ingest, ingest_frame, rig, save

WIDE = rig(12)[["time", "u1", "p1", "x"]].assign(x=lambda frame: frame.x + 50)
LONG = WIDE.melt("time", var_name="name")
BY_TIME = LONG.sort_values("time", kind="stable")
MARKERS = pd.concat([WIDE[["time"]].assign(marker=n, x=WIDE.x + 10 * n, y=WIDE.p1 - n) for n in (1, 2)])


def dated(frame):
    return frame.assign(
        time=pd.Timestamp("2025-03-04", tz="UTC") + pd.to_timedelta((frame.time * 1000).round(), "ms")
    )


def assert_wide(corpus):
    (episode,) = corpus.episodes
    assert corpus.rate_hz == 50
    found = dict(
        zip(corpus.sensors + corpus.commands, np.c_[episode.sensors, episode.commands].T, strict=True)
    )
    pd.testing.assert_frame_equal(pd.DataFrame(found), WIDE.drop(columns="time"), check_like=True)


SHAPES = {
    "by series": LONG,
    "by time": BY_TIME,
    "in any order within a scan": LONG.sample(frac=1, random_state=0).sort_values("time", kind="stable"),
    "in batches": LONG.sort_values("time", key=lambda time: time // 2, kind="stable"),
    "each stamped on its own": BY_TIME.assign(time=BY_TIME.time + np.arange(len(LONG)) % 3 * 0.003),
    "with other words": BY_TIME.set_axis(["Zeit", "Messstelle", "Betrag"], axis=1),
    "dated, with other words": dated(LONG).set_axis(["Zeit", "Messstelle", "Betrag"], axis=1),
    "a historian's": dated(BY_TIME)
    .set_axis(["Timestamp", "TagName", "Value"], axis=1)
    .assign(Quality="Good", Unit="V"),
    "InfluxDB's": dated(LONG)
    .set_axis(["_time", "_field", "_value"], axis=1)
    .assign(table=np.arange(3).repeat(600), _measurement="rig"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_long_table_reads_as_the_wide_one(tmp_path, shape):
    corpus = ingest_frame(tmp_path, SHAPES[shape], sensors=["p1*", "x*"])
    assert_wide(
        corpus.__class__(
            **vars(corpus)
            | {
                role: tuple(n.removesuffix(".Betrag") for n in getattr(corpus, role))
                for role in ("sensors", "commands")
            }
        )
    )


@pytest.mark.parametrize("frame", [LONG, BY_TIME.assign(quality=192)], ids=["by series", "by time"])
def test_a_large_one_is_split_block_by_block(tmp_path, monkeypatch, frame):
    monkeypatch.setattr(text, "BLOCK_BYTES", 5000)
    monkeypatch.setattr(rows, "_COMPACTED_BYTES", 0)
    assert_wide(ingest_frame(tmp_path, frame))


def test_one_with_no_time_or_in_another_format(tmp_path):
    BY_TIME.drop(columns="time").to_parquet(tmp_path / "log")
    assert_wide(ingest(tmp_path, rate_hz=50))


@pytest.mark.parametrize(
    "frame", [MARKERS, MARKERS.sort_values("time", kind="stable")], ids=["in blocks", "in turn"]
)
def test_numbered_markers(tmp_path, frame):
    corpus = ingest_frame(tmp_path, frame, sensors=["*"], commands=[])
    assert corpus.sensors == ("marker1.x", "marker1.y", "marker2.x", "marker2.y")
    np.testing.assert_array_equal(
        corpus.episodes[0].sensors.T, [WIDE.x + 10, WIDE.p1 - 1, WIDE.x + 20, WIDE.p1 - 2]
    )


def test_a_signal_may_be_called_error(tmp_path):
    corpus = ingest_frame(tmp_path, BY_TIME.replace({"name": {"x": "error"}}), sensors=["error"])
    np.testing.assert_array_equal(corpus.episodes[0].sensors[:, 0], WIDE.x)


def test_each_channel_may_have_a_time_column_of_its_own(tmp_path):
    frame = pd.concat([WIDE[["time", "p1"]], WIDE[["time", "x"]][::2].reset_index(drop=True)], axis=1)
    (episode,) = ingest_frame(tmp_path, frame, commands=[]).episodes
    np.testing.assert_array_equal(episode.sensors.T, [WIDE.p1, WIDE.x.mask(WIDE.index % 2 == 1)])


@pytest.mark.parametrize("shape", [dated, lambda frame: frame])
def test_two_sensors_files_in_an_archive_are_not_two_trials(tmp_path, shape):
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        for title, name in (("accelerometer", "p1"), ("gyroscope", "x")):
            archive.writestr(
                f"{title}.csv",
                shape(WIDE[["time", name]].set_axis(["time", "z"], axis=1)).to_csv(index=False),
            )
    corpus = ingest(tmp_path, sensors=["*"], commands=[])
    assert (corpus.sensors, len(corpus.episodes)) == (("accelerometer:z", "gyroscope:z"), 1)


def test_two_keys(tmp_path):
    frame = pd.concat([LONG.assign(device="left"), LONG.assign(device="right", value=LONG.value + 7)])
    corpus = ingest_frame(tmp_path, dated(frame), sensors=["x.*"], commands=[])
    assert corpus.sensors == ("x.left", "x.right")
    np.testing.assert_array_equal(corpus.episodes[0].sensors.T, [WIDE.x, WIDE.x + 7])


def test_a_bad_quality_is_missing_in_its_signal_alone(tmp_path):
    bad = (BY_TIME.name == "x") & (BY_TIME.time == 1)
    (episode,) = ingest_frame(tmp_path, BY_TIME.assign(quality=np.where(bad, 0, 192))).episodes
    assert np.argwhere(np.isnan(episode.sensors)).tolist() == [[50, 1]]


def test_blocks_that_may_be_trials_or_signals_are_refused_until_that_is_said(tmp_path):
    save(tmp_path, log=MARKERS.rename(columns={"marker": "id"}))
    with pytest.raises(InputError, match=r"--series id.*--episode id"):
        ingest(tmp_path, sensors=["*x"], commands=[])
    assert ingest(tmp_path, sensors=["*x"], commands=[], series="id").sensors == ("id1.x", "id2.x")
    assert len(ingest(tmp_path, sensors=["*x"], commands=[], episode="id").episodes) == 2


@pytest.mark.parametrize(
    ("labels", "episodes"),
    [
        ({"stage": np.array(["inflate", "hold", "vent"])[np.arange(600) // 20 % 3]}, 1),
        ({"action": np.random.default_rng(0).choice(list("abcdefghijklmnop"), 600)}, 1),
        ({"valve": np.where(WIDE.u1 > 0.5, "open", "shut")}, 1),
        ({"id": np.arange(600) % 4}, 1),
        ({"slot_in_cycle": np.arange(600) % 20, "x": np.sin(np.arange(600) * np.pi / 10)}, 1),
        ({"object": np.array(["cup", "ball"]).repeat(300), "time": np.arange(600) % 300 / 50}, 2),
        ({"channel": np.arange(600) // 200}, 1),
        (
            {
                "direction": np.array(["up", "down"])[np.arange(600) // 20 % 2],
                "time": np.arange(600) % 20 / 50,
            },
            30,
        ),
        ({"name": np.array(["first", "second"]).repeat(300), "time": np.arange(600) % 300 / 50}, 2),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_label_is_no_key(tmp_path, labels, episodes):
    corpus = ingest_frame(tmp_path, WIDE.assign(**labels))
    assert (corpus.sensors, len(corpus.episodes), corpus.ticks) == (("p1", "x"), episodes, 600)


def test_devices_that_are_polled_in_turn_are_told_apart_by_their_address(tmp_path):
    polled = [
        pd.DataFrame({"time": WIDE.time + late, "addr": address, "p": WIDE[name]})
        for late, address, name in ((0, "0x68", "p1"), (0.01, "0x69", "x"))
    ]
    save(tmp_path, log=pd.concat(polled).sort_values("time"))
    corpus = ingest(tmp_path, sensors=["*p"], commands=[])
    assert (corpus.rate_hz, len(corpus.sensors)) == (50, 2)
    np.testing.assert_allclose(corpus.episodes[0].sensors[:, 0], WIDE.p1)


def test_a_file_for_each_tag(tmp_path):
    save(tmp_path, **dict(list(LONG.groupby("name"))))
    assert_wide(ingest(tmp_path))
    with pytest.raises(InputError, match="holds the signal u1, and another log holds p1"):
        ingest(tmp_path, sensors=["value"], commands=[])


@pytest.mark.parametrize("block", [300, 1 << 20])
@pytest.mark.parametrize("prefix", ["", "# "])
def test_a_later_header_is_followed(tmp_path, monkeypatch, block, prefix):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    parts = (
        WIDE[:300],
        WIDE[300:400].iloc[:, ::-1],
        WIDE[400:].assign(extra=1.0)[["time", "extra", "x", "u1", "p1"]],
    )
    (tmp_path / "log.csv").write_text("".join(prefix + each.to_csv(index=False) for each in parts))
    assert_wide(ingest(tmp_path))


def test_a_growing_log_is_followed_past_a_later_header(tmp_path):
    frame, path = rig(120)[["time", "p1", "x"]], tmp_path / "log.csv"
    tail, read = LogTail(path, lambda piece: read_episodes(piece, ["p1", "x"], [], 50)), []
    for start in range(0, 6000, 1500):
        with path.open("a") as log:
            frame[start : start + 1500].iloc[:, :: -1 if start else 1].to_csv(
                log, index=False, header=start < 2000
            )
        read += [episode.sensors for _, episode in tail.news()]
    np.testing.assert_array_equal(np.vstack(read), frame[["p1", "x"]])
