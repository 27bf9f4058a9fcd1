"""Time the simulated tentacle on one thread: `python benchmarks/twin_speed.py`."""

import platform
import statistics
import time
from collections.abc import Callable

from softgate.components.twin.demo import RATE_HZ, demo_episode
from softgate.components.twin.operation import Operation
from softgate.components.twin.robot import STAND_IN
from softgate.components.twin.simulator import Simulator

REPEATS = 5


def report(name: str, robot_ticks: int, work: Callable[[], object]) -> None:
    work()  # compiles the kernel, or loads it from the cache
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    each = statistics.median(seconds) / robot_ticks
    print(f"| {name} | {each * 1e6:.2f} | {1 / (each * RATE_HZ):,.0f} |")


def main() -> None:
    commands = Operation(0).take(120_000)
    one, many = Simulator(STAND_IN, [0]), Simulator(STAND_IN, range(1000))
    print(f"{platform.platform()}; CPU time, median of {REPEATS}\n")
    print("| Use | µs per robot-tick | Robot-seconds per second |\n|---|---|---|")
    report("`run`: 1 robot, 10 minutes", len(commands), lambda: one.run(commands))
    report("`run`: 1,000 robots, 1 s", 1000 * 200, lambda: many.run(commands[:200]))
    report("`step`: 1,000 robots", 1000 * 200, lambda: [many.step(row) for row in commands[:200]])
    report("`step`: 1 robot", 5000, lambda: [one.step(row) for row in commands[:5000]])
    report("`demo_episode`: 10 minutes", len(commands), lambda: demo_episode(0, len(commands) / RATE_HZ))


if __name__ == "__main__":
    main()
