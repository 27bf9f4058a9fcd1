"""Files that would take too much memory or time."""

import gzip
import io
import zipfile
from itertools import pairwise

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from softgate.components.logs.ingest.inspect import inspect_log
from softgate.components.logs.readers import files
from softgate.edge.errors import InputError
from tests.components.logs.writers import Bag


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def big_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("p", (10**10,), "f8", chunks=True)


def big_mcap(path):
    bag = Bag()
    bag.add("/s", 0, bag.make("std_msgs/String", data="0" * 10**7))
    bag.save_mcap(path)


def linked_hdf5(path, looped):
    with h5py.File(path, "w") as file:
        groups = [file, *(file.create_group(f"#{k}") for k in range(30))]
        for outer, inner in pairwise(groups):
            outer["a"] = outer["b"] = file if looped else inner


def big_npy(path):
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**10,)}
        )


def nested_zip(path):
    content = b"t,p\n0,1\n1,2\n"
    for _ in range(4):
        content = zipped(log=content)
    path.write_bytes(content)


SHEET = {"xl/workbook.xml": "", "xl/worksheets/sheet1.xml": '<c r="A1"/><c r="ZZ1000000"/>'}
TOO_LARGE = {
    "gzip": (lambda path: path.write_bytes(gzip.compress(b"0\n" * 10**7)), "unpacks to more than"),
    "workbook": (
        lambda path: path.write_bytes(zipped(**SHEET | {"xl/a": "0" * 10**7})),
        "sheet of 1,000,000 rows",
    ),
    "archive": (
        lambda path: path.write_bytes(zipped(**{"xl/workbook.xml": "0" * 10**7})),
        "unpacks to more than",
    ),
    "mat": (
        lambda path: savemat(path, {"p": np.zeros(10**7)}, False, do_compression=True),
        "unpacks to more than",
    ),
    "hdf5": (big_hdf5, "unpacks to more than"),
    "hdf5 loop": (lambda path: linked_hdf5(path, True), "nested more than 32 levels"),
    "hdf5 links": (lambda path: linked_hdf5(path, False), "unpacks to more than"),
    "npy": (big_npy, "unpacks to more than"),
    "json": (lambda path: path.write_text(('{"a":' * 40 + "1" + "}" * 40 + "\n") * 3), "nested more than 32"),
    "zip": (lambda path: path.write_bytes(zipped(log="0" * 10**7)), "unpacks to more than"),
    "zip of gzip": (
        lambda path: path.write_bytes(zipped(**dict.fromkeys("ab", gzip.compress(b"0,1\n" * 200_000)))),
        "unpacks to more than",
    ),
    "zip depth": (nested_zip, "limit is 3 in all"),
    "zip members": (
        lambda path: path.write_bytes(zipped(**dict.fromkeys(map(str, range(10_001)), ""))),
        "more than 10,000 files",
    ),
    "mcap": (big_mcap, "unpacks to more than"),
    "columns": (lambda path: path.write_text(("1," * 11_000 + "1\n") * 3), "11,001 columns, and the limit"),
    "line": (lambda path: path.write_text("1 " * 10**7), "line of more than 4 MiB"),
    "size": (lambda path: path.open("wb").truncate(65 << 30), "limit is 64 GiB"),
}


@pytest.mark.parametrize("kind", TOO_LARGE)
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(files, "_ALWAYS_UNPACKED", 1 << 20)
    write, message = TOO_LARGE[kind]
    write(tmp_path / "log")
    with pytest.raises(InputError, match=message):
        inspect_log([tmp_path / "log"])
