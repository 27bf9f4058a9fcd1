"""A recorder's folder: its logs, and keeping them within the size limit."""

import csv
import io
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from softgate.edge.decision import MODES, REASONS
from softgate.edge.json_file import JsonFormat
from softgate.edge.recorder.ring import ALARM, ELAPSED, EPISODE, LEADING, MODE, REASON, TIME

FORMAT = 1
RECORD_FORMAT = JsonFormat(FORMAT, "Copy it from the robot again.")
SIGNATURE = "# Softgate recording, format "
FIELD, ALARMS, LOG, ALARM_RECORD, STATUS = "field", "alarms", "log.csv", "alarm.json", "status.json"


def as_lines(rows: NDArray[np.float64]) -> list[bytes]:
    """Readings keep every digit, so that a replay decides as the gate did."""
    lines = []
    for row in rows.tolist():
        own = f"{row[TIME]:.6f},{row[EPISODE]:.0f},{MODES[int(row[MODE])]},{REASONS[int(row[REASON])]}"
        own += "".join(f",{value:.4g}" for value in row[REASON + 1 : ELAPSED + 1])
        lines.append(f"{own},{','.join('' if v != v else repr(v) for v in row[len(LEADING) :])}\n".encode())
    return lines


def alarm_starts(rows: NDArray[np.float64], latched: bool) -> list[int]:
    return np.flatnonzero(np.diff(rows[:, ALARM], prepend=latched) > 0).tolist()


class RecordingFolder:
    def __init__(self, folder: Path, channels: Sequence[str], digest: str, max_bytes: float) -> None:
        self.folder, self.max_bytes, header = folder, max_bytes, io.StringIO()
        # A spreadsheet would run a name such as =A1.
        names = (f"'{name}" if name.startswith(("=", "+", "-", "@")) else name for name in channels)
        csv.writer(header, lineterminator="\n").writerow([*LEADING, *names])
        self.digest, self._columns = digest, header.getvalue()
        self._sizes = {path: _size(path) for path in (*self._own(FIELD), *self._own(ALARMS))}

    def _own(self, group: str) -> list[Path]:
        """Nothing else in the folder is counted, or ever removed."""
        return sorted((self.folder / group).glob(f"{'[0-9]' * 8}_*Z" + ".csv" * (group == FIELD)))

    def new(self, group: str) -> Path:
        """Named by a serial number first, since a robot's clock may start from 1970 at each boot."""
        last = max((int(path.name[:8]) for path in self._sizes if path.parent.name == group), default=0)
        name = f"{last + 1:08}_{time.strftime('%Y-%m-%dT%H%M%SZ', time.gmtime())}" + ".csv" * (group == FIELD)
        self._sizes[path := self.folder / group / name] = 0
        return path

    def append(self, entry: Path, lines: Sequence[bytes], in_use: Sequence[Path]) -> None:
        """An alarm's log is synced at once, since a power cut may follow."""
        alarm, content = entry.parent.name == ALARMS, b"".join(lines)
        path = entry / LOG if alarm else entry
        if not path.exists():
            content = f"{SIGNATURE}{FORMAT}, gate {self.digest}\n{self._columns}".encode() + content
        self._make_room(len(content), in_use)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab", buffering=0) as file:
            before = file.tell()
            try:
                if file.write(content) != len(content):
                    raise OSError("the disk is full")
            except OSError:
                file.truncate(before) if before else path.unlink()  # half a line would spoil the next
                raise
            if alarm:
                os.fsync(file.fileno())
        self._sizes[entry] = _size(entry)

    def size(self, entry: Path) -> int:
        return self._sizes[entry]

    def _make_room(self, more: int, in_use: Sequence[Path]) -> None:
        over, free = sum(self._sizes.values()) + more - self.max_bytes, shutil.disk_usage(self.folder).free
        oldest_first = (
            sorted(self._sizes, key=lambda path: (path.parent.name == ALARMS, path.name))
            if max(over, 2 * more - free) > 0
            else []
        )
        for path in oldest_first:
            if (over > 0 or (2 * more > free and path.parent.name == FIELD)) and path not in in_use:
                with suppress(FileNotFoundError):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
                over, free = over - self._sizes[path], free + self._sizes.pop(path)


def _size(path: Path) -> int:
    return sum(each.stat().st_size for each in (path.iterdir() if path.is_dir() else [path]))
