"""Whether there is anything for a scheduled run to do."""

import os
import time
from contextlib import suppress

from softgate.edge.errors import SoftgateError
from softgate.pipelines.project.upgrade import bring_up_to_date
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.run_lock import LastRun, fingerprint

_MOST_WAITS = 10


def reason_to_run(workspace: Workspace) -> str | None:
    """Why a scheduled run is needed, or None if it is not. The caller holds the run's lock."""
    last = LastRun.load(workspace)
    if last is None:
        return "There has been no run yet."
    if last.outcome != "completed":
        return "The last run did not complete."
    if changes := bring_up_to_date(workspace):
        return " ".join(changes)
    if not dvc_repo.is_current(workspace, "data.dvc"):
        return "The logs in data/ have changed."
    for stage in dvc_repo.list_stages(workspace):
        if not dvc_repo.is_current(workspace, stage.name):
            return f"The {stage.name} stage is out of date."
    if last.state != fingerprint(workspace):
        return "The settings or the stages' results have changed since the last run."
    return None


def await_stillness(workspace: Workspace) -> None:
    """Wait until `data/` stops changing. A log's set is permanent, so a half-copied log must not be assigned one."""
    quiet_s = workspace.settings.serve.quiet_s
    for _ in range(_MOST_WAITS):
        now = time.time()
        # A time in the future comes from another machine's clock, and says nothing.
        ages = {path: now - at for path, at in _changes(workspace).items() if 0 <= now - at < quiet_s}
        if not ages:
            return
        latest = min(ages, key=ages.__getitem__)
        time.sleep(quiet_s - ages[latest])
    raise SoftgateError(f"{latest} keeps changing. Record elsewhere, and put only finished logs in data/.")


def _changes(workspace: Workspace) -> dict[str, float]:
    times = {}
    for top, _, files in os.walk(workspace.data):
        for name in files:
            with suppress(OSError):
                times[f"{top}/{name}"] = os.lstat(f"{top}/{name}").st_mtime
    return times
