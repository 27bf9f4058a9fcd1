"""A connection to a scheduler: checking its workers, handing them work, and waiting for it."""

import logging
import pickle
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import distributed
from prefect_dask import DaskTaskRunner

from softgate.components.compute.workers import Piece, Result
from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.cluster.tasks import REMEDY, difference, installation
from softgate.pipelines.workspace.failures import UnreachableError
from softgate.pipelines.workspace.interrupts import stop_if_asked

_CONNECT_S, _POLL_S = 10, 0.5


def task_runner(address: str) -> DaskTaskRunner:
    logging.getLogger("distributed").handlers.clear()  # its messages belong in the log
    logging.getLogger("distributed").propagate = True
    warnings.filterwarnings("ignore", category=distributed.versions.VersionMismatchWarning)
    return DaskTaskRunner(address=address, client_kwargs={"timeout": _CONNECT_S})


def by_name(module: str, name: str) -> Callable[..., Any]:
    """A stub that imports the function on the worker, so that a missing Softgate gives a plain ImportError."""

    def call(*arguments: Any) -> Any:
        from importlib import import_module

        return getattr(import_module(module), name)(*arguments)

    call.__name__ = call.__qualname__ = f"softgate_{name}"  # as the dashboard shows it
    return call


@dataclass(frozen=True)
class Workers:
    client: distributed.Client
    address: str
    wait_s: float

    @classmethod
    def of(cls, runner: DaskTaskRunner, wait_s: float) -> "Workers":
        """Connect, wait for a first worker, and check all that there are."""
        address = str(runner.address)
        try:
            workers = cls(runner.client, address, wait_s)
        except (OSError, RuntimeError) as error:
            cause = "" if isinstance(error, OSError) else f" ({error})"
            raise UnreachableError(
                f"No Dask scheduler answers at {address}{cause}. Start it, or set compute.scheduler in "
                "params.yaml to null to work on this machine."
            ) from error
        with workers.explaining():
            workers._await_one()
            found = workers.client.run(
                by_name("softgate.pipelines.cluster.tasks", "installation"), on_error="return"
            )
        for worker, theirs in found.items():
            _require_same(f"The Dask worker at {worker}", theirs)
        return workers

    def __len__(self) -> int:
        return len(self.client.nthreads())

    def announce(self) -> None:
        with self.explaining():
            print(f"Dask workers at {self.address}: {len(self)}", flush=True)

    def require_folder(self, folder: Path, why: str) -> None:
        """Check that each worker sees this very folder, and not one of the same name, by a file made just now."""
        with tempfile.NamedTemporaryFile(prefix=".", suffix=".seen", dir=folder) as mark, self.explaining():
            seen = self.client.run(Path(mark.name).exists, on_error="return")
        for worker, answer in seen.items():
            if answer is not True and not _is_lost(answer):
                raise InputError(
                    f"The Dask worker at {worker} cannot see {folder}, and {why}. Put it on a file system "
                    "that every worker has at the same path."
                )

    def map(
        self, work: Callable[[Piece], Result], pieces: Sequence[Piece], folder: Path | None = None
    ) -> list[Result]:
        """Apply `work` to each piece, in `folder`. It is sent as bytes, so the scheduler never has to load it."""
        do, packed = by_name("softgate.pipelines.cluster.tasks", "do_piece"), cloudpickle.dumps(work)
        columns = zip(*((installation(), folder, packed, pickle.dumps(each)) for each in pieces), strict=True)
        with self.explaining():
            futures = self.client.map(do, *columns, pure=False) if pieces else []
            try:
                # Each is fetched as it ends, since a worker that is lost takes its results with it.
                results = {each: each.result() for each in self.as_they_end(futures)}
            finally:
                for each in futures:
                    each.release()
        return [results[each] for each in futures]

    def as_they_end(self, futures: Sequence[distributed.Future]) -> Iterator[distributed.Future]:
        """Yield each future as it ends. Fails if no worker is left, where Dask would wait for ever."""
        waiting = list(futures)
        while waiting:
            stop_if_asked()
            with suppress(TimeoutError, CancelledError), self.client.as_current():
                distributed.wait(waiting, _POLL_S, "FIRST_COMPLETED")
            if ended := [each for each in waiting if each.done()]:
                waiting = [each for each in waiting if each not in ended]
                yield from ended
            else:
                self._await_one()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker as error:
            raise SoftgateError(
                f"Each Dask worker that took one piece of this work died, the last at {error.last_worker.address}. "
                "Their logs say why: it may need more memory than they have."
            ) from error
        except ImportError as error:
            raise InputError(f"A Dask worker lacks what the work needs ({error}). {REMEDY}") from error
        except Exception as error:
            gone = self.client.status != "running" or isinstance(error, distributed.comm.CommClosedError)
            if isinstance(error, SoftgateError) or not (gone or isinstance(error, CancelledError)):
                raise
            raise SoftgateError(
                f"The Dask scheduler at {self.address} has gone. Start it, and run this again."
            ) from error

    def _await_one(self) -> None:
        end = time.monotonic() + self.wait_s
        while not len(self):
            stop_if_asked()
            if time.monotonic() > end:
                raise SoftgateError(
                    f"The Dask scheduler at {self.address} has had no worker for {self.wait_s:g} s. "
                    "Start one, or raise compute.wait_s in params.yaml."
                )
            time.sleep(_POLL_S)


def _is_lost(answer: object) -> bool:
    return isinstance(answer, OSError) and not isinstance(answer, PermissionError)


def _require_same(who: str, theirs: Any) -> None:
    if _is_lost(theirs):
        return
    if isinstance(theirs, Exception):
        raise InputError(f"{who} cannot load Softgate ({type(theirs).__name__}: {theirs}). {REMEDY}")
    if found := difference(theirs, installation()):
        raise InputError(f"{who} {found}. {REMEDY}")
