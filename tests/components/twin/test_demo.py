import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from softgate.components.twin import demo
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS, demo_episode, write_demo_logs
from softgate.components.twin.robot import NOMINAL
from softgate.components.twin.simulator import Simulator, Wear
from softgate.edge.errors import InputError


def read(path, names):
    return np.column_stack(pq.read_table(path, columns=list(names)).columns)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return write_demo_logs(tmp_path_factory.mktemp("logs"))


def test_the_default_is_ten_small_distinct_labelled_runs_of_two_minutes(logs):
    assert [path.name for path in logs] == [f"simulated_{run:03d}.parquet" for run in range(10)]
    assert sum(path.stat().st_size for path in logs) <= 4_500_000
    assert len({read(path, COMMANDS).tobytes() for path in logs}) == 10
    for path in logs:
        table = pq.read_table(path)
        assert table.column_names == ["time", *COMMANDS, *SENSORS]
        assert table.schema.metadata[b"simulated"] == b"true"
        assert_array_equal(table["time"], np.arange(24_000) / RATE_HZ)


def test_dropouts_are_routine_and_short(logs):
    missing = np.isnan(np.vstack([read(path, SENSORS) for path in logs]))
    assert 0.0005 < missing[:, 4:].mean() < 0.005
    assert not np.lib.stride_tricks.sliding_window_view(missing, 60, axis=0).all(axis=-1).any()


def test_the_twin_follows_the_logs_closely_but_not_to_within_their_noise(logs):
    twin = Simulator(NOMINAL, [0]).run(read(logs[0], COMMANDS)).truth[0]
    error = np.sqrt(np.nanmean((read(logs[0], SENSORS) - twin) ** 2, axis=0))
    assert 0.4 < error[0] < 4.0
    assert 0.001 < error[SENSORS.index("x4")] < 0.02


def test_the_bytes_depend_on_the_seed_alone(tmp_path):
    for name, seed in (("first", 1), ("again", 1), ("other", 2)):
        write_demo_logs(tmp_path / name, hours=0.005, seed=seed)
    assert contents(tmp_path / "first") == contents(tmp_path / "again") != contents(tmp_path / "other")


def test_an_odd_total_is_shared_evenly_and_a_rewrite_leaves_no_old_runs(tmp_path):
    paths = write_demo_logs(tmp_path / "logs", hours=24_001 / RATE_HZ / 3600)
    assert [pq.read_metadata(path).num_rows for path in paths] == [12_001, 12_000]
    assert write_demo_logs(tmp_path / "logs", hours=0.001) == list((tmp_path / "logs").iterdir())


def test_a_failed_write_leaves_the_old_logs(tmp_path, monkeypatch):
    write_demo_logs(tmp_path / "logs", hours=0.001)
    before, write_table = contents(tmp_path / "logs"), pq.write_table

    def fill_the_disk(table, path, **options):
        if path.name == "simulated_001.parquet":
            raise OSError("No space left on device")
        write_table(table, path, **options)

    monkeypatch.setattr(demo.pq, "write_table", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        write_demo_logs(tmp_path / "logs", hours=0.04)
    assert contents(tmp_path / "logs") == before
    assert [path.name for path in tmp_path.iterdir()] == ["logs"]


def test_other_files_are_never_replaced(tmp_path):
    (tmp_path / "mine.csv").write_text("kept")
    with pytest.raises(InputError, match=r"holds mine\.csv"):
        write_demo_logs(tmp_path)
    with pytest.raises(InputError, match="is a file"):
        write_demo_logs(tmp_path / "mine.csv")
    assert contents(tmp_path) == {"mine.csv": b"kept"}


@pytest.mark.parametrize("hours", [0, -1, np.nan, np.inf, 1e-9])
def test_a_bad_duration_is_named(tmp_path, hours):
    with pytest.raises(InputError, match="hours"):
        write_demo_logs(tmp_path, hours)


def test_a_fresh_episode_is_not_one_of_the_logs(logs):
    episode = demo_episode(0, 10.0)
    assert (episode.sensors.shape, episode.commands.shape) == ((2000, 12), (2000, 4))
    assert not any(np.array_equal(read(path, COMMANDS)[:2000], episode.commands) for path in logs)


def test_a_worn_episode_matches_its_healthy_pair_until_the_onset():
    healthy = demo_episode(5, 40.0)
    worn = demo_episode(5, 40.0, lambda time: Wear(leak=(time >= 20) * [0, 0.5, 0, 0]))
    assert_array_equal(worn.commands, healthy.commands)
    assert_array_equal(worn.sensors[:4001], healthy.sensors[:4001])
    lost = (healthy.sensors - worn.sensors)[4001:, :4].mean(axis=0)
    assert lost[1] > 5
    assert np.abs(lost[[0, 2, 3]]).max() < 0.5
