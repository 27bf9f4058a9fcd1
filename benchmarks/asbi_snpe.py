"""ASBI beside the `sbi` package's SNPE on three tasks of five parameters or more, with 10,000 simulations each.

    python benchmarks/asbi_snpe.py [slcp arm vibration] [--observations 2] [--first-seed 0] [--jobs 2]

It needs `pip install sbi`, which Softgate itself does not. Both methods get the same observations, and are held to the
exact posterior by C2ST, where 0.5 is perfect. SNPE runs two rounds of 5,000 simulations, with a neural spline flow, the
package's convolutional embedding for the series, and its default training. It works on the prior's own scale. Its first
round does not depend on the observation, so it is run once for a task and copied.
"""

import argparse
import contextlib
import copy
import io
import sys
import tempfile
import time
import warnings

import numpy as np
import torch
from joblib import Parallel, delayed
from scipy import special
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from softgate.components.asbi.tasks import exact
from softgate.components.asbi.tasks.task import Task
from softgate.components.threads import one_thread

TASKS = {"slcp": exact.SLCP, "arm": exact.ARM, "vibration": exact.VIBRATION}
SIMULATIONS, ROUNDS, DRAWS = 10_000, 2, 5000


def case(name: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """An observation of a truth from the prior, and draws of its exact posterior."""
    task, rng = TASKS[name].task, np.random.default_rng([seed, 1_000_003])
    observed = task.simulate(task.draw(rng)[None], task.actions, rng)[0]
    return observed, TASKS[name].posterior(observed, DRAWS, rng)


def c2st(reference: np.ndarray, draws: np.ndarray) -> float:
    """The accuracy, on a held-out quarter, of a classifier that tells the draws from the reference."""
    points = ((np.r_[reference, draws] - reference.mean(axis=0)) / reference.std(axis=0)).astype(np.float32)
    labels, width = np.repeat((0, 1), (len(reference), len(draws))), 10 * reference.shape[1]
    held, seen = np.split(np.random.default_rng(1).permutation(len(labels)), [len(labels) // 4])
    classifier = MLPClassifier((width, width), max_iter=60, learning_rate_init=3e-3, random_state=1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return classifier.fit(points[seen], labels[seen]).score(points[held], labels[held])


def by_asbi(task: Task, observed: np.ndarray, seed: int) -> np.ndarray:
    experiment = task.experiment(seed, simulations=SIMULATIONS)
    experiment.tell(experiment.ask(), observed)
    return experiment.sample(DRAWS)


class Once(torch.nn.Module):
    """SNPE's loss repeats each series ten times. Embedding it once gives the same numbers, and much sooner."""

    def __init__(self, embedding: torch.nn.Module) -> None:
        super().__init__()
        self.embedding = embedding

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        new = torch.ones(len(x), dtype=torch.bool)
        new[1:] = (x[1:, :8] != x[:-1, :8]).any(dim=1)
        return self.embedding(x[new])[new.cumsum(0) - 1]


class Snpe:
    def __init__(self, task: Task, seed: int) -> None:
        from sbi.inference import NPE_C
        from sbi.neural_nets import posterior_nn
        from sbi.neural_nets.embedding_nets import CNNEmbedding
        from sbi.utils import BoxUniform

        torch.manual_seed(seed)
        self.task, self.rng = task, np.random.default_rng(seed)
        size = task.simulate(task.draw(self.rng)[None], task.actions, self.rng).size
        series = (
            {"embedding_net": Once(CNNEmbedding((size,))), "z_score_x": "structured"} if size > 100 else {}
        )
        prior = BoxUniform(torch.zeros(len(task.low)), torch.ones(len(task.low)))
        self.trainer = NPE_C(prior, posterior_nn("nsf", **series), show_progress_bars=False)
        self.learn(self.trainer, prior.sample((SIMULATIONS // ROUNDS,)), None)

    def theta(self, shares: torch.Tensor) -> np.ndarray:
        return self.task.box.theta(special.ndtri(shares.double().numpy()))

    def learn(self, trainer, shares: torch.Tensor, proposal) -> None:
        x = self.task.simulate(self.theta(shares), self.task.actions.repeat(len(shares), axis=0), self.rng)
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            trainer.append_simulations(shares, torch.tensor(x, dtype=torch.float32), proposal).train()

    def __call__(self, observed: np.ndarray) -> np.ndarray:
        trainer, x = copy.deepcopy(self.trainer), torch.tensor(observed[None], dtype=torch.float32)
        for _ in range(ROUNDS - 1):
            proposal = trainer.build_posterior().set_default_x(x)
            self.learn(trainer, proposal.sample((SIMULATIONS // ROUNDS,), show_progress_bars=False), proposal)
        return self.theta(trainer.build_posterior().sample((DRAWS,), x=x, show_progress_bars=False))


def compare(name: str, seeds: range) -> str:
    task, rows = TASKS[name].task, []
    warnings.filterwarnings("ignore", module="copy|nflows")
    # `sbi` writes its logs into the working folder.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), one_thread(blas=True):
        start = time.process_time()
        snpe = Snpe(task, seeds[0])
        opening = time.process_time() - start
        for seed in seeds:
            observed, reference = case(name, seed)
            times = [time.process_time()]
            ours = by_asbi(task, observed, seed)
            times.append(time.process_time())
            theirs = snpe(observed)
            times.append(time.process_time() + opening)
            rows.append([c2st(reference, ours), c2st(reference, theirs), *np.diff(times)])
            print(name, seed, np.round(rows[-1], 3), file=sys.stderr, flush=True)
    *scores, ours_s, theirs_s = np.transpose(rows)
    cells = (f"{each.mean():.3f} ({', '.join(f'{v:.2f}' for v in each)})" for each in scores)
    return f"| {name} | {' | '.join(cells)} | {ours_s.mean():.0f}, {theirs_s.mean():.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--observations", type=int, default=2)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.observations)
    print("| Task | ASBI | SNPE | CPU seconds for one observation |\n|---|--:|--:|--:|")
    for row in Parallel(given.jobs, return_as="generator")(
        delayed(compare)(name, seeds) for name in given.tasks
    ):
        print(row, flush=True)


if __name__ == "__main__":
    main()
