"""What the temperature does as the simulated tentacle ages, and whether it delays the alarm on a leak.

    python benchmarks/ageing.py WORKSPACE [--tuning]

Each robot goes from new to old in an hour, as `components/twin/tasks.py` defines it, in runs of one minute. Coverage is
that of mean ± 1.645 std from `gate.forecast`, four times a second.
"""

import argparse
import math
from itertools import islice
from pathlib import Path

import numpy as np

from softgate.components.benchmark.replay import replay
from softgate.components.twin import course, tasks
from softgate.components.twin.demo import RATE_HZ, demo_episode
from softgate.components.twin.trials import scenarios
from softgate.edge import Gate
from softgate.edge.decision import TRUST
from softgate.edge.faults import LEAK
from softgate.edge.model.freshness import fresh_readings
from softgate.edge.trust.temperature import update_temperature
from softgate.pipelines.workspace.paths import Workspace

RUN_S, EVERY, QUARTERS, LEAKS = 60.0, 50, 4, 30
AHEAD = {"next reading": 0, "0.25 s": 50, "1 s": 200}
FRAME = 7  # ticks in which every sensor is read


def grow_old(gate: Gate, first: int) -> tuple[np.ndarray, np.ndarray]:
    """For each quarter of the hour, the coverage at each of `AHEAD`, and the share of cycles in trust."""
    runs, reach = round(tasks.AGEING_S / RUN_S), max(AHEAD.values()) + FRAME
    inside, counted = np.zeros((2, QUARTERS, len(AHEAD), len(gate.sensors)))
    trusted: list[list[float]] = [[] for _ in range(QUARTERS)]
    for run in range(runs):
        episode, quarter = (
            demo_episode(first + run, RUN_S, robot=tasks.aged(run / (runs - 1))),
            run * QUARTERS // runs,
        )
        fresh, last = fresh_readings(episode.sensors, ((),) * len(gate.sensors)), episode.last_commands
        gate.reset()
        for now in range(EVERY, len(episode) - reach, EVERY):
            seen = gate.engine.replay(episode.sensors[now - EVERY : now], last[now - EVERY : now])
            trusted[quarter].append(np.mean(seen.mode == TRUST))
            mean, std = gate.forecast(last[now : now + reach])
            within = np.abs(episode.sensors[now : now + reach] - mean) <= 1.645 * std
            for column, ticks in enumerate(AHEAD.values()):
                read = fresh[now + ticks : now + ticks + FRAME]
                counted[quarter, column] += read.any(axis=0)
                inside[quarter, column] += (
                    read.any(axis=0) & within[ticks + read.argmax(axis=0), np.arange(len(read.T))]
                )
    return (inside / counted).mean(axis=2), np.mean(trusted, axis=1)


def leak_delays_s(gate: Gate, first: int) -> list[float]:
    """Each run begins with no evidence, and the gate as warm as old age has made it."""
    delays, temperature_state = [], gate.engine.machine.temperature_state
    heat = temperature_state.heat.copy()
    for run in islice(scenarios.worn_runs(first, LEAK), LEAKS):
        gate.acknowledge()
        temperature_state.heat[:] = heat
        update_temperature(temperature_state)
        alarm_s = replay(gate, [run.episodes[0].cut(0, run.onset + round(120 * RATE_HZ))]).first_alarm_s
        delays.append(math.inf if alarm_s is None else alarm_s - run.onset / RATE_HZ)
    return delays


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--tuning", action="store_true")
    given = parser.parse_args()
    first, leaks = (course.TUNING, scenarios.TUNING) if given.tuning else (course.SCORING, scenarios.SCORING)
    print(f"| Temperature | Minutes | {' | '.join(AHEAD)} | Trust |\n|---|---|{'--:|' * (len(AHEAD) + 1)}")
    delays = {}
    for name, on in (("on", True), ("off", False)):
        gate = Gate.load(Workspace(given.workspace).bundle, recalibrate=on)
        for quarter, (coverage, trust) in enumerate(zip(*grow_old(gate, first), strict=True)):
            cells = " | ".join(f"{each:.1%}" for each in (*coverage, trust))
            print(f"| {name} | {15 * quarter} to {15 * quarter + 15} | {cells} |", flush=True)
        suspect = gate.engine.suspect()
        delays[name] = leak_delays_s(gate, leaks)
    print(
        f"\nMedian delay on {LEAKS} leaks: {np.median(delays['on']):.1f} s on, {np.median(delays['off']):.1f} s off."
    )
    print(f"Ageing itself raised {f'the alarm: {suspect}' if suspect else 'no alarm'}.")
    print(f"The delay differs in {sum(a != b for a, b in zip(*delays.values(), strict=True))} of them.")


if __name__ == "__main__":
    main()
