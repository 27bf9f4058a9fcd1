"""The agent's download process, which keeps the network, the hashing and the disk away from the control loop."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from softgate.edge.delivery.fetch import Fetcher, Source
from softgate.edge.delivery.store import Device, Store
from softgate.edge.realtime import leave_the_loops_processor

_RESTART_DELAY_S = 10.0  # so that a process that fails at once is not restarted in a busy loop


class Downloader:
    def __init__(self, source: str, store: Store, poll_s: float) -> None:
        # Sent through a pipe, since anyone could read a password on the command line.
        plan = {"source": source, "store": str(store.root), "device": asdict(store.device), "poll_s": poll_s}
        self._plan = json.dumps(plan).encode() + b"\n"
        self._start()

    def _start(self) -> None:
        self._started = time.monotonic()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "softgate.edge.delivery.downloader"],
            bufsize=0,
            stdin=subprocess.PIPE,
            cwd=os.sep,
            start_new_session=True,
        )
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(self._plan)

    def revive(self) -> None:
        if self.process.poll() is not None and time.monotonic() > self._started + _RESTART_DELAY_S:
            self.close()
            self._start()

    def close(self) -> None:
        """The store survives a kill at any point, so there is nothing to wait for."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        assert self.process.stdin
        self.process.stdin.close()


def _end_with_the_agent() -> None:
    os.read(0, 1)
    os.killpg(os.getpid(), signal.SIGKILL)  # and any self-test with it


def main() -> None:
    leave_the_loops_processor()
    os.nice(10)
    if line := sys.stdin.buffer.readline():
        plan = json.loads(line)
        threading.Thread(target=_end_with_the_agent, daemon=True).start()
        store = Store(Path(plan["store"]), Device(**plan["device"]))
        for _ in Fetcher(Source(plan["source"]), store).watch(plan["poll_s"]):
            pass  # the agent reads each outcome from the store


if __name__ == "__main__":
    main()
