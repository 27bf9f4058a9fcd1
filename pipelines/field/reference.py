"""Starting a new healthy reference, for a robot that has changed for good."""

import shutil
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from softgate.components.logs.folders import EARLIER, find_logs, log_name
from softgate.components.logs.ingest.corpus import ingest_runs
from softgate.components.logs.split.assign import place
from softgate.components.logs.split.ledger import Ledger, read_ledger, write_ledger
from softgate.edge.errors import InputError
from softgate.pipelines.field.collection import withdraw_collected
from softgate.pipelines.field.journal import Checked, Reference, note_down, read_journal
from softgate.pipelines.project.add_logs import copy_logs, names_in, validate_trial
from softgate.pipelines.sealing.rotation import keep_places_in_use, rotate_if_due
from softgate.pipelines.versioning.folders import fetch, track
from softgate.pipelines.workspace.paths import Workspace


def accept_change(workspace: Workspace, logs: Sequence[Path], note: str) -> Reference:
    """`logs` replace all that `data/` holds, which moves to a folder that nothing reads. The caller holds the lock."""
    journal = read_journal(workspace)
    if not (journal and isinstance(last := journal[-1], Checked) and last.answer == "changed"):
        raise InputError(
            "A changed robot can be accepted only right after a check has answered 'changed'. "
            "Run `softgate maintenance check LOG` on a log of it first."
        )
    files, settings = find_logs(logs), workspace.settings
    if settings.field.start_from:
        raise InputError(
            "params.yaml: field.start_from names a gate of the robot as it was. Set it to null first."
        )
    fetch(workspace, workspace.data)
    keep_places_in_use(workspace)
    rotate_if_due(workspace, datetime.now(UTC), lambda: False)  # or the new sealed rows would retire at once
    ledger = read_ledger(workspace.ledger) or Ledger(method="blocks", logs=())
    number = 2 + sum(isinstance(each, Reference) for each in journal)
    with tempfile.TemporaryDirectory(prefix="accept-", dir=workspace.state) as folder:
        trial = Workspace(Path(folder))
        runs = ingest_runs(files, settings.ingest, scratch=trial.root)[1]
        copy_logs(names_in(trial.data, runs), trial.data)
        (trial.data / EARLIER).mkdir()
        corpus = validate_trial(trial, workspace)
        known = {log.digest for log in ledger.logs}
        if old := next(
            (each for each in corpus.episodes if each.origin and each.origin.digest in known), None
        ):
            raise InputError(
                f"{old.source} has a place in the split already. Give logs that are new to the workspace."
            )
        awaiting = ledger.model_copy(update={"reference": (len(ledger.logs),) * 2, "doubted": ()})
        placed = place(corpus, settings.split, awaiting).ledger
        (trial.data / EARLIER).rmdir()
        _exchange(workspace, trial.data, workspace.data / EARLIER / str(number - 1), placed)
    withdraw_collected(workspace)
    entry = Reference(number=number, logs=tuple(log_name(Path(file.name)) for file in files), note=note)
    note_down(workspace, entry)
    return entry


def _exchange(workspace: Workspace, new: Path, earlier: Path, ledger: Ledger) -> None:
    earlier.mkdir(parents=True, exist_ok=True)
    moves = [(path, earlier / path.name) for path in workspace.data.iterdir() if path.name != EARLIER]
    moves += [(path, workspace.data / path.name) for path in new.iterdir()]
    done = []
    try:
        for source, target in moves:
            if target.exists():
                raise InputError(f"{target} is in the way. Move it elsewhere.")
            shutil.move(source, target)
            done.append((source, target))
        track(workspace, workspace.data)
        write_ledger(ledger, workspace.ledger)
    except BaseException:
        for source, target in reversed(done):
            shutil.move(target, source)
        raise
