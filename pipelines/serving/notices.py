"""Telling people: a line in the terminal, and a call of the webhook that waits in an outbox until it gets through."""

import json
import os
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from softgate.edge.atomic import write_json
from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.serving.webhook_call import Hindrance, send
from softgate.pipelines.workspace.paths import Workspace

WEBHOOK_VARIABLE = "SOFTGATE_WEBHOOK"
FORMAT = 1
Event = Literal["failure", "alarm", "recalibration", "promotion", "seal", "held"]

_MOST_WAITING = 200
_unwritten: dict[Path, dict[str, Any]] = {}
"""Notices that could not be written to the outbox. A full disk must be reported too."""
_held: dict[Path, Hindrance] = {}
"""Why each notice that has been tried did not get through."""


def tell(topic: str, news: str) -> None:
    with suppress(OSError):  # the terminal may be a file on a full disk
        print(f"{datetime.now():%Y-%m-%d %H:%M:%S}  {topic:<12}{news}", flush=True)


def webhook() -> str | None:
    """The webhook's address, or None. It is a secret, so it comes from the environment and not from params.yaml."""
    if not (url := os.environ.get(WEBHOOK_VARIABLE, "").strip()):
        return None
    with suppress(ValueError):
        if (parts := urlsplit(url)).scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise InputError(f"{WEBHOOK_VARIABLE} is not a web address. Begin it with https://, or unset it.")


def post(workspace: Workspace, event: Event, text: str, **details: object) -> None:
    if not webhook():
        return
    robot, at = workspace.settings.registry.name, datetime.now(UTC).isoformat(timespec="seconds")
    notice = {"format": FORMAT, "event": event, "robot": robot, "at": at, "text": f"{robot}: {text}"}
    path = workspace.state / "outbox" / f"{time.time_ns():020}.json"
    try:
        write_json(path, {**notice, **details})
    except OSError:
        _unwritten[path] = notice


def deliver(workspace: Workspace) -> None:
    """Send what waits, oldest first. Only its receipt deletes a notice, and this raises while any is left."""
    if (url := webhook()) is None:
        return
    hindrance = None
    for path, notice in _waiting(workspace).items():
        if path not in _held or time.monotonic() >= _held[path].until:
            if (found := send(url, notice)) is None:
                _forget(path)
                continue
            _held[path] = found
        hindrance = _held[path]
        if hindrance.holds_up_all:
            break
    if hindrance:
        raise SoftgateError(f"{WEBHOOK_VARIABLE} {hindrance.cause} The notices are kept.")


def _waiting(workspace: Workspace) -> dict[Path, dict[str, Any]]:
    """Oldest first. Of too many, the oldest are dropped, and alarms last of all."""
    outbox = workspace.state / "outbox"
    notices = {path: notice for path, notice in _unwritten.copy().items() if path.parent == outbox}
    for path in list(outbox.glob("[0-9]*.json")):
        try:
            notices[path] = dict(json.loads(path.read_text(encoding="utf-8")))
        except (ValueError, TypeError):
            path.unlink()
    by_worth = sorted(notices, key=lambda path: (notices[path].get("event") == "alarm", path))
    for path in by_worth[:-_MOST_WAITING]:
        _forget(path)
    return {path: notices[path] for path in sorted(by_worth[-_MOST_WAITING:])}


def _forget(path: Path) -> None:
    _held.pop(path, None)
    if _unwritten.pop(path, None) is None:
        path.unlink(missing_ok=True)
