"""Whether the spelling of a rotation changes the gate, and whether a robot that keeps turning stays trusted.

    python benchmarks/rotations.py FOLDER

One simulated rig is logged twice: with continuous rotations, and with wrapped angles and quaternions of either sign.
Each gets a workspace in FOLDER and a `softgate run`. Both gates then replay both spellings of a fresh log ten
times as long as a training run, and of one in which the gimbal has slipped. It exits 1 if anything differs.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np

from softgate.components.benchmark.certificate import Certificate
from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.components.benchmark.replay import replay
from softgate.components.logs.ingest.corpus import read_episodes
from softgate.edge import Gate
from softgate.pipelines.workspace.paths import Workspace

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.turntable import respelled, turntable

RUNS, RUN_S = 4, 120
SPELLINGS = {"continuous": lambda frame, seed: frame, "respelled": respelled}
CHANNELS = "--sensors", "table*,pan*,camera*,tool*", "--commands", "target_angle,u"


def build(folder: Path, spelling: str) -> Workspace:
    workspace, logs = Workspace(folder / spelling), folder / f"{spelling}-logs"
    softgate = sys.executable, "-m", "softgate.pipelines"
    if not workspace.root.exists():
        logs.mkdir(parents=True, exist_ok=True)
        for seed in range(RUNS):
            SPELLINGS[spelling](turntable(RUN_S, seed), seed).to_csv(logs / f"run_{seed}.csv", index=False)
        subprocess.run(
            [*softgate, "init", workspace.root, "--logs", logs, *CHANNELS], check=True, stdout=sys.stderr
        )
    subprocess.run([*softgate, "run"], cwd=workspace.root, check=True, stdout=sys.stderr)
    return workspace


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    workspaces = [build(folder, spelling) for spelling in SPELLINGS]
    digests = {Gate.load(each.bundle).digest for each in workspaces}
    fidelity, same = Scorecard.load(workspaces[0].benchmark).fidelity, len(digests) == 1
    print(
        f"Distinct digests: {len(digests)}. Verdict: {Certificate.load(workspaces[0].certificate).verdict}. "
        f"Error over the baseline's: {fidelity.error_ratio.value:.2f}. Coverage: {fidelity.coverage.value:.0%}."
    )
    for name, frame in {"healthy": turntable(10 * RUN_S, 10), "slipped": turntable(RUN_S, 11, 0.05)}.items():
        replays = []
        for spell in SPELLINGS.values():
            spell(frame, 12).to_parquet(folder / "fresh.parquet")
            for gate in (Gate.load(each.bundle) for each in workspaces):
                replays.append(
                    replay(
                        gate,
                        read_episodes(folder / "fresh.parquet", gate.sensors, gate.commands, gate.rate_hz),
                    )
                )
        alike = (
            all(
                np.array_equal(getattr(each, field), getattr(replays[0], field))
                for each in replays
                for field in ("mode", "weight", "confidence")
            )
            and len({each.first_alarm_s for each in replays}) == 1
        )
        same &= alike
        print(
            f"{name}: {np.ptp(frame.table_yaw) / (2 * np.pi):.0f} turns, {np.mean(replays[0].mode == 0):.1%} in trust, "
            f"first alarm after {replays[0].first_alarm_s} s, the same decisions: {alike}"
        )
    sys.exit(not same)


if __name__ == "__main__":
    main()
