"""Small logs for the pipeline's tests."""

import numpy as np

from tests.rigs import spring_episode


def write_log(path, seed=0, seconds=120, rate_hz=20, time="time"):
    """A damped two-sensor robot that follows one command."""
    random = np.random.default_rng(seed)
    ticks = seconds * rate_hz
    command = np.repeat(random.uniform(-1, 1, ticks // 10 + 1), 10)[:ticks]
    state = np.zeros((ticks, 2))
    for k in range(1, ticks):
        state[k] = 0.8 * state[k - 1] + 0.2 * np.array([command[k - 1], state[k - 1, 0]])
    rows = np.column_stack([np.arange(ticks) / rate_hz, command, state + random.normal(0, 0.01, state.shape)])
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, fmt="%.6f", delimiter=",", header=f"{time},u,x1,x2", comments="")
    return path


def troubled():
    """30 s of the spring robot. Its force glitches at 6 and 14 s, and its position is missing from 22 to 22.5 s."""
    episode = spring_episode(20, 1500)
    episode.sensors[[300, 700], 0] += 5.0
    episode.sensors[1100:1125, 1] = np.nan
    return episode
