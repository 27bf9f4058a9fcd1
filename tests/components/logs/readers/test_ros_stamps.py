"""Which time each message of a bag counts from."""

import numpy as np
import pytest

from softgate.components.logs.readers.ros_stamps import Arrivals, choose_stamps
from tests.components.logs.rigs import ingest
from tests.components.logs.writers import EPOCH_NS, Bag

T = np.arange(1500) / 100


def topic(arrived, stamped=None):
    """From seconds. A stamp of NaN was never set."""
    times = np.array([arrived, np.full(len(arrived), np.nan) if stamped is None else stamped], float)
    return Arrivals(
        "/t", *np.where(np.isnan(times), 0, EPOCH_NS + (np.nan_to_num(times) * 1e9).astype(np.int64))
    )


def placed(*topics):
    """Each one's times, from the first topic's first."""
    stamps, _ = choose_stamps(topics)
    return [each.origin_s - stamps[0].origin_s + each.seconds for each in stamps]


@pytest.mark.parametrize("own_clock", [0, -300])
@pytest.mark.parametrize(
    ("arrived", "stamped"),
    [
        ([0], [-0.7]),
        ([0, 4], [-12, 4]),
        ([0, 4], [-0.8, 4]),
        ([0, 0.001, 0.002, 4], [-50, -40, -30, 4]),
        ([0, 4, 5, 9], [-12, 4, 4, 9]),
        ([0, 4, 8, 9], [0, 2, 8, 9]),
    ],
)
def test_an_old_stamp_counts_from_its_arrival_and_moves_no_other(arrived, stamped, own_clock):
    commands = topic(arrived, np.add(stamped, own_clock))
    np.testing.assert_allclose(placed(topic(T, T), commands)[1], arrived, atol=1e-5)
    np.testing.assert_allclose(placed(topic(T), commands)[1], arrived, atol=1e-5)


def test_a_command_after_a_latched_one_keeps_its_tick(tmp_path):
    bag, epoch = Bag(), EPOCH_NS / 1e9
    for k in range(500):
        bag.add_pressure("/p", k / 100, epoch + k / 100, k)
    bag.add_pressure("/u", 0, epoch - 12, 1)
    bag.add_pressure("/u", 4, epoch + 4, 2)
    bag.save_mcap(tmp_path / "bag")
    (episode,) = ingest(tmp_path, sensors=["/p/fluid*"], commands=["/u/fluid*"]).episodes
    assert np.flatnonzero(~np.isnan(episode.commands)).tolist() == [0, 400]


@pytest.mark.parametrize("first", [-60, np.nan])
@pytest.mark.parametrize("pace", [1, 0.5, 3])
def test_a_sensors_first_stamp_does_not_spoil_simulated_time(first, pace):
    stamped = np.r_[first, T[1:]] - 1e6
    sensor, commands = placed(topic(T / pace, stamped), topic(np.array([2, 4]) / pace))
    np.testing.assert_allclose(commands - sensor[1], [1.99, 3.99], atol=1e-5)
    assert 0 <= sensor[1] - sensor[0] < 0.03


@pytest.mark.parametrize(("start", "stop"), [(0, 0.6), (5, 7), (14.2, 15)])
def test_messages_that_were_held_up_keep_their_stamps(start, stop):
    arrived = np.where((start <= T) & (stop > T), stop, T) + 1e-5 * T
    np.testing.assert_allclose(placed(topic(arrived, T))[0], T, atol=1e-5)


@pytest.mark.parametrize(("late", "shift"), [(0.06, 0), (0.4, 0.4), (-0.4, -0.4)])
def test_a_lateness_that_transport_cannot_explain_is_another_clock(late, shift):
    np.testing.assert_allclose(
        placed(topic(T, T), topic(T[::3] + late, T[::3]))[1], T[::3] + shift, atol=1e-5
    )


def test_a_clock_that_is_set_during_the_recording_gives_way_to_arrival():
    other = topic(T[::3], T[::3] + 40 * (T[::3] > 6))
    np.testing.assert_allclose(placed(topic(T, T), other)[1], T[::3], atol=1e-5)
    assert "drift or jump" in choose_stamps([topic(T, T), other])[1][0]


def test_bursts_without_stamps_are_pointed_out():
    assert "arrived in bursts" in choose_stamps([topic(np.floor(T * 20) / 20 + 1e-3 * T)])[1][0]
