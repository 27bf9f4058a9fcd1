"""`softgate add`"""

from collections.abc import Sequence
from pathlib import Path

from softgate.components.logs.folders import log_name
from softgate.pipelines.commands.paths import current_workspace
from softgate.pipelines.field.held_aside import question
from softgate.pipelines.project.add_logs import add_logs
from softgate.pipelines.workspace.run_lock import only_run


def add(logs: Sequence[Path]) -> None:
    workspace = current_workspace()
    _ = workspace.settings
    with only_run(workspace):
        added = add_logs(workspace, logs)
    for log, existing in added.known.items():
        print(f"{log_name(log)} is already there, as {log_name(existing, workspace.root)}.")
    for log, copy in added.copies.items():
        print(f"Added {log_name(log)} as {log_name(copy, workspace.root)}.")
    for note in added.notes:
        print(f"  Note: {note}")
    if added.held:
        print(question(added.held))
    elif added.copies:
        print(f"That is {added.duration_s:,.0f} s of logs, versioned in data.dvc. `softgate run` uses them.")
