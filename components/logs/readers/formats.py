"""Tells a file's format by its content, and hands it to that format's reader."""

import re
from dataclasses import replace
from importlib import import_module
from typing import Protocol, cast

from softgate.components.logs.readers.files import LEAVE_OUT, LogFile, opened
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
    *("lerobot", "parquet", "ros1", "ros2", "mcap", "tdms", "mdf", "ulog", "npy", "workbook", "archive"),
    *("hdf5", "matlab", "c3d"),
    *("recorder", "lvm", "motive", "vicon", "trc", "qualisys", "rostopic", "json_lines", "teleplot"),
    *("serial", "csv"),
)
READERS = [cast(Reader, import_module(f"{__package__}.{name}")) for name in _MODULES]

_EXPORT = f"Export it as CSV or Parquet. {LEAVE_OUT}"
_UNREAD = {
    rb"\x80[\x02-\x05]": f"a Python pickle, and opening one can run code. {_EXPORT}",
    rb"TDSh": "the index of a TDMS file, which holds no data. Give the TDMS file itself.",
    rb"%PDF": f"a PDF document. {LEAVE_OUT}",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7-Zip or RAR archive. Unpack it, and give its logs.",
    rb"version \S*git-lfs": "a Git LFS pointer, and not the log itself. Run `git lfs pull` in its repository.",
    rb"/annex/objects/|[./]*\.git/annex/objects/": (
        "a git-annex pointer, and not the log itself. Run `git annex get` in its repository."
    ),
    rb"outs:\s+- (?:md5|hash|path):": (
        "a DVC pointer, and not the log itself. Run `dvc pull` in its repository, and give the file that it names."
    ),
}


def read_file(file: LogFile) -> tuple[str, Contents]:
    """The format's name, and one or more tables that each have rows."""
    file = opened(file)
    if kind := next((kind for signature, kind in _UNREAD.items() if re.match(signature, file.head)), None):
        raise InputError(f"{file.name} is {kind}")
    if (reader := next((reader for reader in READERS if reader.matches(file)), None)) is None:
        raise InputError(f"{file.name} is a binary file in no format that Softgate reads. {_EXPORT}")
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
        raise InputError(f"{file.name} {printable(cause)}. {LEAVE_OUT}")
    return reader.FORMAT, replace(contents, tables=tables)
