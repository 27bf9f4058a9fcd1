"""JSON Lines, and JSON documents of records."""

import json

import numpy as np
import pytest

from softgate.components.logs.readers import text
from softgate.edge.errors import InputError
from tests.components.logs.readers.reading import K, P, T, U, assert_reads, blanked, contents, written
from tests.components.logs.rigs import ingest

RECORDS = [{"t": t, "tip": {"p": p}, "q": [u, 1]} for t, p, u in zip(T, P, U, strict=True)]
COLUMNS = {"t": T, "tip.p": P, "q[0]": U, "q[1]": K * 0 + 1}
LINES = list(map(json.dumps, RECORDS))


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(LINES),
        "\ufeff" + "\r\n".join(["Ready", *LINES, LINES[0][:20]]),
        json.dumps(RECORDS),
        json.dumps({"rig": "arm", "samples": RECORDS}, indent=2),
        json.dumps({key: [each[key] for each in RECORDS] for key in RECORDS[0]}),
        "\n".join(json.dumps(each, indent=1) for each in RECORDS),
        "\n".join(['{"settings": {"gain": 3}}', *LINES[:9], '{"t": 0.85, "news": "valve open"}', *LINES[9:]]),
    ],
    ids=["lines", "cut", "array", "wrapped", "columns", "indented", "settings and news"],
)
def test_objects_and_lists_become_columns(tmp_path, content):
    (tmp_path / "log").write_bytes(content.encode())
    assert_reads(tmp_path / "log", COLUMNS)


def test_keys_may_come_late_and_change_their_type(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 300)
    cells = [*range(20), None, True, "2.5", {"why": "lost"}, *[0.5] * 36]
    records = [
        {"ns": 17 * 10**17 + k, "p": p, **({"late": k} if k > 49 else {})} for k, p in enumerate(cells)
    ]
    (table,) = contents(written(tmp_path, map(json.dumps, records))).tables
    np.testing.assert_equal(table.numbers("p"), [*range(20), np.nan, 1, 2.5, np.nan, *[0.5] * 36])
    np.testing.assert_equal(table.numbers("late"), blanked(K, range(50)))
    assert table.column("ns")[1].as_py() == 17 * 10**17 + 1


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ('"topic": "a", "data": {{"x": {}}}', '"topic": "b", "data": {{"x": {}}}', ["a.x", "b.x"]),
        ('"topic": "/a", "value": {}', '"topic": "/b", "value": {}', ["/a", "/b"]),
        ('"type": "a", "x": {}', '"type": "b", "x": {}, "mode": "on"', ["a.x", "b.x"]),
        ('"p": {}', '"u": {}', ["p", "u"]),
    ],
)
def test_each_kind_of_line_is_a_stream(tmp_path, first, second, names):
    lines = [
        f'{{"t": {T[k]}, {body}}}'
        for k in K
        for body in (first.format(P[k]), second.format(U[k]))[: 2 - k % 2]
    ]
    assert_reads(written(tmp_path, lines), {"t": T, names[0]: P}, {"t": T[::2], names[1]: U[::2]})
    (episode,) = ingest(tmp_path, sensors=names, commands=[]).episodes
    np.testing.assert_array_equal(episode.sensors.T, [P, blanked(U, K[1::2])])


def test_a_refusal_gives_the_line(tmp_path):
    (table,) = contents(
        written(tmp_path, ["", *LINES[:5], '{"t": 9, "tip": {"p": "what"}}', *LINES[5:]])
    ).tables
    with pytest.raises(InputError, match=r"line 7, column 'tip\.p'"):
        table.numbers("tip.p")
    with pytest.raises(InputError, match="20 lines begin as JSON objects, and are not valid"):
        contents(written(tmp_path, [*LINES, *['{"t": 1, "p": .5}'] * 20]))
