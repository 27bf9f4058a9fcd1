"""Reads the logs in `data/` and brings them to the control rate, with the degraded runs set apart."""

from softgate.components.augmentation.recorded import save_worn_runs
from softgate.components.degraded.split import ingest_labelled
from softgate.components.logs.store import save_corpus
from softgate.pipelines.workspace.paths import Workspace

_NOTES_SHOWN = 8


def run(workspace: Workspace) -> None:
    settings, root = workspace.settings, workspace.root
    corpus, degraded = ingest_labelled(workspace.data, settings.ingest, settings.degraded, root, scratch=root)
    save_corpus(corpus, workspace.ingested)
    save_worn_runs(workspace.labelled, degraded)
    print(
        f"Read {corpus.duration_s:.0f} s at {corpus.rate_hz:g} Hz. Episodes: {len(corpus.episodes)}, "
        f"sensors: {len(corpus.sensors)}, commands: {len(corpus.steered)}"
        + (f", context: {len(corpus.context)}." if corpus.context else ".")
    )
    if degraded:
        duration_s = sum(run.ticks for run in degraded) / corpus.rate_hz
        print(f"  Degraded runs, kept apart: {len(degraded)}, of {duration_s:.0f} s in all.")
    for note in corpus.notes[:_NOTES_SHOWN]:
        print(f"  {note}")
    if more := corpus.notes[_NOTES_SHOWN:]:
        print(f"  {len(more)} more notes are in {workspace.ingested.relative_to(workspace.root)}/corpus.json")
