"""A worn log by each way into a workspace, and healthy later logs by `softgate add`. Each is followed by a run.

    python benchmarks/worn_logs.py FOLDER --data DATA [--seed 0] [--only worn|healthy]

FOLDER holds the real rigs' workspaces that rigs.py has made. They are copied, and not changed.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd
from recorded_rigs import RIGS, Champion

from softgate.components.logs.split.ledger import read_ledger
from softgate.edge import Gate, Recorder
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.run_lock import LastRun


def call(workspace: Workspace, *words: object, program: str = "softgate.pipelines") -> None:
    command = [sys.executable, "-P", "-m", program, *map(str, words)]
    subprocess.run(command, cwd=workspace.root, stdout=sys.stderr, check=True)


@contextmanager
def copy_of(root: Path) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory() as scratch:
        yield Workspace(shutil.copytree(root, Path(scratch, root.name), symlinks=True))


def copy_in(workspace: Workspace, log: Path) -> None:
    (shutil.copytree if log.is_dir() else shutil.copyfile)(log, workspace.data / log.name)


def pull(workspace: Workspace, log: Path) -> None:
    """As a colleague has pushed it."""
    copy_in(workspace, log)
    call(workspace, "add", "data", program="dvc")
    call(workspace, "push", "data.dvc", program="dvc")
    shutil.rmtree(workspace.data)
    call(workspace, "pull", "data.dvc", program="dvc")


def collect(workspace: Workspace, log: Path) -> None:
    """From a robot whose own gate is blind, and trusts everything."""
    champion = Champion(workspace)
    limits = replace(
        champion.bundle.thresholds.moved(1e6, 2e6, champion.bundle.thresholds.easing), skill=None
    )
    limits.charts.charts.gain[:], limits.faults.margin[:], limits.faults.run_margin[:] = 0.0, 1e6, 1e6
    gate, (episode,) = Gate(replace(champion.bundle, thresholds=limits)), champion.read([log])
    for _ in range(3):  # a log is collected once five minutes have followed it
        gate.reset()
        with Recorder(gate, workspace.recordings) as recorder:
            for tick, (row, command) in enumerate(zip(episode.sensors, episode.last_commands, strict=True)):
                recorder.record(gate.step(row, command))
                if not tick % 100:
                    time.sleep(0.02)  # a loop that ran flat out could outrun the recorder
    call(workspace, "maintenance", "collect")


WAYS: dict[str, Callable[[Workspace, Path], None]] = {
    "add": lambda workspace, log: call(workspace, "add", log),
    "data/": copy_in,
    "vouch": lambda workspace, log: call(workspace, "maintenance", "vouch", log),
    "a pull": pull,
    "collect": collect,
}


def outcome(workspace: Workspace) -> str:
    call(workspace, "run")
    return f"{len(read_ledger(workspace.ledger).held)} held aside. {LastRun.load(workspace).message}"


def worn(root: Path, data: Path) -> None:
    """The log's columns are reversed, and its name sorts first."""
    order = Champion(Workspace(root)).bundle.sensors
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "a_tuesday")).mkdir()
        pd.read_csv(data / "trunk/payload_200g.csv").iloc[:, ::-1].to_csv(folder / "a_run.csv", index=False)
        for name, way in WAYS.items():
            for log in (folder / "a_run.csv", folder)[: 1 if way is collect else 2]:
                with copy_of(root) as workspace:
                    way(workspace, log)
                    said, champion = outcome(workspace), Champion(workspace)
                    alarm_s = champion.replay(data / "trunk/payload_300g.csv").first_alarm_s
                    print(
                        f"By {name}, {'in a folder' if log.is_dir() else 'loose'}: {said} On payload_300g the alarm "
                        f"comes after {alarm_s} s. The same order of channels: {champion.bundle.sensors == order}.",
                        flush=True,
                    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=("worn", "healthy"))
    given = parser.parse_args()
    data = given.data.resolve()
    if given.only != "healthy":
        worn(given.folder / f"trunk-{given.seed}", data)
    for name in ("hydraulics", "ballscrew", "pneumatic-arm") * (given.only != "worn"):
        with copy_of(given.folder / f"{name}-{given.seed}") as workspace:
            call(workspace, "add", data / RIGS[name].later)
            print(f"{name}, with its later logs: {outcome(workspace)}", flush=True)


if __name__ == "__main__":
    main()
