"""Reads the logs in `data/` and brings them to the control rate."""

from softgate.components.logs.ingest import ingest_logs
from softgate.components.logs.store import save_corpus
from softgate.pipelines.workspace import Workspace

_NOTES_SHOWN = 8


def run(workspace: Workspace) -> None:
    corpus = ingest_logs([workspace.data], workspace.settings.ingest, workspace.root)
    save_corpus(corpus, workspace.ingested)
    print(
        f"Read {corpus.duration_s:.0f} s at {corpus.rate_hz:g} Hz. Episodes: {len(corpus.episodes)}, "
        f"sensors: {len(corpus.sensors)}, commands: {len(corpus.commands)}."
    )
    for note in corpus.notes[:_NOTES_SHOWN]:
        print(f"  {note}")
    if more := corpus.notes[_NOTES_SHOWN:]:
        print(f"  {len(more)} more notes are in {workspace.ingested.relative_to(workspace.root)}/corpus.json")
