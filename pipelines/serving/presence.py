"""Whether `softgate serve` is at work in a workspace, and where its servers are."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from softgate.edge.atomic import write_json
from softgate.edge.errors import SoftgateError
from softgate.pipelines.workspace.paths import Workspace

SERVICE_VARIABLE = "SOFTGATE_SERVICE_PID"
"""Set for the jobs that it starts."""


@contextmanager
def only_service(workspace: Workspace) -> Iterator[None]:
    workspace.state.mkdir(exist_ok=True)
    try:
        lock = _lock(workspace).acquire(timeout=0.5)  # `softgate status` may hold it for an instant
    except Timeout:
        raise SoftgateError(
            f"{workspace.root} is being served already: `softgate status` shows where."
        ) from None
    with lock:
        (workspace.state / "serve.json").unlink(missing_ok=True)
        yield


def show_addresses(workspace: Workspace, addresses: Mapping[str, str]) -> None:
    write_json(workspace.state / "serve.json", {"format": 1, "addresses": addresses})


def addresses_of(workspace: Workspace) -> dict[str, str] | None:
    """The addresses of the service's servers, by name. None unless the workspace is being served."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        addresses = json.loads((workspace.state / "serve.json").read_text(encoding="utf-8"))["addresses"]
        try:
            _lock(workspace).acquire(timeout=0).lock.release()
        except Timeout:
            return dict(addresses)
    return None


def _lock(workspace: Workspace) -> FileLock:
    return FileLock(workspace.state / "serve.lock")
