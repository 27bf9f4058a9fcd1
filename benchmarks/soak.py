"""`gate.step` for a long time: with bad readings mixed in, or paced at the control rate.

    python benchmarks/soak.py WORKSPACE [--cycles 10000000]
    python benchmarks/soak.py WORKSPACE --paced SECONDS [--load] [--cpu N] [--priority P]

The first exits 1 on a non-finite output, on growth in memory, or if the gate does not come back to trust. The second
sleeps between cycles as a control loop does, so caches go cold; --load keeps every core busy meanwhile.
If the workspace has trained a supervisor, that is switched on, whether or not it ships.
"""

import argparse
import math
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from softgate.components.logs.episodes import Episode
from softgate.components.logs.store import load_corpus
from softgate.components.supervisor.learning.comparison import load_comparison
from softgate.edge import Gate, claim_processor
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.workspace.paths import Workspace

ROUND, CLEAN, PERIODS, LONGEST_PERIOD = 10_000, 3000, 20, 600
BAD = (np.nan, np.inf, -np.inf, 1e308, -1e308, 1e30, 1e6, -999.0, 5e-324, 0.0)
MOST_GROWTH_MB = 1.0


def spoil(rows: np.ndarray, rng: np.random.Generator) -> None:
    """Spells of a bad value, a frozen value or wild noise, in some of the channels, before the last `CLEAN` rows."""
    for _ in range(PERIODS if rows.size else 0):
        start, length = (
            rng.integers(len(rows) - CLEAN - LONGEST_PERIOD),
            round(LONGEST_PERIOD ** rng.random()),
        )
        channels, kind = rng.random(rows.shape[1]) < rng.choice((0.1, 0.5, 1.0)), rng.integers(len(BAD) + 3)
        spell = rows[start : start + length]
        if kind < len(BAD):
            spell[:, channels] = BAD[kind]
        elif kind == len(BAD):
            spell[:, channels] = spell[0, channels]
        else:
            spell[:, channels] = rng.normal(0, 10 ** rng.uniform(-2, 5), (length, channels.sum()))


def soak(gate: Gate, episode: Episode, cycles: int) -> bool:
    """The gate is never reset, so it must recover by itself, from the seams between rounds too."""
    rng, process, reasons = np.random.default_rng(0), psutil.Process(), Counter[str]()
    rounds, not_finite = math.ceil(cycles / ROUND), 0
    resident, trusted = np.zeros((2, rounds))
    for index in range(rounds):
        start = int(rng.integers(len(episode) - ROUND + 1))
        sensors, commands = (
            each[start : start + ROUND].copy() for each in (episode.sensors, episode.last_commands)
        )
        spoil(sensors, rng)
        spoil(commands, rng)
        for tick in range(ROUND):
            decision = gate.step(sensors[tick], commands[tick])
            not_finite += not (0 <= decision.confidence <= 1 and 0 <= decision.weight <= 1)
            reasons[decision.reason] += 1
            trusted[index] += tick >= ROUND - CLEAN // 2 and decision.mode == "trust"
            if tick % 1000 == 0:
                numbers = [each for each in decision.suspect or () if isinstance(each, float)]
                not_finite += not np.isfinite(
                    [*numbers, *np.ravel(gate.forecast(commands[tick : tick + 5]))]
                ).all()
        if index % 10 == 9:
            gate.acknowledge()
        resident[index] = process.memory_info().rss / 1e6
    growth = resident[-1] - resident[rounds // 10]
    print(f"{rounds * ROUND:,} cycles with no exception; non-finite outputs: {not_finite}")
    print(
        f"Resident memory after the first tenth: {resident[rounds // 10]:.1f} MB; growth since: {growth:.2f} MB"
    )
    print(f"Back in trust after the bad readings: {np.count_nonzero(trusted)} of {rounds} rounds")
    print(", ".join(f"{name} {count / (rounds * ROUND):.1%}" for name, count in reasons.most_common()))
    return not not_finite and growth <= MOST_GROWTH_MB and bool(trusted.all())


def paced(gate: Gate, episode: Episode, seconds: float) -> None:
    cycles, commands = round(seconds * gate.rate_hz), episode.last_commands
    spent, late, began = np.zeros(cycles), np.zeros(cycles), time.perf_counter()
    for tick in range(cycles):
        due = began + tick / gate.rate_hz
        time.sleep(max(due - time.perf_counter(), 0))
        start = time.perf_counter()
        gate.step(episode.sensors[tick % len(episode)], commands[tick % len(episode)])
        spent[tick], late[tick] = time.perf_counter() - start, start - due
    print(f"| {cycles:,} paced cycles, µs | Median | p99 | p99.9 | Worst |\n|---|--:|--:|--:|--:|")
    for name, times in (("`gate.step`", spent), ("Waking late", late)):
        print(
            f"| {name} | {' | '.join(f'{1e6 * each:,.0f}' for each in np.quantile(times, [0.5, 0.99, 0.999, 1]))} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--cycles", type=int, default=10_000_000)
    parser.add_argument("--paced", type=float, metavar="SECONDS")
    parser.add_argument("--load", action="store_true")
    parser.add_argument("--cpu", type=int)
    parser.add_argument("--priority", type=int)
    given = parser.parse_args()
    workspace = Workspace(given.workspace)
    bundle, contest = Bundle.load(workspace.bundle), load_comparison(workspace.supervisor)
    gate = Gate(replace(bundle, thresholds=replace(bundle.thresholds, policy=contest and contest.policy)))
    episode = max(load_corpus(workspace.subset("train")).episodes, key=len)
    episode = Episode(episode.source, np.array(episode.sensors), np.array(episode.commands))
    if len(episode) < ROUND:
        parser.error(f"the validation part needs an episode of {ROUND:,} ticks")
    if not given.paced:
        sys.exit(0 if soak(gate, episode, given.cycles) else 1)
    with ExitStack() as stack:
        for _ in range((os.cpu_count() or 1) * given.load):
            stack.callback(
                stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill
            )
        claim_processor(cpu=given.cpu, priority=given.priority)
        paced(gate, episode, given.paced)


if __name__ == "__main__":
    main()
