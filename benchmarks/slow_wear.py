"""Rounds of retraining from the field, on a simulated tentacle that leaks a little more in each.

    python benchmarks/slow_wear.py WORKSPACE [--rounds 10] [--tuning]

WORKSPACE is a demo workspace after its run, and is not changed. The case is the worst one: each round starts from the
last round's bundle, trains on the round's log even if the gate alarmed in it, and is promoted unless the check against
the healthy reference refuses it, or it is less sensitive than the first gate. The worn copies of the first round
serve for all.
"""

import argparse
import io
import shutil
import tempfile
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

from dvc.utils.serialize import modify_yaml
from real_rig import leaking, serve

from softgate.components.benchmark.certification.sensitivity import Probe
from softgate.components.benchmark.replay import replay
from softgate.components.field.drift import drift_of_folds
from softgate.components.field.stretches import clear_stretches
from softgate.components.logs.folders import GATE_JUDGED
from softgate.components.logs.store import load_corpus
from softgate.components.report.suspects import name
from softgate.components.twin.trials import scenarios
from softgate.edge import Gate
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.artifacts.augmenter import augmenter_of
from softgate.pipelines.artifacts.folds import FoldGates, cross_validation
from softgate.pipelines.workspace.paths import Workspace

STAGES = ("ingest", "split", "teacher", "student", "condition", "thresholds", "supervisor", "bundle")
SEGMENT, MORE_A_ROUND, ROUND_S = 1, 0.03, 300.0


def retrain(root: Path, start: Bundle) -> Bundle:
    with modify_yaml(root / "params.yaml") as params:
        params["field"]["start_from"] = start.digest
    workspace = Workspace(root)
    with redirect_stdout(io.StringIO()):
        for stage in STAGES:
            import_module(f"softgate.pipelines.stages.{stage}").run(workspace)
    bundle = Bundle.load(workspace.bundle)
    shutil.copytree(workspace.bundle, workspace.releases / f"round-{bundle.digest[:12]}")
    return bundle


def verdict(bundle: Bundle, seed: int, severity: float) -> str:
    """A gate with no evidence, on a run that nothing has trained on."""
    seen = replay(Gate(bundle), [leaking(seed, 600.0, SEGMENT, severity)])
    if seen.suspect is None:
        return "no alarm"
    return f"{name(seen.suspect)} at {seen.suspect.severity or 0:.0%} after {seen.first_alarm_s:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--tuning", action="store_true", help="use the seeds that are never published")
    arguments = parser.parse_args()
    first = (scenarios.TUNING if arguments.tuning else scenarios.SCORING) + 900_000
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(shutil.copytree(arguments.workspace, Path(scratch, "robot"), symlinks=True))
        original = champion = latest = Bundle.load(workspace.releases / "champion")
        (shelf := workspace.data / GATE_JUDGED).mkdir()
        for number in range(1, arguments.rounds + 1):
            severity, folder = number * MORE_A_ROUND, Path(scratch, str(number))
            gate = Gate(champion)
            serve(gate, leaking(first + number, ROUND_S, SEGMENT, severity), folder)
            serve(gate, leaking(first + 100 + number, ROUND_S + 1, SEGMENT, severity), folder)
            logs = sorted((folder / "field").iterdir())
            judged = clear_stretches(logs, logs[:1], workspace.settings.field.clear_s)
            clear_s = sum(each.duration_s for _, found in judged for each in found)
            shutil.move(logs[0], shelf / f"{number}.csv")
            latest = retrain(workspace.root, latest)
            crossed = cross_validation(workspace, FoldGates.load(workspace.folds("thresholds"), latest))
            drift = drift_of_folds(crossed, load_corpus(workspace.subset("reference")))
            assert drift
            refused = (
                drift.severity.low is not None
                and drift.severity.low > workspace.settings.release.max_learned_wear
            )
            probe = Probe(latest, load_corpus(workspace.subset("reference")))
            (loss,) = probe.wear_losses(latest, [original], augmenter_of(workspace))
            assert loss
            outcome = "refused" if refused else "held back" if loss.matters else "promoted"
            champion = latest if outcome == "promoted" else champion
            print(
                f"Round {number}: leak {severity:.0%}; `collect` would take {clear_s:.0f} s; learned {drift.fault} "
                f"{drift.severity.value:.1%} (over {drift.severity.low:.1%}); needs "
                f"{loss.own / loss.other:.1f} times the first gate's {loss.fault}: {outcome}. "
                f"The champion finds {verdict(champion, first + 200 + number, severity)}",
                flush=True,
            )
        print(
            f"The last bundle, had nothing checked it, finds {verdict(latest, first + 200 + number, severity)}"
        )
        print(f"On the healthy robot the champion finds {verdict(champion, first + 300, 0)}")


if __name__ == "__main__":
    main()
