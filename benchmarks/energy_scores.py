"""Energy scores of the teacher, the student and a Gaussian ARX model, one step and 1 s ahead.

    python benchmarks/energy_scores.py WORKSPACE [LOG]

They are scored on LOG, which must not be in the workspace, or else on 20 fresh minutes of the demo robot.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)

# isort: split
from softgate.components.benchmark.certification.evaluate import Benchmark
from softgate.components.benchmark.held_out import HeldOut
from softgate.components.benchmark.settings import BenchmarkSettings
from softgate.components.benchmark.statistics import Estimate
from softgate.components.dynamics.networks.teacher import Teacher
from softgate.components.logs.ingest.corpus import read_episodes
from softgate.components.logs.store import load_corpus
from softgate.components.twin.demo import demo_episode
from softgate.edge import Gate
from softgate.pipelines.workspace.paths import Workspace

SEEDS = range(20_000, 20_010)


def ratio(estimate: Estimate) -> str:
    return f"{estimate.value:.3f} ({estimate.low:.3f} to {estimate.high:.3f})"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspace", type=Path)
    parser.add_argument("log", type=Path, nargs="?")
    arguments = parser.parse_args()
    workspace = Workspace(arguments.workspace)
    gate, training = Gate.load(workspace.bundle, recalibrate=False), load_corpus(workspace.subset("train"))
    if arguments.log:
        episodes = read_episodes(arguments.log, gate.sensors, gate.commands, gate.rate_hz)
    else:
        episodes = [demo_episode(seed, 120) for seed in SEEDS]
    scored = [HeldOut(gate, training, replace(training, episodes=tuple(episodes)))]
    bench = Benchmark(
        gate, Teacher.load(workspace.teacher), training, BenchmarkSettings(forecasts=3000), seed=0
    )
    print(
        "| Ahead | Forecasts | ARX | Teacher | Student | Teacher ÷ ARX | Student ÷ teacher |\n|---|"
        + "--:|" * 6
    )
    for name, ticks in (("one step", 1), ("1 s", round(gate.rate_hz))):
        energy = bench.energy(scored, ticks)
        print(
            f"| {name} | {energy.forecasts:,} | {energy.arx:.4f} | {energy.teacher:.4f} | {energy.student:.4f} | "
            f"{ratio(energy.teacher_ratio)} | {ratio(energy.student_ratio)} |"
        )


if __name__ == "__main__":
    main()
