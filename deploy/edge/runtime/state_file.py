"""Keeping a gate's alarm and tare on disk as they change, so that neither a restart nor a power cut forgets them."""

import atexit
import logging
import os
import shutil
import threading
from collections.abc import Callable
from pathlib import Path

from softgate.edge.decision import Suspect
from softgate.edge.errors import InputError
from softgate.edge.realtime import in_slices, leave_the_loops_processor
from softgate.edge.runtime.gate import Gate
from softgate.edge.runtime.state import save_alarm_and_tare

_LOOK_S = 0.1
_log = logging.getLogger("softgate.edge")


class StateFile:
    """Keeps a gate's state over a restart. Use it in a `with` block, or call `close`.

    A background thread writes the alarm and the tare about 0.1 s after they change.

    Args:
        gate: The gate to restore and to save.
        path: The JSON file, from which the gate is restored if it exists. An unreadable file may have held an alarm,
            so it is copied to a name that ends in `.unread`, and an alarm of no known kind is raised.
    """

    def __init__(self, gate: Gate, path: str | os.PathLike[str]) -> None:
        self.problem: str | None = None
        """A sentence that says why the state cannot be written, or None."""
        self._gate, self._path = gate, Path(path).expanduser().absolute()
        self._written: object = self._essentials() if self._restore() else None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep, name="softgate-state", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def _restore(self) -> bool:
        """Returns whether the file already holds the gate's alarm and tare."""
        if not self._path.exists():
            return False
        try:
            self._gate.restore_state(self._path)
        except InputError as error:
            aside = self._path.with_name(f"{self._path.name}.unread")
            _log.error("An alarm is latched, since %s may have held one. The cause: %s", aside, error)
            self._gate.latch(Suspect())
            self._attempt(lambda: shutil.copyfile(self._path, aside))  # it stays until the alarm replaces it
            return False
        return True

    def _essentials(self) -> object:
        """What triggers a write. The severity and time left change in every block, and would wear out flash memory."""
        engine = self._gate.engine
        suspect, tare = engine.suspect(), engine.tare
        return suspect and suspect[:2], tare.offsets.tobytes(), tare.turn.tobytes()

    def _keep(self) -> None:
        leave_the_loops_processor()
        while not self._closed.wait(_LOOK_S):
            self._attempt(self._write_if_changed)

    def _write_if_changed(self) -> None:
        if (essentials := self._essentials()) != self._written:
            self._written = None  # the gate may change again meanwhile
            with in_slices():
                save_alarm_and_tare(self._path, self._gate.engine)
            if self._essentials() == essentials:
                self._written = essentials

    def _attempt(self, write: Callable[[], object]) -> None:
        """Nothing that goes wrong may end the thread or the loop."""
        try:
            write()
        except Exception as error:
            cause = getattr(error, "strerror", None) or error
            problem = (
                f"A restart would forget the alarm and the tare: {self._path} cannot be written ({cause})."
            )
            if problem != self.problem:
                _log.error(problem)
            self.problem = problem
        else:
            self.problem = None

    def close(self) -> None:
        """Write the whole state, with the evidence and the temperature. Call it once the loop has stopped."""
        if not self._closed.is_set():
            self._closed.set()
            self._thread.join()
            atexit.unregister(self.close)
            self._attempt(lambda: self._gate.save_state(self._path))

    def __enter__(self) -> "StateFile":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
