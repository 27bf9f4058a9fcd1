"""Logs at the control rate, as every later stage sees them."""

import mmap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Origin:
    """Where an episode lies in its log, in terms that no file name, channel or rate changes."""

    digest: str
    """SHA-256 of the log's bytes."""
    start: int
    """The first of the log's data rows that belong to the episode, from 0."""
    stop: int
    """One past the last of them."""
    rows: NDArray[np.int64]
    """(ticks,) the latest data row at each tick."""


@dataclass(frozen=True)
class Overlap:
    """Two stretches of data rows that hold the same readings: one is a copy of the other."""

    digest: str
    start: int
    other_digest: str
    other_start: int
    rows: int
    other_rows: int | None = None
    """For a near copy, whose rows do not match one to one, and whose ends are known only roughly."""

    def across(self, digest: str, row: int) -> str | None:
        """The digest of the other copy, if that row of that log lies in this overlap."""
        if digest == self.digest and 0 <= row - self.start < self.rows:
            return self.other_digest
        there = digest == self.other_digest and 0 <= row - self.other_start < (self.other_rows or self.rows)
        return self.digest if there else None


@dataclass(frozen=True)
class Episode:
    """An unbroken stretch of operation, one row for each control tick.

    Row k's commands are applied after row k's sensors were measured. Sensors stand as they were logged, in
    the log's units, with held values, placeholder rows and sentinels left in: the edge kernel alone decides
    what is a fresh reading. NaN means that no sample arrived in that tick.
    """

    source: str
    """The log that it came from, for messages."""
    sensors: NDArray[np.float64]
    """(ticks, sensors)"""
    commands: NDArray[np.float64]
    """(ticks, commands); there may be no columns. NaN means that the last command still holds."""
    origin: Origin | None = None
    """None when the episode was not read from a log."""
    mounting: str = ""
    """The same for all the episodes that were recorded without the robot or its sensors being moved."""
    made_up: bool = False
    """Whether an augmentation has changed the commands."""

    def __len__(self) -> int:
        return len(self.sensors)

    @property
    def last_commands(self) -> NDArray[np.float64]:
        """The command that was applied before each row, as `Gate.step` takes it; the first is unknown."""
        return np.vstack([np.full((1, self.commands.shape[1]), np.nan), self.commands])[:-1]

    def cut(self, start: int, stop: int) -> "Episode":
        """Ticks `start` to `stop`, beginning with the commands that were in force at `start`."""
        commands = self.commands[start:stop]
        if start and np.isnan(commands[:1]).any():
            commands = commands.copy()
            commands[0] = latest_values(self.commands[: start + 1])
        origin = self.origin
        if origin is not None:
            last = origin.stop if stop >= len(self) else int(origin.rows[stop - 1]) + 1
            origin = Origin(origin.digest, int(origin.rows[start]), last, origin.rows[start:stop])
        return replace(self, sensors=self.sensors[start:stop], commands=commands, origin=origin)


def walk(episodes: Iterable[Episode]) -> Iterator[Episode]:
    """Each episode in turn, releasing the memory-mapped pages of a stored one afterwards. All stay readable."""
    for episode in episodes:
        yield episode
        release(episode)


def release(episode: Episode) -> None:
    """Drop the memory-mapped pages of a stored episode, and of those that are stored with it."""
    for array in (episode.sensors, episode.commands, episode.origin and episode.origin.rows):
        owner: object = array
        while isinstance(owner, np.ndarray):
            owner = owner.base
        # Dropping the pages of a writable mapping could lose what was written.
        if isinstance(owner, mmap.mmap) and memoryview(owner).readonly:
            owner.madvise(mmap.MADV_DONTNEED)


def thinned(episodes: Sequence[Episode], ticks: int, piece: int) -> list[Episode]:
    """The episodes if they are within `ticks`; otherwise evenly spaced pieces that add up to about that."""
    total = sum(map(len, episodes))
    if total <= ticks:
        return list(episodes)
    starts = [(episode, start) for episode in episodes for start in range(0, len(episode), piece)]
    chosen = np.linspace(0, len(starts) - 1, max(1, round(len(starts) * ticks / total))).round().astype(int)
    return [episode.cut(start, start + piece) for episode, start in (starts[i] for i in chosen)]


def latest_values(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The last value that is not NaN in each column of (rows, channels); NaN where there is none."""
    last = len(values) - 1 - np.argmax(~np.isnan(values[::-1]), axis=0)
    return values[last, np.arange(values.shape[1])]


def held_values(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """(rows, channels) with each NaN replaced by the value above it, where there is one."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    rows = np.maximum.accumulate(np.where(missing, 0, np.arange(len(values))[:, None]), axis=0)
    return np.take_along_axis(values, rows, axis=0)


def filled(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """(rows, channels) with each NaN replaced by the value before it, else by the one after it, else by 0."""
    return np.nan_to_num(held_values(held_values(values)[::-1])[::-1])


class SplitBag(NamedTuple):
    """One recording in several files, each of which `splits.json` may know as a log of its own."""

    digest: str
    parts: tuple[str, ...]
    """Their digests."""
    edges: tuple[int, ...]
    """The data row at which each begins, and then the number of rows."""


class Rotation(NamedTuple):
    """The channels that hold one rotation. `softgate.edge.model.rotations.table_row` explains the fields."""

    kind: Literal["angle", "quaternion", "rotation vector"]
    channels: tuple[int, ...]
    period: float = 0.0
    reference: tuple[float, ...] = ()
    reach: float = 0.0
    follows: int = -1


def rotation_table(rotations: Sequence[Rotation]) -> NDArray[np.float64]:
    from softgate.edge.model.rotations import NO_ROTATIONS, table_row  # most logs are read without Numba

    return np.vstack([NO_ROTATIONS, *(table_row(*each[1:]) for each in rotations)])


@dataclass(frozen=True)
class Corpus:
    """Episodes of one robot that share their channels and rate."""

    sensors: tuple[str, ...]
    commands: tuple[str, ...]
    """The names of the commands, and then of the context, in the order of an episode's columns."""
    rate_hz: float
    """The control rate. An episode has one row for each period."""
    sentinels: tuple[tuple[float, ...], ...]
    """For each sensor, the values that its logger writes in place of a reading."""
    episodes: tuple[Episode, ...]
    overlaps: tuple[Overlap, ...] = ()
    """Stretches that occur twice among the logs."""
    notes: tuple[str, ...] = ()
    """What was repaired or inferred while reading, for the user to see."""
    context: tuple[str, ...] = ()
    """The last of `commands`: inputs that are measured and not controlled, such as a payload."""
    poses: tuple[str, ...] = ()
    """The sensors whose zero depends on the mounting."""
    frame: str = ""
    """The mounting to which the others are tared."""
    zero: str = ""
    """The start of the digest of that mounting's first log. Unlike its label, this cannot come to mean another."""
    rotations: tuple[Rotation, ...] = ()
    """In ingested logs they are continuous. In the split's sets they are spelled and folded as the model sees them."""
    split_bags: tuple[SplitBag, ...] = ()

    @property
    def steered(self) -> tuple[str, ...]:
        return self.commands[: len(self.commands) - len(self.context)]

    @property
    def mountings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(episode.mounting for episode in self.episodes))

    @property
    def ticks(self) -> int:
        return sum(len(episode) for episode in self.episodes)

    @property
    def duration_s(self) -> float:
        return self.ticks / self.rate_hz
