"""How a component hands out independent pieces of work, without knowing who does them."""

import multiprocessing
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Protocol, TypeVar

from softgate.components.compute.children import end_with_parent

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_MOST_PROCESSES = 16


class Mapper(Protocol):
    """Like `map`, or an executor's: the results come in the pieces' order.

    The work may be pickled, done elsewhere and done twice, so it must depend on its piece alone.
    """

    def __call__(self, work: Callable[[Piece], Result], pieces: Sequence[Piece], /) -> Iterable[Result]: ...


def in_turn(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> Iterable[Result]:
    return map(work, pieces)


def on_all_cores(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> Iterable[Result]:
    processes = min(os.cpu_count() or 1, len(pieces), _MOST_PROCESSES)
    if processes <= 1:
        return in_turn(work, pieces)
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), end_with_parent) as pool:
        return list(pool.map(work, pieces))
