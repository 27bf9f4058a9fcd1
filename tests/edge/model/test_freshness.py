import numpy as np
import pytest

from softgate.edge.model.freshness import fresh_readings

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([1, 1, 2, 2, 1], [1, 0, 1, 0, 1]),
        ([1, NAN, 1, 2, INF], [1, 0, 0, 1, 0]),
        ([1, -9, 1, 2, -9], [1, 0, 0, 1, 0]),
        ([0, 0, 3, 0, 0], [0, 0, 1, 1, 0]),
        ([NAN, 0, -9, 0, 4], [0, 0, 0, 0, 1]),
    ],
    ids=["held", "missing", "sentinel", "placeholder", "placeholder after a sentinel"],
)
def test_one_channel(column, expected):
    assert fresh_readings(np.array(column, float)[:, None], [(-9,)])[:, 0].tolist() == expected


def test_a_zero_beside_a_reading_is_a_reading():
    assert fresh_readings(np.array([[0.0, 0.0], [0.0, 5.0]]), [(), ()]).tolist() == [[0, 0], [1, 1]]


def test_a_sentinel_belongs_to_its_channel_and_survives_float32():
    row = np.full((1, 2), -999.9, np.float32)
    assert fresh_readings(row, [(-999.9,), ()]).tolist() == [[False, True]]
