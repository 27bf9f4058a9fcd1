"""Prefect's API on an inherited socket, for as long as standard input stays open.

The socket leaves no race for a port, and the pipe closes however the parent ends: no server is left behind.
"""

import os
import socket
import sys
import threading
import time

from softgate.pipelines.workspace.process import loading

_GRACE_S = 15


def serve(descriptor: int) -> None:
    stopping = threading.Event()
    threading.Thread(target=_await_parent, args=(stopping,), daemon=True).start()

    with loading():
        import uvicorn
        from prefect.server.api.server import create_app

        from softgate.pipelines.workspace.loopback import is_foreign, refusing

        app = refusing(create_app(final=True), is_foreign)

    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            return await super().on_tick(counter) or stopping.is_set()

    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)
    Server(config).run(sockets=[socket.socket(fileno=descriptor)])


def _await_parent(stopping: threading.Event) -> None:
    os.read(sys.stdin.fileno(), 1)
    stopping.set()
    time.sleep(_GRACE_S)
    os._exit(1)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
    os._exit(0)  # the database is closed by now, and unloading Prefect takes seconds
