"""Forecasts and alarms on a real soft robot, with every setting at its default.

    python benchmarks/trunk.py RECORDINGS WORKSPACE

RECORDINGS holds the trunk's CSV files (docs/results.md says where to get them). If WORKSPACE does not exist, it is
made from healthy_a.csv and run. Everything is scored through the public `Gate`, on files that it has never seen.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from softgate.edge import Gate

RATE_HZ, HORIZON, ARX_LAGS = 100, 200, 60
SENSORS = [f"{axis}{disc}" for disc in (1, 2, 3) for axis in "xyz"]
COMMANDS = [f"u{i}" for i in range(1, 7)]
TIP = slice(6, 9)
SOFTGATE = (sys.executable, "-P", "-m", "softgate.pipelines")


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    frame = pd.read_csv(path)
    return frame[SENSORS].to_numpy(), frame[COMMANDS].to_numpy()


def origins(rows: int) -> np.ndarray:
    """The last row seen before each forecast: once a second, from the second second on."""
    return np.arange(2 * RATE_HZ, rows - HORIZON, RATE_HZ)


def truth(sensors: np.ndarray) -> np.ndarray:
    return sensors[origins(len(sensors))[:, None] + np.arange(1, HORIZON + 1)]


def tip_rmse_mm(forecasts: np.ndarray, sensors: np.ndarray) -> float:
    return 1000 * float(np.sqrt(np.mean((forecasts - truth(sensors))[..., TIP] ** 2)))


def arx_forecasts(training: np.ndarray, scored: np.ndarray, penalty: float) -> np.ndarray:
    """Ridge ARX over rows of sensors then commands, rolled out on its own predictions."""
    centre, spread, lags, count = (
        training.mean(axis=0),
        training.std(axis=0),
        np.arange(ARX_LAGS),
        len(SENSORS),
    )
    rows = (training - centre) / spread
    ticks = np.arange(ARX_LAGS - 1, len(rows) - 1)
    past = np.c_[rows[ticks[:, None] - lags].reshape(len(ticks), -1), np.ones(len(ticks))]
    change = (rows[ticks + 1] - rows[ticks])[:, :count]
    weights = np.linalg.solve(past.T @ past + penalty * np.eye(past.shape[1]), past.T @ change)
    windows = ((scored - centre) / spread)[
        origins(len(scored))[:, None] + np.arange(1 - ARX_LAGS, HORIZON + 1)
    ]
    for t in range(ARX_LAGS - 1, ARX_LAGS - 1 + HORIZON):
        change = windows[:, t - lags].reshape(len(windows), -1) @ weights[:-1] + weights[-1]
        windows[:, t + 1, :count] = windows[:, t, :count] + change
    return centre[:count] + spread[:count] * windows[:, ARX_LAGS:, :count]


def tuned_arx(training: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """The penalty is chosen on the last fifth of the training file; the model is then fitted to all of it."""
    early, late = np.split(training, [len(training) * 4 // 5])
    penalty = min(
        10.0 ** np.arange(-4, 4),
        key=lambda p: tip_rmse_mm(arx_forecasts(early, late, p), late[:, : len(SENSORS)]),
    )
    return arx_forecasts(training, scored, penalty)


def run_gate(bundle: Path, sensors: np.ndarray, commands: np.ndarray) -> tuple[str, np.ndarray, np.ndarray]:
    """A line on the gate's decisions, and the mean and standard deviation of its forecasts."""
    gate, wanted = Gate.load(bundle), set(origins(len(sensors)).tolist())
    if (list(gate.sensors), list(gate.commands)) != (SENSORS, COMMANDS):
        raise SystemExit(f"{bundle} is not a bundle of the trunk.")
    decisions, forecasts = [], []
    for k, row in enumerate(sensors):
        decisions.append(gate.step(row, commands[k - 1] if k else None))
        if k in wanted:
            forecasts.append(gate.forecast(commands[k : k + HORIZON]))
    alarms = np.flatnonzero([each.alarm for each in decisions])
    alarm = f"alarm after {alarms[0] / RATE_HZ:.1f} s" if len(alarms) else "no alarm"
    mean, std = np.swapaxes(forecasts, 0, 1)
    return f"trust {np.mean([each.mode == 'trust' for each in decisions]):.1%}, {alarm}", mean, std


def with_late_stamps(log: Path, workspace: Path) -> str:
    """A line on a copy of the log whose stamps are late by an exponential 8 ms, as the commands read it."""
    frame = pd.read_csv(log)[[*COMMANDS, *SENSORS]]
    late_s = np.random.default_rng(0).exponential(0.008, len(frame))
    frame.insert(0, "time", np.arange(len(frame)) / RATE_HZ + late_s)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(copy := Path(folder, "late.csv"), index=False)
        read_as, replayed = (
            json.loads(subprocess.check_output([*SOFTGATE, command, copy, "--json"], cwd=place))
            for command, place in (("inspect", folder), ("replay", workspace))
        )
    return f"read as {read_as['rate_hz']:g} Hz, {json.dumps(replayed)}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("recordings", type=Path)
    parser.add_argument("workspace", type=Path)
    arguments = parser.parse_args()
    recordings, workspace = arguments.recordings, arguments.workspace
    if not workspace.exists():
        channels = ["--commands", "u*", "--sensors", "x*,y*,z*", "--rate", str(RATE_HZ)]
        subprocess.run(
            [*SOFTGATE, "init", workspace, "--logs", recordings / "healthy_a.csv", *channels], check=True
        )
        subprocess.run([*SOFTGATE, "run"], cwd=workspace, check=True)
    bundle = workspace / "artifacts" / "bundle"

    sensors, commands = read(recordings / "healthy_b.csv")
    decided, mean, std = run_gate(bundle, sensors, commands)
    arx = tuned_arx(np.hstack(read(recordings / "healthy_a.csv"))[:-1], np.c_[sensors, commands])
    print(f"2 s tip forecasts on healthy_b ({len(mean)} of them), RMSE:")
    for name, forecasts in (
        ("hold", sensors[origins(len(sensors)), None]),
        ("ridge ARX", arx),
        ("Softgate", mean),
    ):
        print(f"  {name:<10} {tip_rmse_mm(forecasts, sensors):5.2f} mm")
    print(
        f"  mean ± 1.645 std covers {np.mean((np.abs(mean - truth(sensors)) <= 1.645 * std)[..., TIP]):.1%}"
    )
    print(f"healthy_b: {decided}")
    print(f"healthy_b with late stamps: {with_late_stamps(recordings / 'healthy_b.csv', workspace)}")
    for name in ("changed_rig", "payload_200g", "payload_300g"):
        print(f"{name}: {run_gate(bundle, *read(recordings / f'{name}.csv'))[0]}")


if __name__ == "__main__":
    main()
