"""Reading a log that is not in `data/`."""

from dataclasses import replace
from pathlib import Path

from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.logs.folders import find_logs
from softgate.components.logs.ingest.corpus import episodes_of
from softgate.components.logs.ingest.streams import open_log
from softgate.components.logs.settings import Hints
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.workspace.paths import Workspace


def read_with_workspace_settings(
    path: Path,
    like: Bundle | Corpus,
    home: Workspace | None,
    time: str | None = None,
    episode: str | None = None,
) -> list[Episode]:
    """Read a log with the channels and rate of `like`. The ingest settings of `home` apply where its columns match."""
    own = home.settings.ingest.hints if home else Hints()
    hints = replace(own, time=time or own.time, episode=episode or own.episode, rate_hz=like.rate_hz)
    log = open_log(find_logs([path]), hints, [*like.sensors, *like.commands, *filter(None, [hints.episode])])
    time = time or (own.time if own.time in log.names else None)
    episode = episode or (own.episode if own.episode in log.names else None)
    hints = replace(hints, time=time, episode=episode, time_unit=own.time_unit if time == own.time else None)
    return episodes_of(replace(log, hints=hints), like.sensors, like.commands, like.rate_hz)
