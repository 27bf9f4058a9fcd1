"""Tells a log's format by its content, and hands it to that format's reader."""

from pathlib import Path
from typing import Protocol

from softgate.components.logs.readers import delimited, parquet
from softgate.components.logs.readers.table import LogFile, Table
from softgate.edge.errors import InputError


class Reader(Protocol):
    """A module that reads one format."""

    def matches(self, file: LogFile) -> bool: ...

    def read(self, file: LogFile) -> Table:
        """Raise `InputError`, with the place, the cause and the remedy, rather than guess."""


# Text has no signature, so it comes last.
READERS: tuple[Reader, ...] = (parquet, delimited)

_UNREAD = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "a gzip archive",
    b"#ROSBAG": "a ROS 1 bag",
    b"\x89MCAP": "an MCAP recording",
    b"SQLite format 3": "an SQLite database or a ROS 2 bag",
    b"MATLAB ": "a MATLAB file",
    b"\x89HDF": "an HDF5 file",
    b"TDSm": "a TDMS file",
    b"LabVIEW Measurement": "a LabVIEW measurement file",
    b"Format Version,": "a Motive export with several header rows",
    b"\x93NUMPY": "a NumPy array",
}


def read_table(path: Path, name: str) -> Table:
    """Read the log at `path`, which messages call `name`. It has at least one row."""
    try:
        file = LogFile(name, path.read_bytes())
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}. Give the path of a log file.") from error
    if not file.content:
        raise InputError(f"{name} is empty. Remove it, or record it again.")
    kind = next((kind for signature, kind in _UNREAD.items() if file.content.startswith(signature)), None)
    reader = None if kind else next((reader for reader in READERS if reader.matches(file)), None)
    if reader is None:
        raise InputError(
            f"{name} is {kind or 'a binary file'}, which Softgate does not read. Export it as CSV with one "
            "header row or as Parquet; if it is not a log, move it out of the data folder."
        )
    table = reader.read(file)
    if not len(table):
        raise InputError(f"{name} is empty: it has column names but no rows. Remove it, or record it again.")
    return table
