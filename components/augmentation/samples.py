"""Worn samples made from healthy logs: random runs for scoring, and short copies for training."""

import math
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, repeat
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from softgate.components.augmentation.augmenter import Augmenter
from softgate.components.augmentation.sensor_response import SensorResponse
from softgate.components.augmentation.worn_runs import Pair, Truth, WornRun
from softgate.components.logs.episodes import Corpus, Episode, filled, walk
from softgate.edge.atomic import atomic_folder
from softgate.edge.errors import InputError
from softgate.edge.faults import STIFFNESS, Fault
from softgate.edge.json_file import JsonFormat

DRIFT = "drift"
_DRIFT_LIMIT = 3.0  # standard deviations: by then a plain limit on the sensor's range would find it
_QUICKEST_S, _QUICKEST_TICKS = 100.0, 800  # from onset to the limit; the slowest takes ten times as long
_BEFORE, _AFTER = (
    (0.1, 0.3),
    0.35,
)  # healthy time before the onset, and time past the limit, in quickest times
_NARROWEST_RANGE = 4.0
_ROOM_S, _ROOM_TICKS = 120.0, 960  # the least in which an alarm can sound and be followed up
_PAIR_SEVERITY = (0.25, 1.0)
_LEAD_HORIZONS = 2

FORMAT = JsonFormat(1)
_HEALTHY_HORIZONS, _WORN_HORIZONS = 1, 2
_FAINTEST = 0.1  # severity of a copy
_FEWEST, _MOST = 48, 1200  # copies, by default
_FEWEST_TRIED = 20  # copies in which a part moves, before its wear is known to do nothing
_FEWEST_PAIRS = 10  # of a kind
_FIELDS = ("healthy", "severity", "change")


@dataclass(frozen=True)
class SensorDrift:
    """A sensor that drifts, which suits any robot. It only tests the alarm: no gate learns or names it."""

    sensors: tuple[str, ...]
    spread: NDArray[np.float64]
    sensing: SensorResponse

    @property
    def faults(self) -> tuple[Fault, ...]:
        return tuple(Fault(DRIFT, name) for name in self.sensors)

    def truth_of(self, fault: Fault) -> Truth:
        return "augmentation"

    def affordable(self, count: int, fewest: int, ticks: float, rollouts: float = 2.0) -> int:
        return count

    def longest_run(self, fault: Fault, count: float) -> float:
        return math.inf

    def wear(
        self, episode: Episode, fault: Fault, severity: NDArray[np.floating], rng: np.random.Generator
    ) -> Episode:
        shift = np.outer(_DRIFT_LIMIT * severity, self.spread * [name == fault.part for name in self.sensors])
        return replace(episode, sensors=self.sensing.shifted(episode.sensors, shift, rng))


Wearing = Augmenter | SensorDrift


def direction(fault: Fault, rng: np.random.Generator) -> float:
    """The sign of the severity. Only stiffness can go either way."""
    return float(rng.choice((-1.0, 1.0))) if fault.kind == STIFFNESS else 1.0


def _faults_in_turn(augmenter: Wearing, count: int, rng: np.random.Generator) -> Iterator[Fault]:
    """Each kind as often as the others, in a random part."""
    kinds = list(dict.fromkeys(fault.kind for fault in augmenter.faults))
    for index in range(count if kinds else 0):
        faults = [fault for fault in augmenter.faults if fault.kind == kinds[index % len(kinds)]]
        yield faults[rng.integers(len(faults))]


def window(corpus: Corpus, ticks: int, rng: np.random.Generator) -> Episode:
    """A random stretch of one episode, shorter only if the episode is."""
    ends = np.cumsum([len(each) for each in corpus.episodes])
    episode = corpus.episodes[np.searchsorted(ends, rng.integers(ends[-1]), side="right")]
    start = int(rng.integers(max(len(episode) - ticks, 0) + 1))
    return episode.cut(start, start + ticks)


def windows(corpus: Corpus, ticks: int, horizon: int, rng: np.random.Generator) -> Iterator[Episode]:
    """Random stretches without end, each longer than `horizon`."""
    drawn = (window(corpus, ticks, rng) for _ in repeat(None))
    return walk(each for each in drawn if len(each) > horizon)


def _stretch(corpus: Corpus, ticks: int, rng: np.random.Generator) -> Iterator[Episode]:
    """`ticks` of operation from a random moment on, going round the episodes."""
    ends, moment = np.cumsum([len(each) for each in corpus.episodes]), int(rng.integers(corpus.ticks))
    index = int(np.searchsorted(ends, moment, side="right"))
    start = moment - int(ends[index]) + len(corpus.episodes[index])
    while ticks > 0:
        piece = corpus.episodes[index].cut(start, start + ticks)
        yield piece
        ticks, index, start = ticks - len(piece), (index + 1) % len(ends), 0


def _least_room(rate_hz: float) -> float:
    return max(_ROOM_S * rate_hz, _ROOM_TICKS)


def _kinds_from_twin(augmenter: Wearing) -> int:
    return len({fault.kind for fault in augmenter.faults if augmenter.truth_of(fault) == "twin"})


