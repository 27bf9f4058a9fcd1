"""SeqBED, a baseline: sequential Bayesian experimental design by ratio estimation, after `stevenkleinegesse/seqbed`.

The belief is a set of particles. For each, a logistic regression tells its simulations from everyone's, which gives the
ratio p(x | θ) / p(x). The ratios score an action, which Bayesian optimisation chooses, and then weigh the particles.
The original gives each of N particles N simulations for every action that it tries; here a round has a budget.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import special, stats
from scipy.spatial import KDTree
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.preprocessing import PolynomialFeatures

from softgate.components.asbi.beliefs import Floats, Mixture, root_of, scatter_of
from softgate.components.asbi.design import shortlist
from softgate.components.asbi.estimator import Compression, Scaling
from softgate.components.asbi.posterior import Update, matched
from softgate.components.asbi.record import Search
from softgate.components.asbi.simulation import BlackBox
from softgate.components.asbi.strangeness import strangeness

_FIRST_TRIES, _TRIES = 5, 10
_FEWEST_EACH, _PARTICLES_PER_ROW = (
    3,
    8,
)  # the budget buys eight times as many particles as simulations of each
_COMPONENTS, _OTHERS = 3, 400
_NEWTON_STEPS, _PENALTY = 20, 1e-5
_FAINTEST = 1e-6


class _Particles(NamedTuple):
    z: Floats
    """(particles, d)"""
    x: Floats
    """(particles · each, ...)"""
    each: int


def _simulated(
    black_box: BlackBox, belief: Mixture, action: Floats, budget: int, rng: np.random.Generator
) -> _Particles:
    """A particle with a failed simulation is dropped."""
    each = max(round(np.sqrt(budget / _PARTICLES_PER_ROW)), _FEWEST_EACH)
    data = black_box.run(belief.sample(budget // each, rng).repeat(each, axis=0), action)
    _, owner, counts = np.unique(data.z[:, 0], return_inverse=True, return_counts=True)
    data = data.where(counts[owner] == each)
    return _Particles(data.z[::each], data.x, each)


def _log_ratios(particles: _Particles, observed: Floats | None, rng: np.random.Generator) -> Floats:
    """For each particle: of `observed`, or else of one of its own simulations, which is kept out of the regression."""
    scale = Scaling.of(particles.x)
    compress, expand = Compression.of(scale(particles.x), _COMPONENTS), PolynomialFeatures(2)
    if not len(compress.axes):
        return np.zeros(len(particles.z))
    own = expand.fit_transform(compress(scale(particles.x))).reshape(len(particles.z), particles.each, -1)
    if observed is None:
        asked, own = own[:, 0], own[:, 1:]
    else:
        asked = expand.transform(compress(scale(observed[None])))
    others = rng.permutation(own.reshape(-1, own.shape[2]))[:_OTHERS]
    rows = np.concatenate([own, np.broadcast_to(others, (len(own), *others.shape))], axis=1)
    is_own = np.arange(rows.shape[1]) < own.shape[1]
    weights, ridge = np.where(is_own, 1 / own.shape[1], 1 / len(others)), _PENALTY * np.eye(rows.shape[2])
    slopes = np.zeros((len(rows), rows.shape[2], 1))
    for _ in range(_NEWTON_STEPS):
        chance = special.expit(rows @ slopes)[..., 0]
        gradient = rows.mT @ (weights * (chance - is_own))[..., None] + ridge @ slopes
        slopes -= np.linalg.solve(
            (rows.mT * (weights * chance * (1 - chance))[:, None]) @ rows + ridge, gradient
        )
    return (asked * slopes[..., 0]).sum(axis=1)


def search(
    black_box: BlackBox, belief: Mixture, actions: Floats, budget: int, rng: np.random.Generator
) -> Search:
    """The median log-ratio scores an action. After a few spread-out ones, each has the best expected improvement."""
    places = actions / np.maximum(np.ptp(actions, axis=0), np.finfo(float).tiny)
    waiting, tries = shortlist(actions, _FIRST_TRIES, rng).tolist(), min(_TRIES, len(actions))
    gains: dict[int, float] = {}
    for _ in range(tries):
        if not waiting:
            mean, spread = _surrogate(places, gains)
            lead = (mean - max(gains.values())) / spread
            improvement = spread * (lead * stats.norm.cdf(lead) + stats.norm.pdf(lead))
            improvement[list(gains)] = -np.inf
            waiting.append(int(improvement.argmax()))
        particles = _simulated(black_box, belief, actions[index := waiting.pop()], budget // tries, rng)
        gains[index] = float(np.median(_log_ratios(particles, None, rng))) if len(particles.z) > 1 else 0.0
    if black_box.failed == black_box.spent:
        raise black_box.too_few()
    best = int(_surrogate(places, gains)[0].argmax())
    return Search(best, tuple(map(gains.get, range(len(actions)))), black_box.spent, black_box.failed)


def _surrogate(places: Floats, gains: dict[int, float]) -> tuple[Floats, Floats]:
    kernel = ConstantKernel() * Matern(0.3, (0.05, 3.0), nu=2.5) + WhiteKernel(0.1, (1e-3, 1.0))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        process = GaussianProcessRegressor(kernel, normalize_y=True).fit(
            places[list(gains)], list(gains.values())
        )
    return process.predict(places, return_std=True)


def update(
    black_box: BlackBox,
    belief: Mixture,
    action: Floats,
    observation: Floats,
    budget: int,
    rng: np.random.Generator,
) -> Update:
    """Each particle becomes a Gaussian as wide as the typical gap between neighbours, from which the next are drawn."""
    particles = _simulated(black_box, belief, action, budget, rng)
    if len(particles.z) < 8 + particles.z.shape[1]:
        raise black_box.too_few()
    observed = matched(observation, particles.x)
    # Only reported: the particles are so few that a sound observation often falls between them, and seems strange.
    strange = strangeness(particles.x, observed, rng)
    weights = special.softmax(_log_ratios(particles, observed, rng))
    root = root_of(scatter_of(particles.z - particles.z.mean(axis=0)))
    white = np.linalg.solve(root, particles.z.T).T
    gap, kept = np.median(KDTree(white).query(white, [2])[0]), weights > _FAINTEST
    roots = np.tile(gap * root, (kept.sum(), 1, 1))
    return Update(Mixture(weights[kept] / weights[kept].sum(), particles.z[kept], roots), strange)
