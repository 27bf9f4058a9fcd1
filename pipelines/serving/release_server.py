"""`releases/` over HTTP, for the robots' agents to read."""

import os
import shutil
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote, urlsplit

from softgate.pipelines.registry.history import moves_path
from softgate.pipelines.workspace.failures import LOOPBACK
from softgate.pipelines.workspace.paths import Workspace

_TYPES = {".json": "application/json", ".html": "text/html; charset=utf-8"}


@contextmanager
def serving_releases(workspace: Workspace, listener: socket.socket) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 60

        def do_GET(self) -> None:
            if not _is_meant_for_us(self.headers):
                self.send_error(HTTPStatus.FORBIDDEN)
                return
            if (file := _opened(workspace, self.path)) is None:
                self.send_error(HTTPStatus.NOT_FOUND)
                return
            with file, suppress(OSError):  # a robot may leave in the middle
                self.send_response(HTTPStatus.OK)
                self.send_header(
                    "Content-Type", _TYPES.get(Path(file.name).suffix, "application/octet-stream")
                )
                self.send_header("Content-Length", str(os.fstat(file.fileno()).st_size))
                self.send_header("Cache-Control", "no-cache")
                self.end_headers()
                if self.command == "GET":
                    shutil.copyfileobj(file, self.wfile)

        do_HEAD = do_GET

        def log_message(self, format: str, *args: object) -> None:
            """Log nothing, since every robot polls every few seconds."""

    with ThreadingHTTPServer(listener.getsockname(), Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = listener
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _is_meant_for_us(headers: Message) -> bool:
    """Guards against DNS rebinding. A web page's request, unlike a proxy's, has the port in its Host header."""
    name, _, port = headers.get("Host", LOOPBACK).partition(":")
    return name in (LOOPBACK, "localhost") or (not port and "X-Forwarded-For" in headers)


def _opened(workspace: Workspace, url: str) -> BinaryIO | None:
    """Only finished files inside the folder, and not the record of moves, which names users."""
    with suppress(OSError, ValueError):
        root = workspace.releases.resolve()
        path = (root / unquote(urlsplit(url).path).lstrip("/")).resolve()
        hidden = any(part.startswith(".") for part in path.relative_to(root).parts)
        if path.is_file() and not hidden and path != moves_path(workspace).resolve():
            return path.open("rb")
    return None
