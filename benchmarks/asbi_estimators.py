"""What ASBI should learn, and with what: the posterior or the likelihood, by a Gaussian mixture or by a flow.

    python benchmarks/asbi_estimators.py [slcp arm] [--observations 2] [--first-seed 100] [--learnt likelihood]

It needs `pip install zuko`, which Softgate itself does not. Each estimator takes the place of ASBI's own, with the same
10,000 simulations, stages and training steps. The score is C2ST against the exact posterior, as in `asbi_snpe.py`.
"""

import argparse
import time
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import torch
import zuko
from asbi_snpe import TASKS, by_asbi, c2st, case

from softgate.components.asbi import estimator, learners, posterior
from softgate.components.asbi.beliefs import Mixture
from softgate.components.threads import one_thread


class Flow(torch.nn.Module):
    """A neural spline flow in the place of `estimator.Network`, for one action."""

    def __init__(self, inputs: int, actions: int, size: int, width: int) -> None:
        super().__init__()
        self.flow = zuko.flows.NSF(
            size, inputs, transforms=3, hidden_features=(width, width), activation=torch.nn.SiLU
        )

    def log_density(self, examples: estimator.Examples, evenness: float = 0.0) -> torch.Tensor:
        return self.flow(examples.inputs).log_prob(examples.target)

    def mixture(self, inputs: torch.Tensor, action: torch.Tensor) -> Mixture:
        return learners.fit_mixture(self.flow(inputs[0]).sample((6000,)).double().numpy())


FLOW = [patch.object(estimator, "Network", Flow), patch.object(estimator, "_RATE", 3e-3)]
DIRECT = patch.object(posterior, "_better", lambda direct, *_: direct)
LIKELIHOOD = patch.object(learners.LikelihoodLearner, "lead_over", lambda *_: np.inf)
ESTIMATORS = {
    "Posterior, mixture": [DIRECT],
    "Posterior, flow": [DIRECT, *FLOW],
    "Likelihood, mixture": [LIKELIHOOD],
    "Likelihood, flow": [LIKELIHOOD, *FLOW],
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="*", default=["slcp", "arm"])
    parser.add_argument("--observations", type=int, default=2)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--learnt", choices=("posterior", "likelihood"), default="")
    given = parser.parse_args()
    torch.manual_seed(0)
    for name in given.tasks:
        cases = {
            seed: case(name, seed) for seed in range(given.first_seed, given.first_seed + given.observations)
        }
        for label, patches in ESTIMATORS.items():
            if not label.lower().startswith(given.learnt):
                continue
            with ExitStack() as stack:
                for each in (*patches, one_thread(blas=True)):
                    stack.enter_context(each)
                start = time.process_time()
                draws = {
                    seed: by_asbi(TASKS[name].task, observed, seed) for seed, (observed, _) in cases.items()
                }
                seconds = (time.process_time() - start) / len(cases)
                scores = [c2st(reference, draws[seed]) for seed, (_, reference) in cases.items()]
            print(
                f"| {name} | {label} | {np.mean(scores):.3f} {np.round(scores, 3)} | {seconds:.0f} s |",
                flush=True,
            )


if __name__ == "__main__":
    main()
