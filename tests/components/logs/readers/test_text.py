import bz2
import gzip
import io
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softgate.components.logs.readers import files, text
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.formats import read_file
from softgate.edge.errors import InputError

CLEAN = "time,p,θ\n0.00,1250.5,-0.25\n0.01,1251.0,0.5\n0.02,998.25,1e-3\n"
VALUES = [[0.0, 1250.5, -0.25], [0.01, 1251.0, 0.5], [0.02, 998.25, 0.001]]
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("generated")


def read(tmp_path, content, decimal=None):
    (tmp_path / "log").write_bytes(content.encode() if isinstance(content, str) else content)
    (table,) = read_file(LogFile("log", tmp_path / "log", decimal))[1].tables
    return table


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": CLEAN.replace(",", "    "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": GERMAN,
    "thousands dots": GERMAN.replace("125", "1.25"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"').replace("1251.0", '"1,251.0"'),
    "typographic minus": CLEAN.replace("-0", "\u22120"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.replace("\n", "\n\n").encode("utf-16-le"),
    "titles": "Trial 3,,\nRate,100,\n\n" + CLEAN,
    "separator hint": "sep=;\n" + GERMAN,
    "units": f"{HEADER}\ns,kPa,rad\n{BODY}",
    "commented header": "# saved by numpy\n# " + CLEAN,
    "comment amid rows": CLEAN.replace("0.01,", "# valve opened, again\n0.01,"),
    "blank lines": CLEAN.replace("\n", "\n\n"),
    "padding rows": CLEAN + ",,\n" * 20,
    "trailing delimiter": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "cut by a power failure": CLEAN + "0.03,10\0\0\0\0",
    "a message amid rows": CLEAN.replace("0.01,", "valve 2 opened\n0.01,"),
    "the header again": CLEAN.replace("0.01,", f"{HEADER}\n0.01,"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bz2": bz2.compress(GERMAN.encode("utf-16")),
    "parquet": parquet(**dict(zip(HEADER.split(","), np.transpose(VALUES), strict=True))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(tmp_path, form):
    table = read(tmp_path, FORMS[form])
    assert table.names == ("time", "p", "θ")
    assert table.matrix(table.names).tolist() == VALUES


def test_windows_1252_names_survive(tmp_path):
    assert read(tmp_path, "T °C,µ\n1,2\n3,4\n".encode("cp1252")).names == ("T °C", "µ")


def test_names_in_two_rows_are_joined(tmp_path):
    assert read(tmp_path, "time,tip,,base,\ns,x,y,x,y\n0,1,2,3,4\n").names == (
        "time.s",
        "tip.x",
        "tip.y",
        "base.x",
        "base.y",
    )


def test_one_column_with_decimal_commas_is_not_two_columns(tmp_path):
    assert read(tmp_path, "p\n0,5\n1,25\n").numbers("p").tolist() == [0.5, 1.25]


def test_thousands_dots_that_show_late_apply_to_the_whole_column(tmp_path):
    rows = "".join(f"{k}.000;7\n" for k in range(700, 1000))
    values = read(tmp_path, f"a;b\n{rows}1.003.000;7\n").numbers("a")
    assert (values[0], values[-1]) == (700_000, 1_003_000)


@pytest.mark.parametrize(("mark", "p"), [(".", 1.25), (",", 1250)])
def test_the_setting_settles_an_ambiguous_mark(tmp_path, mark, p):
    assert read(tmp_path, "t;p\n903.000;1.250\n1.003.000;1.250\n", mark).numbers("p")[0] == p


def test_a_point_that_a_spreadsheet_took_for_a_thousands_mark_is_put_back(tmp_path):
    table = read(tmp_path, "ms;p\n0.000;3.823\n903.000;3.820\n1.003.500;3.821\n")
    assert table.matrix(table.names).tolist() == [[0, 3.823], [903, 3.82], [1003.5, 3.821]]


def test_a_last_number_that_lost_its_digits_is_left_out(tmp_path):
    table = read(tmp_path, "t,p\n" + "".join(f"{k},12.345\n" for k in range(20)) + "20,1")
    assert (set(table.numbers("p")), table.notes) == (
        {12.345},
        ("last lines that were cut short and are left out: 1",),
    )


def test_a_fault_far_down_is_placed_by_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 300)
    rows = [f"{k},{k}" for k in range(900)]
    rows[300:302], rows[700] = ["", "restarting"], "700,oops"
    with pytest.raises(InputError, match="line 702, column 'p': 'oops'"):
        read(tmp_path, "\n".join(["t,p", *rows, ""])).numbers("p")


def test_words_for_missing_are_nan(tmp_path):
    values = read(tmp_path, "a,b\n1,\n2,NaN\n3, n/a\n4,#N/A\n5,2.5\n").numbers("b")
    np.testing.assert_array_equal(values, [np.nan] * 4 + [2.5])


def test_text_in_a_column_that_is_not_asked_for_is_harmless(tmp_path):
    assert read(tmp_path, 'note,p\n"a, b",1\n"two\nlines",2\nok,3\n').numbers("p").tolist() == [1, 2, 3]


def test_date_stamped_rows_with_remarks_keep_their_columns(tmp_path):
    rows = "".join(f"2024-03-04 10:00:0{k},{k},fine\n" for k in range(5))
    assert read(tmp_path, "stamp,p,remark\n" + rows).names == ("stamp", "p", "remark")


def test_parquet_lists_and_structs_become_columns(tmp_path):
    table = read(tmp_path, parquet(q=[[1, 2], [3, 4]], tip=[{"x": 0.5}, None]))
    assert table.names == ("q[0]", "q[1]", "tip.x")
    np.testing.assert_array_equal(table.matrix(table.names), [[1, 2, 0.5], [3, 4, np.nan]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "log is empty"),
        ("\n \n", "log is empty"),
        ("time,p1\n", "log is empty"),
        (parquet(p=pa.array([], pa.float64())), "log is empty"),
        ("Title\n\nt,p\n0,1\n\n1,oops\n2,3\n", "line 6, column 'p': 'oops' is not a number"),
        ("t,p\n0,oops\n1,2\n2,3\n", "line 2, column 'p': 'oops' is not a number"),
        (parquet(p=["1", "oops"]), "row 2, column 'p': 'oops' is not a number"),
        ("t,p\n0,1\n1,2,3\n2,3\n3,4\n", "line 3: expected 2 cells but found 3"),
        ("Met at 10 today\nand again on the 12 th\n", "log is empty of data"),
        ("t;p\n903.000;3.823\n1.003.000;3.820\n", "'p' may be decimal points or thousands.*--decimal"),
        (pickle.dumps([1.0]), "pickle"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged or unfinished gzip"),
        ("t,p\n0,00,1,5\n0,01,1,6\n", "use decimal points"),
        (
            "t\tp\n0\t1,250\n1\t1,375\n",
            "line 2, column 'p'.*decimal mark or a thousands mark.*ingest.decimal",
        ),
        ("t;p\n0;0.5\n1;0,5\n", "line 3, column 'p'.*another decimal mark"),
        ("p,p\n1,2\n3,4\n", "more than one column is named 'p'"),
        ("id,p\n0,1\n1,2\n2,3\nTotal,6\n", "line 5: 'Total' is not a sample"),
        (parquet(p=[1.0, 2.0])[:-9], "damaged or unfinished Parquet"),
        (b"PK\x03\x04rest", "Excel workbook"),
        (bytes(range(256)), "binary file"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_refusals_give_the_place_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content).numbers("p")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1, max_size=20),
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
)
def test_any_double_is_read_exactly(folder, rows, marks):
    rows = [(0.5, 0.25), *rows]
    lines = (marks[0].join(repr(value).replace(".", marks[1]) for value in row) for row in rows)
    table = read(folder, "\n".join([f"a{marks[0]}b", *lines, ""]))
    assert table.matrix(["a", "b"]).tolist() == [list(row) for row in rows]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text('01.,;"\n\t #-eNa:\0', max_size=6))
def test_damaged_text_is_read_or_refused_by_name(folder, place, lost, inserted):
    try:
        table = read(folder, CLEAN[:place] + inserted + CLEAN[place + lost :])
        outcome = table.matrix(table.names).shape == (len(table), len(table.names))
    except InputError as error:
        outcome = str(error).startswith("log")
    assert outcome


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    seed=st.integers(0, 2**32),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|."]),
    grouped=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    extras=st.sets(st.sampled_from(["title", "units", "blanks", "padding", "quotes"])),
    block=st.sampled_from([64, 257, 1 << 20]),
)
def test_any_ordinary_form_reads_as_the_clean_file(
    folder, seed, marks, grouped, encoding, end, extras, block
):
    random, (delimiter, mark) = np.random.default_rng(seed), marks
    values = np.round(random.normal(0, 3000, (30, 3)), 2)
    values[1:-1][random.random((28, 3)) < [0, 0.1, 0.1]] = np.nan
    swap = str.maketrans(",.", ".,") if mark == "," else {}

    def line(cells):
        cells = [
            f'"{c}"' if delimiter in c or "quotes" in extras else f" {c} " if "padding" in extras else c
            for c in cells
        ]
        return delimiter.join(cells)

    rows = [
        ["" if np.isnan(v) else format(v, ",.2f" if grouped else ".2f").translate(swap) for v in r]
        for r in values
    ]
    lines = ["Trial 7, second try"] * ("title" in extras) + [line(["a", "T °C", "µ"])]
    lines += [line(["s", "°C", "mm"])] * ("units" in extras) + [line(row) for row in rows]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_BYTES", block)
        table = read(folder, ((end * (1 + ("blanks" in extras))).join(lines) + end).encode(encoding))
        assert table.names == ("a", "T °C", "µ")
        np.testing.assert_array_equal(table.matrix(table.names), values)


@pytest.mark.parametrize("shift", range(4))
def test_utf_8_is_known_wherever_the_sample_is_cut(tmp_path, monkeypatch, shift):
    monkeypatch.setattr(files, "_SAMPLE_BYTES", 200 + shift)
    assert read(tmp_path, "状态,θ\n" + "运行,1\n" * 99).names == ("状态", "θ")


def test_utf_16_that_is_cut_within_a_character_is_read(tmp_path):
    assert (
        read(tmp_path, (CLEAN + "0.03,1").encode("utf-16")[:-1]).matrix(["time", "p", "θ"]).tolist() == VALUES
    )
