"""The service's background tasks, its duties. Each repeats on its own thread, whatever goes wrong with it."""

import logging
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from softgate.edge.errors import SoftgateError
from softgate.pipelines.serving.notices import post, tell
from softgate.pipelines.workspace.failures import mlflow_refusal, without_password
from softgate.pipelines.workspace.paths import Workspace

_TRIES_BEFORE_NOTICE = 3
_LONGEST_PAUSE_POLLS = 12


@dataclass
class RepeatedDuty:
    """Starts the duties, and holds what they share: the workspace and the signal to stop."""

    workspace: Workspace
    """With the last settings that were valid."""
    over: threading.Event = field(default_factory=threading.Event)
    _read: bytes = b""

    def reread(self, check: Callable[[Workspace], object]) -> None:
        """Take up a changed params.yaml, unless it has a mistake or `check` raises."""
        if (text := self.workspace.params.read_bytes()) == self._read:
            return
        fresh = type(self.workspace)(self.workspace.root)
        if fresh.settings != self.workspace.settings:
            check(fresh)
            self.workspace = fresh
            tell("settings", "params.yaml has changed.")
        self._read = text

    def watch(self, topic: str, duty: Callable[[], object], notices: bool = True) -> threading.Thread:
        thread = threading.Thread(target=self._repeat, args=(topic, duty, notices), name=topic, daemon=True)
        thread.start()
        return thread

    def _repeat(self, topic: str, duty: Callable[[], object], notices: bool) -> None:
        """A failure is reported once when it has lasted, and once when it ends."""
        failures = 0
        while not self.over.is_set():
            try:
                duty()
            except Exception as error:
                failures += 1
                if failures == _TRIES_BEFORE_NOTICE and not self.over.is_set():
                    logging.exception("The duty %r keeps failing", topic)
                    tell(topic, news := f"{cause_of(error)} Softgate keeps trying.")
                    if notices:
                        post(self.workspace, "failure", f"{topic.capitalize()}: {news}")
            else:
                if failures >= _TRIES_BEFORE_NOTICE:
                    tell(topic, "It works again.")
                failures = 0
            polls = min(max(failures - _TRIES_BEFORE_NOTICE, 1), _LONGEST_PAUSE_POLLS)
            self.over.wait(polls * self.workspace.settings.serve.poll_s)


def cause_of(error: Exception) -> str:
    if isinstance(error, SoftgateError):
        return str(error)
    if refusal := mlflow_refusal(error):
        return refusal
    if isinstance(error, OSError) and error.errno:
        return f"{os.strerror(error.errno)}."
    first = without_password(str(error).partition("\n")[0])[:300]
    return f"It failed ({type(error).__name__}: {first})."
