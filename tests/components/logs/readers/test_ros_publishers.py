"""Topics that several nodes publish on, and messages whose arrays change."""

import numpy as np
import pytest

from softgate.components.logs.ingest.inspect import inspect_log
from softgate.edge.errors import InputError
from tests.components.logs.rigs import ingest
from tests.components.logs.writers import AWKWARD, EPOCH_NS, Bag, seconds_of, tables_in, values_in

EPOCH_S = EPOCH_NS / 1e9
K = np.arange(100)
WAVE = np.sin(K / 20)


def test_joint_states_on_two_clocks_are_two_streams():
    found = inspect_log([AWKWARD / "joint_states_two_clocks.mcap"])
    assert [(s.rows, s.rate_hz, s.episodes) for s in found.streams] == [(200, 100, 1), (100, 50, 1)]
    corpus = ingest(
        AWKWARD / "joint_states_two_clocks.mcap", sensors=["/joint_states/position/*"], commands=[]
    )
    assert (corpus.rate_hz, [len(each) for each in corpus.episodes]) == (100, [200])
    tables, _ = tables_in(AWKWARD / "joint_states_two_clocks.mcap")
    arm, grip = tables.values()
    assert (arm.numbers("/joint_states/position/a")[1], grip.names) == (
        102.24,
        ("/joint_states/position/grip",),
    )
    assert grip.stamps.origin_s - arm.stamps.origin_s == pytest.approx(0.003, abs=1e-6)


@pytest.mark.parametrize(
    ("suffix", "behind"), [("bag", 0.1), ("db3", 0.4), ("mcap", -0.2), ("mcap", 30.0), ("mcap", EPOCH_S - 5)]
)
def test_each_joint_set_counts_from_when_it_was_known(tmp_path, suffix, behind):
    bag = Bag(suffix == "bag")
    for k in K:
        bag.add_joints(k / 100, EPOCH_S + k / 100, a=k, b=-k)
        if k % 2 == 0:
            bag.add_joints(k / 100 + 0.003, EPOCH_S - behind + k / 100 + 0.003, grip=k)
    arm, grip = tables_in(bag.save_file(tmp_path / f"log.{suffix}"))[0].values()
    assert grip.numbers("/joint_states/position/grip").tolist() == K[::2].tolist()
    np.testing.assert_allclose(seconds_of(arm), K / 100, atol=1e-5)
    np.testing.assert_allclose(seconds_of(grip), K[::2] / 100 + 0.003, atol=1e-5)


def test_joint_sets_on_one_clock_stay_one_table(tmp_path):
    bag = Bag()
    for k in K:
        bag.add_joints(k / 100, EPOCH_S + k / 100, **{"ab"[k % 2]: k})
    (table,) = tables_in(bag.save_mcap(tmp_path / "bag"))[0].values()
    assert table.title == "/joint_states"
    np.testing.assert_equal(table.numbers("/joint_states/position/b"), np.where(K % 2, K, np.nan))


def two_sensors(bag, first, second, behind=0.0, every=1):
    for k in K:
        bag.add_pressure("/p", k / 100, EPOCH_S + k / 100, WAVE[k], **first)
        if k % every == 0:
            bag.add_pressure("/p", k / 100 + 0.003, EPOCH_S + k / 100 + 0.003 - behind, 9 + WAVE[k], **second)
    return bag


@pytest.mark.parametrize(
    ("suffix", "first", "second", "behind", "names"),
    [
        ("mcap", {"frame": "left"}, {"frame": "right"}, 0, ("left", "right")),
        ("bag", {"node": "/a"}, {"node": "/b"}, 0, ("a", "b")),
        ("mcap", {"node": "/a"}, {"node": "/b"}, 0, ("a", "b")),
        ("mcap", {}, {}, 0.4, ("publisher_1", "publisher_2")),
    ],
)
def test_the_same_fields_from_two_publishers_get_names_of_their_own(
    tmp_path, suffix, first, second, behind, names
):
    bag = two_sensors(Bag(suffix == "bag"), first, second, behind)
    values = values_in(tables_in(bag.save_file(tmp_path / f"log.{suffix}"))[0])
    assert [values[f"/p/{name}/fluid_pressure"] for name in names] == [WAVE.tolist(), (9 + WAVE).tolist()]


