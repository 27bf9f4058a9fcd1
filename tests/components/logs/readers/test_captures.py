"""Teleplot, and labelled values whose labels recur or have units."""

import pytest

from tests.components.logs.readers.reading import K, P, U, assert_reads, written
from tests.components.logs.rigs import ingest


def capture(folder, sample):
    lines = [sample.format(p=P[k], u=U[k], ms=1000 + 10 * k, late=1001 + 10 * k) for k in K]
    return written(folder, ["Booting v2", *lines], "\r\n")


@pytest.mark.parametrize(
    ("sample", "names", "unit"),
    [
        (">p:{p}§kPa\n>u:{u}", "p|u", "kPa"),
        (">p,chart:{p}§kPa|np\nloop took 3 ms\n[I] ok\n>state:on|t\n>u:{u}|g", "p|u", "kPa"),
        (">p:{p}>u:{u}", "p|u", None),
        (">tip:{p}:{u}|xy", "tip.x|tip.y", None),
        ("p (kPa): {p}, u: {u}", "p (kPa)|u", "kPa"),
        ("p={p} [kPa] u={u}", "p|u", "kPa"),
        ("a: {p} m/s^2 w: {u} rad/s", "a|w", "m/s^2"),
        ("\x1b[32mp:{p}\x1b[0m u:{u}", "p|u", None),
        ("p:{p},p:{u}", "p|p #2", None),
        ("Left: p={p}  Right: p={u}", "Left p|Right p", None),
        ("Accel:\nX: {p}\nGyro:\nX: {u}", "Accel X|Gyro X", None),
        ("Accel X: {p}, Y: {u}\nGyro X: {p}, Y: {u}", "Accel X|Accel Y|Gyro X|Gyro Y", None),
    ],
)
def test_each_labelled_value_has_its_own_column(tmp_path, sample, names, unit):
    columns = dict(zip(names.split("|"), (P, U, P, U), strict=False))
    (table,) = assert_reads(capture(tmp_path, sample), columns).tables
    assert table.units.get(table.names[0]) == unit


def test_the_phases_of_a_test_do_not_divide_a_channel(tmp_path):
    lines = [f"{['Inflating', 'Deflating'][k // 10 % 2]}\n" * int(k % 10 == 0) + f"p: {P[k]}" for k in K]
    assert_reads(written(tmp_path, lines), {"p": P})


@pytest.mark.parametrize(
    "sample",
    [">u:{ms}:{u}\n>p:{ms}:{p}§kPa|g", ">u:{u}\nok\n>p:{ms}:{p}", "10:00:00.000 > >u:{ms}:{u}>p:{ms}:{p}"],
)
def test_teleplots_stamps_are_milliseconds(tmp_path, sample):
    assert_reads(capture(tmp_path, sample), {"timestamp (ms)": 1000 + 10 * K, "u": U, "p": P})
    assert ingest(tmp_path, sensors=["p"]).rate_hz == 100


def test_teleplots_variables_may_have_their_own_stamps_and_come_in_batches(tmp_path):
    batches = [
        ">p:" + ";".join(f"{10 * k}:{P[k]}" for k in K[at : at + 3]) + f"\n>u:{10 * at}:{U[at]}"
        for at in K[::3]
    ]
    slow = {"timestamp (ms)": 10 * K[::3], "u": U[::3]}
    assert_reads(written(tmp_path, batches), {"timestamp (ms)": 10 * K, "p": P}, slow)
