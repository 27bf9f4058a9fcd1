"""The gate steering the simulated tentacle, beside simpler policies, on paired episodes.

    python benchmarks/closed_loop.py WORKSPACE [--episodes 1000] [--tuning] [--learned]

WORKSPACE is a demo workspace that has been run. Use --tuning for anything that may lead to a change. --learned trains
a supervisor on the workspace's calibration logs, and enters it too. docs/closed-loop.md gives the method.
"""

import argparse
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from softgate.components.augmentation.augmenter import make_augmenter
from softgate.components.benchmark.closed_loop import figures
from softgate.components.benchmark.closed_loop.outcomes import Outcomes, compare
from softgate.components.benchmark.closed_loop.policies import (
    BINARY,
    CONSERVATIVE,
    THREE_WAY,
    TRUST,
    contenders,
)
from softgate.components.logs.store import load_corpus
from softgate.components.supervisor.traces import healthy_traces, worn_traces
from softgate.components.twin import tasks
from softgate.components.twin.demo import SENSORS
from softgate.edge.bundle import Bundle
from softgate.edge.policy import Policy
from softgate.pipelines.workspace import Workspace

STEPS = 200_000


def learn(workspace: Workspace, bundle: Bundle) -> Policy:
    from softgate.components.supervisor.learning.training import advantage, train_policy  # it loads PyTorch

    settings = workspace.settings
    augmenter = make_augmenter(load_corpus(workspace.part("train")), settings.wear, settings.augment)
    taught, judged = (
        healthy_traces(bundle, corpus).then(worn_traces(bundle, augmenter, corpus, settings.seed))
        for corpus in (load_corpus(workspace.part(name)) for name in ("calibration", "validation"))
    )
    policy = train_policy(taught, bundle.thresholds, STEPS, settings.seed)
    gain = advantage(policy, judged, bundle.thresholds)
    print(
        f"The policy's reward less the thresholds', on validation logs: {gain.value:.3f}, and at least {gain.low:.3f}"
    )
    return policy


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(heading)} |\n|---|{'--:|' * (len(heading) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")


def only(outcomes: Outcomes, condition: str) -> Outcomes:
    return [each for each in outcomes if each.condition == condition]


def show(results: Mapping[str, Outcomes]) -> None:
    table(
        ["Policy", "Tracking error, mm", "Failures", "Peak jerk, GPa/s³", "Needless fallback, % of time"],
        (
            [
                name,
                f"{figures.mean([each.error_mm for each in outcomes]):.2f}",
                f"{figures.failures(outcomes):.0f}",
                f"{figures.mean([each.peak_jerk / 1e6 for each in outcomes]):.1f}",
                f"{figures.needless_fallbacks(outcomes):.1f}",
            ]
            for name, outcomes in results.items()
        ),
    )

    def cell(outcomes: Outcomes) -> str:
        return (
            f"{np.mean([each.error_mm for each in outcomes]):.2f} ({sum(each.failed for each in outcomes)})"
        )

    table(
        ["Error in mm (failures)", *tasks.CONDITIONS, "Failures by the watchdog"],
        (
            [
                name,
                *(cell(only(outcomes, c)) for c in tasks.CONDITIONS),
                sum(each.watchdog for each in outcomes),
            ]
            for name, outcomes in results.items()
        ),
    )
    failed = {name: [each.failed for each in outcomes] for name, outcomes in results.items()}
    errors = {
        name: [each.error_mm for each in only(outcomes, "healthy")] for name, outcomes in results.items()
    }
    print(f"\nFailures, three-way over binary: {figures.ratio(failed[THREE_WAY], failed[BINARY]):.2f}")
    print(f"Failures, three-way over always trust: {figures.ratio(failed[THREE_WAY], failed[TRUST]):.2f}")
    print(
        f"Healthy error, three-way over always trust: {figures.ratio(errors[THREE_WAY], errors[TRUST]):.3f}"
    )
    print(f"Healthy error, always trust over PD: {figures.ratio(errors[TRUST], errors[CONSERVATIVE]):.3f}")


def show_jerk(smooth: Outcomes, abrupt: Outcomes) -> None:
    for detail in ("sudden", "gradual"):
        pairs = zip(smooth, abrupt, strict=True)
        if peaks := [(a.peak_jerk, b.peak_jerk) for a, b in pairs if a.detail == detail and b.fallbacks]:
            share = figures.ratio(*zip(*peaks, strict=True))
            print(
                f"Peak jerk over an abrupt switch's, {detail} throttling, {len(peaks)} episodes with one: {share:.2f}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--learned", action="store_true")
    given = parser.parse_args()
    workspace, first = Workspace(given.workspace), tasks.TUNING if given.tuning else tasks.SCORING
    bundle, seeds = Bundle.load(workspace.bundle), range(first, first + given.episodes)
    if bundle.sensors != SENSORS or given.episodes < len(tasks.CONDITIONS):
        parser.error(f"it takes a workspace of the demo robot, and {len(tasks.CONDITIONS)} episodes or more")
    field = contenders(bundle, learn(workspace, bundle) if given.learned else None)
    results = compare(field, seeds)
    show(results)
    hot = [seed for seed, each in zip(seeds, results[BINARY], strict=True) if each.condition == "throttled"]
    abrupt = compare({"abrupt": replace(field[BINARY], hedge={"transfer_s": 0.0})}, hot)["abrupt"]
    show_jerk(only(results[THREE_WAY], "throttled"), abrupt)


if __name__ == "__main__":
    main()