def ramps_of_a_kind(augmenter: Wearing, count: int, fewest: int, rate_hz: float) -> int:
    """`count`, or fewer if even short ones would overrun the twin's budget."""
    return augmenter.affordable(count, fewest, _least_room(rate_hz), 2.0 * _kinds_from_twin(augmenter))


def draw_ramps(
    augmenter: Wearing,
    corpus: Corpus,
    count: int,
    rng: np.random.Generator,
    reach: float = 1.0,
    share: float = 1.0,
) -> Iterator[WornRun]:
    """Wear that grows evenly from nothing, to the severity `reach` and a little further.

    No run uses a row twice, so on short logs the wear is quicker. So it is if longer runs would take more than
    `share` of the twin's budget.
    """
    usual = max(_QUICKEST_S * corpus.rate_hz, _QUICKEST_TICKS)
    kinds = len({fault.kind for fault in augmenter.faults})
    for fault in _faults_in_turn(augmenter, count, rng):
        allowed = augmenter.longest_run(fault, count / share * _kinds_from_twin(augmenter) / kinds)
        room = min(corpus.ticks, max(allowed, _least_room(corpus.rate_hz)))
        margin = min(usual, room / 2 / (_BEFORE[1] + _AFTER))
        slowest = min(10 * usual, (room - (_BEFORE[1] + _AFTER) * margin) / reach)
        quickest = min(usual, slowest / _NARROWEST_RANGE)
        onset = max(round(rng.uniform(*_BEFORE) * margin), 1)
        span = max(round(math.exp(rng.uniform(math.log(quickest), math.log(slowest)))), 1)
        ticks = onset + round(reach * span + _AFTER * margin)
        # Far past its limit, wear leaves the range in which the physics holds.
        severity = direction(fault, rng) * ((np.arange(ticks) - onset) / span).clip(0, 1.5)
        episodes = []
        for piece in walk(_stretch(corpus, ticks, rng)):
            episodes.append(augmenter.wear(piece, fault, severity[: len(piece)], rng))
            severity = severity[len(piece) :]
        yield WornRun(tuple(episodes), fault, onset, onset + span)


def switch_on(
    augmenter: Augmenter,
    healthy: Episode,
    fault: Fault,
    severity: float,
    onset: int,
    rng: np.random.Generator,
) -> Pair:
    """`healthy` beside a copy in which the wear has a steady `severity` from the row `onset`."""
    worn = augmenter.wear(healthy, fault, severity * (np.arange(len(healthy)) >= onset - 1), rng)
    return Pair(healthy, worn, fault, severity, onset)


def draw_pairs(
    augmenter: Augmenter, corpus: Corpus, count: int, horizon: int, rng: np.random.Generator
) -> Iterator[Pair]:
    """Wear that is switched on for the last horizon of a stretch."""
    if kinds := len({fault.kind for fault in augmenter.faults}):
        rollouts = 2.0 * _kinds_from_twin(augmenter) / kinds
        count = augmenter.affordable(count, _FEWEST_PAIRS * kinds, horizon + 1, rollouts)
    stretches = windows(corpus, (_LEAD_HORIZONS + 1) * horizon, horizon, rng)
    for fault, healthy in zip(_faults_in_turn(augmenter, count, rng), stretches, strict=False):
        severity = direction(fault, rng) * rng.uniform(*_PAIR_SEVERITY)
        yield switch_on(augmenter, healthy, fault, severity, len(healthy) - horizon, rng)


@dataclass(frozen=True)
class Stretch:
    """Healthy rows, and one worn copy for each fault. Each is switched on at `onset`, at its own steady severity."""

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
    """The worn copies that the models learn from. Without a `count`, there are enough to cover the logs once."""
    rng, horizons = np.random.default_rng(seed), _HEALTHY_HORIZONS + _WORN_HORIZONS
    usual = min(max(corpus.ticks // (horizons * horizon), _FEWEST), _MOST)
    rollouts = 1 + sum(augmenter.truth_of(fault) == "twin" for fault in augmenter.faults)
    count = count or augmenter.affordable(usual, _FEWEST, _WORN_HORIZONS * horizon + 1, rollouts)
    showed, driven = np.zeros((2, len(augmenter.faults)), int)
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
        stretch = Stretch(rows, severity, np.nan_to_num(np.array(change, np.float32)))
        moving = np.ptp(filled(healthy.commands)[onset - 1 :], axis=0) > 0
        parts = {part.name for part in augmenter.parts if moving[part.command]}
        driven += [bool(parts) and fault.part in (*parts, None) for fault in augmenter.faults]
        showed += stretch.change.any(axis=(1, 2))
        yield stretch
    for fault, shown, tried in zip(augmenter.faults, showed, driven, strict=True):
        if tried >= _FEWEST_TRIED and not shown and augmenter.truth_of(fault) == "twin":
            raise InputError(
                f"The twin lists {fault}, but that changed no reading in {count} stretches of the logs. "
                "Make that wear act in the simulator, or remove it from the twin's faults."
            )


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
        FORMAT.write(scratch / "copies.json", {"faults": faults, "count": count})


def load_copies(folder: Path) -> Copies:
    with FORMAT.reading(folder / "copies.json") as index:
        truths = {Fault(each["kind"], each["part"]): each["truth"] for each in index["faults"]}
        return Copies(folder, truths, index["count"])
