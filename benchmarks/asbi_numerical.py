"""ASBI on the paper's numerical model: reproduction error beside the baselines and exact Bayes, and coverage.

    python benchmarks/asbi_numerical.py [--methods asbi ahead nsbi alhi nlhi seqbed] [--seeds 10] [--jobs 1]
    python benchmarks/asbi_numerical.py --coverage 50 [--jobs 2]

Each run is four rounds with the default settings. "ahead" is ASBI
looking two probes ahead. SeqBED is also run as "seqbed100", with a hundred times the simulations, nearer its own needs.
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from softgate.components.asbi.experiment import METHODS
from softgate.components.asbi.tasks.numerical import (
    NUMERICAL,
    TRUTH,
    exact_posterior,
    reproduction_error,
    simulate,
)

ROUNDS, DRAWS, CHECKED_AT = 4, 10_000, (-3.0, 0.0, 3.0)
BEST_ACTIONS = np.array([[-5.0], [5.0], [-5.0], [5.0]])

VARIANTS = {
    **{name: {"method": name} for name in METHODS},
    "ahead": {"lookahead": 2},
    "seqbed100": {"method": "seqbed", "simulations": 1_000_000, "batch": 100_000},
}


class Run(NamedTuple):
    truth: np.ndarray
    draws: np.ndarray
    exact: np.ndarray
    """Draws by exact Bayes from the same actions and observations."""
    seconds: float
    unexplained: int


def robot_noise(seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, 1_000_003])


def run(method: str, random_truth: bool, seed: int) -> Run:
    rng, start = robot_noise(seed), time.process_time()
    truth = rng.uniform(NUMERICAL.low, NUMERICAL.high) if random_truth else TRUTH
    experiment = NUMERICAL.experiment(seed, **VARIANTS[method])
    actions, observations = np.empty((2, ROUNDS, 1))
    for index in range(ROUNDS):
        actions[index] = experiment.ask()
        observations[index] = simulate(truth[None], actions[None, index], rng)[0]
        experiment.tell(actions[index], observations[index])
    draws, seconds = experiment.sample(DRAWS), time.process_time() - start
    exact = exact_posterior(actions, observations, DRAWS, rng)
    return Run(truth, draws, exact, seconds, sum(not each.explained for each in experiment.rounds))


def show(name: str, posteriors: list[np.ndarray], seconds: str = "") -> None:
    rng = np.random.default_rng(0)
    errors = [np.mean([reproduction_error(each, at, rng) for each in posteriors]) for at in CHECKED_AT]
    print(f"| {name} | {' | '.join(f'{each:.2f}' for each in errors)} | {seconds} |", flush=True)


def errors(pool: Parallel, methods: list[str], seeds: range) -> None:
    print("| Method | ξ = −3 | ξ = 0 | ξ = 3 | CPU seconds a run: mean, most |\n|---|--:|--:|--:|--:|")
    for method in methods:
        runs = pool(delayed(run)(method, False, seed) for seed in seeds)
        seconds = [each.seconds for each in runs]
        show(method.upper(), [each.draws for each in runs], f"{np.mean(seconds):.0f}, {max(seconds):.0f}")
        show(f"Exact Bayes, {method.upper()}'s actions", [each.exact for each in runs])
    truths, noises = np.tile(TRUTH, (ROUNDS, 1)), map(robot_noise, seeds)
    best = [exact_posterior(BEST_ACTIONS, simulate(truths, BEST_ACTIONS, rng), DRAWS, rng) for rng in noises]
    show("Exact Bayes, the best actions", best)


def coverage(pool: Parallel, seeds: range) -> None:
    runs = pool(delayed(run)("asbi", True, seed) for seed in seeds)
    for name, field in (("ASBI", "draws"), ("Exact Bayes", "exact")):
        ranks = np.array([(getattr(each, field) < each.truth).mean(axis=0) for each in runs])
        inside = (ranks >= 0.05) & (ranks <= 0.95)
        print(
            f"{name}: 90% intervals hold {inside.mean():.0%} of the truths; by parameter {inside.mean(axis=0)}"
        )
    print(
        f"Called unexplained: {sum(each.unexplained for each in runs)} of {ROUNDS * len(runs)} observations"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--methods", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--coverage", type=int, metavar="TRUTHS")
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    with Parallel(given.jobs) as pool:
        if given.coverage:
            coverage(pool, range(given.coverage))
        else:
            errors(pool, given.methods, range(given.seeds))


if __name__ == "__main__":
    main()
