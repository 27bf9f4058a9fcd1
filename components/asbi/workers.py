"""Running batches in worker processes, so that a simulator that crashes or hangs takes nothing with it.

Each worker has an executor of its own: a death then names its batch, and a worker can be ended alone.
"""

import inspect
import os
import re
import signal
import sys
import sysconfig
import threading
import time
import warnings
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import cloudpickle
import psutil
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count

from softgate.components.asbi.batches import Batch, BatchResult, Simulate, SimulatorWarning, run_batch
from softgate.components.asbi.journal import Journal
from softgate.edge.errors import InputError

_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
_IDLE_S, _POLL_S = 300, 0.2
_FIRST_LIMIT_S, _LEAST_LIMIT_S, _SLOWER = 600.0, 30.0, 20
_MOST_CRASHES, _MOST_HANGS = 20, 3  # of single simulations, in one step
_WORTH_STARTING = 2  # the work done and waiting, over the time that a worker takes to start


class Unsendable(Exception):
    """The simulator cannot be copied to a worker. The message says why."""


class GaveUp(InputError):
    """The simulator crashes or hangs too often. What it did finish is sound."""


def _begin(parent: int) -> None:
    def watch() -> None:
        while own.ppid() == parent:
            time.sleep(1)
        for child in own.children(recursive=True):
            child.kill()
        os._exit(1)

    own = psutil.Process()
    signal.signal(signal.SIGINT, lambda *_: None)  # the parent hears it too, and ends its workers
    parent = parent if psutil.POSIX else own.ppid()  # on Windows a launcher stands between
    threading.Thread(target=watch, daemon=True).start()


def _packed(simulate: Simulate) -> bytes:
    """From a module of the user's own it goes by value, or a worker would miss globals that were set since import."""
    module = inspect.getmodule(getattr(simulate, "func", simulate))
    if module and _is_own(module) and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
        cloudpickle.register_pickle_by_value(module)
        try:
            with suppress(
                Exception
            ):  # such as a global that holds a library's handle, which an import makes anew
                return cloudpickle.dumps(simulate)
        finally:
            cloudpickle.unregister_pickle_by_value(module)
    return cloudpickle.dumps(simulate)


def _is_own(module: ModuleType) -> bool:
    file = Path(getattr(module, "__file__", None) or sys.prefix)
    installed = {"site-packages", "dist-packages"} & set(file.parts) or file.is_relative_to(
        sysconfig.get_path("stdlib")
    )
    return file.suffix == ".py" and not installed and not module.__name__.startswith("softgate.")


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> Simulate:
    return cloudpickle.loads(packed)


def _load(packed: bytes, folder: str) -> None:
    os.chdir(folder)
    _unpacked(packed)


def _run(packed: bytes, batch: Batch) -> BatchResult:
    return run_batch(_unpacked(packed), batch)


class _Job(NamedTuple):
    batch: Batch
    place: int
    row: int | None = None
    """Within the batch at `place`, once that has been taken apart."""
    crashed: bool = False


@dataclass(eq=False)
class _Worker:
    executor: ProcessPoolExecutor
    packed: bytes | None = None
    future: Future | None = None
    job: _Job | None = None
    """None while it loads the simulator."""
    since: float = field(default_factory=time.monotonic)


@dataclass
class _Pace:
    """How long the simulator's calls have taken."""

    spent_s: float = 0.0
    row_s: float = 0.0
    longest_s: float = 0.0
    most_rows: int = 0

    def note(self, result: BatchResult, took_s: float) -> None:
        self.spent_s += took_s
        if any(
            row is not None for row in result.rows
        ):  # a call that fails at once says nothing of the others
            self.longest_s, self.most_rows = (
                max(self.longest_s, took_s),
                max(self.most_rows, len(result.rows)),
            )
            # A quick call of a few rows is all overhead.
            self.row_s = took_s / len(result.rows) if took_s > _POLL_S else 0.0

    def limit_s(self, rows: int) -> float:
        if not self.most_rows:
            return _FIRST_LIMIT_S
        return max(_LEAST_LIMIT_S, _SLOWER * self.longest_s * max(rows / self.most_rows, 1))


def _end(workers: list[_Worker]) -> None:
    while workers:
        worker = workers.pop()
        worker.executor.shutdown(wait=worker.future is not None, kill_workers=worker.future is not None)


def _death(error: Exception) -> str:
    code = re.search(r"exit codes of the workers are \{(\w+)\((-?\d+)\)", str(error))
    how = "" if not code else f" with status {code[2]}" if code[1] == "EXIT" else f" with {code[1]}"
    return f"crashed{how}"


