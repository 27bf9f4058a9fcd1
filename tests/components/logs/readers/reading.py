"""What a reader returns, before any clock is found."""

import numpy as np

from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.formats import read_file
from softgate.components.logs.readers.table import holds_numbers

K = np.arange(60)
T, U, P = K / 10, K % 7 + 0.5, 100 + np.sin(K / 5).round(2)


def contents(path, *patterns):
    return read_file(LogFile(path.name, path, patterns=patterns))[1]


def numbers(table):
    return {name: table.numbers(name) for name in table.names if holds_numbers(table.column(name))}


def assert_reads(path, *expected, patterns=()):
    """One dict of columns for each table, in order. Returns the contents."""
    read = contents(path, *patterns)
    found = [numbers(table) for table in read.tables]
    assert [list(each) for each in found] == [list(each) for each in expected]
    for own, true in zip(found, expected, strict=True):
        for name, values in own.items():
            np.testing.assert_allclose(values, true[name], rtol=1e-6, atol=1e-9, err_msg=name)
    return read


def rate_of(table):
    return round(1 / float(np.diff(table.stamps.seconds).mean()), 4)


def blanked(values, rows):
    return np.where(np.isin(np.arange(len(values)), rows), np.nan, values)


def written(folder, lines, end="\n"):
    (folder / "log").write_bytes("".join(line + end for line in lines).encode())
    return folder / "log"
