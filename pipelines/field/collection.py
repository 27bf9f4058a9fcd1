"""Taking training data from the recorders' field logs."""

import gzip
import json
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from softgate.components.field.stretches import clear_stretches, serial_of
from softgate.components.logs.folders import GATE_JUDGED, category_of
from softgate.components.logs.split.ledger import read_ledger
from softgate.edge.atomic import write_json
from softgate.edge.recorder.folder import FIELD
from softgate.pipelines.field.held_aside import question
from softgate.pipelines.project.add_logs import add_logs
from softgate.pipelines.versioning.folders import track
from softgate.pipelines.workspace.paths import Workspace

_LOGS = f"{'[0-9]' * 8}_*Z.csv"
_STRETCHES = f"{'[0-9]' * 8}_*Z_*_*s.csv.gz"


def collect(workspace: Workspace) -> str:
    """Add healthy stretches of the recordings to `data/`, and say what was done. The caller holds the run's lock.

    Only logs with odd numbers are taken. That leaves hours that no model has seen, for a person to vouch for.
    """
    settings, seen, judged = workspace.settings.field, _seen(workspace), workspace.data / GATE_JUDGED
    with tempfile.TemporaryDirectory(prefix="collect-", dir=workspace.state) as scratch:
        for logs in _series(workspace):
            wanted = [log for log in logs if serial_of(log) % 2 and log.name not in seen]
            for log, stretches in clear_stretches(logs, wanted, settings.clear_s):
                seen.add(log.name)
                for each in stretches:
                    path = Path(scratch, f"{each.name}_{each.duration_s:.0f}s.csv.gz")
                    path.write_bytes(gzip.compress(each.content, compresslevel=3, mtime=0))
        found = [path for path in Path(scratch).iterdir() if not (judged / path.name).exists()]
        kept = _newest([*found, *judged.glob(_STRETCHES)], 3600 * settings.max_hours)
        # Logs that validation refuses are not offered again, or they would block all later ones.
        _save_seen(workspace, seen)
        if not (new := [path for path in found if path in kept]):
            return f"No new stretch in {workspace.recordings.name}/ is {settings.clear_s:g} s clear of any alarm."
        names = {path.name for path in kept}
        held = add_logs(workspace, new, Path(GATE_JUDGED)).held
    for path in list(judged.glob(_STRETCHES)):
        if path.name not in names:
            path.unlink()
    track(workspace, workspace.data)
    done = f"Added {sum(map(_seconds, new)):,} s that the gate judged healthy to data/{GATE_JUDGED}, for training only."
    return f"{done}\n{question(held)}".strip()


def withdraw_collected(workspace: Workspace) -> int:
    """After real wear, delete the collected stretches and return their number. No log so far is collected again."""
    _save_seen(workspace, {log.name for logs in _series(workspace) for log in logs})
    if count := len(list((judged := workspace.data / GATE_JUDGED).glob("*"))):
        shutil.rmtree(judged)
        track(workspace, workspace.data)
    return count


def collected_logs(workspace: Workspace) -> set[str]:
    """The stems of the field logs of which training has, or once had, a stretch."""
    ledger = read_ledger(workspace.ledger)
    placed = (
        Path(log.name) for log in (ledger.logs if ledger else ()) if category_of(log.name) == GATE_JUDGED
    )
    return {
        path.name.rsplit("_", 2)[0] for path in (*placed, *(workspace.data / GATE_JUDGED).glob(_STRETCHES))
    }


def _series(workspace: Workspace) -> list[list[Path]]:
    return [
        logs for folder in sorted(workspace.recordings.rglob(FIELD)) if (logs := sorted(folder.glob(_LOGS)))
    ]


def _seconds(stretch: Path) -> int:
    return int(stretch.name.removesuffix("s.csv.gz").rpartition("_")[2])


def _newest(stretches: Iterable[Path], most_s: float) -> set[Path]:
    kept: set[Path] = set()
    for path in sorted(stretches, key=lambda each: (each.name.split("_")[1], each.name), reverse=True):
        if (most_s := most_s - _seconds(path)) < 0 and kept:
            break
        kept.add(path)
    return kept


def _seen(workspace: Workspace) -> set[str]:
    with suppress(OSError, ValueError, TypeError):
        return set(json.loads((workspace.state / "collected.json").read_bytes()))
    return set()


def _save_seen(workspace: Workspace, names: set[str]) -> None:
    write_json(workspace.state / "collected.json", sorted(names | _seen(workspace)))
