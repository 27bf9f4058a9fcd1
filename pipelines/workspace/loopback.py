"""Keeping web pages from using the servers on loopback, which have no login."""

from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from softgate.pipelines.workspace.failures import LOOPBACK

_OWN_HOSTS = (LOOPBACK, "localhost", "::1")


def refusing(app: ASGIApp, unwanted: Callable[[Scope], bool]) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        answer = app
        if scope["type"] != "lifespan" and unwanted(scope):
            answer = PlainTextResponse("Forbidden", 403) if scope["type"] == "http" else WebSocketClose()
        await answer(scope, receive, send)

    return guarded


def is_foreign(scope: Scope) -> bool:
    """Whether a request is from another site's page, or for a name that only resolves here. A tunnel's port is free."""
    headers = Headers(scope=scope)
    own = f"http://{headers.get('host', '')}"
    try:
        return urlsplit(own).hostname not in _OWN_HOSTS or headers.get("origin", own) != own
    except ValueError:
        return True
