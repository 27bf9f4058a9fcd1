"""Tells a file's format by its content, and hands it to that format's reader."""

from dataclasses import replace
from importlib import import_module
from typing import Protocol, cast

from softgate.components.logs.readers.files import LogFile, opened
from softgate.components.logs.readers.table import Contents, printable
from softgate.edge.errors import InputError


class Reader(Protocol):
    """A module that reads one format. It imports its library only when it reads."""

    FORMAT: str

    def matches(self, file: LogFile) -> bool: ...

    def read(self, file: LogFile) -> Contents:
        """Raise `InputError`, with the place, the cause and the remedy, rather than guess."""


# One module each, tried in this order. Plain text has no signature, so it comes last.
_MODULES = (
    *("parquet", "ros1", "ros2", "mcap", "tdms", "hdf5", "matlab", "workbook"),
    *("recorder", "lvm", "motive", "vicon", "rostopic", "serial", "csv"),
)
READERS = [cast(Reader, import_module(f"{__package__}.{name}")) for name in _MODULES]

_UNREAD = {
    (b"\x93NUMPY",): "a NumPy array, which has no column names",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a Python pickle, and opening one can run code",
    (b"TDSh",): "the index of a TDMS file, which holds no data",
    (b"%PDF",): "a PDF document",
}


def read_file(file: LogFile) -> tuple[str, Contents]:
    """The format's name, and one or more tables that each have rows."""
    file = opened(file)
    kind = next((kind for signatures, kind in _UNREAD.items() if file.head.startswith(signatures)), None)
    reader = None if kind else next((reader for reader in READERS if reader.matches(file)), None)
    if reader is None:
        raise InputError(
            f"{file.name} is {kind or 'a binary file in no format that Softgate reads'}. Export it as CSV or "
            "Parquet; if it is not a log, move it out of the data folder."
        )
    contents = reader.read(file)
    tables = [
        replace(table.renamed({name: printable(name) for name in table.names}), title=printable(table.title))
        for table in contents.tables
        if len(table)
    ]
    if not tables:
        cause = (
            f"has no numeric channels ({'; '.join(contents.notes)})" if contents.notes else "is empty of data"
        )
        raise InputError(f"{file.name} {printable(cause)}. Remove it, or record it again.")
    return reader.FORMAT, replace(contents, tables=tables)
