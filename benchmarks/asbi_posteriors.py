"""ASBI with one action and 10,000 simulations, against sbibm's reference posteriors.

    python benchmarks/asbi_posteriors.py POSTERIORS [--jobs 2]

POSTERIORS holds two_moons and gaussian_mixture, each with sbibm's ten num_observation folders. The score is C2ST: the
five-fold accuracy of a classifier that tells 10,000 draws from the reference's, so 0.5 is perfect.
"""

import argparse
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from softgate.components.asbi import Experiment


def two_moons(theta: np.ndarray, action: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    angle, radius = rng.uniform(-np.pi / 2, np.pi / 2, len(theta)), rng.normal(0.1, 0.01, len(theta))
    shift = np.c_[-np.abs(theta.sum(axis=1)), theta[:, 1] - theta[:, 0]] / np.sqrt(2)
    return np.c_[radius * np.cos(angle) + 0.25, radius * np.sin(angle)] + shift


def gaussian_mixture(theta: np.ndarray, action: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(theta, rng.choice((1.0, 0.1), (len(theta), 1)))


TASKS = ((two_moons, 1.0, 0.606), (gaussian_mixture, 10.0, 0.615))
"""Each simulator, the bound of its prior, and the published C2ST of NPE at this budget."""


def c2st(reference: np.ndarray, draws: np.ndarray) -> float:
    points = (np.r_[reference, draws] - reference.mean(axis=0)) / reference.std(axis=0)
    labels, width = np.repeat((0, 1), (len(reference), len(draws))), 10 * reference.shape[1]
    classifier = MLPClassifier((width, width), max_iter=10_000, random_state=1)
    with threadpool_limits(1):
        return cross_val_score(classifier, points, labels, cv=KFold(5, shuffle=True, random_state=1)).mean()


def score(simulate, bound: float, folder: Path) -> float:
    observation, reference = (
        np.loadtxt(folder / name, delimiter=",", skiprows=1)
        for name in ("observation.csv", "reference_posterior_samples.csv.bz2")
    )
    experiment = Experiment(
        simulate, [-bound] * 2, [bound] * 2, [[0.0]], simulations=10_000, workers=0, progress=False
    )
    experiment.tell(experiment.ask(), observation)
    return c2st(reference, experiment.sample(len(reference)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("posteriors", type=Path)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    print("| Task | C2ST: mean (lowest to highest) | Published NPE |\n|---|--:|--:|")
    with Parallel(given.jobs) as pool:
        for simulate, bound, published in TASKS:
            folders = [given.posteriors / simulate.__name__ / f"num_observation_{n}" for n in range(1, 11)]
            scores = pool(delayed(score)(simulate, bound, folder) for folder in folders)
            spread = f"{np.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})"
            print(f"| {simulate.__name__} | {spread} | {published} |", flush=True)


if __name__ == "__main__":
    main()
