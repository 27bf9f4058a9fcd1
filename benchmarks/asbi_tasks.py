"""ASBI beside NSBI on the box, the pouring and the tentacle: the log-probability of the truth, round by round.

    python benchmarks/asbi_tasks.py {box,pouring,tentacle}... [--methods asbi nsbi] [--seeds 10] [--first-seed 0]

A seed gives both methods the same truth and the same budget, all of which NSBI spends on its update. The truth is
drawn from the prior, but for pouring it is the beads and the gravel in turn. The robot is the simulator itself.
The method "ahead" is ASBI looking two probes ahead.
"""

import argparse
import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

from softgate.components.asbi import MismatchWarning
from softgate.components.asbi.tasks import collision, pouring
from softgate.components.asbi.tasks.task import Task
from softgate.components.logs.episodes import Corpus
from softgate.components.recalibration.settings import RecalibrateSettings
from softgate.components.recalibration.study import Study
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS, demo_episode

ROUNDS = 3
SIMULATIONS = {"box": 4000, "pouring": 1500, "tentacle": 8000}
"""In each round."""
TASKS = {"box": collision.COLLISION, "pouring": pouring.POURING}
METHODS = {"asbi": {}, "nsbi": {"method": "nsbi"}, "ahead": {"lookahead": 2}}


def tentacle() -> Task:
    logs = Corpus(SENSORS, COMMANDS, RATE_HZ, ((),) * len(SENSORS), (demo_episode(0, 240.0),))
    study = Study(RecalibrateSettings(simulator="tentacle"), logs, Path(), 0)
    return Task(
        study.rig.simulate, tuple(study.simulator.parameters), *study.simulator.bounds, study.rig.actions
    )


def run(name: str, seed: int, method: str) -> np.ndarray:
    """The truth's log-probability before the first round and after each, and then that of the posterior's own draws."""
    task = tentacle() if name == "tentacle" else TASKS[name]
    rng = np.random.default_rng([seed, 1_000_003])
    truth = (pouring.BEADS, pouring.GRAVEL)[seed % 2] if name == "pouring" else task.draw(rng)
    experiment = task.experiment(seed, simulations=SIMULATIONS[name], **METHODS[method])
    course = [float(experiment.log_prob(truth))]
    for _ in range(ROUNDS):
        action = experiment.ask()
        with warnings.catch_warnings(action="ignore", category=MismatchWarning):  # that round teaches nothing
            experiment.tell(action, task.simulate(truth[None], action[None], rng)[0])
        course.append(float(experiment.log_prob(truth)))
    course.append(float(experiment.log_prob(experiment.sample(20_000)).mean()))
    print(name, method, seed, np.round(course, 3), file=sys.stderr, flush=True)
    return np.array(course)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="+", choices=SIMULATIONS)
    parser.add_argument("--methods", nargs=2, choices=METHODS, default=["asbi", "nsbi"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    for name in given.tasks:
        runs = Parallel(given.jobs)(delayed(run)(name, *each) for each in product(seeds, given.methods))
        first, second = courses = np.reshape(runs, (len(seeds), 2, -1)).swapaxes(0, 1)
        for method, each in zip(given.methods, courses, strict=True):
            print(f"| {name} | {method.upper()} | {' | '.join(f'{v:.2f}' for v in each.mean(axis=0)[:-1])} |")
        for what, gains in zip(("the truth", "own draws"), (first - second).T[-2:], strict=True):
            half = stats.t.ppf(0.95, len(gains) - 1) * stats.sem(gains)
            print(
                f"Final gain at {what}: {gains.mean():.2f} nats "
                f"(90%: {gains.mean() - half:.2f} to {gains.mean() + half:.2f}); by seed {gains.round(1)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
