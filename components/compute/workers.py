"""Handing out independent pieces of work to other processes."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, Protocol, TypeVar

from threadpoolctl import threadpool_limits

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_MOST_PROCESSES = 16

_inherited: list[Callable[[int], Any]] = []


def end_with_parent() -> None:
    """Make a process that `multiprocessing` started exit with its parent, so that it outlives no killed stage."""

    def watch(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, args=(multiprocessing.parent_process(),), daemon=True).start()


class Mapper(Protocol):
    """Like `map`, or an executor's: the results come in the pieces' order.

    The work may be pickled, done elsewhere and done twice, so it must depend on its piece alone.
    """

    def __call__(self, work: Callable[[Piece], Result], pieces: Sequence[Piece], /) -> Iterable[Result]: ...


def in_turn(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> Iterable[Result]:
    return map(work, pieces)


def on_all_cores(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> Iterable[Result]:
    """A `Mapper` that spawns a process for each core. The work and the pieces must be picklable."""
    processes = min(os.cpu_count() or 1, len(pieces), _MOST_PROCESSES)
    if processes <= 1:
        return in_turn(work, pieces)
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), end_with_parent) as pool:
        return list(pool.map(work, pieces))


def _do_inherited(index: int) -> bytes:
    """Pickled here, or PyTorch would pass its tensors through shared memory that ends with this process."""
    with threadpool_limits(1):
        return pickle.dumps(_inherited[-1](index))


def in_forks(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> Iterable[Result]:
    """On all cores, in copies of this process: nothing is imported or pickled on the way there.

    Only for a process that has no threads of its own and has not touched a GPU, such as a stage's.
    """
    processes = min(os.cpu_count() or 1, len(pieces), _MOST_PROCESSES)
    _inherited.append(lambda index: work(pieces[index]))
    try:
        with ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), end_with_parent) as pool:
            return [pickle.loads(each) for each in pool.map(_do_inherited, range(len(pieces)))]
    finally:
        _inherited.pop()
