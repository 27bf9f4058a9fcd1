"""The Prefect server that a run reports to: the one in PREFECT_API_URL, or a local one for this run."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from softgate.edge.errors import SoftgateError
from softgate.pipelines.workspace.failures import LOOPBACK, UnreachableError, sqlite_url, without_password
from softgate.pipelines.workspace.interrupts import stop_if_asked
from softgate.pipelines.workspace.paths import Workspace

_URL_VARIABLE = "PREFECT_API_URL"
_START_TRIES = 180

# A server that lives for one run schedules nothing, and must not act on what others left in its database.
_IDLE_SERVICES = (
    "CANCELLATION_CLEANUP",
    "FOREMAN",
    "LATE_RUNS",
    "PAUSE_EXPIRATIONS",
    "REPOSSESSOR",
    "SCHEDULER",
    "TRIGGERS",
)
_SERVER_SETTINGS = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
}
_FOR_ONE_RUN = {
    "PREFECT_SERVER_UI_ENABLED": "false",
    **{f"PREFECT_SERVER_SERVICES_{service}_ENABLED": "false" for service in _IDLE_SERVICES},
}


def configured_api() -> str | None:
    """PREFECT_API_URL, or None. Call this before importing Prefect, since it also quietens Prefect's logging."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_INTERNAL_LOGGING_LEVEL", "CRITICAL")
    return os.environ.get(_URL_VARIABLE) or None


@contextmanager
def prefect_api(workspace: Workspace) -> Iterator[subprocess.Popen[bytes] | None]:
    """Start what is needed, without waiting. Prefect reads its settings on import, so import it inside."""
    if configured_api():
        yield None
        return
    with socket.create_server((LOOPBACK, 0)) as listener:
        use_server(workspace, listener)
        server = start_server(workspace, listener, workspace.log("prefect"), _FOR_ONE_RUN)
    with server:  # leaving closes the pipe, and waits
        try:
            yield server
        finally:
            del os.environ[_URL_VARIABLE]


def use_server(workspace: Workspace, listener: socket.socket) -> None:
    """Point this process and its children at the local server on that socket."""
    os.environ["PREFECT_HOME"] = str(workspace.state / "prefect")
    bypass = ",".join(filter(None, (os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK)))
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = bypass
    os.environ[_URL_VARIABLE] = f"http://{LOOPBACK}:{listener.getsockname()[1]}/api"


def start_server(
    workspace: Workspace, listener: socket.socket, log: Path, settings: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    home = workspace.state / "prefect"
    home.mkdir(parents=True, exist_ok=True)
    log.parent.mkdir(parents=True, exist_ok=True)
    database = {"PREFECT_SERVER_DATABASE_CONNECTION_URL": sqlite_url(home / "prefect.db", "sqlite+aiosqlite")}
    origin = {"PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"http://{LOOPBACK}:{listener.getsockname()[1]}"}
    with log.open("wb") as output:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.local_server", str(listener.fileno())],
            env={**os.environ, **_SERVER_SETTINGS, **settings, **database, **origin},
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,  # it must outlive Ctrl-C long enough to record how the run ended
        )


@contextmanager
def connected(workspace: Workspace, server: subprocess.Popen[bytes] | None) -> Iterator[None]:
    """Wait until the server answers, and at the end hand it all that is still queued."""
    from prefect.client.orchestration import get_client
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    if server:
        _await_start(workspace, server)
    else:
        with get_client(sync_client=True) as client:
            problem = client.api_healthcheck()
        if problem:
            raise UnreachableError(
                f"{_URL_VARIABLE} is {without_password(os.environ[_URL_VARIABLE])}, but no Prefect server "
                f"answers there ({type(problem).__name__}). Start it, or unset the variable for a local one."
            )
    try:
        yield
    finally:
        EventsWorker.drain_all(timeout=10, at_exit=False)
        APILogWorker.drain_all(timeout=10, at_exit=False)


def _await_start(workspace: Workspace, server: subprocess.Popen[bytes]) -> None:
    import httpx

    with httpx.Client(trust_env=False, timeout=1) as client:
        for _ in range(_START_TRIES):
            stop_if_asked()
            # The socket already listens, so a request waits for the server or fails once it has gone.
            with suppress(httpx.TransportError):
                client.get(f"{os.environ[_URL_VARIABLE]}/health")
                return
            with suppress(subprocess.TimeoutExpired):
                server.wait(timeout=0.1)
                break
    raise SoftgateError(
        f"The local Prefect server did not start: see {workspace.log('prefect')}. If its database is "
        f"damaged, delete {workspace.state / 'prefect'}, which holds only the history of runs."
    )
