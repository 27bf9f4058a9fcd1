"""Write the logs of the tutorial, from a simulated pneumatic gripper with two fingers.

    python examples/tutorial_logs.py FOLDER

Each finger has a pressure set-point (u1, u2, in kPa), a pressure sensor (p1, p2, in kPa) and a bend sensor (bend1,
bend2, in degrees). FOLDER gets three healthy days in logs/, a later healthy day, and a day on which finger 2 leaks.
"""

import argparse
from pathlib import Path

import numpy as np

RATE_HZ = 20
SECONDS = 240
FULL_KPA = 100.0
VALVE = 0.25
"""The share of the gap between set-point and pressure that the valve closes in one tick."""
DEGREES_PER_KPA = np.array([0.9, 0.8])
LEAK_STARTS_S, LEAK_GROWS_S = 90, 300
"""The leak grows evenly, and after `LEAK_GROWS_S` it would lose about a tenth of the full pressure."""


def set_points(random: np.random.Generator, ticks: int) -> np.ndarray:
    """One finger's work: it holds each pressure for 0.5 to 2.5 s."""
    holds = random.integers(RATE_HZ // 2, 5 * RATE_HZ // 2, ticks)
    return np.repeat(random.uniform(5, FULL_KPA, ticks), holds)[:ticks]


def simulate(seed: int, leaking: bool = False) -> np.ndarray:
    """One day's rows: the time, two set-points, two pressures and two bends."""
    random = np.random.default_rng(seed)
    time = np.arange(SECONDS * RATE_HZ) / RATE_HZ
    commands = np.column_stack([set_points(random, len(time)) for _ in range(2)])
    severity = np.outer(np.maximum(time - LEAK_STARTS_S, 0) / LEAK_GROWS_S, [0, leaking])
    hole = 0.1 * severity * VALVE * np.sqrt(FULL_KPA)

    pressure, bend = np.empty_like(commands), np.empty_like(commands)
    pressure[0], bend[0], speed = commands[0], DEGREES_PER_KPA * commands[0], np.zeros(2)
    for now in range(len(time) - 1):
        flow = VALVE * (commands[now] - pressure[now]) - hole[now] * np.sqrt(pressure[now])
        pressure[now + 1] = pressure[now] + flow
        speed = 0.4 * speed + 0.3 * (DEGREES_PER_KPA * pressure[now] - bend[now])  # a damped spring
        bend[now + 1] = bend[now] + speed

    readings = [each + random.normal(0, 0.3, each.shape) for each in (pressure, bend)]
    return np.column_stack([time, commands, *readings])


def write(path: Path, rows: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, fmt="%.2f", delimiter=",", header="time,u1,u2,p1,p2,bend1,bend2", comments="")


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the simulated logs of the tutorial.")
    parser.add_argument("folder", type=Path, help="where to write them")
    folder = parser.parse_args().folder
    for seed, day in enumerate(["2026-03-02", "2026-03-03", "2026-03-04"]):
        write(folder / "logs" / f"{day}.csv", simulate(seed))
    write(folder / "later" / "2026-03-05.csv", simulate(seed=3))
    write(folder / "later" / "leaking.csv", simulate(seed=4, leaking=True))
    print(f"Wrote five simulated logs of {SECONDS // 60} minutes each.")


if __name__ == "__main__":
    main()