@pytest.mark.parametrize("every", [1, 2, 7])
def test_two_signals_that_nothing_tells_apart_are_not_merged(tmp_path, every):
    bag = two_sensors(Bag(), {}, {}, every=every)
    bag.add_value("/u", 0, 1)
    tables, notes = tables_in(path := bag.save_mcap(tmp_path / "bag"))
    assert list(tables) == ["/u"]
    assert "/p is left out, since it jumps to and fro between two signals" in notes
    with pytest.raises(InputError, match=r"bag: /p jumps to and fro.*topic of its own"):
        tables_in(path, "/p/fluid_pressure", "/u/data")


def test_three_signals_in_rotation_are_not_merged(tmp_path):
    bag = Bag()
    for k in K:
        bag.add_value("/p", k / 300, 9 * (k % 3) + WAVE[k])
    with pytest.raises(InputError, match="/p is left out, since it jumps to and fro"):
        tables_in(bag.save_mcap(tmp_path / "bag"))


def test_a_node_that_only_repeats_another_leaves_the_names_alone(tmp_path):
    bag = Bag(ros1=True)
    for k in K:
        for node in (0, 1):
            bag.add_pressure("/p", k / 100 + node / 1000, EPOCH_S + k / 100, k, node=f"/relay_{node}")
    tables, notes = tables_in(bag.save(tmp_path / "log.bag"))
    assert values_in(tables)["/p/fluid_pressure"] == np.repeat(K, 2).tolist()
    assert "several nodes" in notes


def test_a_command_that_alternates_slowly_is_read_and_pointed_out(tmp_path):
    bag, levels = Bag(), (K % 2) * (50 + K / 10)
    for k in K:
        bag.add_value("/u", k, levels[k])
    tables, notes = tables_in(bag.save_mcap(tmp_path / "bag"))
    assert values_in(tables) == {"/u/data": levels.tolist()}
    assert "/u jumps to and fro between two levels" in notes


def test_rough_single_signals_are_not_taken_for_two(tmp_path):
    random, bag = np.random.default_rng(0), Bag()
    signals = {
        "/noise": random.normal(size=100),
        "/square": 255.0 * (K % 2),
        "/counts": np.diff(np.floor(np.arange(101) * 0.5 + np.arange(101) ** 2 / 90)),
        "/pulses": (K % 2) * random.uniform(20, 90, 100),
        "/glitches": WAVE + 50 * (K % 8 == 0),
    }
    for topic, values in signals.items():
        for k in K:
            bag.add_value(topic, k / 100, values[k])
    read = values_in(tables_in(bag.save_mcap(tmp_path / "bag"))[0])
    assert read == {f"{topic}/data": values.tolist() for topic, values in signals.items()}


def test_a_node_that_takes_over_goes_on_with_the_stream(tmp_path):
    bag = Bag(ros1=True)
    for k in K:
        bag.add_pressure("/p", k / 100, EPOCH_S + k / 100, k, node=f"/driver_{k // 25 % 2}")
    tables, notes = tables_in(bag.save(tmp_path / "log.bag"))
    assert values_in(tables)["/p/fluid_pressure"] == K.tolist()
    assert "/p has several nodes in turn, and is read as one stream: driver_0, driver_1" in notes


