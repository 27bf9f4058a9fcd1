"""A robot's process: python control_loop.py LOG STORE KEY SOURCE

It gives an agent's gate a row of the log every 5 ms, whatever the log's own rate, and prints the digest whenever that
changes. After SIGTERM it goes on for a few seconds, and leaves each cycle's outcome in cycles.npz.
"""

import signal
import sys
import threading
import time

import numpy as np

from softgate.edge import Agent

PERIOD_S = 0.005
LAST_CYCLES = 1000


def main(log, store, key, source):
    rows, cycles, digest = np.loadtxt(log, delimiter=",", skiprows=1), [], None
    stopping, left = threading.Event(), LAST_CYCLES
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    with Agent(
        store, key=key, source=source, allow_provisional=True, poll_s=0.5, budget_ms=1000 * PERIOD_S
    ) as agent:
        gate, due = agent.gate, time.perf_counter()
        first = gate.engine.machine.clock[0]
        while left := left - stopping.is_set():
            time.sleep(max(due - time.perf_counter(), 0))
            tick = len(cycles) % len(rows)
            woke, cpu = time.perf_counter(), time.thread_time()
            decision = gate.step(rows[tick, 2:], rows[tick - 1, 1:2])
            times = time.perf_counter() - woke, time.thread_time() - cpu, woke - due
            cycles.append((gate.digest, decision.mode, *times))
            due = max(due, woke - PERIOD_S) + PERIOD_S
            if gate.digest != digest:
                print(digest := gate.digest, flush=True)
        steps = gate.engine.machine.clock[0] - first
    names = ("digest", "mode", "wall_s", "cpu_s", "late_s")
    np.savez("cycles.npz", steps=steps, **dict(zip(names, zip(*cycles, strict=True), strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
