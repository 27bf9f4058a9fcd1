"""Labelled logs on disk, whose `row` sensor shows where each logged row ends up."""

from softgate.components.degraded.settings import DegradedSettings
from softgate.components.degraded.split import ingest_labelled
from softgate.components.logs.settings import IngestSettings
from tests.components.logs.rigs import save


def labelled(root, logs, *runs, ingest=None, **degraded):
    save(root / "data", **logs)
    settings = IngestSettings(**{"sensors": ["p*", "row"], "commands": ["u*"], **(ingest or {})})
    return ingest_labelled(root / "data", settings, DegradedSettings(runs=list(runs), **degraded), root)


def leak(files, **more):
    return {"files": files, "kind": "leak", **more}


def rows_of(holder):
    """Of a corpus or a run, counted from 0 in the logs with seed 0."""
    return [round(row) - 1 for episode in holder.episodes for row in episode.sensors[:, -1]]


def sources(corpus):
    return [episode.source.removeprefix("data/") for episode in corpus.episodes]
