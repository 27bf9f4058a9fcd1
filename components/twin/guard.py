"""A twin in a process of its own, so that a simulator that fails, crashes or hangs takes nothing with it."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
import weakref
from contextlib import suppress
from functools import lru_cache
from itertools import count
from multiprocessing import Pipe
from typing import Any

import cloudpickle
import numpy as np

from softgate.components.twin.interface import Floats, Robots, Twin
from softgate.edge.errors import InputError

_LOADING_S, _LEAST_S = 120.0, 30.0
_SLOWEST, _MARGIN = 10.0, 30.0
"""Until it is timed, a simulator may take this many seconds for a simulated one; then this many times its usual."""
_STRIKES, _HANG = (
    6,
    3,
)  # a crash is one strike, and a hang is three; with six in a row, it is not started again
_KEPT = "What was finished is kept."


class TwinError(InputError):
    """The simulator raised, ended its process, hung, or returned what it must not."""


def guarded(twin: Twin, timeout_s: float | None = None, gaps: bool = False) -> Twin:
    """The same twin, with the same results, whose every failure is a `TwinError`. It can be pickled.

    Args:
        twin: It must be picklable. What it prints is not shown, but for the last line before a crash.
        timeout_s: The longest that one call may take. None follows the simulator's speed so far.
        gaps: Whether NaN may stand for a missing reading. Infinity then becomes NaN.
    """
    return (_GuardedSteps if twin.steps else _Guarded)(twin, timeout_s, gaps)


class _Process:
    """Runs `guard_process.py`, in a process group of its own so that the programs it starts end with it."""

    def __init__(self) -> None:
        self.owner, (self.line, theirs) = os.getpid(), Pipe()
        self.printed = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self.called: set[str] = set()
        self.released: list[int] = []
        with theirs:
            self.child = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-u",
                    "-m",
                    f"{__name__}_process",
                    str(theirs.fileno()),
                    str(self.owner),
                ],
                stdin=subprocess.DEVNULL,
                stdout=self.printed,
                stderr=self.printed,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(each or os.curdir for each in sys.path)},
            )
        self.end = weakref.finalize(self, _end, self.child, self.line, self.printed, self.owner)

    @property
    def usable(self) -> bool:
        return self.owner == os.getpid() and self.end.alive

    def ask(self, request: tuple[Any, ...], patience_s: float) -> Any:
        """Raises TimeoutError if it hangs, and ChildProcessError if it ends."""
        released, self.released[:] = self.released[:], []
        try:
            self.line.send_bytes(pickle.dumps((released, *request), pickle.HIGHEST_PROTOCOL))
            if self.line.poll(patience_s):
                return pickle.loads(self.line.recv_bytes())
        except (EOFError, OSError) as error:
            raise ChildProcessError(self._last_words()) from error
        except BaseException:  # or the answer would be taken for the next request's
            self.end()
            raise
        self.end()
        raise TimeoutError

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(2)
        status = self.child.returncode or 0
        self.printed.seek(max(self.printed.seek(0, os.SEEK_END) - 300, 0))
        said = self.printed.read().decode(errors="replace").strip().rpartition("\n")[2]
        self.end()
        how = f"{signal.strsignal(-status)}, signal {-status}" if status < 0 else f"exit status {status}"
        return f"{how}; it last printed {said!r}" if said else how


def _end(child: "subprocess.Popen[bytes]", line: Any, printed: Any, owner: int) -> None:
    if owner == os.getpid():  # and not a fork of it
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    line.close()
    printed.close()


class _Keeper:
    """Starts the process when it is needed, and again after a failure."""

    def __init__(self, token: str) -> None:
        self.token, self._lock = token, threading.RLock()
        self.process: _Process | None = None
        self._times: dict[tuple[str, int, int], float] = {}
        self._strikes, self._trouble = 0, ""

    def __reduce__(self) -> tuple[Any, ...]:
        return _keeper_for, (self.token,)

    def call(self, twin: "_Guarded", request: tuple[Any, ...], robots: int, ticks: int) -> Any:
        method = request[0]
        with self._lock:
            if self._strikes >= _STRIKES:
                raise TwinError(self._trouble)
            if not (self.process and self.process.usable):
                self.process = _Process()
                try:
                    self._answer(("load", twin.pickled), max(twin.timeout_s or 0, _LOADING_S))
                except TwinError:
                    self.process.end()
                    raise
            patience_s = twin.timeout_s or self._patience_s(method, robots, ticks, twin.rate_hz)
            started = time.monotonic()
            answer = self._answer(request, patience_s)
            self._times[method, robots, ticks], self._strikes = time.monotonic() - started, 0
            self.process.called.add(method)
            return answer

    def _patience_s(self, method: str, robots: int, ticks: int, rate_hz: float) -> float:
        """A call takes no longer than a smaller one times their ratio in size. The first may have to compile."""
        bounds = [
            took * max(robots / before, 1) * max(ticks / earlier, 1)
            for (name, before, earlier), took in self._times.items()
            if name == method
        ]
        least = _LEAST_S if self.process and method in self.process.called else _LOADING_S
        return least + (_MARGIN * min(bounds) if bounds else _SLOWEST * robots * ticks / rate_hz)

    def _answer(self, request: tuple[Any, ...], patience_s: float) -> Any:
        assert self.process is not None
        doing = "while it was loaded" if request[0] == "load" else f"in `{request[0]}`"
        try:
            kind, answer = self.process.ask(request, patience_s)
        except TimeoutError:
            self._strikes += _HANG
            self._trouble = (
                f"The simulator gave no answer {doing} within {patience_s:.3g} s, and was stopped. Mend it, or if it "
                f"is only slow, raise twin.timeout_s in params.yaml. {_KEPT}"
            )
        except ChildProcessError as error:
            self._strikes += 1
            self._trouble = (
                f"The simulator's process ended {doing} ({error}). Mend it, and try again. {_KEPT}"
            )
        else:
            if kind == "done":
                return answer
            if kind == "refused":
                raise TwinError(answer)
            raise TwinError(f"The simulator failed {doing} ({answer}). Mend it, and try again. {_KEPT}")
        raise TwinError(self._trouble)


@lru_cache(maxsize=2)
def _keeper_for(token: str) -> _Keeper:
    """A worker that is sent the same twin with each piece of work starts it once."""
    return _Keeper(token)


class _Guarded(Twin):
    def __init__(self, twin: Twin, timeout_s: float | None, gaps: bool) -> None:
        self.rate_hz, self.commands, self.sensors = twin.rate_hz, tuple(twin.commands), tuple(twin.sensors)
        self.parameters, self.faults, self.parts = dict(twin.parameters), tuple(twin.faults), dict(twin.parts)
        self.timeout_s, self.gaps, self.keeper = timeout_s, gaps, _Keeper(uuid.uuid4().hex)
        try:
            self.pickled = cloudpickle.dumps(twin)
        except Exception as error:  # an object may refuse in any way
            raise TwinError(
                f"The simulator cannot be sent to another process ({type(error).__name__}: {error}). "
                "Open files, connections and engines in `rollout` or `start`, and not in `__init__`."
            ) from error

    def rollout(self, theta: Floats, commands: Floats, wear: Floats, rng: np.random.Generator) -> Floats:
        request = ("rollout", theta, commands, wear, rng)
        readings, used = self.keeper.call(self, request, max(len(theta), 1), max(len(commands), 1))
        _catch_up(rng, used)
        return self.checked(readings, theta, "rollout", (len(theta), len(commands), len(self.sensors)))

    def checked(
        self, readings: Floats, theta: Floats, method: str, shape: tuple[int, ...], tick: int = 0
    ) -> Floats:
        if readings.shape != shape:
            axes = "robots, ticks, sensors" if len(shape) == 3 else "robots, sensors"
            raise TwinError(
                f"The simulator's `{method}` returned the shape {readings.shape}. Return ({axes}) = {shape}. {_KEPT}"
            )
        if (finite := np.isfinite(readings)).all():
            return readings
        if self.gaps and (finite.any() or method == "read"):
            return np.where(finite, readings, np.nan)
        robot, *later, sensor = first = np.argwhere(~finite)[0]
        values = ", ".join(
            f"{name} = {value:.4g}" for name, value in zip(self.parameters, theta[robot], strict=False)
        )
        raise TwinError(
            f"The simulator gave {readings[tuple(first)]} for {self.sensors[sensor]} at "
            f"{(tick + sum(later)) / self.rate_hz:g} s{f', with {values}' * bool(values)}. If it diverged, shorten its "
            f"time step or narrow the parameters' ranges. {_KEPT}"
        )


class _GuardedSteps(_Guarded):
    def start(self, theta: Floats, rng: np.random.Generator) -> Robots:
        return _Robots(self, np.array(theta), rng)


class _Robots:
    """Each step brings the next readings back with it, so a tick costs one round trip."""

    _numbers = count()

    def __init__(self, twin: _Guarded, theta: Floats, rng: np.random.Generator) -> None:
        self._twin, self._theta, self._number, self._tick = twin, theta, next(self._numbers), 0
        request = ("start", self._number, theta, rng)
        readings, used = twin.keeper.call(twin, request, max(len(theta), 1), max(round(twin.rate_hz), 1))
        _catch_up(rng, used)
        assert twin.keeper.process is not None
        self._process = twin.keeper.process
        weakref.finalize(self, self._process.released.append, self._number)
        self._keep(readings)

    def _keep(self, readings: Floats) -> None:
        shape = len(self._theta), len(self._twin.sensors)
        self._readings = self._twin.checked(readings, self._theta, "read", shape, self._tick)

    def read(self) -> Floats:
        return self._readings.copy()

    def step(self, commands: Floats, wear: Floats) -> None:
        if not self._process.usable:
            raise TwinError(
                "These simulated robots were lost with the simulator's process. Start them again."
            )
        request, self._tick = ("step", self._number, commands, wear), self._tick + 1
        self._keep(self._twin.keeper.call(self._twin, request, max(len(self._theta), 1), 1))


def _catch_up(rng: np.random.Generator, used: np.random.Generator) -> None:
    """Leave the caller's generator as the simulator left its copy, or the next run would get the same noise."""
    rng.bit_generator.state = used.bit_generator.state
    before, after = (getattr(each.bit_generator.seed_seq, "n_children_spawned", 0) for each in (rng, used))
    if after > before:
        rng.spawn(after - before)
