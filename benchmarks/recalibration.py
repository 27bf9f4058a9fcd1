"""End to end: age the stand-in robot, recalibrate, accept, and retrain.

    python benchmarks/recalibration.py DEMO COPY

DEMO is a demo workspace that has been run. All work is done in COPY, which is kept. Run it on a quiet machine.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)

# isort: split
import numpy as np
from dvc.utils.serialize import modify_yaml

from softgate.components.logs.episodes import Episode
from softgate.components.twin.demo import RATE_HZ, demo_episode
from softgate.components.twin.fit_file import FitFile
from softgate.components.twin.robot import NOMINAL, Robot
from softgate.components.twin.simulator import HEALTHY, Simulator, Wear
from softgate.components.twin.tentacle import robot_with, stand_in_wear
from softgate.edge import Gate
from softgate.edge.faults import Fault
from softgate.pipelines.recalibration.campaign import Campaign
from softgate.pipelines.workspace.paths import Workspace

AGEING = [
    {"kind": "stiffness", "part": "segment3", "severity": 1.2},
    {"kind": "leak", "part": "segment3", "severity": 0.7},
]
FRESH_SEEDS, FRESH_S = range(6_000_000, 6_000_005), 120.0
HORIZON = round(RATE_HZ)


def command(workspace: Workspace, *words: str) -> float:
    start = time.monotonic()
    softgate_command = [sys.executable, "-P", "-m", "softgate.pipelines", *words]
    subprocess.run(softgate_command, cwd=workspace.root, stdout=sys.stderr, check=True)
    return time.monotonic() - start


def describe(errors: list[np.ndarray]) -> str:
    """RMS, of the markers and of the pressures."""
    squares = np.square(np.concatenate(errors))
    return f"{1000 * np.sqrt(2 * np.nanmean(squares[:, 4:])):.2f} mm | {np.sqrt(np.nanmean(squares[:, :4])):.2f} kPa"


def twin_error(robot: Robot, wear: Wear, runs: list[Episode]) -> str:
    return describe(
        [Simulator(robot, [0]).run(each.commands, wear).sensors[0] - each.sensors for each in runs]
    )


def gate_figures(bundle: Path, runs: list[Episode]) -> str:
    gate, errors, trusted, alarms = Gate.load(bundle), [], [], 0
    for run in runs:
        gate.reset()
        gate.acknowledge()
        for tick, (sensors, last_command) in enumerate(zip(run.sensors, run.last_commands, strict=True)):
            decision = gate.step(sensors, last_command)
            trusted.append(decision.mode == "trust")
            if tick and tick % HORIZON == 0 and tick + HORIZON < len(run):
                mean, _ = gate.forecast(run.commands[tick : tick + HORIZON])
                errors.append(mean - run.sensors[tick + 1 : tick + 1 + HORIZON])
        alarms += decision.alarm
    return f"{describe(errors)} | {np.mean(trusted):.1%} | {alarms} of {len(runs)}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("demo", type=Path)
    parser.add_argument("copy", type=Path)
    given = parser.parse_args()
    old, new = Workspace(given.demo), Workspace(shutil.copytree(given.demo, given.copy, symlinks=True))
    with modify_yaml(new.params) as params:
        params["recalibrate"]["stand_in_wear"] = AGEING
    seconds = command(new, "recalibrate")
    campaign = Campaign.latest(new)
    changes = json.loads(campaign.changes.read_text(encoding="utf-8"))["parameters"]
    probes = len(list(campaign.folder.glob("log_*.csv")))
    print(
        f"{probes} probes in {seconds:.0f} s. Changed: {[name for name, each in changes.items() if each['changed']]}"
    )

    command(new, "recalibrate", "--accept")
    wear = stand_in_wear(
        (Fault(each.kind, each.part), each.severity, getattr(new.settings.wear.limits, each.kind))
        for each in new.settings.recalibrate.stand_in_wear
    )
    runs, change = (
        [demo_episode(seed, FRESH_S, wear) for seed in FRESH_SEEDS],
        FitFile.load(new.calibration).accepted[-1],
    )
    print("\n| Twin, on the aged robot | Markers | Pressures |\n|---|--:|--:|")
    print(f"| Nominal | {twin_error(NOMINAL, HEALTHY, runs)} |")
    print(f"| Fitted to the healthy logs | {twin_error(*robot_with(change.before), runs)} |")
    print(f"| Recalibrated | {twin_error(*robot_with(change.after), runs)} |", flush=True)

    command(new, "run")
    print(
        "\n| Gate, on the aged robot | Markers, 1 s ahead | Pressures | Trust | Alarms |\n|---|--:|--:|--:|--:|"
    )
    print(f"| Old | {gate_figures(old.bundle, runs)} |\n| New | {gate_figures(new.bundle, runs)} |")


if __name__ == "__main__":
    main()
