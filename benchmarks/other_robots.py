"""The defaults on simulated robots that differ from the demo in rate, channels and how they were logged.

    python benchmarks/other_robots.py FOLDER [NAME...]

Each robot gets a workspace in FOLDER and a `softgate run`. Its gate then replays a fresh healthy log.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal

from softgate.components.benchmark.certificate import Certificate
from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.components.benchmark.replay import replay
from softgate.components.logs.ingest.corpus import read_episodes
from softgate.components.twin.demo import demo_episode
from softgate.edge import Gate
from softgate.pipelines.workspace.paths import Workspace


def log(rate_hz: float, sensors: np.ndarray, commands: np.ndarray) -> pd.DataFrame:
    columns = {f"s{i}": each for i, each in enumerate(sensors.T)} | {
        f"u{i}": each for i, each in enumerate(commands.T)
    }
    return pd.DataFrame({"time_s": np.arange(len(sensors)) / rate_hz, **columns})


def tentacle(seed: int, seconds: float, every: int) -> tuple[float, np.ndarray, np.ndarray]:
    episode = demo_episode(seed, seconds)
    return 200 / every, episode.sensors[::every], episode.commands[::every]


def tank_1hz(seed: int) -> pd.DataFrame:
    """An hour of a slowly filled bladder, whose level is the root of its volume."""
    rng = np.random.default_rng(seed)
    pump = np.repeat(rng.uniform(0.1, 1, 120), 30)
    volume = signal.lfilter([0, 0.08], [1, -0.92], pump**2 + rng.normal(0, 0.02, len(pump)))
    return log(
        1, np.c_[volume, np.sqrt(np.abs(volume))] + rng.normal(0, 0.004, (len(pump), 2)), pump[:, None]
    )


def ringing_500hz(seed: int) -> pd.DataFrame:
    """Three minutes of a lightly damped finger that answers steps 120 ms late."""
    rng, ticks = np.random.default_rng(seed), 90_000
    steps = np.repeat(rng.uniform(-1, 1, (ticks // 300, 2)), 300, axis=0)
    force = np.tanh(1.5 * np.r_[np.zeros((60, 2)), steps[:-60]]) + rng.normal(0, 0.05, steps.shape)
    speed = 2 * np.pi * 4
    bend = signal.lfilter(*signal.bilinear([speed**2], [1, 0.16 * speed, speed**2], 500), force, axis=0)
    sensors = np.c_[bend, np.sin(bend.sum(axis=1))]
    return log(500, sensors + rng.normal(0, 0.003, sensors.shape), steps)


def no_commands_50hz(seed: int) -> pd.DataFrame:
    rate_hz, sensors, commands = tentacle(seed, 400, 4)
    return log(rate_hz, sensors, commands[:, :0])


def episodes_100hz(seed: int) -> pd.DataFrame:
    """1,000 episodes of one second, in random order, each beginning in mid-movement."""
    frame = log(*tentacle(seed, 1000, 2))
    order = np.random.default_rng(seed).permutation(1000)[:, None] * 100 + np.arange(100)
    return frame.iloc[order.ravel()].assign(time_s=np.tile(np.arange(100) / 100, 1000))


def slow_pressure_100hz(seed: int) -> pd.DataFrame:
    """Pressures that arrive three to six times a second, in a log that begins with placeholder rows."""
    rate_hz, sensors, commands = tentacle(seed, 400, 2)
    arrivals = np.r_[0, np.cumsum(np.random.default_rng(seed).integers(17, 34, len(sensors)))]
    sensors[:, :4] = sensors[arrivals[np.searchsorted(arrivals, np.arange(len(sensors)), "right") - 1], :4]
    sensors[:30] = 0.0
    return log(rate_hz, sensors, commands)


def markers_20hz(seed: int) -> pd.DataFrame:
    """60 channels: noisy mixtures of the tentacle's twelve."""
    rate_hz, sensors, commands = tentacle(seed, 600, 10)
    scaled = sensors / np.r_[np.full(4, 30.0), np.full(8, 0.02)]
    mixed = scaled @ np.random.default_rng(0).normal(size=(12, 60))
    return log(rate_hz, mixed + np.random.default_rng(seed).normal(0, 0.02, mixed.shape), commands)


def winch_10hz(seed: int) -> pd.DataFrame:
    """A position that integrates its command, read by a coarse encoder."""
    rng = np.random.default_rng(seed)
    speed = np.diff(signal.lfilter([1], np.poly([0.98, 0.8, 0.8]), rng.normal(0, 0.01, 6001)))
    position = signal.lfilter([0, 0.4], np.poly([1, 0.6]), speed + rng.normal(0, 0.002, len(speed)))
    return log(10, np.round(position, 2)[:, None], speed[:, None])


ROBOTS: dict[str, Callable[[int], pd.DataFrame]] = {
    each.__name__: each
    for each in (
        tank_1hz,
        winch_10hz,
        markers_20hz,
        no_commands_50hz,
        episodes_100hz,
        slow_pressure_100hz,
        ringing_500hz,
    )
}


def measure(folder: Path, name: str) -> str:
    workspace, (training, fresh) = (
        Workspace(folder / name),
        (folder / f"{name}_{seed}.parquet" for seed in (1, 2)),
    )
    frame = ROBOTS[name](1)
    frame.to_parquet(training, index=False)
    ROBOTS[name](2).to_parquet(fresh, index=False)
    softgate = [sys.executable, "-m", "softgate.pipelines"]
    if not workspace.root.exists():
        channels = ["--sensors", "s*", *(["--commands", "u*"] if "u0" in frame else [])]
        subprocess.run(
            [*softgate, "init", workspace.root, "--logs", training, *channels], check=True, stdout=sys.stderr
        )
    subprocess.run([*softgate, "run"], cwd=workspace.root, check=True, stdout=sys.stderr)
    card, gate = Scorecard.load(workspace.benchmark), Gate.load(workspace.bundle)
    summary = replay(gate, read_episodes(fresh, gate.sensors, gate.commands, gate.rate_hz)).summary()
    cells = (
        f"`{name}`",
        Certificate.load(workspace.certificate).verdict,
        f"{card.fidelity.error_ratio.value:.2f}",
        f"{card.fidelity.coverage.value:.0%}",
        f"{summary['modes']['trust']:.1%}",
        "yes" if summary["alarm"] else "no",
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(ROBOTS)}; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(ROBOTS):
        parser.error(f"no such robot: {', '.join(unknown)}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print(
        "| Robot | Verdict | Error ÷ baseline's | 90% coverage | Trust | False alarm |\n|---|---|--:|--:|--:|---|"
    )
    for name in arguments.names or ROBOTS:
        print(measure(arguments.folder.resolve(), name), flush=True)


if __name__ == "__main__":
    main()
