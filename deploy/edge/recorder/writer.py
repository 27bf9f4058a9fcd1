"""The recorder's process: `python -m softgate.edge.recorder.writer FOLDER DESCRIPTOR`. It ends at an empty line."""

import json
import os
import select
import sys
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgate.edge.decision import MODES, REASONS
from softgate.edge.realtime import leave_the_loops_processor
from softgate.edge.recorder.folder import (
    ALARM_RECORD,
    ALARMS,
    FIELD,
    RECORD_FORMAT,
    STATUS,
    RecordingFolder,
    alarm_starts,
    as_lines,
)
from softgate.edge.recorder.ring import (
    ALARM,
    CONFIDENCE,
    ELAPSED,
    EPISODE,
    LEADING,
    MODE,
    REASON,
    TIME,
    WEIGHT,
    Ring,
)
from softgate.edge.recorder.tares import Tares

_PAUSE_S, _LATENCY_S = 0.25, 10.0
_FIELD_S, _FIELD_SHARE = 600.0, 0.05  # a field log's limits: in time, and as a share of `max_mb`


@dataclass
class _Alarm:
    folder: Path
    record: dict[str, Any]
    ticks_left: int
    unwritten: list[bytes]
    record_due: bool = True


class Writer:
    def __init__(self, folder: Path, plan: dict[str, Any], ring: Ring) -> None:
        self.plan, self.ring, self.rate_hz = plan, ring, plan["rate_hz"]
        self.logs = RecordingFolder(
            folder, plan["sensors"] + plan["commands"], plan["digest"], plan["max_bytes"]
        )
        self.recent: deque[bytes] = deque(maxlen=round(plan["before_s"] * self.rate_hz))
        self.elapsed: deque[float] = deque(maxlen=max(round(_LATENCY_S * self.rate_hz), 100))
        self.news: deque[tuple[int, dict | None]] = deque()
        """The alarm's suspect, from each row on."""
        self.swaps: deque[tuple[int, dict]] = deque()
        """The digest and the evidence names of the gate that took over, from each row on."""
        self.noticed: dict[str, Any] = {}
        """The latest notice, and the count of each kind."""
        self.tares = Tares(folder, plan["sensors"], plan["sentinels"])
        self.waiting = ring.rows[:0].copy()
        self.field: Path | None = None
        self.alarm: _Alarm | None = None
        self.field_ticks, self.latched, self.problem = 0, False, ""

    def drain(self, last: bool) -> None:
        rows = np.vstack([self.waiting, self.ring.take(last)])
        if not len(rows):
            return
        # `step` is given the command before the readings, but a log's row holds the command after them.
        commands, self.waiting = slice(len(LEADING) + len(self.plan["sensors"]), None), rows[-1:].copy()
        rows[:-1, commands] = np.where(np.diff(rows[:, EPISODE])[:, None], np.nan, rows[1:, commands])
        rows[-1, commands] = np.nan
        first, rows = self.ring.taken - len(rows), rows if last else rows[:-1]
        self.elapsed.extend(rows[:, ELAPSED])
        self.tares.take_off(rows[:, len(LEADING) : commands.start], first)
        longest = round(self.rate_hz) + 1  # so that no field log outgrows its share by much
        swaps = (row - first for row, _ in self.swaps if 0 < row - first < len(rows))
        cuts = sorted({*range(0, len(rows), longest), *alarm_starts(rows, self.latched), *swaps, len(rows)})
        for start, stop in pairwise(cuts):
            while self.swaps and self.swaps[0][0] <= first + start:
                self.plan |= self.swaps.popleft()[1]
                self.logs.digest, self.field = self.plan["digest"], None
            try:
                self._keep(rows[start:stop], first + stop)
            except OSError as error:
                self.problem = error.strerror or str(error)
        with suppress(OSError):
            self._show(last)

    def _keep(self, rows: NDArray[np.float64], reached: int) -> None:
        """An alarm can begin only at the first of the rows."""
        lines, raised = as_lines(rows), rows[0, ALARM] and not self.latched
        before, self.latched = list(self.recent) if raised else [], bool(rows[-1, ALARM])
        self.recent.extend(lines)
        if raised:
            record = {"digest": self.plan["digest"], "time_s": rows[0, TIME], "suspect": None}
            record["at"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            self.alarm = _Alarm(
                self.logs.new(ALARMS), record, round(self.plan["after_s"] * self.rate_hz) + 1, before
            )
        full = self.field and self.logs.size(self.field) > _FIELD_SHARE * self.plan["max_bytes"]
        if self.field is None or full or self.field_ticks >= _FIELD_S * self.rate_hz:
            self.field, self.field_ticks = self.logs.new(FIELD), 0
        in_use, suspect = [self.field, *([self.alarm.folder] if self.alarm else [])], None
        while self.news and self.news[0][0] < reached:
            suspect = self.news.popleft()[1] or suspect
        if self.alarm:
            self._keep_alarm(self.alarm, lines, suspect, in_use)
        self.field_ticks += len(lines)
        self.logs.append(self.field, lines, in_use)

    def _keep_alarm(
        self, alarm: _Alarm, lines: list[bytes], suspect: dict | None, in_use: list[Path]
    ) -> None:
        """What cannot be written now is tried again."""
        alarm.unwritten += lines[: alarm.ticks_left]
        alarm.ticks_left, known = max(alarm.ticks_left - len(lines), 0), alarm.record["suspect"] or {}
        if suspect:
            renamed = any(suspect[key] != known.get(key) for key in ("kind", "part"))
            alarm.record["suspect"] = suspect
            alarm.record_due = alarm.record_due or renamed or bool(alarm.unwritten)
        if alarm.unwritten:
            self.logs.append(alarm.folder, alarm.unwritten, in_use)
            alarm.unwritten = []
        if alarm.record_due:
            RECORD_FORMAT.write(alarm.folder / ALARM_RECORD, alarm.record)
            alarm.record_due = False

    def _show(self, stopped: bool) -> None:
        """Write the status that `softgate watch` shows. It is not worth syncing."""
        row, elapsed = self.waiting[0].tolist(), np.nan_to_num(list(self.elapsed) or [0.0])
        status = {
            "format": RECORD_FORMAT.version,
            "written": time.time(),
            "stopped": stopped,
            "digest": self.plan["digest"],
            "rate_hz": self.rate_hz,
            "time_s": row[TIME],
            "mode": MODES[int(row[MODE])],
            "reason": REASONS[int(row[REASON])],
            "confidence": row[CONFIDENCE],
            "weight": row[WEIGHT],
            "suspect": (self.alarm and self.alarm.record["suspect"]) or {} if row[ALARM] else None,
            "evidence": dict(zip(self.plan["parts"], self.ring.evidence.tolist(), strict=False)),
            "latency_ms": np.quantile(elapsed, (0.5, 0.99, 1.0)).tolist(),
            "problem": self.problems,
            **self.noticed,
        }
        (scratch := self.logs.folder / f".{STATUS}").write_text(json.dumps(status), encoding="utf-8")
        scratch.replace(self.logs.folder / STATUS)

    @property
    def problems(self) -> str:
        lost = f"{self.ring.lost:,} cycles came faster than they could be written" * bool(self.ring.lost)
        return "; ".join(filter(None, (self.problem, lost)))


def main() -> None:
    leave_the_loops_processor()
    os.nice(10)
    plan = json.loads(sys.stdin.buffer.readline())
    writer, unread = Writer(Path(sys.argv[1]), plan, Ring(int(sys.argv[2]), *plan["ring"])), b""
    print("ready", flush=True)
    ended = False
    while not ended:
        if select.select([0], [], [], _PAUSE_S)[0]:
            ended = not (more := os.read(0, 1 << 20))
            *messages, unread = (unread + more).split(b"\n")
            ended |= b"" in messages  # a child of the loop may hold the pipe open
            for row, news in map(json.loads, filter(None, messages)):
                if news and "tare" in news:
                    writer.tares.add(row, news["tare"])
                elif news and "notices" in news:
                    writer.noticed = news
                else:
                    (writer.swaps if news and "digest" in news else writer.news).append((row, news))
        writer.drain(ended)
    with suppress(OSError):  # the loop may have crashed
        os.write(1, writer.problems.encode())


if __name__ == "__main__":
    main()
