"""Bags that the recorder split into several files."""

from itertools import pairwise

import numpy as np
import pytest
import zstandard

from softgate.components.logs.readers.bag_parts import group_parts, read_parts
from softgate.components.logs.readers.files import LogFile
from softgate.edge.errors import InputError
from tests.components.logs.writers import EPOCH_NS, Bag, seconds_of, tables_in, values_in


def recording(ros1=False, seconds=6, clock=EPOCH_NS / 1e9):
    bag = Bag(ros1)
    for k in range(20 * seconds):
        bag.add_pressure("/p", k / 20, clock + k / 20, k)
        bag.add_value("/other", k / 20, k)
    bag.add_value("/u", 0, 1)
    bag.add_value("/u", 4.5, 2)
    return bag


def split(bag, folder, name, cuts):
    return [bag.between(*ends).save_file(folder / name.format(k)) for k, ends in enumerate(pairwise(cuts))]


def files(paths, *patterns):
    return [LogFile(path.name, path, patterns=patterns) for path in paths]


@pytest.mark.parametrize(
    "name",
    ["run_{}.mcap", "run_{}.db3", "run_2025-03-04-10-59-3{0}_{0}.bag", "{0}_run_2026_03_04-10_59_3{0}.mcap"],
)
def test_parts_read_as_the_whole_bag_does(tmp_path, name):
    bag = recording(name.endswith("bag"))
    paths = split(bag, tmp_path, name, [0, 2, 4, 4, 6])
    assert group_parts(paths[::-1]) == [tuple(paths)]
    _, contents, starts = read_parts(files(paths, "/p/*", "/u/data"))
    whole, _ = tables_in(bag.save_file(tmp_path / f"whole{paths[0].suffix}"), "/p/*", "/u/data")
    assert values_in({each.title: each for each in contents.tables}) == values_in(whole)
    assert [seconds_of(each).tolist() for each in contents.tables] == [
        seconds_of(t).tolist() for t in whole.values()
    ]
    assert (list(whole), values_in(whole)["/u/data"]) == (["/p", "/u"], [1, 2])
    np.testing.assert_allclose(np.subtract(starts, EPOCH_NS / 1e9), [0, 2, 4, 4], atol=1e-5)


def test_parts_start_on_the_clock_of_the_stamps(tmp_path):
    paths = split(recording(clock=5), tmp_path, "sim_{}.mcap", [0, 2, 6, 6])
    np.testing.assert_allclose(read_parts(files(paths))[2], [5, 7, 10.95], atol=1e-5)


def test_part_ten_follows_part_nine_though_they_are_compressed(tmp_path):
    paths = []
    for path in split(recording(), tmp_path, "run_{}.mcap", np.arange(13) / 2):
        paths.append(path.with_suffix(".mcap.zstd"))
        paths[-1].write_bytes(zstandard.compress(path.read_bytes()))
    assert group_parts(sorted(paths)) == [tuple(paths)]
    assert read_parts(files(paths, "/p/*"))[1].tables[0].numbers("/p/fluid_pressure").tolist() == [
        *range(120)
    ]


def test_a_last_part_that_lost_its_tail_belongs_to_the_bag(tmp_path):
    first, last = split(recording(), tmp_path, "run_{}.mcap", [0, 3, 6])
    last.write_bytes(last.read_bytes()[:-200])
    assert group_parts([first, last]) == [(first, last)]
    assert "run_1.mcap: the file was not closed" in read_parts(files([first, last]))[1].notes[0]


@pytest.mark.parametrize("second", [(4, 6), (0, 2)], ids=["after a pause", "at the same simulated time"])
@pytest.mark.parametrize("suffix", ["bag", "mcap"])
def test_numbered_trials_stay_apart(tmp_path, suffix, second):
    bag = recording(suffix == "bag")
    paths = [
        bag.between(*ends).save_file(tmp_path / f"trial_{k}.{suffix}")
        for k, ends in enumerate([(0, 2), second])
    ]
    assert group_parts(paths) == [(path,) for path in paths]


def test_files_that_are_damaged_or_no_bags_stand_alone(tmp_path):
    paths = split(recording(ros1=True), tmp_path, "run_{}.bag", [0, 2, 4, 6])
    paths[1].write_bytes(paths[1].read_bytes()[:5000])
    for name in ("a_0.db3", "a_1.db3", "log_0.csv", "log_1.csv"):
        paths.append(tmp_path / name)
        paths[-1].write_text("t,p\n0,1\n")
    paths += [tmp_path / "gone_0.mcap", tmp_path / "gone_1.mcap"]
    assert group_parts(paths) == [(path,) for path in sorted(paths)]


def test_parts_without_channels_are_refused_together(tmp_path):
    with pytest.raises(InputError, match=r"run_0.mcap \+ run_1.mcap has no numeric channels .*no messages"):
        read_parts(files(split(Bag(), tmp_path, "run_{}.mcap", [0, 1, 2])))
