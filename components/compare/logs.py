"""Logs as one gate reads them: with its channels, in its order and at its rate."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.degraded.labels import Labeller
from softgate.components.degraded.settings import DegradedSettings
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.logs.folders import find_logs
from softgate.components.logs.ingest.corpus import ingest_runs
from softgate.components.logs.settings import IngestSettings
from softgate.edge.model.rotations import channels_of
from softgate.edge.model.student import Model


class Logs(NamedTuple):
    healthy: Corpus
    worn: tuple[WornRun, ...]

    @property
    def worn_episodes(self) -> list[Episode]:
        return [episode for run in self.worn for episode in run.episodes]


def sentinels_of(model: Model) -> list[list[float]]:
    return [row[np.isfinite(row)].tolist() for row in model.linear.sentinels]


def settings_for(model: Model, usual: IngestSettings | None) -> IngestSettings:
    """The `usual` way to read the logs, but for what the model decides. Rotations stay as logged, as on the robot."""
    own = {
        "sensors": list(model.sensors),
        "commands": [name for name in model.commands if name not in model.context],
        "context": list(model.context),
        "order": [*model.sensors, *model.commands],
        "poses": [],
        "rate_hz": model.rate_hz,
        "sentinels": dict(zip(model.sensors, sentinels_of(model), strict=True)),
        "rotations": {"*": "none"},
    }
    return IngestSettings.model_validate((usual.model_dump() if usual else {}) | own)


def suits(corpus: Corpus, model: Model) -> bool:
    """Whether the model can take logs that were ingested for another."""
    layouts = [(each.sensors, each.commands, each.rate_hz) for each in (corpus, model)]
    unwrapped = {channel for each in corpus.rotations for channel in each.channels}
    return layouts[0] == layouts[1] and unwrapped <= set(channels_of(model.linear.rotations).flat)


def read_named(
    paths: Sequence[Path], settings: IngestSettings, degraded: DegradedSettings, root: Path
) -> Logs:
    """Read logs from anywhere. A label file or the label column marks the worn ones. Each is a mounting of its own."""
    files = find_logs(paths)
    labeller = Labeller(degraded.model_copy(update={"runs": []}), root, files)
    anywhere = settings.model_copy(update={"mounting": "none"})
    corpus, _ = ingest_runs(files, anywhere, root, None, labeller.column, labeller.read)
    episodes = [replace(each, mounting=each.source) for each in corpus.episodes]
    worn = tuple(
        WornRun(
            ticks_of([each for each in episodes if each.source == source], mark.start, mark.stop),
            mark.label.fault,
            mark.onset - mark.start,
            None if mark.limit is None else mark.limit - mark.start,
        )
        for source, marks in labeller.marks.items()
        for mark in marks
    )
    healthy = tuple(each for each in episodes if not labeller.marks.get(each.source))
    return Logs(replace(corpus, episodes=healthy), worn)


def ticks_of(episodes: Sequence[Episode], start: int, stop: int) -> tuple[Episode, ...]:
    """A stretch of the episodes, whose ticks count end to end."""
    firsts = np.cumsum([0, *map(len, episodes)]).tolist()
    return tuple(
        episode.cut(max(start - first, 0), stop - first)
        for episode, first in zip(episodes, firsts, strict=False)
        if max(start, first) < min(stop, first + len(episode))
    )
