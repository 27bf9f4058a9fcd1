"""ASBI beside NSBI on the box, the pouring and the tentacle: the log-probability of the truth, round by round.

    python benchmarks/asbi_tasks.py {box,pouring,tentacle}... [--seeds 10] [--first-seed 0] [--jobs 2]

A seed gives both methods the same truth and the same budget, all of which NSBI spends on its update. The truth is
drawn from the prior, but for pouring it is the beads and the gravel in turn. The robot is the simulator itself.
"""

import argparse
import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

from softgate.components.asbi import Experiment, MismatchWarning
from softgate.components.asbi.tasks import collision, pouring
from softgate.components.asbi.tasks.task import Task
from softgate.components.logs.episodes import Corpus
from softgate.components.recalibration.settings import RecalibrateSettings
from softgate.components.recalibration.study import Study
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS, demo_episode

ROUNDS = 3
SIMULATIONS = {"box": 4000, "pouring": 1500, "tentacle": 8000}
"""In each round."""


def tentacle() -> Task:
    logs = Corpus(SENSORS, COMMANDS, RATE_HZ, ((),) * len(SENSORS), (demo_episode(0, 240.0),))
    study = Study(RecalibrateSettings(simulator="tentacle"), logs, Path(), 0)
    return Task(
        study.rig.simulate, tuple(study.simulator.parameters), *study.simulator.bounds, study.rig.actions
    )


def run(name: str, method: str, seed: int) -> list[float]:
    """Before the first round, and after each."""
    task = (
        tentacle() if name == "tentacle" else {"box": collision.COLLISION, "pouring": pouring.POURING}[name]
    )
    rng = np.random.default_rng([seed, 1_000_003])
    truth = (
        (pouring.BEADS, pouring.GRAVEL)[seed % 2] if name == "pouring" else rng.uniform(task.low, task.high)
    )
    experiment = Experiment(
        task.simulate, task.low, task.high, task.actions, seed, simulations=SIMULATIONS[name], method=method
    )
    course = [float(experiment.log_prob(truth))]
    for _ in range(ROUNDS):
        action = experiment.ask()
        with warnings.catch_warnings(action="ignore", category=MismatchWarning):  # that round teaches nothing
            experiment.tell(action, task.simulate(truth[None], action[None], rng)[0])
        course.append(float(experiment.log_prob(truth)))
    return course


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="+", choices=SIMULATIONS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    with ProcessPoolExecutor(given.jobs, multiprocessing.get_context("spawn")) as pool:
        for name in given.tasks:
            waiting = {method: pool.map(partial(run, name, method), seeds) for method in ("asbi", "nsbi")}
            courses = {method: np.array(list(each)) for method, each in waiting.items()}
            for method, each in courses.items():
                print(f"| {name} | {method.upper()} | {' | '.join(f'{v:.2f}' for v in each.mean(axis=0))} |")
            gains = (courses["asbi"] - courses["nsbi"])[:, -1]
            low, high = stats.t.interval(0.9, len(gains) - 1, gains.mean(), stats.sem(gains))
            print(
                f"Final gain {gains.mean():.2f} nats (90%: {low:.2f} to {high:.2f}); by seed {gains.round(1)}\n",
                flush=True,
            )


if __name__ == "__main__":
    main()
