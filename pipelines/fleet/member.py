"""One workspace of a fleet: `softgate run` in a process of its own, here or on a worker."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from softgate.edge.errors import SoftgateError
from softgate.pipelines.cluster.mapper import ON_WORKER_VARIABLE
from softgate.pipelines.cluster.tasks import Installation, require_same
from softgate.pipelines.workspace.failures import without_password
from softgate.pipelines.workspace.interrupts import stop_if_asked
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.run_lock import LastRun

SERVER_VARIABLES = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "PREFECT_API_URL", "SOFTGATE_DVC_REMOTE")
"""These are sent to the workers. Credentials are not: each worker has its own."""

_POLL_S = 0.25


class FailedRunsError(SoftgateError):
    """Every run of a fleet has ended, and some have failed."""


@dataclass(frozen=True)
class Member:
    root: Path
    servers: dict[str, str]
    """Their addresses, with no login or password."""
    ticket: Path
    """Dask cannot stop a task that has begun, so the run goes on only while this file is there."""


Report = Callable[[Member, str], None]


def report_all(endings: Iterable[tuple[Member, Callable[[], str]]], report: Report) -> None:
    """Report each member's outcome as it ends. A failure does not stop the others."""
    failed, count = [], 0
    for member, outcome in endings:
        count += 1
        try:
            report(member, outcome())
        except SoftgateError as error:
            stop_if_asked()
            failed.append(member.root.name)
            report(member, f"Failed. {error}")
    if failed:
        raise FailedRunsError(f"{len(failed)} of {count} runs failed: {', '.join(failed)}.")


def configured_servers() -> dict[str, str]:
    return {name: without_password(url) for name in SERVER_VARIABLES if (url := os.environ.get(name))}


def _with_own_logins(servers: dict[str, str]) -> dict[str, str]:
    """The servers' addresses, with this machine's login wherever its own variable names the same server."""
    own = configured_servers()
    return {name: os.environ[name] if own.get(name) == url else url for name, url in servers.items()}


def run_member(member: Member) -> str:
    """Run one workspace, and return the headline of its outcome. A failed run raises its own message."""
    if not member.ticket.exists():
        raise SoftgateError("The fleet was interrupted.")
    workspace = Workspace(member.root)
    own = {name: value for name, value in os.environ.items() if name not in SERVER_VARIABLES}
    try:
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "softgate.pipelines", "fleet-member"],
            cwd=member.root,
            env=own | _with_own_logins(member.servers) | {ON_WORKER_VARIABLE: "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
        ) as process:  # leaving closes the pipe, and waits
            while process.poll() is None and member.ticket.exists():
                stop_if_asked()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_S)
    except OSError as error:
        raise SoftgateError(f"The run did not start ({error}).") from error
    if process.returncode == 0 and (run := LastRun.load(workspace)):
        return run.message
    raise SoftgateError(_error_message(workspace, process.returncode))


def do_member(wanted: Installation, member: bytes) -> str:
    """`run_member`, as a task on a worker."""
    require_same(wanted)
    return run_member(pickle.loads(member))


def _error_message(workspace: Workspace, status: int) -> str:
    if status < 0:
        return f"The run was killed ({signal.strsignal(-status)})."
    with suppress(OSError):
        if said := _failure(workspace).read_text(encoding="utf-8", errors="replace").strip():
            return said
    return f"The run ended with status {status}."


def _failure(workspace: Workspace) -> Path:
    return workspace.log("fleet-errors")


@contextmanager
def as_member() -> Iterator[None]:
    """In the process that `run_member` starts: send its output to the workspace's logs, and end with its parent."""
    workspace = Workspace(Path.cwd())
    workspace.log("fleet").parent.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_pipe, daemon=True).start()
    # A run whose worker has died is still stopping when the next worker takes it up.
    with FileLock(workspace.state / "fleet.lock"):
        for path, stream in ((workspace.log("fleet"), sys.stdout), (_failure(workspace), sys.stderr)):
            with path.open("wb") as file:
                os.dup2(file.fileno(), stream.fileno())
        yield


def _end_with_pipe() -> None:
    """The pipe closes however the worker ends."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
