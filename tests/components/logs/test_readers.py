import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softgate.components.logs.readers import delimited
from softgate.components.logs.readers.formats import read_table
from softgate.components.logs.readers.table import LogFile
from softgate.edge.errors import InputError

CLEAN = "time,p,θ\n0.00,1250.5,-0.25\n0.01,1251.0,0.5\n0.02,998.25,1e-3\n"
VALUES = [[0.0, 1250.5, -0.25], [0.01, 1251.0, 0.5], [0.02, 998.25, 0.001]]
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def read(tmp_path, content):
    (tmp_path / "log").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(tmp_path / "log", "log")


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
    "parquet": parquet(**dict(zip(HEADER.split(","), np.transpose(VALUES), strict=True))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(tmp_path, form):
    table = read(tmp_path, FORMS[form])
    assert table.names == ("time", "p", "θ")
    assert table.matrix(table.names).tolist() == VALUES


def test_windows_1252_names_survive(tmp_path):
    assert read(tmp_path, "T °C,µ\n1,2\n3,4\n".encode("cp1252")).names == ("T °C", "µ")


def test_one_column_with_decimal_commas_is_not_two_columns(tmp_path):
    assert read(tmp_path, "p\n0,5\n1,25\n").numbers("p").tolist() == [0.5, 1.25]


def test_thousands_dots_that_show_late_apply_to_the_whole_column(tmp_path):
    rows = "".join(f"{k}.000;7\n" for k in range(700, 1000))
    values = read(tmp_path, f"a;b\n{rows}1.003.000;7\n").numbers("a")
    assert (values[0], values[-1]) == (700_000, 1_003_000)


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
        ("1,2\n3,4\n5,6\n", "no header row"),
        ("t,p\n0,00,1,5\n0,01,1,6\n", "use decimal points"),
        ("t\tp\n0\t1,250\n1\t1,375\n", "line 2, column 'p'.*decimal mark or a thousands mark"),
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
def test_any_double_is_read_exactly(rows, marks):
    rows = [(0.5, 0.25), *rows]
    lines = (marks[0].join(repr(value).replace(".", marks[1]) for value in row) for row in rows)
    table = delimited.read(LogFile("log", "\n".join([f"a{marks[0]}b", *lines]).encode()))
    assert table.matrix(["a", "b"]).tolist() == [list(row) for row in rows]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text('01.,;"\n\t #-eNa:\0', max_size=6))
def test_damaged_text_is_read_or_refused_by_name(place, lost, inserted):
    try:
        table = delimited.read(LogFile("log", (CLEAN[:place] + inserted + CLEAN[place + lost :]).encode()))
        outcome = table.matrix(table.names).shape == (len(table), len(table.names))
    except InputError as error:
        outcome = str(error).startswith("log")
    assert outcome
