"""The process in which a guarded twin runs. Its arguments are the descriptor of its line, and its parent's id."""

import os
import pickle
import signal
import sys
import sysconfig
import threading
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from softgate.components.twin.interface import Floats, Robots, Twin
from softgate.edge.errors import SoftgateError

_WATCH_S = 0.5
_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    sysconfig.get_path("purelib"),
    str(Path(__file__).parents[1]),
    "<",
)


class _Host:
    twin: Twin

    def __init__(self) -> None:
        self.robots: dict[int, Robots] = {}

    def load(self, pickled: bytes) -> None:
        self.twin = pickle.loads(pickled)

    def rollout(self, theta: Floats, commands: Floats, wear: Floats, rng: np.random.Generator) -> Any:
        os.ftruncate(1, 0)  # only what it printed last is ever shown
        return np.asarray(self.twin.rollout(theta, commands, wear, rng), np.float64), rng

    def start(self, number: int, theta: Floats, rng: np.random.Generator) -> Any:
        os.ftruncate(1, 0)
        self.robots[number] = self.twin.start(theta, rng)
        return np.asarray(self.robots[number].read(), np.float64), rng

    def step(self, number: int, commands: Floats, wear: Floats) -> Floats:
        self.robots[number].step(commands, wear)
        return np.asarray(self.robots[number].read(), np.float64)


def _described(error: Exception) -> str:
    """With the last line of the user's own code that it passed through."""
    own = [
        each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(_LIBRARIES)
    ]
    place = f", at line {own[-1].lineno} of {Path(own[-1].filename).name}" if own else ""
    return " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".: ") + place


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_WATCH_S)
    os.killpg(os.getpid(), signal.SIGKILL)


def serve(line: Connection) -> None:
    host = _Host()
    while True:
        try:
            released, method, *arguments = pickle.loads(line.recv_bytes())
        except EOFError:
            return
        for number in released:
            host.robots.pop(number, None)
        try:
            answer = "done", getattr(host, method)(*arguments)
        except SoftgateError as error:
            answer = "refused", str(error)
        except Exception as error:  # the user's code may fail in any way
            answer = "failed", _described(error)
        line.send_bytes(pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))


if __name__ == "__main__":
    os.set_inheritable(descriptor := int(sys.argv[1]), False)
    threading.Thread(target=_end_with, args=(int(sys.argv[2]),), daemon=True).start()
    serve(Connection(descriptor))
