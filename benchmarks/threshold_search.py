"""Annealing, a grid and random search at equal numbers of evaluations, by the hypervolume of the front that each finds.

    python benchmarks/threshold_search.py WORKSPACE

It also solves the problem's QUBO with Ocean's samplers.
"""

import argparse
from pathlib import Path

import numpy as np
from dwave.samplers import SimulatedAnnealingSampler, TabuSampler

from softgate.components.supervisor.search.choose import pose
from softgate.components.supervisor.search.methods import METHODS, SIZE, grid, sweep
from softgate.components.supervisor.search.problem import Point, costs_of, front, hypervolume
from softgate.components.supervisor.search.qubo import read_solution, to_qubo
from softgate.components.supervisor.search.settings import SearchSettings
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.artifacts.augmenter import augmenter_of
from softgate.pipelines.artifacts.folds import FoldGates, cross_validation
from softgate.pipelines.workspace.paths import Workspace

SEEDS, BUDGETS = range(20), (SIZE // 80, SIZE // 20, SIZE // 5)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspace", type=Path)
    workspace = Workspace(parser.parse_args().workspace)
    bundle = Bundle.load(workspace.bundle)
    held_out = cross_validation(workspace, FoldGates.load(workspace.folds("thresholds"), bundle))
    problem = pose(bundle, augmenter_of(workspace), held_out, SearchSettings(), workspace.settings.seed)

    def volume(points: list[Point]) -> float:
        return hypervolume(costs_of(problem, front(problem, points)))

    lattice = grid(problem, SIZE, np.random.default_rng(0))
    whole, best = volume(lattice), {problem.figures(point) for point in front(problem, lattice)}
    print(f"The whole grid: {SIZE:,} evaluations, {len(best)} points on the front, hypervolume {whole:.4f}")
    print(f"The sweep: {len(sweep(problem))} evaluations, {volume(sweep(problem)) / whole:.2%} of that\n")
    print("| Evaluations | Method | Hypervolume: mean (lowest to highest) | Front found |\n|--:|---|--:|--:|")
    for budget in BUDGETS:
        for name, method in METHODS.items():
            tried = [method(problem, budget, np.random.default_rng(seed)) for seed in SEEDS]
            shares = [volume(points) / whole for points in tried]
            found = np.mean([len(best & set(map(problem.figures, points))) for points in tried]) / len(best)
            spread = f"{min(shares):.2%} to {max(shares):.2%}"
            print(f"| {len(tried[0])} | {name} | {np.mean(shares):.2%} ({spread}) | {found:.0%} |")

    model = to_qubo(problem)
    objectives = np.array(list(map(problem.objective, lattice)))
    for sampler in (SimulatedAnnealingSampler(), TabuSampler()):
        reached = problem.objective(read_solution(problem, sampler.sample(model, num_reads=50, seed=0)))
        print(
            f"QUBO, {type(sampler).__name__}: {np.sum(objectives < reached)} of the grid's points are better"
        )


if __name__ == "__main__":
    main()
