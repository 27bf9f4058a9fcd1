"""A Dask scheduler and its workers as processes on loopback, started as docs/how-to/use-a-cluster.md starts them."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from distributed import Client

_QUIET = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def until(condition, seconds=180):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.02)
    return found


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.workers = Path(folder), {}

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.push(self)
            note = self.folder / "scheduler.json"
            self.scheduler = self._start(
                "scheduler", "--port", "0", "--scheduler-file", note, "--idle-timeout", "1800"
            )
            until(lambda: note.exists() and note.read_text().endswith("}"))
            self.address = json.loads(note.read_text())["address"]
            self.client = Client(self.address, set_as_default=False)
            self.callback(self.client.close)
            on_failure.pop_all()
        return self

    def _start(self, kind, *options, **environment):
        with (self.folder / f"{kind}.log").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"distributed.cli.dask_{kind}", *_QUIET, *options],
                cwd=self.folder,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def add(self, count, *options, **environment):
        """With no nanny, a worker that is killed stays dead."""
        own = ("--no-nanny", "--nthreads", "1", "--memory-limit", "0", "--local-directory", self.folder)
        started = [self._start("worker", self.address, *own, *options, **environment) for _ in range(count)]
        self.client.wait_for_workers(len(self.workers) + count, timeout=180)
        pids = {pid: address for address, pid in self.client.run(os.getpid).items()}
        self.workers |= {pids[each.pid]: each for each in started}
        return [pids[each.pid] for each in started]

    def have(self, count):
        if count > len(self.workers):
            self.add(count - len(self.workers))
        while len(self.workers) > count:
            self.kill(next(iter(self.workers)))

    def kill(self, address):
        self.workers.pop(address).kill()
        until(lambda: address not in self.client.nthreads())

    def all_busy(self):
        return all(self.client.processing().values())

    @contextmanager
    def losing_one(self, due):
        """SIGKILL a worker as soon as `due()`. It is an error if the block ends first."""
        ended, before = threading.Event(), len(self.workers)

        def strike():
            while not ended.wait(0.02):
                if due():
                    return self.kill(next(iter(self.workers)))

        thread = threading.Thread(target=strike)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
        assert len(self.workers) == before - 1, "no worker was lost"
