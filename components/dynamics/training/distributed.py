"""The processes of a training on several devices. The caller is rank 0, and the others only help it.

Lightning's own launchers would run the whole stage again in each process, outputs and all, and meet on a port that is
open on every interface. These meet through a private file, and talk over loopback.
"""

import multiprocessing
import os
import pickle
import signal
import socket
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import torch.distributed
from lightning.pytorch.plugins.environments import LightningEnvironment

from softgate.components.compute.workers import end_with_parent
from softgate.edge.errors import SoftgateError

Result = TypeVar("Result")

_ERROR_WAIT_S = 2.0  # for a failed process to report why


class RankEnvironment(LightningEnvironment):
    """Tells Lightning that the processes have been started already, whatever a batch system's variables say."""

    def __init__(self, rank: int) -> None:
        super().__init__()
        self._rank = rank

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return self._rank

    def node_rank(self) -> int:
        return 0


class _Group(NamedTuple):
    folder: Path
    size: int
    backend: str

    @contextmanager
    def joined(self, rank: int) -> Iterator[None]:
        loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
        for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            os.environ.setdefault(variable, loopback)
        store, hook = torch.distributed.FileStore(str(self.folder / "store"), self.size), sys.excepthook
        torch.distributed.init_process_group(self.backend, store=store, rank=rank, world_size=self.size)
        sys.excepthook = hook
        try:
            yield
        finally:
            torch.distributed.destroy_process_group()


class _Helper(NamedTuple):
    rank: int
    process: BaseProcess
    pipe: Connection

    def answer(self) -> Any:
        try:
            failure, value = pickle.loads(self.pipe.recv_bytes())
        except (EOFError, OSError):
            self.process.join()
            status = self.process.exitcode or 0
            failure, value = signal.strsignal(-status) if status < 0 else f"status {status}", None
        if failure:
            raise SoftgateError(
                f"Training process {self.rank + 1} stopped ({failure}). Run again, or lower `devices` in params.yaml."
            )
        return value


def on_every_rank(
    own: Callable[[], Result],
    theirs: Callable[[int], Result],
    size: int,
    backend: str,
    start: Literal["spawn", "fork"],
) -> list[Result]:
    """Each rank's result, from inside one process group. `theirs` is pickled, so no tensor is shared."""
    context: Any = multiprocessing.get_context(start)
    with tempfile.TemporaryDirectory(prefix="softgate-ranks-") as folder, ExitStack() as stack:
        group, helpers = _Group(Path(folder), size, backend), []
        (group.folder / "work").write_bytes(pickle.dumps(theirs))
        for rank in range(1, size):
            reading, writing = context.Pipe(duplex=False)
            with writing:
                process = context.Process(target=_help, args=(group, rank, writing))
                process.start()
            stack.enter_context(reading)
            stack.callback(process.join)
            stack.callback(process.kill)
            helpers.append(_Helper(rank, process, reading))
        for helper in helpers:  # the group would wait half an hour for one that failed to start
            helper.answer()
        (group.folder / "work").unlink()
        with group.joined(0):
            try:
                first = own()
            except RuntimeError:  # which is all that a lost peer looks like from here
                for helper in helpers:
                    if helper.pipe.poll(_ERROR_WAIT_S):
                        helper.answer()
                raise
        return [first, *(helper.answer() for helper in helpers)]


def _help(group: _Group, rank: int, pipe: Connection) -> None:
    end_with_parent()
    torch.set_num_threads(1)
    try:
        work = pickle.loads((group.folder / "work").read_bytes())
        pipe.send_bytes(pickle.dumps((None, None)))
        with group.joined(rank):
            result = work(rank)
        pipe.send_bytes(pickle.dumps((None, result)))
    except Exception as error:
        pipe.send_bytes(pickle.dumps((traceback.format_exception_only(error)[0].splitlines()[0], None)))
        # Freeing the traceback frees Gloo's group, which can deadlock. The others would then wait on its open sockets.
        os._exit(1)
