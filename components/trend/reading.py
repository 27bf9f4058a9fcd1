"""Reading a run with a gate's channels, and finding the day of each of its rows."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from itertools import pairwise
from pathlib import Path

import numpy as np

from softgate.components.logs.episodes import Episode
from softgate.components.logs.ingest import channels
from softgate.components.logs.ingest.dates import DAY_S
from softgate.components.logs.ingest.mountings import day_of
from softgate.components.logs.ingest.resample import read_recording
from softgate.components.logs.ingest.streams import open_log
from softgate.components.logs.settings import Hints
from softgate.components.trend.summary import Piece
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import Bundle

_FEWEST_ROWS = 0.6  # rows of a log for each reading of the gate's fastest sensor


class PartialLogError(InputError):
    """A file holds only some of the gate's channels. Another file of the same run may hold the rest."""

    def __init__(self, message: str, held: frozenset[str]) -> None:
        super().__init__(message)
        self.held = held


def read_pieces(paths: Sequence[Path], named_day: str | None, bundle: Bundle, hints: Hints) -> list[Piece]:
    """The files of one run, as a piece for each day. A column that `hints` names is used if the log has it."""
    wanted, hints = [*bundle.sensors, *bundle.commands], replace(hints, rate_hz=bundle.rate_hz)
    log = open_log(paths, hints, wanted, Path.cwd())
    time, episode = (each if each in log.names else None for each in (hints.time, hints.episode))
    unit = hints.time_unit if time == hints.time else None
    log = replace(log, hints=replace(hints, time=time, episode=episode, time_unit=unit))
    try:
        sensors = [channels.require(log, name, "sensor") for name in bundle.sensors]
        commands = [channels.require(log, name, "command") for name in bundle.commands]
    except InputError as error:
        raise PartialLogError(str(error), frozenset(n for n in wanted if channels.find(log, n))) from None
    label = log.episode_column()
    rows = log.rows(sensors + commands, [label] if label else [])
    clock, recording = rows.clock, read_recording(rows, sensors, commands, label, hints.hole_s)
    del log, rows
    needed_hz = bundle.rate_hz / bundle.model.linear.interval.min()
    if recording.rate_hz and recording.rate_hz < _FEWEST_ROWS * needed_hz:
        raise InputError(
            f"{recording.name} has {recording.rate_hz:.3g} rows a second, and the gate learned from "
            f"{needed_hz:.3g}, so it would look worn. Record at the full rate."
        )
    episodes = recording.episodes(bundle.rate_hz)
    clock = clock and replace(clock, origin_s=clock.origin_s + clock.joined_s)
    if clock is None or recording.seconds is None or day_of("", clock) is None:
        return [Piece(named_day, None, episodes)]
    starts = [clock.origin_s + float(recording.seconds[run.start]) for run in recording.runs]
    # A name is in the user's own time zone, so it holds unless it is plainly not the day of all the rows.
    if named_day and all(
        abs((_day(clock.origin_s + each) - date.fromisoformat(named_day)).days) <= 1
        for each in (recording.seconds.min(), recording.seconds.max())
    ):
        return [Piece(named_day, starts[0], episodes)]
    return _by_day(episodes, starts, bundle.rate_hz)


def _day(at_s: float) -> date:
    return datetime.fromtimestamp(at_s, UTC).date()


def _by_day(episodes: Sequence[Episode], starts: Sequence[float], rate_hz: float) -> list[Piece]:
    days: dict[str, tuple[float, list[Episode]]] = {}
    for episode, start_s in zip(episodes, starts, strict=True):
        midnights = np.arange(DAY_S - start_s % DAY_S, len(episode) / rate_hz, DAY_S) * rate_hz
        for first, stop in pairwise(sorted({0, *np.ceil(midnights).astype(int).tolist(), len(episode)})):
            at_s = start_s + first / rate_hz
            days.setdefault(_day(at_s + 1e-3).isoformat(), (at_s, []))[1].append(episode.cut(first, stop))
    return [Piece(day, *own) for day, own in sorted(days.items())]
