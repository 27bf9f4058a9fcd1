"""Stopping a run at a point where nothing is half done."""

import signal
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TypeVar

import psutil

from softgate.edge.errors import SoftgateError

Result = TypeVar("Result")

STEP_VARIABLE = "SOFTGATE_STEP"
"""Marks a process that is to be stopped like one of DVC's stages."""

RESUMES = "What was finished is kept: the same command resumes from there."

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_POLL_S = 0.2
_PATIENCE_POLLS = 25
_requested = threading.Event()


class InterruptError(SoftgateError):
    exit_code = 130

    def __init__(self, message: str = f"Interrupted. {RESUMES}") -> None:
        super().__init__(message)


def stop_if_asked() -> None:
    if _requested.is_set():
        raise InterruptError


def interruptibly(work: Callable[[], Result]) -> Result:
    """Do `work` off the main thread, and answer a signal by ending its stage.

    On the main thread DVC ignores Ctrl-C while a stage runs and Prefect takes over SIGTERM. Here neither
    does, and a signal cannot land in the middle of a promotion.
    """
    _requested.clear()
    # `nohup` asks for a signal to be ignored, and that stands.
    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, lambda *_: _requested.set()) for number in heeded}
    try:
        with ThreadPoolExecutor(max_workers=1) as pool:
            future, polls = pool.submit(work), 0
            while not wait([future], timeout=_POLL_S).done:
                if _requested.is_set():
                    polls += 1
                    _signal_stages(signal.SIGINT if polls <= _PATIENCE_POLLS else signal.SIGKILL)
        if future.exception():
            stop_if_asked()
        return future.result()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        _requested.clear()


def _signal_stages(number: int) -> None:
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.environ().keys() & {"DVC_STAGE", STEP_VARIABLE}:
                process.send_signal(number)
