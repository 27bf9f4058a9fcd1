"""Keeping Python's garbage collector away from the libraries, which otherwise costs each stage a few seconds."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 20_000  # for the libraries that load their parts later


@contextmanager
def loading() -> Iterator[None]:
    """For a process's large imports. What they make lives until the end, and is not looked at again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_YOUNG_OBJECTS)
        gc.enable()
        atexit.register(gc.freeze)
