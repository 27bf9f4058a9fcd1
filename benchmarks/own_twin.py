"""From an MJCF file, logs and settings to a champion, a closed-loop report and a recalibration.

    python benchmarks/own_twin.py FOLDER [--only gate|recalibration] [--seed N]

It types the commands of docs/how-to/use-mujoco.md on the arm in examples/mujoco. The champion is then tried on the
robot that made the logs, which has effects that the twin lacks. A workspace that FOLDER has already is used again.
"""

import argparse
import json
import re
import runpy
import shutil
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from ruamel.yaml import YAML

from softgate.components.benchmark.certificate import Certificate
from softgate.components.benchmark.closed_loop.simulate import compare, ruled_by
from softgate.components.supervisor.limits.surprise import reachable
from softgate.components.twin.course import SCORING
from softgate.edge import Fault, Gate
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.artifacts.course import course_of
from softgate.pipelines.workspace.paths import Workspace

EXAMPLE = Path(__file__).parents[1] / "examples/mujoco"
ROBOT = SimpleNamespace(**runpy.run_path(str(EXAMPLE / "robot.py")))
FIRST_SEED = 1000
"""Of the runs that are scored. The logs have the seeds from 0."""
RUNS_A_TENDON, ONSET_S, TO_LIMIT_S, NAMED_AFTER_S = 4, 40, 300, 30
HEALTHY_RUNS, HEALTHY_S = 12, 600
BANDS = (6, 24)
CHANGES = {
    "nothing": [],
    "tendon2 pulls 20% less": ["--weak", 2],
    "tendon3 loses 20% more to friction": ["--rubbing", 3],
}


