"""The demo gate's false alarms on fresh healthy hours, and its delay after a sudden fault. All is simulated.

    python benchmarks/alarm.py WORKSPACE [--hours 48]

The seeds serve this script alone.
"""

import argparse
from pathlib import Path

import numpy as np

from softgate.components.benchmark.estimates import poisson_rate
from softgate.components.benchmark.replay import count_alarms, replay
from softgate.components.twin.demo import demo_episode
from softgate.components.twin.simulator import Wear
from softgate.edge import Gate
from softgate.pipelines.workspace import Workspace

HEALTHY_SEED, FAULT_SEED = 30_000, 40_000
RUN_S, FAULT_RUNS = 600, 12
FAULTS = {
    "leak of 0.05 of the valve's area": lambda segment: Wear(leak=0.05 * segment),
    "valve 20% blocked": lambda segment: Wear(occlusion=0.2 * segment),
    "20% stiffer": lambda segment: Wear(stiffness=1 + 0.2 * segment),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--hours", type=int, default=48)
    arguments = parser.parse_args()
    gate, runs = Gate.load(Workspace(arguments.workspace).bundle), arguments.hours * 3600 // RUN_S

    alarms = count_alarms(gate, (demo_episode(HEALTHY_SEED + run, RUN_S) for run in range(runs)))
    rate = poisson_rate(alarms, arguments.hours)
    print(
        f"{alarms} false alarms in {arguments.hours} h: {rate.value:.2f} an hour, at most {rate.high:.2f} (95%)"
    )

    print(f"| Fault in one segment | Found within {RUN_S} s | Median delay |\n|---|--:|--:|")
    for name, fault in FAULTS.items():
        delays = []
        for run in range(FAULT_RUNS):
            gate.acknowledge()
            delay = replay(
                gate, [demo_episode(FAULT_SEED + run, RUN_S, fault(np.eye(4)[run % 4]))]
            ).first_alarm_s
            delays.append(np.inf if delay is None else delay)
        print(f"| {name} | {np.isfinite(delays).sum()} of {FAULT_RUNS} | {np.median(delays):.0f} s |")


if __name__ == "__main__":
    main()
