"""Reading a log that is not in `data/`."""

from pathlib import Path

from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.logs.ingest import read_episodes
from softgate.components.logs.readers.formats import read_table
from softgate.edge.bundle import Bundle
from softgate.pipelines.workspace import Workspace


def read_as_at_home(
    log: Path,
    like: Bundle | Corpus,
    home: Workspace | None,
    time: str | None = None,
    episode: str | None = None,
) -> list[Episode]:
    """As the workspace reads its own logs, as far as this one has the same columns."""
    channels = (like.sensors, like.commands, like.rate_hz)
    if home is None:
        return read_episodes(log, *channels, time, episode)
    ingest = home.settings.ingest
    if ingest.time or ingest.episode:
        columns = read_table(log, str(log)).names
        time = time or (ingest.time if ingest.time in columns else None)
        episode = episode or (ingest.episode if ingest.episode in columns else None)
    unit = ingest.time_unit if time == ingest.time else None
    return read_episodes(log, *channels, time, episode, time_unit=unit, hole_s=ingest.hole_s)
