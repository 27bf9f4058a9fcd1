"""From log files to a corpus at the control rate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from softgate.components.logs.episodes import Corpus, Episode, SplitBag, walk
from softgate.components.logs.folders import find_logs
from softgate.components.logs.ingest import channels
from softgate.components.logs.ingest.discovery import Chooser, group_files
from softgate.components.logs.ingest.mountings import mounting_of
from softgate.components.logs.ingest.rates import round_rate
from softgate.components.logs.ingest.resample import Recording, read_recording
from softgate.components.logs.ingest.rotations import continuous, describe_rotations, find_rotations
from softgate.components.logs.ingest.runs import longest_pause
from softgate.components.logs.ingest.streams import Log, open_log
from softgate.components.logs.readers.bag_parts import group_parts
from softgate.components.logs.readers.table import Table
from softgate.components.logs.settings import HIGHEST_RATE_HZ, LOWEST_RATE_HZ, Hints, IngestSettings
from softgate.components.logs.split.near_copies import find_near_copies, stamps_before_ticks
from softgate.components.logs.split.overlaps import Fingerprint, find_overlaps, fingerprint
from softgate.components.logs.split.similarity import Run
from softgate.components.logs.store import spool
from softgate.edge.errors import InputError

_SET_RATE = "Give the control rate with --rate, or ingest.rate_hz in params.yaml."


class LabelReader(Protocol):
    """Called with each run while it is in memory."""

    def __call__(
        self,
        paths: Sequence[Path],
        table: Table,
        recording: Recording,
        episodes: Sequence[Episode],
        rate_hz: float,
    ) -> None: ...


class _Summary(NamedTuple):
    """The facts about a recording that are kept once its rows have left memory."""

    name: str
    rows: int
    timed: bool
    rate_hz: float | None
    notes: tuple[str, ...]
    doubt: str

    @classmethod
    def of(cls, log: Recording) -> "_Summary":
        return cls(log.name, len(log.sensors), log.seconds is not None, log.rate_hz, log.notes, log.doubt)


def ingest_logs(
    paths: Sequence[Path], settings: IngestSettings, root: Path | None = None, scratch: Path | None = None
) -> Corpus:
    return ingest_runs(paths, settings, root, scratch)[0]


def ingest_runs(
    paths: Sequence[Path],
    settings: IngestSettings,
    root: Path | None = None,
    scratch: Path | None = None,
    labels: str | None = None,
    read_labels: LabelReader | None = None,
) -> tuple[Corpus, list[tuple[Path, ...]]]:
    """Read files, or folders of them. Returns the corpus, and the files that formed each run.

    One run is in memory at a time. The episodes lie in nameless files in `scratch`, as `spool` describes.
    Messages name files relative to `root`. The column `labels` is never read as a channel.
    """
    files = find_logs(paths)
    if not files:
        raise InputError("No logs were given. Give the path of a log, or of a folder of logs.")
    runs = group_parts(files)
    try:
        return _ingest(runs, Chooser(settings, root, labels), scratch, read_labels), runs
    except channels.MissingChannelError:
        chooser = Chooser(settings, root, labels)
        parts = {run[0]: run for run in runs}
        if not runs[1:] or not (groups := group_files({run[0]: chooser.held_by(run) for run in runs}, root)):
            raise
        joined = [tuple(chain.from_iterable(map(parts.__getitem__, group))) for group in groups]
    return _ingest(joined, chooser, scratch, read_labels), joined


def _ingest(
    runs: Sequence[Sequence[Path]], chooser: Chooser, scratch: Path | None, read_labels: LabelReader | None
) -> Corpus:
    settings = chooser.settings
    rate_hz = settings.rate_hz or _common_rate([_Summary.of(chooser.read(run)[1]) for run in runs])
    summaries: list[_Summary] = []
    prints: list[Fingerprint] = []
    early: list[NDArray[np.float32]] = []
    bags: list[SplitBag] = []

    def read(paths: Sequence[Path]) -> list[Episode]:
        rows, recording = chooser.read(paths)
        prints.extend(
            fingerprint(
                recording.digest, run.start, recording.sensors[run.rows], recording.commands[run.rows]
            )
            for run in recording.runs
        )
        (whole, dropped), summary = recording.resampled(rate_hz), _Summary.of(recording)
        if dropped:
            note = f"rows that are left out, since a later one came by the next tick or no tick followed: {dropped}"
            summary = summary._replace(notes=(*summary.notes, note))
        if rows.parts and recording.seconds is not None:
            digests, starts = zip(*rows.parts, strict=True)
            firsts = np.searchsorted(np.maximum.accumulate(recording.seconds), np.subtract(starts[1:], 1e-6))
            bags.append(SplitBag(recording.digest, digests, (0, *firsts.tolist(), len(recording.seconds))))
        pause = longest_pause(settings.hole_s, 1 / min(recording.rate_hz or rate_hz, rate_hz)) * rate_hz
        episodes = [part for episode in whole for part in _between_blanks(episode, pause)]
        if cut := len(episodes) - len(whole):
            summary = summary._replace(
                notes=(*summary.notes, f"stretches of blank rows that start a new episode: {cut}")
            )
        # Commands that are logged on change go on while the sensors are off.
        episodes = [
            each for each in episodes if not np.isnan(np.fmax.reduce(each.sensors, axis=None))
        ] or episodes
        mounting = mounting_of(paths, chooser.root, rows.clock, settings.mounting)
        episodes = [replace(each, mounting=mounting) for each in episodes]
        summaries.append(summary)
        seconds = recording.elapsed(rate_hz)
        early.extend(stamps_before_ticks(each, seconds, rate_hz) for each in episodes)
        if read_labels:
            read_labels(paths, rows.table, recording, episodes, rate_hz)
        return episodes

    episodes = spool(chain.from_iterable(map(read, runs)), scratch)
    pa.default_memory_pool().release_unused()
    poses = channels.by_channel(dict.fromkeys(settings.poses, True), chooser.sensors, "ingest.poses")
    exact = find_overlaps(prints)
    corpus = Corpus(
        sensors=tuple(chooser.sensors),
        commands=tuple(chooser.commands),
        rate_hz=rate_hz,
        sentinels=_sentinels(settings, chooser),
        episodes=episodes,
        notes=_gather_notes(summaries, rate_hz),
        context=tuple(chooser.context),
        poses=tuple(name for name, named in poses.items() if named),
        split_bags=tuple(bags),
    )
    corpus = replace(corpus, rotations=find_rotations(corpus, chooser.units, settings.rotations))
    if corpus.rotations:
        episodes = spool((continuous(each, corpus) for each in walk(episodes)), scratch)
    overlaps = *exact, *find_near_copies(list(map(Run, episodes, early)), exact)
    return replace(
        corpus, episodes=episodes, overlaps=overlaps, notes=(*corpus.notes, *describe_rotations(corpus))
    )


def _between_blanks(episode: Episode, pause: float) -> Iterator[Episode]:
    """Cut the episode at long stretches of blank rows, as at a hole in time. A replay keeps them, as dropouts."""
    ticks = np.flatnonzero(~(np.isnan(episode.sensors).all(axis=1) & np.isnan(episode.commands).all(axis=1)))
    holes = np.flatnonzero(np.diff(ticks) > pause)
    for start, stop in zip([0, *ticks[holes + 1]], [*(ticks[holes] + 1), len(episode)], strict=True):
        yield episode.cut(int(start), int(stop)) if len(holes) else episode


def read_episodes(
    path: Path, sensors: Sequence[str], commands: Sequence[str], rate_hz: float
) -> list[Episode]:
    """One run, as a file or a folder, read with no hints."""
    log = open_log(find_logs([path]), Hints(rate_hz=rate_hz), [*sensors, *commands])
    return episodes_of(log, sensors, commands, rate_hz)


def episodes_of(log: Log, sensors: Sequence[str], commands: Sequence[str], rate_hz: float) -> list[Episode]:
    """With exactly these channels, in this order. Without a time column, each row is one tick."""
    sensors = [channels.require(log, name, "sensor") for name in sensors]
    commands = [channels.require(log, name, "command") for name in commands]
    label = log.episode_column()
    log.clocks(sensors + commands)  # it refuses a time column that is missing
    rows = log.rows(sensors + commands, [label] if label else [])
    return read_recording(rows, sensors, commands, label, log.hints.hole_s).episodes(rate_hz)


def _common_rate(recordings: list[_Summary]) -> float:
    for recording in recordings:
        if not recording.timed:
            raise InputError(
                f"{recording.name} has no column with an obvious name for time, so its rate is unknown. "
                f"{_SET_RATE} Or name the time column with --time, or ingest.time."
            )
    doubtful = [each for each in recordings if each.doubt]
    if doubtful and 2 * sum(each.rows for each in doubtful) >= sum(each.rows for each in recordings):
        raise InputError(f"{doubtful[0].name}: its rate is uncertain, since {doubtful[0].doubt}. {_SET_RATE}")
    rated = sorted(
        ((r.rate_hz, r.rows, r.name) for r in recordings if r.rate_hz and not r.doubt), key=lambda r: r[0]
    )
    if not rated:
        raise InputError(f"{recordings[0].name}: too little data to show a rate. Record a longer log.")
    rows = np.cumsum([count for _, count, _ in rated])
    rate_hz, _, typical = rated[int(np.searchsorted(rows, rows[-1] / 2))]
    for other_hz, count, name in rated + [(r.rate_hz, r.rows, r.name) for r in doubtful if r.rate_hz]:
        if count >= 20 and not 0.8 < other_hz / rate_hz < 1.25:
            raise InputError(
                f"{name} is logged at {round_rate(other_hz):g} Hz and {typical} at "
                f"{round_rate(rate_hz):g} Hz. {_SET_RATE}"
            )
    if not LOWEST_RATE_HZ <= round_rate(rate_hz) <= HIGHEST_RATE_HZ:
        raise InputError(
            f"{typical} is logged at {round_rate(rate_hz):g} Hz, outside {LOWEST_RATE_HZ:g} to "
            f"{HIGHEST_RATE_HZ:g} Hz. {_SET_RATE} If its time is misread, set ingest.time_unit."
        )
    return round_rate(rate_hz)


def _sentinels(settings: IngestSettings, chooser: Chooser) -> tuple[tuple[float, ...], ...]:
    """Those that are declared, and those that were found."""
    declared = settings.sentinels if isinstance(settings.sentinels, dict) else {"*": settings.sentinels}
    lists = channels.by_channel(declared, chooser.sensors, "ingest.sentinels")
    return tuple(tuple(sorted(chooser.codes[name].union(*lists[name]))) for name in chooser.sensors)


def _gather_notes(recordings: list[_Summary], rate_hz: float) -> tuple[str, ...]:
    logs = defaultdict(list)
    for recording in recordings:
        for note in recording.notes:
            logs[note].append(recording.name)
        if recording.rate_hz and abs(recording.rate_hz / rate_hz - 1) > 0.05:
            logs[f"brought from {recording.rate_hz:.3g} Hz to {rate_hz:g} Hz"].append(recording.name)
    return tuple(
        f"{names[0]}{f' and {len(names) - 1} more' if names[1:] else ''}: {note}"
        for note, names in logs.items()
    )
