"""One round of ASBI on a slow simulator, with one worker and with two. Run it on a quiet machine.

    python benchmarks/asbi_workers.py [--simulations 4500] [--workers 1 2]

The simulator is the pouring in MuJoCo. The time is all of `ask` and `tell`: starting the workers, and training too.
"""

import argparse
import time

import numpy as np

from softgate.components.asbi import Experiment
from softgate.components.asbi.tasks.pouring import BEADS, POURING


def one_round(simulations: int, workers: int) -> tuple[float, np.ndarray]:
    start, task = time.perf_counter(), POURING
    experiment = Experiment(
        task.simulate, task.low, task.high, task.actions, simulations=simulations, workers=workers
    )
    action = experiment.ask()
    experiment.tell(action, task.simulate(BEADS[None], action[None], np.random.default_rng(0))[0])
    experiment.close()
    return time.perf_counter() - start, experiment.sample(1000)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--simulations", type=int, default=4500)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    given = parser.parse_args()
    runs = [one_round(given.simulations, workers) for workers in given.workers]
    for workers, (seconds, draws) in zip(given.workers, runs, strict=True):
        same = "the same" if np.array_equal(draws, runs[0][1]) else "ANOTHER"
        print(
            f"{workers} workers: {seconds:.1f} s, {seconds / runs[0][0]:.2f} of the first; {same} posterior"
        )


if __name__ == "__main__":
    main()
