"""The flow of a deployment: do its job in a child process, try again if that may help, and tell of a failure."""

import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from prefect import State, get_run_logger
from prefect.states import Cancelled, Completed, Failed

from softgate.pipelines.serving.notices import post, tell
from softgate.pipelines.serving.presence import SERVICE_VARIABLE
from softgate.pipelines.serving.watching import Shift

JOB_COMMAND = (sys.executable, "-P", "-m", "softgate.pipelines", "job")

_BAD_INPUT = 2
_BACKOFF = 4
_GRACE_S = 45.0


@dataclass(frozen=True)
class Ending:
    status: int
    message: str


class Attendant:
    def __init__(self, shift: Shift) -> None:
        self.shift = shift
        self.told: dict[str, str] = {}
        """Each job's failure, until it has succeeded again."""

    def attend(self, job: str, is_cancelled: Callable[[], bool]) -> State:
        settings, called_off, done = self.shift.workspace.settings.serve, threading.Event(), threading.Event()
        threading.Thread(target=self._listen, args=(is_cancelled, called_off, done), daemon=True).start()
        try:
            for attempt in range(settings.retries + 1):
                ending = self._try(job, called_off)
                if ending.status == 0:
                    self.told.pop(job, None)
                    return Completed(message=ending.message)
                if called_off.is_set() or ending.status == _BAD_INPUT or attempt == settings.retries:
                    break
                delay_s = settings.retry_delay_s * _BACKOFF**attempt
                _say(job, f"That failed, and is tried again in {delay_s:g} s.")
                if called_off.wait(delay_s):
                    break
        finally:
            done.set()
        if called_off.is_set():
            return Cancelled(message="It was stopped. What was finished is kept.")
        if self.told.get(job) != ending.message:
            self.told[job] = ending.message
            post(self.shift.workspace, "failure", f"The {job} job failed. {ending.message}", job=job)
        return Failed(message=ending.message)

    def _listen(
        self, is_cancelled: Callable[[], bool], called_off: threading.Event, done: threading.Event
    ) -> None:
        while not done.is_set():
            if self.shift.over.wait(self.shift.workspace.settings.serve.poll_s):
                break
            with suppress(Exception):  # a job does not end because Prefect is down
                if is_cancelled():
                    break
        if not done.is_set():
            called_off.set()

    def _try(self, job: str, called_off: threading.Event) -> Ending:
        hours = self.shift.workspace.settings.serve.max_job_hours or math.inf
        deadline = time.monotonic() + 3600 * hours
        with subprocess.Popen(
            [*JOB_COMMAND, job],
            cwd=self.shift.workspace.root,
            env=os.environ | {SERVICE_VARIABLE: str(os.getpid()), "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,  # Ctrl-C reaches it once, through this process
        ) as child:
            assert child.stdout
            assert child.stderr
            complaints: list[str] = []
            reader = threading.Thread(target=complaints.extend, args=(child.stderr,), daemon=True)
            reader.start()
            threading.Thread(target=_interrupt, args=(child, called_off, deadline), daemon=True).start()
            said = [_say(job, line.rstrip()) for line in child.stdout if line.strip()]
            status = child.wait()
            reader.join()
        if status == 0:
            return Ending(0, said[-1] if len(said) == 1 else "")
        if time.monotonic() > deadline:
            message = f"It was ended after {hours:g} hours. If it needs longer, raise serve.max_job_hours."
            return Ending(_BAD_INPUT, _say(job, message))
        message = "".join(complaints).strip()[-2000:] or f"It ended with the status {status}."
        if status < 0:
            message = f"It was killed ({signal.strsignal(-status)})."
        return Ending(status, _say(job, message))


def _interrupt(child: subprocess.Popen[str], called_off: threading.Event, deadline: float) -> None:
    while child.poll() is None:
        if called_off.wait(0.5) or time.monotonic() > deadline:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_S)
            child.kill()
            return


def _say(job: str, line: str) -> str:
    tell(job, line)
    get_run_logger().info("%s", line)
    return line