@pytest.mark.parametrize("shuffled", [False, True])
def test_markers_go_by_their_ids_once_they_change_places(tmp_path, shuffled):
    bag = Bag()
    bag.define("lab/Marker", "int32 id\nfloat64 x")
    bag.define("lab/Markers", "lab/Marker[] markers")
    for k in range(4):
        markers = [bag.make("lab/Marker", id=7, x=float(k)), bag.make("lab/Marker", id=9, x=k + 10.0)]
        bag.add("/m", k, bag.make("lab/Markers", markers=markers[:: -1 if shuffled and k % 2 else 1]))
    values = values_in(tables_in(bag.save_mcap(tmp_path / "bag"))[0])
    names = ("/m/markers/7/x", "/m/markers/9/x") if shuffled else ("/m/markers[0]/x", "/m/markers[1]/x")
    assert [values[name] for name in names] == [[0, 1, 2, 3], [10, 11, 12, 13]]


def test_a_trajectorys_joints_keep_their_names_when_their_order_changes(tmp_path):
    bag, none = Bag(), dict.fromkeys(("velocities", "accelerations", "effort"), np.array([]))
    soon = bag.make("builtin_interfaces/Duration", sec=1, nanosec=0)
    for k, goal in enumerate([{"a": 1.0, "b": 2.0}, {"b": 4.0, "a": 3.0}]):
        positions = np.array([*goal.values()])
        point = bag.make(
            "trajectory_msgs/JointTrajectoryPoint", positions=positions, time_from_start=soon, **none
        )
        fields = {"header": bag.header(0), "joint_names": [*goal], "points": [point]}
        bag.add("/goal", k, bag.make("trajectory_msgs/JointTrajectory", **fields))
    assert values_in(tables_in(bag.save_mcap(tmp_path / "bag"))[0])["/goal/points[0]/positions/a"] == [1, 3]


def add_array(bag, topic, seconds, values):
    layout = bag.make("std_msgs/MultiArrayLayout", dim=[], data_offset=0)
    bag.add(
        topic, seconds, bag.make("std_msgs/Float64MultiArray", layout=layout, data=np.array(values, float))
    )


def test_an_array_that_is_sometimes_short_is_counted(tmp_path):
    bag = Bag()
    for k in K:
        add_array(bag, "/a", k / 100, [WAVE[k], 5][: 1 + (k % 3 > 0)])
    tables, notes = tables_in(bag.save_mcap(tmp_path / "bag"))
    assert values_in(tables)["/a/data[0]"] == WAVE.tolist()
    assert "lack some of its values, which count as missing: 34" in notes


def test_arrays_of_two_lengths_and_two_signals_are_two_publishers(tmp_path):
    bag = Bag()
    for k in K:
        add_array(bag, "/a", k / 100, [WAVE[k]])
        add_array(bag, "/a", k / 100 + 0.004, [9 + WAVE[k], k])
    assert values_in(tables_in(bag.save_mcap(tmp_path / "bag"))[0]) == {
        "/a/publisher_1/data[0]": WAVE.tolist(),
        "/a/publisher_2/data[0]": (9 + WAVE).tolist(),
        "/a/data[1]": K.tolist(),
    }


def test_a_skin_of_320_cells_is_read():
    (table,) = tables_in(AWKWARD / "multiarray_320.mcap")[0].values()
    assert (len(table.names), len(table), table.numbers("/skin/data[2]")[1]) == (320, 25, 3)


def test_scans_and_longer_arrays_are_named_with_their_limit(tmp_path):
    bag = Bag()
    bag.define("lab/Scan", "float32[] ranges")
    bag.add("/scan", 0, bag.make("lab/Scan", ranges=np.ones(360, np.float32)))
    add_array(bag, "/sound", 0, np.ones(5000))
    bag.add_value("/u", 0, 1)
    tables, notes = tables_in(bag.save_mcap(tmp_path / "bag"))
    assert list(tables) == ["/u"]
    assert "limit of 256 items are left out: /scan/ranges" in notes
    assert "limit of 4,096 items are left out: /sound/data" in notes


def test_a_type_that_the_bag_does_not_define_is_named_with_the_remedy():
    with pytest.raises(
        InputError, match=r"/chamber has the type lab/msg/Chamber.*ros2 bag convert.*installed\.$"
    ):
        tables_in(AWKWARD / "custom_type.db3", "/chamber/p")
