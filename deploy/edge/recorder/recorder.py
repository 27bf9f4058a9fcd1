"""Recording what a gate saw. The control loop only copies a row, and a separate process does the writing.

A thread would not do: while it held the interpreter's lock to format numbers, the loop would wait.
"""

import fcntl
import json
import math
import os
import subprocess
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

from softgate.edge.decision import MODES, REASONS, Decision
from softgate.edge.errors import InputError
from softgate.edge.recorder.ring import LEADING, Ring
from softgate.edge.recorder.tares import packed
from softgate.edge.runtime.engine import evidence_levels, evidence_names
from softgate.edge.runtime.gate import Change, Gate, follow

_RING_S, _FEWEST_ROWS = 60.0, 20_000
_LONGEST_CELL = 25  # bytes
_EXTRA_SLOTS = 256  # evidence slots, for a later release that knows more faults
_MEMORY = "/dev/shm"  # a page that is backed by a disk can stall a write


class Recorder:
    """Saves every cycle's readings, commands and decision. Use it in a `with` block, or call `close`.

    It writes the latest logs to `field/`, and a log around each alarm to `alarms/`. `softgate add` takes both.

    Args:
        gate: The gate to record.
        folder: Where to write. Each recorder needs its own.
        max_mb: The most megabytes to keep. Past it, the oldest field logs are deleted, and then the oldest alarms.
        before_s: The seconds before an alarm that its log covers.
        after_s: The seconds after an alarm that its log covers.

    Raises:
        ValueError: A time is negative, or `max_mb` is too small for one alarm's log.
        InputError: Another recorder is using the folder, or the writing process could not start.
    """

    def __init__(
        self,
        gate: Gate,
        folder: str | os.PathLike[str],
        *,
        max_mb: float = 1000.0,
        before_s: float = 300.0,
        after_s: float = 60.0,
    ) -> None:
        channels = len(gate.sensors) + len(gate.commands) + len(gate.context)
        names, self._folder = evidence_names(gate.engine), Path(folder)
        if not (0 <= before_s < math.inf and 0 <= after_s < math.inf):
            raise ValueError(f"before_s and after_s must be 0 or more, not {before_s} and {after_s}")
        least_mb = (
            1.5 * _LONGEST_CELL * (channels + len(LEADING)) * (before_s + after_s + 1) * gate.rate_hz / 1e6
        )
        if not least_mb <= max_mb < math.inf:
            raise ValueError(f"max_mb is {max_mb}, but one alarm's log needs {math.ceil(least_mb)} MB")
        self._gate, self._machine, self._count, self._suspect = gate, gate.engine.machine, 0, object()
        self._tare: object = None
        self._noticed: object = None
        self._start = int(self._machine.clock[0])
        self._sensors = slice(len(LEADING), len(LEADING) + len(gate.sensors))
        shape = max(round(_RING_S * gate.rate_hz), _FEWEST_ROWS), channels, len(names) + _EXTRA_SLOTS
        plan = {
            "sensors": gate.sensors,
            "commands": gate.commands + gate.context,
            "sentinels": self._machine.linear.sentinels.tolist(),
            "rate_hz": gate.rate_hz,
            "digest": gate.digest,
            "parts": names,
            "ring": shape,
            "max_bytes": 1e6 * max_mb,
            "before_s": before_s,
            "after_s": after_s,
        }

        self._folder.mkdir(parents=True, exist_ok=True)
        scratch = _MEMORY if os.access(_MEMORY, os.W_OK) else None
        with (self._folder / ".lock").open("w") as lock, tempfile.TemporaryFile(dir=scratch) as shared:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # the writer process inherits it
            except BlockingIOError:
                raise InputError(
                    f"Another recorder is writing to {folder}. Give each a folder of its own."
                ) from None
            shared.write(bytes(Ring.size(*shape)))
            shared.flush()
            self._ring = Ring(shared.fileno(), *shape)
            self._ring.rows[...] = 0.0  # so that the loop meets no page fault
            arguments = str(self._folder.absolute()), str(shared.fileno())
            self._writer = subprocess.Popen(
                [sys.executable, "-m", "softgate.edge.recorder.writer", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=os.sep,
                pass_fds=(shared.fileno(), lock.fileno()),
                start_new_session=True,  # Ctrl-C must not end it before it has written everything
            )
        assert self._writer.stdin
        assert self._writer.stdout
        self._writer.stdin.write(json.dumps(plan).encode() + b"\n")
        self._writer.stdin.flush()
        if not self._writer.stdout.readline():
            raise InputError(f"The recorder's process could not start in {folder}.")
        self._pipe = self._writer.stdin.fileno()
        os.set_blocking(self._pipe, False)
        follow(gate, self)

    def record(self, decision: Decision, elapsed_ms: float = 0.0) -> None:
        """Record one cycle. Call it after each `gate.step`. It never waits, and never raises an error.

        Args:
            decision: What that step returned.
            elapsed_ms: What that step was given.
        """
        machine, ring = self._machine, self._ring
        row = ring.rows[self._count % len(ring.rows)]
        row[: self._sensors.start] = (
            (machine.clock[0] - self._start - 1) / self._gate.rate_hz,
            self._gate.engine.episode,
            MODES.index(decision.mode),
            REASONS.index(decision.reason),
            decision.confidence,
            decision.weight,
            decision.alarm,
            elapsed_ms,
        )
        row[self._sensors], row[self._sensors.stop :] = machine.row, machine.command
        if not self._count % machine.monitor.wear.block:
            levels = evidence_levels(self._gate.engine)[: len(ring.evidence)]
            ring.evidence[: len(levels)] = levels
            if (noticed := {"notice": decision.notice, "notices": self._gate.notices}) != self._noticed:
                with suppress(OSError):  # it is tried again
                    os.write(self._pipe, json.dumps([self._count, noticed]).encode() + b"\n")
                    self._noticed = noticed
        if (tare := self._gate.engine.tare) is not self._tare:
            with suppress(OSError):  # it is tried again
                os.write(self._pipe, json.dumps([self._count, {"tare": packed(tare)}]).encode() + b"\n")
                self._tare = tare
        if decision.suspect is not self._suspect:
            self._suspect = suspect = decision.suspect
            with suppress(OSError):  # a later one takes its place
                os.write(
                    self._pipe, json.dumps([self._count, suspect and suspect._asdict()]).encode() + b"\n"
                )
        ring.count[0] = self._count = self._count + 1

    def prepare(self, incoming: Gate) -> Change:
        """Not public: get ready for a new release, which begins a new field log."""
        news = json.dumps({"digest": incoming.digest, "parts": evidence_names(incoming.engine)})

        def change() -> None:
            self._machine = incoming.engine.machine
            with suppress(OSError):
                os.write(self._pipe, f"[{self._count}, {news}]\n".encode())

        return change

    def close(self) -> None:
        """Wait until everything is on disk. A `RuntimeWarning` reports anything that was lost."""
        if self._writer.returncode is None:
            self._pipe = -1
            problem = self._writer.communicate(b"\n")[0].decode(errors="replace").strip()
            if problem or self._writer.returncode:
                problem = problem or f"its process ended with status {self._writer.returncode}"
                warnings.warn(
                    f"The recording in {self._folder} is incomplete: {problem}.", RuntimeWarning, stacklevel=2
                )

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
