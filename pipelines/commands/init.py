"""`softgate init` and `softgate add`, which bring logs into a workspace."""

import math
import shlex
from collections.abc import Sequence
from pathlib import Path

from softgate.components.logs.episodes import Corpus
from softgate.components.logs.folders import log_name
from softgate.edge.errors import InputError
from softgate.pipelines.commands.arguments import Columns
from softgate.pipelines.commands.paths import current_workspace
from softgate.pipelines.workspace.paths import Workspace

_DEMO_HOURS = 1 / 3


def init(folder: Path, demo: bool, hours: float | None, logs: Sequence[Path], columns: Columns) -> None:
    if demo:
        _check_demo(hours, logs, columns)
        from softgate.pipelines.project.create import create_demo

        _announce(folder, create_demo(folder, hours or _DEMO_HOURS), "simulated logs")
        return
    if not logs:
        raise InputError("Say where the data comes from: --logs PATH... --sensors 'x*,y*', or --demo.")
    if hours is not None:
        raise InputError("--hours sets the length of the demo's logs. Leave it out with --logs.")
    ingest = columns.settings()
    from softgate.pipelines.project.create import create_from_logs
    from softgate.pipelines.project.outlook import outlook, validation_faults

    corpus, workspace = create_from_logs(folder, logs, ingest), Workspace(folder)
    _announce(folder, corpus, "logs", outlook(workspace, corpus), validation_faults(workspace, corpus))


def _check_demo(hours: float | None, logs: Sequence[Path], columns: Columns) -> None:
    if logs or columns.given:
        raise InputError("--demo makes its own logs. Leave out either it, or --logs and the column options.")
    if hours is not None and not 0 < hours < math.inf:
        raise InputError(f"--hours is {hours:g}, but it should be a positive number, such as 0.5.")


def _announce(
    folder: Path, corpus: Corpus, source: str, outlook: Sequence[str] = (), faults: str | None = None
) -> None:
    print(
        f"Made the workspace {folder} from {corpus.duration_s:,.0f} s of {source} at {corpus.rate_hz:g} Hz."
    )
    print(f"  Episodes: {len(corpus.episodes)}")
    roles = {"Sensors: ": corpus.sensors, "Commands:": corpus.steered}
    roles |= {
        kind: names for kind, names in (("Context: ", corpus.context), ("Poses:   ", corpus.poses)) if names
    }
    for kind, names in roles.items():
        more = f" and {len(names) - 16} more" if len(names) > 16 else ""
        print(f"  {kind} {', '.join(names[:16]) or 'none'}{more}")
    if len(corpus.mountings) > 1:
        print(f"  Mountings: {len(corpus.mountings)}, by day or folder (ingest.mounting)")
    for note in corpus.notes:
        print(f"  Note: {note}")
    if outlook:
        print("What to expect:", *outlook, sep="\n  ")
    if faults:
        print(f"Fix this first, or the run will stop. {faults}")
    step = "" if folder.resolve() == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    print(f"The settings are in {folder / 'params.yaml'}. Next:\n  {step}softgate run")


def add(logs: Sequence[Path]) -> None:
    from softgate.pipelines.field.held_aside import question
    from softgate.pipelines.project.add_logs import add_logs
    from softgate.pipelines.workspace.run_lock import only_run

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
