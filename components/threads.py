"""Keeping work to one thread."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from threadpoolctl import threadpool_limits


@contextmanager
def one_thread(blas: bool = False) -> Iterator[None]:
    """Limit PyTorch and, with `blas`, NumPy and SciPy too.

    These arrays are too small to gain from more threads, and the result then does not depend on the core count.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1) if blas else nullcontext():
            yield
    finally:
        torch.set_num_threads(before)
