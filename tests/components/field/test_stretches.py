import pytest

from softgate.components.field.stretches import clear_stretches
from softgate.edge.errors import InputError
from softgate.edge.recorder.folder import SIGNATURE
from softgate.edge.recorder.ring import LEADING


def field_log(folder, serial, alarm=(), fallback=()):
    """100 s at 10 Hz."""
    lines = [f"{SIGNATURE}1, gate 0", ",".join([*LEADING, "x"])]
    for tick in range(1000):
        mode = "fallback,surprise" if tick in fallback else "trust,ok"
        lines.append(f"{tick / 10},0,{mode},1,1,{int(tick in alarm)},0,{tick}")
    (path := folder / f"{serial:08}_2026-01-01T000000Z.csv").write_text("\n".join(lines) + "\n")
    return path


def rows_of(logs, wanted, clear_s):
    def span(stretch):
        lines = stretch.content.splitlines()
        return tuple(int(line.rpartition(b",")[2]) for line in (lines[2], lines[-1]))

    return {
        int(log.name[:8]): list(map(span, found)) for log, found in clear_stretches(logs, wanted, clear_s)
    }


def test_stretches_keep_clear_of_alarms_in_other_logs_and_of_distrust(tmp_path):
    marks = {1: {"fallback": range(200, 250)}, 3: {"alarm": range(100, 900)}}
    logs = [field_log(tmp_path, serial, **marks.get(serial, {})) for serial in range(1, 6)]
    assert rows_of(logs, logs, 30.05) == {1: [(0, 199), (300, 999)], 2: [(0, 799)], 3: [], 4: [(200, 999)]}


def test_a_log_waits_for_what_follows_and_a_missing_one_counts_as_an_alarm(tmp_path):
    logs = [field_log(tmp_path, serial) for serial in (2, 3, 4)]
    assert rows_of(logs, logs, 150.05) == {2: []}
    assert rows_of(logs, logs, 50.05) == {2: [(500, 999)], 3: [(0, 999)]}


def test_a_damaged_log_is_named(tmp_path):
    logs = [field_log(tmp_path, serial) for serial in (1, 2)]
    logs[0].write_text(logs[0].read_text() + "3,4\n")
    with pytest.raises(InputError, match=r"00000001_.* is damaged"):
        rows_of(logs, logs, 10)
