"""The worn copies that the models learn from: short stretches of the training logs, once with each fault."""

import json
import math
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.augmenter import Augmenter
from softgate.components.augmentation.drawing import direction, switch_on, windows
from softgate.components.augmentation.runs import Truth
from softgate.components.logs.episodes import Corpus, Episode, filled
from softgate.edge.atomic import atomic_folder, write_json
from softgate.edge.errors import InputError
from softgate.edge.faults import Fault

FORMAT = 1
_HEALTHY_HORIZONS, _WORN_HORIZONS = 1, 2
_FAINTEST = 0.1
_FEWEST, _MOST = 48, 1200
_FIELDS = ("healthy", "severity", "change")


@dataclass(frozen=True)
class Stretch:
    """Each fault is switched on at the same row, `onset`, at a steady severity of its own."""

    healthy: NDArray[np.float64]
    """(ticks, sensors + commands)"""
    severity: NDArray[np.float64]
    """(faults,)"""
    change: NDArray[np.float32]
    """(faults, ticks from the one before the onset, sensors + commands): worn less healthy"""

    @property
    def onset(self) -> int:
        return len(self.healthy) - self.change.shape[1] + 1

    def episode(self, sensors: int, fault: int | None = None) -> Episode:
        rows = self.healthy.copy()
        if fault is not None:
            rows[self.onset - 1 :] += self.change[fault]
        return Episode("a worn copy", rows[:, :sensors], rows[:, sensors:])


def _rows(episode: Episode) -> NDArray[np.float64]:
    return np.c_[episode.sensors, filled(episode.commands)]


def make_copies(
    augmenter: Augmenter, corpus: Corpus, horizon: int, count: int | None, seed: int
) -> Iterator[Stretch]:
    """By default there are as many as would cover the logs once."""
    rng, horizons = np.random.default_rng(seed), _HEALTHY_HORIZONS + _WORN_HORIZONS
    count = count or min(max(corpus.ticks // (horizons * horizon), _FEWEST), _MOST)
    for healthy in islice(
        windows(corpus, horizons * horizon, horizon, rng), count if augmenter.faults else 0
    ):
        onset, rows = max(len(healthy) * _HEALTHY_HORIZONS // horizons, 1), _rows(healthy)
        sizes = np.exp(rng.uniform(math.log(_FAINTEST), 0.0, len(augmenter.faults)))
        severity = sizes * [direction(fault, rng) for fault in augmenter.faults]
        change = [
            _rows(switch_on(augmenter, healthy, fault, each, onset, rng).worn)[onset - 1 :]
            - rows[onset - 1 :]
            for fault, each in zip(augmenter.faults, severity, strict=True)
        ]
        yield Stretch(rows, severity, np.nan_to_num(np.array(change, np.float32)))


@dataclass(frozen=True)
class Copies:
    """The stretches in a folder. They are read one at a time."""

    folder: Path
    truths: dict[Fault, Truth]
    """In the order of each stretch's faults."""
    count: int

    def __iter__(self) -> Iterator[Stretch]:
        with np.load(self.folder / "copies.npz", allow_pickle=False) as archive:
            for index in range(self.count):
                yield Stretch(*(archive[f"{name}{index}"] for name in _FIELDS))


def save_copies(folder: Path, augmenter: Augmenter, stretches: Iterable[Stretch]) -> None:
    count = 0
    with atomic_folder(folder) as scratch:
        with zipfile.ZipFile(scratch / "copies.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for count, stretch in enumerate(stretches, 1):
                for name in _FIELDS:
                    with archive.open(f"{name}{count - 1}.npy", "w") as file:
                        np.save(file, getattr(stretch, name), allow_pickle=False)
        faults = [{**fault._asdict(), "truth": augmenter.truth_of(fault)} for fault in augmenter.faults]
        write_json(scratch / "copies.json", {"format": FORMAT, "faults": faults, "count": count})


def load_copies(folder: Path) -> Copies:
    index = json.loads((folder / "copies.json").read_text(encoding="utf-8"))
    if index["format"] != FORMAT:
        raise InputError(f"{folder} was written by a later release. Upgrade Softgate, or delete the folder.")
    truths = {Fault(each["kind"], each["part"]): each["truth"] for each in index["faults"]}
    return Copies(folder, truths, index["count"])
