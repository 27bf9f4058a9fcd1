"""A user's simulator of the robot in `tests/pipelines/logs.py`, as a function and as a program."""

import sys
from pathlib import Path

import numpy as np

PARAMETERS = {
    "gain": {"low": 0.3, "high": 2.0, "unit": "m/V", "part": "motor"},
    "pace": {"low": 0.05, "high": 0.5},
}


def respond(theta, commands, rng):
    (gain, pace), state = theta.T, np.zeros((len(theta), len(commands), 2))
    for k in range(1, len(commands)):
        state[:, k, 0] = 0.8 * state[:, k - 1, 0] + 0.2 * gain * commands[k - 1, 0]
        state[:, k, 1] = (1 - pace) * state[:, k - 1, 1] + pace * state[:, k - 1, 0]
    return rng.normal(state, 0.01)


def weakened(commands):
    return respond(np.array([[0.6, 0.2]]), commands, np.random.default_rng(7))[0]


if __name__ == "__main__":
    folder = Path(sys.argv[-1])
    given = (
        np.loadtxt(folder / name, delimiter=",", skiprows=1, ndmin=2)
        for name in ("theta.csv", "commands.csv")
    )
    readings = respond(*given, np.random.default_rng(int((folder / "seed.txt").read_text())))
    np.savetxt(
        folder / "sensors.csv", readings.reshape(-1, 2)[:, ::-1], delimiter=",", header="x2,x1", comments=""
    )
