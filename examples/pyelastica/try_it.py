"""Make a workspace whose twin is rod.py, and check that twin against simulated logs.

    python examples/pyelastica/try_it.py FOLDER

The finger that makes the logs is softer than the twin's guess, its valves lag, and its sensors are noisy.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from rod import Finger
from ruamel.yaml import YAML

RUNS, SECONDS, FULL_KPA = 4, 90, 100.0
MODULUS, DAMPING, VALVE, NOISE_MM = 1.85e5, 22.0, 0.8, 0.1
SOFTGATE = (sys.executable, "-m", "softgate.pipelines")


def write_log(path: Path, seed: int) -> None:
    random, twin = np.random.default_rng(seed), Finger()
    ticks = round(SECONDS * twin.rate_hz)
    held = [
        np.repeat(random.uniform(0, FULL_KPA, ticks), random.integers(10, 50, ticks))[:ticks]
        for _ in range(2)
    ]
    commands, pressures = np.column_stack(held), np.zeros((1, 2))
    finger, readings = twin.start(np.array([[MODULUS, DAMPING]]), random), []
    for command in commands:
        readings.append(finger.read()[0] + random.normal(0, NOISE_MM, 3))
        pressures += VALVE * (command - pressures)
        finger.step(pressures, np.zeros((1, 2)))
    rows = np.c_[np.arange(ticks) / twin.rate_hz, commands, readings]
    np.savetxt(path, rows, fmt="%.2f", delimiter=",", header="time,u1,u2,x,y,z", comments="")


def main() -> None:
    parser = argparse.ArgumentParser(description="Try the PyElastica twin on simulated logs.")
    parser.add_argument("folder", type=Path, help="a new or empty folder, for the workspace")
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as logs:
        for seed in range(RUNS):
            write_log(Path(logs, f"run_{seed + 1}.csv"), seed)
        subprocess.run(
            [*SOFTGATE, "init", folder, "--logs", logs, "--sensors", "x,y,z", "--commands", "u*"], check=True
        )
    shutil.copy(Path(__file__).with_name("rod.py"), folder)
    yaml = YAML()
    settings = yaml.load(folder / "params.yaml")
    settings["twin"]["simulator"] = "rod.py:Finger"
    yaml.dump(settings, folder / "params.yaml")
    sys.exit(subprocess.run([*SOFTGATE, "twin", "check"], cwd=folder, check=False).returncode)


if __name__ == "__main__":
    main()
