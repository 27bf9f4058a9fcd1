"""The defaults on real rigs and on ten simulated ones: promotion, later logs, false alarms and faults.

    python benchmarks/rigs.py FOLDER --data DATA [NAME...] [--seeds 0 1 2] [--tuning]

DATA holds the real rigs' logs (docs/results.md says where to get them); without it only the simulated rigs are run.
Each rig and seed gets a workspace in FOLDER, by `softgate init` and `softgate run`, and a file of results beside it.
What is there already is not made again. With --tuning, the simulated rigs run days that are never published.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import recorded_rigs
import simulated_rigs
from simulated_rigs import trial
from simulated_rigs.rig import Rig

from softgate.components.benchmark.certificate import Certificate
from softgate.components.benchmark.wear import results as figures
from softgate.components.benchmark.wear.baselines import ARX, CHART
from softgate.components.logs.store import load_corpus
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.workspace.paths import Workspace

HEALTHY_HOURS, WORN_RUNS, BASELINE_RUNS = 50.0, 20, 8  # the last two for each kind of fault


def softgate(workspace: Workspace, *words: object, inside: bool = True) -> None:
    with workspace.root.with_suffix(".log").open("a") as log:
        command = [sys.executable, "-m", "softgate.pipelines", *map(str, words)]
        subprocess.run(command, cwd=workspace.root if inside else None, stdout=log, stderr=log, check=True)


def label_faults(workspace: Workspace, data: Path) -> None:
    for name in recorded_rigs.LABELLED:
        (copy := workspace.data / "faulty" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(data / "rigs/ballscrew/faulty" / name, copy)
        Path(f"{copy}.label.json").write_text(json.dumps({"format": 1, "kind": copy.parent.name}))


def write_logs(rig: Rig, folder: Path) -> list[object]:
    """A folder for each day. Returns the options for `init`."""
    for day in range(rig.training_days):
        (own := folder / str(date(2026, 3, 2) + timedelta(day))).mkdir(parents=True, exist_ok=True)
        for run in range(rig.runs_a_day):
            rig.run(day, run).to_parquet(own / f"run_{run}.parquet")
    roles = {"sensors": rig.sensors, "commands": rig.commands, "context": rig.context, "poses": rig.poses}
    named = (word for role, names in roles.items() if names for word in (f"--{role}", ",".join(names)))
    return ["--logs", folder, "--time", "time", "--rate", rig.rate_hz, *named]


def build(workspace: Workspace, name: str, seed: int, data: Path | None) -> dict:
    if not (record := workspace.state / "built.json").exists():
        shutil.rmtree(workspace.root, ignore_errors=True)
        if rig := recorded_rigs.RIGS.get(name):
            options = ["--logs", data / rig.healthy, *rig.options.split()]
        else:
            options = write_logs(simulated_rigs.RIGS[name], workspace.root.parent / "logs" / name)
        softgate(workspace, "init", workspace.root, *options, inside=False)
        workspace.params.write_text(re.sub(r"(?m)^seed: 0$", f"seed: {seed}", workspace.params.read_text()))
        if name == "ballscrew_labelled":
            label_faults(workspace, data)
        start = time.monotonic()
        softgate(workspace, "run")
        record.write_text(json.dumps({"run_s": round(time.monotonic() - start)}))
    checks = Certificate.load(workspace.final_certificate).checks
    return json.loads(record.read_text()) | {
        "champion": (workspace.releases / "champion").exists(),
        **{end: [each.name for each in checks if each.outcome == end] for end in ("failed", "withdrawn")},
    }


def on_recorded(workspace: Workspace, name: str, data: Path) -> dict:
    champion = recorded_rigs.Champion(workspace)
    later = recorded_rigs.on_later_logs(champion, recorded_rigs.RIGS[name], data)
    return later | {"faults": recorded_rigs.faults_of(name, champion, data)}


def on_simulated(workspace: Workspace, rig: Rig, first_day: int) -> dict:
    """The candidate is scored whether or not it was promoted. A miss counts as an alarm at the fault's limit."""
    bundle, training = Bundle.load(workspace.bundle), load_corpus(workspace.subset("train"))
    budget = bundle.thresholds.false_alarms_per_hour
    alarms, trust = trial.false_alarms(rig, bundle, first_day, HEALTHY_HOURS)
    baselines = trial.Rivals.of(rig, bundle, training, BASELINE_RUNS).tuned(budget)
    kinds = figures.by_group(trial.delays(rig, bundle, baselines, first_day, WORN_RUNS))
    return {
        "false_alarms": len(alarms),
        "days_with_one": len({source.partition(",")[0] for source, _ in alarms}),
        "budget": budget * HEALTHY_HOURS,
        "trust": trust,
        "faults": {
            kind: {
                "missed": figures.misses(runs),
                "over_cusum": figures.capped_delay_ratio(runs, ARX),
                "over_chart": figures.capped_delay_ratio(runs, CHART),
            }
            for kind, runs in kinds.items()
        },
    }


def summarise(results: list[dict]) -> None:
    """Of one seed's simulated rigs."""
    ratios = np.array(
        [(f["over_cusum"], f["over_chart"]) for each in results for f in each["faults"].values()]
    )
    (cusum, chart), later = np.exp(np.log(ratios).mean(axis=0)), (ratios > 1).any(axis=1).sum()
    print(
        f"  Promoted: {sum(each['champion'] for each in results)} of {len(results)}. "
        f"False alarms: {sum(each['false_alarms'] for each in results)} in {HEALTHY_HOURS * len(results):g} h, "
        f"and within twice the budget on {sum(each['false_alarms'] <= 2 * each['budget'] for each in results)} rigs. "
        f"Delay: {cusum:.2f} of the ARX CUSUM's and {chart:.2f} of the plain chart's. "
        f"Kinds found later than by either: {later} of {len(ratios)}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--tuning", action="store_true")
    given = parser.parse_intermixed_args()
    data, first_day = given.data and given.data.resolve(), trial.TUNING if given.tuning else trial.SCORING
    known = [*(recorded_rigs.RIGS if data else ()), *simulated_rigs.RIGS]
    if set(given.names) - set(known):
        parser.error(f"choose from {', '.join(known)}; the real rigs need --data")
    given.folder.mkdir(parents=True, exist_ok=True)
    for seed in given.seeds:
        simulated = []
        for name in given.names or known:
            workspace = Workspace(given.folder.resolve() / f"{name}-{seed}")
            if not (stored := Path(f"{workspace.root}{'-tuning' * given.tuning}.json")).exists():
                result = build(workspace, name, seed, data)
                if name in simulated_rigs.RIGS:
                    result |= on_simulated(workspace, simulated_rigs.RIGS[name], first_day)
                elif result["champion"]:
                    result |= on_recorded(workspace, name, data)
                stored.write_text(json.dumps(result))
            result = json.loads(stored.read_text(), parse_float=lambda text: round(float(text), 3))
            print(f"{name}, seed {seed}: {json.dumps(result)}", flush=True)
            simulated += [result] * (name in simulated_rigs.RIGS)
        if simulated:
            summarise(simulated)


if __name__ == "__main__":
    main()
