"""A webhook's receiver on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace


@contextmanager
def receiving():
    """It answers with its `status` and `headers`, counts its `calls`, and keeps the `notices` that it has accepted.

    `status` may be a function of the path and the notice.
    """
    hook = SimpleNamespace(notices=[], status=200, headers={}, calls=0)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            notice = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            hook.calls += 1
            status = hook.status(self.path, notice) if callable(hook.status) else hook.status
            if status == 200:
                hook.notices.append(notice)
            self.send_response(status)
            for name, value in hook.headers.items():
                self.send_header(name, value)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        hook.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hook
        finally:
            server.shutdown()
