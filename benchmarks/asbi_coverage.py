"""Whether ASBI's intervals hold the truth as often as they say, with twelve parameters and a nuisance.

    python benchmarks/asbi_coverage.py [--truths 100] [--first-seed 0] [--rounds 1] [--simulations 4000] [--jobs 2]

Each truth is drawn from the chain's prior, and gets an experiment of its own, which chooses its probes.
"""

import argparse
import sys
import warnings

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

from softgate.components.asbi import MismatchWarning
from softgate.components.asbi.tasks.chain import CHAIN

LEVELS, DRAWS = (0.5, 0.9, 0.99), 10_000


def run(seed: int, rounds: int, simulations: int) -> tuple[np.ndarray, np.ndarray, float, int]:
    """Each parameter's rank of the truth and 90% width, the truth's rank by density, and the unexplained probes."""
    rng, box = np.random.default_rng([seed, 1_000_003]), CHAIN.box
    truth, experiment = CHAIN.draw(rng), CHAIN.experiment(seed, simulations=simulations)
    for _ in range(rounds):
        action, now = experiment.ask(), np.where(box.nuisance, CHAIN.draw(rng), truth)
        with warnings.catch_warnings(action="ignore", category=MismatchWarning):  # counted below
            experiment.tell(action, CHAIN.simulate(now[None], action[None], rng)[0])
    draws = experiment.sample(DRAWS)
    ranks = (draws < truth).mean(axis=0)[~box.nuisance]
    widths = np.ptp(np.quantile(box.share(draws), (0.05, 0.95), axis=0), axis=0)[~box.nuisance]
    joint = float(np.mean(experiment.log_prob(draws) > experiment.log_prob(truth)))
    print(seed, np.sum(np.abs(ranks - 0.5) <= 0.45), round(joint, 3), file=sys.stderr, flush=True)
    return ranks, widths, joint, sum(not each.explained for each in experiment.rounds)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, default in {
        "truths": 100,
        "first-seed": 0,
        "rounds": 1,
        "simulations": 4000,
        "jobs": 2,
    }.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.truths)
    runs = Parallel(given.jobs)(delayed(run)(seed, given.rounds, given.simulations) for seed in seeds)
    ranks, widths, joint, unexplained = map(np.array, zip(*runs, strict=True))
    for level in LEVELS:
        inside = np.abs(ranks - 0.5) <= level / 2
        print(
            f"{level:.0%} intervals hold {inside.mean():.1%} ± {stats.sem(inside.mean(axis=1)):.1%} of the truths; "
            f"by parameter {inside.mean(axis=0).round(2)}. The joint region holds {np.mean(joint <= level):.0%}."
        )
    print(
        f"Width of the 90% intervals, as a share of the range (the prior's is 0.9): {widths.mean(axis=0).round(2)}"
    )
    print(f"Called unexplained: {unexplained.sum()} of {given.rounds * len(seeds)} observations")


if __name__ == "__main__":
    main()
