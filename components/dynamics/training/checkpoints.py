"""The files from which a training that was stopped goes on. Each process writes one at each point of the curve."""

import io
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from softgate.edge.atomic import atomic_file


class Checkpoint(NamedTuple):
    """All that the later steps depend on, in tensors and plain values."""

    point: tuple[int, float, float]
    """The step, the loss and the held-out loss."""
    weights: dict[str, Tensor]
    optimizer: dict[str, Any]
    schedule: dict[str, Any]
    random: Tensor
    """The state of PyTorch's global generator."""
    memory: dict[str, Any]
    """What the module carries from step to step."""


def save_checkpoint(folder: Path, rank: int, index: int, checkpoint: Checkpoint) -> None:
    """A checkpoint only saves time, so a training goes on without one that cannot be written."""
    content = io.BytesIO()
    torch.save(checkpoint._asdict(), content)
    with suppress(OSError), atomic_file(_path(folder, rank, index)) as scratch:
        scratch.write_bytes(content.getbuffer())


def load_checkpoints(folder: Path | None, ranks: int) -> list[list[Checkpoint]]:
    """Each rank's checkpoints, up to the first that any of them lacks or cannot read."""
    points = []
    if folder:
        with suppress(Exception):  # a damaged file can raise almost anything
            for index in count():
                points.append([_load(_path(folder, rank, index)) for rank in range(ranks)])
    return [[point[rank] for point in points] for rank in range(ranks)]


def _load(path: Path) -> Checkpoint:
    return Checkpoint(**torch.load(path, map_location="cpu", weights_only=True))


def _path(folder: Path, rank: int, index: int) -> Path:
    return folder / f"point-{index:02}-rank-{rank}.pt"
