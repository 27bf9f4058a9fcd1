"""Where splats are drawn and fitted."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import get_args

import torch

from softgate.components.dynamics.settings import Accelerator
from softgate.edge.errors import InputError

_DEVICE = ContextVar("drawing device", default="cpu")


def drawing_device() -> str:
    return _DEVICE.get()


def _find_gpu() -> str | None:
    return "cuda" if torch.cuda.is_available() else None


@contextmanager
def drawing_on(accelerator: str) -> Iterator[None]:
    """Choose where this thread renders and fits splats, within a `with` block.

    Args:
        accelerator: "cpu", "gpu", or "auto" for a GPU if there is one.

    Raises:
        InputError: the name is unknown, or it is "gpu" and PyTorch finds no CUDA device.
    """
    if accelerator not in get_args(Accelerator):
        raise InputError(
            f"The accelerator is {accelerator!r}. Choose one of {', '.join(get_args(Accelerator))}."
        )
    gpu = None if accelerator == "cpu" else _find_gpu()
    if accelerator == "gpu" and not gpu:
        raise InputError(
            "The accelerator is set to gpu, but PyTorch finds no CUDA device. Set it to cpu or auto."
        )
    token = _DEVICE.set(gpu or "cpu")
    try:
        yield
    finally:
        _DEVICE.reset(token)
