"""What Softgate's own recorder writes. It holds its own time and episodes, so the settings for those are ignored."""

from dataclasses import replace

import numpy as np

from softgate.components.logs.readers import text
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.layout import Layout, as_named, split_cells
from softgate.components.logs.readers.rows import read_rows
from softgate.components.logs.readers.table import Contents, Stamps
from softgate.edge.errors import InputError
from softgate.edge.recorder.folder import FORMAT as VERSION
from softgate.edge.recorder.folder import SIGNATURE
from softgate.edge.recorder.ring import EPISODE, LEADING, TIME

FORMAT = "Softgate recording"


def matches(file: LogFile) -> bool:
    return file.head.startswith(SIGNATURE.encode())


def read(file: LogFile) -> Contents:
    title, header = [*text.first_lines(file, 2), ""][:2]
    if not title.startswith(f"{SIGNATURE}{VERSION},"):
        raise InputError(f"{file.name} was recorded by a newer release of Softgate. Upgrade it.")
    channels = [as_named(cell) for cell in split_cells(header, ",")[len(LEADING) :]]
    own = [f" {name}" for name in LEADING]  # no channel's name begins with a space
    layout = Layout(",", (*own, *channels), {}, 2, ".", numeric=(TIME,))
    # Every line that was written whole has its end.
    table = read_rows(
        replace(file, decimal="."), lambda: (b[: b.rfind(b"\n") + 1] for b in text.blocks(file, 2)), layout
    )
    trials = np.flatnonzero(np.diff(table.numbers(own[EPISODE]))) + 1
    stamps = Stamps("the gate's ticks", table.numbers(own[TIME]))
    return Contents([replace(table.keeping(channels), stamps=stamps, trials=tuple(trials.tolist()))])
