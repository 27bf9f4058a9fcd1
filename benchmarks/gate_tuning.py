"""Tuning the binary gate and the three-way gate in the closed loop, both in one way.

    python benchmarks/gate_tuning.py WORKSPACE [--episodes 500] [--only binary|three-way]

WORKSPACE is a demo workspace that has been run. Each setting in turn tries every value, and keeps the best: the fewest
failures, and then the least error. A gate must also track within 5% of always-trust on the healthy robot. None is an
episode of the report. It first times the tracker, for comparison with the benchmark's `FIXED_LOAD`.
"""

import argparse
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from softgate.components.benchmark.closed_loop.evaluate import only
from softgate.components.benchmark.closed_loop.simulate import (
    ComparedPolicy,
    Outcomes,
    binary,
    compare,
    ruled_by,
)
from softgate.components.supervisor.search.choose import pose
from softgate.components.supervisor.search.settings import Choice
from softgate.components.twin import tasks
from softgate.components.twin.course import TUNING
from softgate.components.twin.demo import demo_episode
from softgate.edge import Gate, Tracker
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.artifacts.augmenter import augmenter_of
from softgate.pipelines.artifacts.folds import FoldGates, cross_validation
from softgate.pipelines.workspace.paths import Workspace

# Tuning starts from the first value of each. That is near the default.
GATE_AXES = {
    "band": (1.5, 3.0, 6.0, 12.0, 24.0),
    "hold_s": (0.2, 0.05, 0.5, 1.2),
    "hedge_share": (0.01, 0.1, 0.0001),
    "release": (0.8, 0.5, 0.95),
}
COURSE = tasks.StandInCourse()
HEALTHY_MARGIN = 1.05


def time_tracker(bundle: Bundle) -> None:
    gate, episode, targets = Gate(bundle), demo_episode(0, 60.0), tasks.make_task(TUNING).targets
    trackers = {
        share: Tracker(gate, COURSE.rules.tracked, COURSE.rules.limits) for share in (0.01, 0.25, 0.5, 1.0)
    }
    times: dict[float, list[float]] = {share: [] for share in trackers}
    for sensors, command in zip(episode.sensors, episode.last_commands, strict=True):
        gate.step(sensors, command)
        for share, tracker in trackers.items():
            start = time.perf_counter()
            tracker.spend(share)
            tracker(sensors, targets)
            times[share].append(time.perf_counter() - start)
    planning = {
        share: 1e6 * np.quantile(each, 0.97) for share, each in times.items()
    }  # 12% of the cycles plan
    for share, taken in planning.items():
        print(
            f"At the weight {share:g} a plan takes {taken:.0f} µs, {taken / planning[1.0]:.2f} of the whole"
        )


def error_mm(outcomes: Outcomes) -> float:
    return float(np.mean([each.error for each in outcomes] or 0))


def tune(
    make: Callable[..., ComparedPolicy],
    axes: Mapping[str, Sequence[float]],
    seeds: range,
    most_healthy_mm: float,
) -> dict[str, float]:
    best, ranks = {name: values[0] for name, values in axes.items()}, {}
    for name, values in axes.items():
        settings = {str(each): each for each in (best | {name: value} for value in values)}
        field = {key: make(**each) for key, each in settings.items() if key not in ranks}
        for key, outcomes in compare(COURSE, field, seeds).items():
            healthy_mm = error_mm(only(outcomes, "healthy"))
            failures = [sum(each.failed for each in only(outcomes, c)) for c in tasks.CONDITIONS]
            ranks[key] = healthy_mm > most_healthy_mm, sum(failures), error_mm(outcomes)
            print(
                f"{key}: {sum(failures)} failures {failures}, {ranks[key][2]:.2f} mm, healthy {healthy_mm:.2f} mm",
                flush=True,
            )
        best = settings[min(settings, key=ranks.__getitem__)]
    return best


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--episodes", type=int, default=500)
    parser.add_argument("--only", choices=("binary", "three-way"))
    given = parser.parse_args()
    workspace, seeds = Workspace(given.workspace), range(TUNING, TUNING + given.episodes)
    bundle, settings = Bundle.load(workspace.bundle), workspace.settings
    time_tracker(bundle)
    augmenter = augmenter_of(workspace)
    held_out = cross_validation(workspace, FoldGates.load(workspace.folds("thresholds"), bundle))
    problem = pose(bundle, augmenter, held_out, settings.search, settings.seed)
    trusting = compare(COURSE, {"": ComparedPolicy(bundle, fixed=1.0, conditions=("healthy",))}, seeds)[""]
    most_mm = HEALTHY_MARGIN * error_mm(trusting)

    def two_way(**choice: float) -> ComparedPolicy:
        return binary(bundle, *problem.setting(Choice(**choice))[1:])

    def three_way(**choice: float) -> ComparedPolicy:
        thresholds = bundle.thresholds.moved(*problem.setting(Choice(**choice)))
        return ruled_by(replace(bundle, thresholds=thresholds), None)

    for name, make in (("binary", two_way), ("three-way", three_way)):
        if given.only in (None, name):
            best = tune(make, GATE_AXES, seeds, most_mm)
            print(f"The {name} gate: {best}, which is {problem.setting(Choice(**best))}\n")


if __name__ == "__main__":
    main()