def call(folder: Path, *words: object) -> str:
    done = subprocess.run(
        [sys.executable, *map(str, words)], cwd=folder, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def softgate(folder: Path, *words: object) -> str:
    return call(folder, "-m", "softgate.pipelines", *words)


def make_workspace(folder: Path) -> Workspace:
    if not (workspace := Workspace(folder / "arm")).params.exists():
        call(folder, EXAMPLE / "robot.py", "logs", "logs")
        softgate(folder, "init", "arm", "--logs", "logs", "--sensors", "x,y,z,wound*", "--commands", "u*")
        shutil.copy(EXAMPLE / "arm.xml", workspace.root)
        yaml = YAML()
        settings = yaml.load(workspace.params)
        for section, given in yaml.load(EXAMPLE / "settings.yaml").items():
            settings[section].update(given)
        yaml.dump(settings, workspace.params)
    return workspace


def show_check(workspace: Workspace) -> None:
    found = json.loads(softgate(workspace.root, "twin", "check", "--json"))
    print(found["why"], f"It runs at {found['speed']:,.0f} times real time.")
    print("RMS errors, mm:", ", ".join(f"{each['name']} {each['rms']:.2f}" for each in found["sensors"]))
    print(f"A recalibration is expected to simulate for {found['cost']['most_s']:.0f} s at most.\n")


def show_gate(workspace: Workspace) -> None:
    softgate(workspace.root, "run")
    certificate, champion = Certificate.load(workspace.final_certificate), workspace.releases / "champion"
    print(f"The gate is {certificate.verdict}, and {'is' if champion.exists() else 'is NOT'} champion.")
    for check in certificate.checks:
        if check.capability == "naming" or check.outcome in ("failed", "withdrawn"):
            print(f"  {check.name}, {check.outcome}: {check.detail}")
    claims = Bundle.load(workspace.bundle).thresholds.claims
    print(
        "  Names are validated on:",
        ", ".join(f"{kind}: {each.validated_on}" for kind, each in claims.items()),
    )
    print("The closed loop, on the twin:")
    for policy, figures in json.loads(workspace.closed_loop_metrics.read_text())["closed_loop"].items():
        print(f"  {policy}:", ", ".join(f"{name} {value:.3g}" for name, value in figures.items()))
    show_bands(workspace)
    show_on_the_robot(champion if champion.exists() else workspace.bundle)


def show_bands(workspace: Workspace) -> None:
    """The three-way gate on the same episodes, with its fallback threshold further from its hedge threshold."""
    bundle = Bundle.load(workspace.bundle)
    (course, most), fitted = course_of(workspace, bundle), bundle.thresholds
    hedge, fallback, pace = fitted.trust.hedge, fitted.trust.fallback, fitted.trust.pace
    moved = {
        f"band {band:.2g}": fitted.moved(*reachable(hedge, band * hedge, pace, 1.0), fitted.easing)
        for band in (fallback / hedge, *BANDS)
    }
    field = {name: ruled_by(replace(bundle, thresholds=each), None) for name, each in moved.items()}
    episodes = int(min(workspace.settings.closed_loop.episodes, most))
    for name, outcomes in compare(course, field, range(SCORING, SCORING + episodes)).items():
        failed = Counter(each.condition for each in outcomes if each.failed)
        print(f"  {name}: {failed.total()} failures of {episodes}, {dict(failed)}")


def watch(gate: Gate, log: np.ndarray) -> tuple[float | None, Fault | None]:
    """The time of the alarm, and what it names a little later."""
    gate.acknowledge()
    gate.reset()
    alarm_s, last = None, None
    for row in log:
        decision, last = gate.step(row[4:], last), row[1:4]
        if alarm_s is None and decision.alarm:
            alarm_s = row[0]
        if alarm_s is not None and row[0] >= alarm_s + NAMED_AFTER_S:
            break
    return alarm_s, decision.suspect and Fault(decision.suspect.kind, decision.suspect.part)


def show_on_the_robot(bundle: Path) -> None:
    print(f"On the robot itself, with wear that reaches its limit in {TO_LIMIT_S} s:")
    seeds = iter(range(FIRST_SEED, 2 * FIRST_SEED))
    for kind in ("stiffness", "friction"):
        delays, names = [], Counter()
        for tendon in np.repeat([1, 2, 3], RUNS_A_TENDON):
            commands = ROBOT.work(seed := next(seeds), ONSET_S + TO_LIMIT_S + NAMED_AFTER_S)
            elapsed = np.maximum(np.arange(len(commands)) / ROBOT.RATE_HZ - ONSET_S, 0)
            severity = np.outer(elapsed / TO_LIMIT_S, np.arange(1, 4) == tendon)
            pull = 1 / (1 + severity * (1 / ROBOT.WORN_PULL - 1))
            wear = {"pull": pull} if kind == "stiffness" else {"rubbing": severity * ROBOT.WORN_FRICTION}
            alarm_s, named = watch(Gate.load(bundle), ROBOT.run(commands, seed, **wear))
            if alarm_s is not None and ONSET_S < alarm_s <= ONSET_S + TO_LIMIT_S:
                delays.append(alarm_s - ONSET_S)
                names["rightly" if named == Fault(kind, f"tendon{tendon}") else f"as {named}"] += 1
        median = f"{np.median(delays):.0f} s" if delays else "none"
        print(
            f"  {kind}: {len(delays)} of {3 * RUNS_A_TENDON} caught, median delay {median}, named {dict(names)}"
        )
    logs = (ROBOT.run(ROBOT.work(seed := next(seeds), HEALTHY_S), seed) for _ in range(HEALTHY_RUNS))
    alarms = sum(watch(Gate.load(bundle), log)[0] is not None for log in logs)
    print(f"  healthy: {alarms} alarms in {HEALTHY_RUNS} runs of {HEALTHY_S // 60} minutes\n")


def copied(source: Path, target: Path) -> Path:
    shutil.rmtree(target, ignore_errors=True)
    return Path(shutil.copytree(source, target, symlinks=True))


def show_recalibrations(workspace: Workspace, seed: int) -> None:
    """The fit to the healthy logs and the first probe are the same whatever has changed, so they are made once."""
    begun, started = copied(workspace.root, workspace.root.with_name("begun")), time.monotonic()
    (begun / "params.yaml").write_text(
        re.sub(r"(?m)^seed: 0$", f"seed: {seed}", workspace.params.read_text())
    )
    first = softgate(begun, "recalibrate")
    print(
        f"The fit to the healthy logs, and the choice of a probe: {time.monotonic() - started:.0f} s",
        flush=True,
    )
    for number, (change, options) in enumerate(CHANGES.items()):
        folder, said, probes = copied(begun, begun.with_name(f"changed_{number}")), first, 0
        started = time.monotonic()
        while probe := re.search(r"play (\S+\.csv)", said):
            probes += 1
            noise = FIRST_SEED * (2 + seed) + 10 * number + probes
            call(folder, EXAMPLE / "robot.py", "play", probe[1], "played.csv", "--seed", noise, *options)
            said = softgate(folder, "recalibrate", "--log", "played.csv")
        print(f"Truth: {change}. After {probes} probes and {time.monotonic() - started:.0f} s:")
        findings = said.rpartition("\n\n")[2].splitlines()
        print(
            *(f"  {each}" for each in findings if not each.startswith(("If ", "Report"))),
            sep="\n",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=("gate", "recalibration"))
    parser.add_argument("--seed", type=int, default=0, help="of the recalibrations")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    workspace = make_workspace(given.folder.absolute())
    show_check(workspace)
    if given.only != "recalibration":
        show_gate(workspace)
    if given.only != "gate":
        show_recalibrations(workspace, given.seed)


if __name__ == "__main__":
    main()
