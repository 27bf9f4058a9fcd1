"""A workspace's `releases/` without a pipeline, and a server for it."""

import json
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from softgate.components.benchmark.certificate import Certificate, Check, SealedLook
from softgate.pipelines.registry import publish as delivery
from softgate.pipelines.workspace.paths import Workspace

OUTCOMES = {"certified": "passed", "provisional": "not_enough_data", "refused": "failed"}
SEAL = SealedLook(1, 1, "2026-01-01T00:00:00+00:00", ())


def variant(bundle, number):
    """A bundle that decides the same under another digest."""
    return replace(bundle, thresholds=replace(bundle.thresholds, false_alarms_per_hour=1.0 + number))


class Publisher:
    def __init__(self, root, bundle):
        self.workspace, self.bundle = Workspace(root), bundle
        self.source = self.workspace.releases
        self.key = self.source / delivery.PUBLIC_KEY

    def write(self, version, verdict="certified", *, bundle=None, model="spring", seal=SEAL):
        bundle, folder = bundle or variant(self.bundle, version), self.source / f"v{version}-{model}"
        bundle.save(folder, b"onnx" * 1000, {})
        checks = (Check("coverage", OUTCOMES[verdict], ""),)
        Certificate(bundle.digest, checks, seal=seal).save(folder / "certificate.json")
        (folder / "report.html").write_text("<p>A report</p>" * 1000)
        record = {"format": 1, "model": model, "version": version, "digest": bundle.digest}
        (folder / "release.json").write_text(json.dumps({**record, "verdict": verdict}))
        delivery.sign(self.workspace, folder)
        return folder

    def announce(self, folder, rollback=False):
        delivery.announce(self.workspace, folder, rollback=rollback)
        return folder

    def publish(self, version, verdict="certified", **how):
        return self.announce(self.write(version, verdict, **how))


def digest_of(folder):
    return json.loads((folder / "manifest.json").read_text())["digest"]


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(folder, handler=Files, port=0):
    with ThreadingHTTPServer(("127.0.0.1", port), partial(handler, directory=folder)) as server:
        server.handle_error = lambda *_: None  # clients are killed on purpose
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
