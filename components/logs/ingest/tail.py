"""Reading a log while it is still being written."""

import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from softgate.components.logs.episodes import Episode
from softgate.components.logs.readers import csv, recorder, text
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.formats import READERS
from softgate.components.logs.readers.layout import find_layout
from softgate.edge.errors import InputError

_OVERLAP_BYTES = 1 << 15
_NAME, _TEXT_LINE = re.compile(rb"[A-Za-z_]\w*"), re.compile(rb"(?m)^[^-+.\d\n].*")


class LogTail:
    """Follows a growing log. In plain text it reads the new lines and a few before; other formats it reads whole."""

    def __init__(self, path: Path, read: Callable[[Path], list[Episode]]) -> None:
        self._path, self._read = path, read
        self._size = self._offset = self._rows_given = 0
        self._header: bytes | None = None

    def news(self) -> list[tuple[bool, Episode]]:
        """The ticks since the last call, as pairs: whether the stretch starts an episode, and the stretch."""
        if (size := self._path.stat().st_size) < self._size:  # begun afresh
            self._offset, self._rows_given, self._header = 0, 0, None
        if size == self._size:
            return []
        found, self._size = self._read_on(), size
        return found

    def _read_on(self) -> list[tuple[bool, Episode]]:
        self._header = self._plain_header() if self._header is None else self._header
        if self._header is None:
            return self._after_given(self._read(self._path))
        self._offset = self._offset or len(self._header)
        with self._path.open("rb") as file:
            file.seek(self._offset)
            lines = (body := file.read())[: body.rfind(b"\n") + 1]
        found = self._after_given(self._read_lines(self._header, lines))
        if kept := lines.rfind(b"\n", 0, max(len(lines) - _OVERLAP_BYTES, 0)) + 1:
            with suppress(InputError):  # too little of it is rows: keep more
                header = self._header_after(lines[:kept])
                self._rows_given = _stop(self._read_lines(header, lines[kept:]))
                self._header, self._offset = header, self._offset + kept
        return found

    def _plain_header(self) -> bytes | None:
        """All before the first row; None if the file cannot be read in pieces."""
        file = LogFile(str(self._path), self._path)
        reader = next((each for each in READERS if each.matches(file)), None)
        if reader not in (csv, recorder) or b"\0" in file.head:
            return None
        count = 2 if reader is recorder else find_layout(file.name, text.first_lines(file, 200)).data_line
        with self._path.open("rb") as source:
            return b"".join(source.readline() for _ in range(count))

    def _header_after(self, lines: bytes) -> bytes:
        """A logger that starts again may write another header, with its columns in another order."""
        assert self._header is not None
        first = [set(_NAME.findall(line)) for line in self._header.splitlines()]
        for line in reversed(_TEXT_LINE.findall(lines)):
            if any(len(names := set(_NAME.findall(line))) > 1 and names >= each > set() for each in first):
                return line + b"\n"
        return self._header

    def _read_lines(self, header: bytes, lines: bytes) -> list[Episode]:
        with tempfile.TemporaryDirectory(prefix="softgate-") as folder:
            (piece := Path(folder) / self._path.name).write_bytes(header + lines)
            return self._read(piece)

    def _after_given(self, episodes: list[Episode]) -> list[tuple[bool, Episode]]:
        found = []
        for episode in episodes:
            assert episode.origin
            if (start := int(np.searchsorted(episode.origin.rows, self._rows_given))) < len(episode):
                found.append((start == 0, episode.cut(start, len(episode))))
        self._rows_given = max(self._rows_given, _stop(episodes))
        return found


def _stop(episodes: list[Episode]) -> int:
    origin = episodes[-1].origin
    return int(origin.rows[-1]) + 1 if origin else 0
