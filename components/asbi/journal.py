"""Finished simulations, kept until what was learnt from them is safe."""

from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from softgate.components.asbi.batches import Batch, BatchResult
from softgate.edge.atomic import atomic_file
from softgate.edge.errors import InputError


class Journal:
    """A step that is begun again asks for the same batches, and finds them here. A `folder` outlives a restart."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._open: dict[str, BatchResult] = {}
        self._settled: list[str] = []

    def find(self, batch: Batch) -> BatchResult | None:
        if (key := batch.key) not in self._open and self._folder:
            # What is missing or damaged is simulated again.
            with (
                suppress(OSError, ValueError, KeyError, EOFError, BadZipFile),
                np.load(self._path(key)) as stored,
            ):
                sound = iter(stored["x"])
                rows = [next(sound) if each else None for each in stored["sound"]]
                self._open[key] = BatchResult(rows, str(stored["trouble"]))
        return self._open.get(key)

    def keep(self, batch: Batch, result: BatchResult) -> None:
        sound = [row for row in result.rows if row is not None]
        if len({row.shape for row in sound}) != 1:
            return
        self._open[key := batch.key] = result
        if self._folder:
            try:
                with atomic_file(self._path(key)) as scratch, scratch.open("wb") as file:
                    np.savez(
                        file, x=sound, sound=[row is not None for row in result.rows], trouble=result.trouble
                    )
            except OSError as error:
                raise InputError(
                    f"Simulations cannot be kept in {self._folder} ({error.strerror}). Make room, or give another."
                ) from error

    def settle(self) -> None:
        """The step is over. Its files stay until `clear`, since what it learnt is not yet saved."""
        self._settled += self._open
        self._open = {}

    def clear(self) -> None:
        """Delete the files of the steps that are over."""
        while self._folder and self._settled:
            self._path(self._settled.pop()).unlink(missing_ok=True)

    def discard(self) -> None:
        """The step's simulations were of no use, and the simulator will be mended."""
        for key in self._open if self._folder else ():
            self._path(key).unlink(missing_ok=True)
        self._open = {}

    def _path(self, key: str) -> Path:
        assert self._folder
        return self._folder / f"{key[:32]}.npz"
