"""Telling people: a line in the terminal, and a call of the webhook that waits in an outbox until it gets through."""

import json
import os
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal
from urllib.parse import urlsplit

from softgate.edge.atomic import write_json
from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.workspace.paths import Workspace

WEBHOOK_VARIABLE = "SOFTGATE_WEBHOOK"
FORMAT = 1
Event = Literal["failure", "alarm", "recalibration", "promotion", "seal", "held"]

_MOST_WAITING = 200
_unwritten: deque[dict[str, Any]] = deque(maxlen=_MOST_WAITING)
"""Notices that could not be written to the outbox. A full disk must be reported too."""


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
    try:
        write_json(workspace.state / "outbox" / f"{time.time_ns():020}.json", {**notice, **details})
    except OSError:
        _unwritten.append(notice)


def deliver(workspace: Workspace) -> None:
    """Send what waits, oldest first. A receiver that is down raises, and keeps its notices for the next time."""
    if (url := webhook()) is None:
        return
    waiting = sorted((workspace.state / "outbox").glob("[0-9]*.json"))
    for path in waiting[:-_MOST_WAITING]:
        path.unlink()
    for path in waiting[-_MOST_WAITING:]:
        with suppress(ValueError):
            _send(url, json.loads(path.read_text(encoding="utf-8")))
        path.unlink()
    while _unwritten:
        _send(url, _unwritten[0])
        _unwritten.popleft()


def _send(url: str, notice: dict[str, Any]) -> None:
    import httpx

    try:
        status = httpx.post(url, json=notice, timeout=10).status_code
    except httpx.HTTPError as error:
        raise SoftgateError(f"{WEBHOOK_VARIABLE} cannot be reached ({type(error).__name__}).") from None
    if status >= 500 or status in (408, 429):
        raise SoftgateError(f"{WEBHOOK_VARIABLE} answers with the status {status}.")
    if status >= 300:
        tell("webhook", f"A notice was turned down with the status {status}. Check {WEBHOOK_VARIABLE}.")