class Workers:
    """Up to `count` processes, or one for each core. They start as the work proves worth it, and end when idle."""

    def __init__(self, count: int | None, timeout_s: float | None) -> None:
        self._count, self._timeout_s = count or cpu_count(), timeout_s
        self._workers: list[_Worker] = []
        self._packed, self._crashes, self._hangs = b"", 0, 0
        self._start_s, self._pace = 0.0, _Pace()
        weakref.finalize(self, _end, self._workers)

    def take(self, simulate: Simulate) -> None:
        """Begin a step with the simulator as it is now."""
        self._crashes = self._hangs = 0
        try:
            self._packed = _packed(simulate)
        except Exception as error:  # the user's objects may refuse in any way
            raise Unsendable(f"{type(error).__name__}: {error}") from error

    def close(self) -> None:
        _end(self._workers)

    def run(self, batches: Sequence[Batch], journal: Journal) -> Iterator[tuple[int, BatchResult]]:
        """Yield each batch's index and result, as it finishes.

        A batch that crashes is tried again, since the system may have ended it for no fault of its own. One that
        crashes twice, or hangs, is run a row at a time, and only the rows at fault are dropped.
        """
        waiting = deque(_Job(batch, index) for index, batch in enumerate(batches))
        parts: dict[int, dict[int, BatchResult]] = {}
        try:
            while waiting or any(each.job for each in self._workers):
                self._hand_out(waiting)
                wait([each.future for each in self._workers if each.future], _POLL_S, FIRST_COMPLETED)
                for job, outcome in self._collect():
                    own = parts.setdefault(job.place, {})
                    if job.row is None and isinstance(outcome, BatchResult):
                        yield job.place, outcome
                        continue
                    if isinstance(outcome, BatchResult):
                        journal.keep(job.batch, outcome)
                        own[job.row or 0] = outcome
                    elif job.row is not None:
                        own[job.row] = self._dropped(job.batch, outcome)
                    elif outcome.startswith("crashed") and not job.crashed:
                        waiting.appendleft(job._replace(crashed=True))
                    else:
                        for row, single in enumerate(job.batch.singly()):
                            if kept := journal.find(single):
                                own[row] = kept
                            else:
                                waiting.appendleft(_Job(single, job.place, row))
                    if len(own) == len(batches[job.place].theta):
                        yield job.place, BatchResult.joined([own[row] for row in sorted(own)])
        except BaseException:
            self.close()
            raise

    def _hand_out(self, waiting: deque[_Job]) -> None:
        idle = [each for each in self._workers if not each.future]
        for worker in sorted(idle, key=lambda each: each.packed != self._packed):
            if waiting:
                self._submit(worker, waiting.popleft() if worker.packed == self._packed else None)
        busy_s = max((time.monotonic() - each.since for each in self._workers if each.job), default=0.0)
        work_s = (
            self._pace.spent_s + busy_s + self._pace.row_s * sum(len(each.batch.theta) for each in waiting)
        )
        wanted = self._count if self._start_s and work_s > _WORTH_STARTING * self._start_s else 1
        for _ in range(min(wanted - len(self._workers), len(waiting))):
            try:
                executor = ProcessPoolExecutor(
                    1, timeout=_IDLE_S, initializer=_begin, initargs=(os.getpid(),), env=_ONE_THREAD
                )
                self._workers.append(_Worker(executor))
                self._submit(self._workers[-1], None)
            except (AssertionError, OSError) as error:  # as in a daemonic process, which may have no children
                raise Unsendable(f"{type(error).__name__}: {error}") from error

    def _submit(self, worker: _Worker, job: _Job | None) -> None:
        worker.job, worker.packed, worker.since = job, self._packed, time.monotonic()
        task = (_run, self._packed, job.batch) if job else (_load, self._packed, os.getcwd())  # noqa: PTH109
        try:
            worker.future = worker.executor.submit(*task)
        except BrokenProcessPool as error:  # it was ended while idle
            worker.future = Future()
            worker.future.set_exception(error)

    def _limit_s(self, job: _Job | None) -> float:
        return (self._timeout_s or self._pace.limit_s(len(job.batch.theta))) if job else _FIRST_LIMIT_S

    def _collect(self) -> Iterator[tuple[_Job, BatchResult | str]]:
        """The jobs that have ended, each with its result or with what befell it."""
        for worker in list(self._workers):
            future, job, took_s = worker.future, worker.job, time.monotonic() - worker.since
            if not future or not (future.done() or took_s > self._limit_s(job)):
                continue
            error = future.exception() if future.done() else None
            if isinstance(error, BrokenProcessPool) or not future.done():
                fate = (
                    _death(error) if isinstance(error, Exception) else f"hung for {self._limit_s(job):.0f} s"
                )
                self._workers.remove(worker)
                _end([worker])
                if job:
                    yield job, fate
                elif not self._start_s or (crashes := self._crashes + 1) >= _MOST_CRASHES:
                    raise GaveUp(
                        f"A worker {fate} while it loaded the simulator. Mend what its module does on import."
                    )
                else:
                    self._crashes = crashes
                continue
            worker.future = worker.job = None
            if job:
                result = future.result()
                self._pace.note(result, took_s)
                yield job, result
            elif error:
                raise Unsendable(f"{type(error).__name__}: {error}") from error
            else:
                self._start_s = self._start_s or took_s

    def _dropped(self, single: Batch, fate: str) -> BatchResult:
        theta, action = (", ".join(f"{each:.6g}" for each in row) for row in (single.theta[0], single.action))
        trouble = f"it {fate} with the parameters [{theta}] and the action [{action}]"
        crashed = fate.startswith("crashed")
        self._crashes, self._hangs = self._crashes + crashed, self._hangs + (not crashed)
        if self._crashes >= _MOST_CRASHES or self._hangs >= _MOST_HANGS:
            count = f"crashed {self._crashes}" if crashed else f"hung {self._hangs}"
            remedy = "Mend it or narrow the bounds" + (
                "" if crashed else ", or raise timeout_s if it is only slow"
            )
            raise GaveUp(
                f"The simulator has {count} times. The last time, {trouble}. {remedy}. "
                "The finished rounds and simulations are kept."
            )
        if (self._crashes if crashed else self._hangs) == 1:
            message = f"A simulation was dropped: {trouble}. The others go on."
            warnings.warn(message, SimulatorWarning, stacklevel=2)
        return BatchResult([None], trouble)
