"""From a belief and an observation to the next belief.

The simulations come in stages, each from the region that the stage before could not rule out. So the last
network need only be right near the true parameters, where all is nearly linear.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from softgate.components.asbi.beliefs import FlatMixture, Floats, Mask, Mixture, flatten, root_of, scatter_of
from softgate.components.asbi.estimator import Compression, Conditional, Pairs, Scaling, regress
from softgate.components.asbi.sampling import temper, walk
from softgate.components.asbi.simulation import BlackBox, Simulations
from softgate.edge.errors import InputError

STRANGE = 1.25
"""An observation is unexplained when its strangeness passes this. Among n simulations of its own kind, the chance that
it passes even 1 is under 4/n."""
_NEIGHBOURS, _COMPONENTS, _MOST = 3, 8, 3000  # for `strangeness`
_ROUNDING = 1e-6

_CLOUD, _DRAWS = 8000, 20_000  # for `Region`
_MISSED = 2e-4  # the posterior's mass outside the region
_WIDER = 1.2
_LEAST_KEPT, _MOST_KEPT = 0.02, 0.8
_FEW, _MANY = 3, 8  # parameters, between which the draws in a region's middle go from hundreds to a handful
_UNFENCING = 1.5  # 1 by the theory; the rest is for the network's overfitting
_LEAST_PRECISION = 0.5  # the share that is kept in any direction

_SUMMARIES, _CONTRASTS, _PARTICLES = 8, 200, 1500
_COMPONENT_COUNTS = (1, 3, 8)

_STAGES = {1: (1.0,), 2: (0.4, 0.6), 3: (0.25, 0.25, 0.5), 4: (0.18, 0.16, 0.16, 0.5)}
"""Each stage's share of the simulations, by the number of stages."""
_ROUGH_STEPS, _FINE_STEPS = 350, 1200
_PINNED = 0.7  # of the prior's standard deviation. A vaguer parameter stays in z, where it can stay uniform.
_TAIL_SHARE, _TAIL_WIDTH = 0.005, 2.0  # so that a later probe can bring back what this one wrongly ruled out


def strangeness(simulated: Floats, observed: Floats, rng: np.random.Generator) -> float:
    """How unlike the simulations the observation is, where the strangest simulation is 1.

    Half of the simulations are the reference, and the other half are judged just as the observation is: by the distance
    to the nearest references in their leading components, and by what those components leave out.
    """
    reference, judged = np.array_split(simulated[rng.permutation(len(simulated))[:_MOST]], 2)
    scale = Scaling.of(reference)
    reference, judged = scale(reference), scale(np.r_[judged, [observed]])
    compress = Compression.of(reference, _COMPONENTS)
    distances = cdist(compress(judged), compress(reference))
    nearest = np.partition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS].mean(axis=1)
    # Counts and other discrete values may all have exact matches, and the next count along is not strange for that.
    floors = (0.5 * np.median(distances[:-1]) * np.mean(nearest[:-1] < _ROUNDING), _ROUNDING)
    return max(
        float(score[-1] / max(score[:-1].max(), floor, _ROUNDING))
        for score, floor in zip((nearest, compress.left_out(judged)), floors, strict=True)
    )


@dataclass(frozen=True, eq=False)
class Region:
    """A belief truncated to where the posterior lies, by contours of earlier estimates (the fences).

    Inside, it is still proportional to the belief, so what is learnt exactly from its draws needs no correction.
    """

    belief: Mixture
    fences: tuple[tuple[Mixture, float], ...] = ()
    """Inside, each density's logarithm is at or above its level."""
    cloud: Floats | None = None
    """Draws from within the fences."""

    def holds(self, z: Floats) -> NDArray[np.bool_]:
        inside = np.ones(len(z), np.bool_)
        for density, level in reversed(self.fences):
            inside[inside] = density.log_density(z[inside]) >= level
        return inside

    def log_density(self, z: Floats) -> Floats:
        """Up to a constant."""
        density, inside = np.full(len(z), -np.inf), self.holds(z)
        density[inside] = self.belief.log_density(z[inside])
        return density

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        if self.cloud is None:
            return self.belief.sample(count, rng)
        rows = np.resize(rng.permutation(len(self.cloud)), max(count, len(self.cloud) // 8))
        return walk(self.cloud[rows], self.log_density, rng)[:count]

    def unfenced(self, posterior: Mixture, flat: Mask, rng: np.random.Generator) -> Mixture:
        """Widen a posterior that a network has learnt from this region's flattened draws.

        With many parameters nearly every draw lies near the fence. The network then takes the region for a narrow
        Gaussian prior, and is too sure of an observation in its middle. This takes that prior's precision off again.
        """
        share = np.clip((posterior.means.shape[1] - _FEW) / (_MANY - _FEW), 0, 1)
        if self.cloud is None or not share:
            return posterior
        fenced, whole = (
            np.linalg.inv(np.cov(flatten(z, flat).T)) for z in (self.cloud, self.belief.sample(_DRAWS, rng))
        )
        added = _UNFENCING * share * (fenced - whole)
        sizes, axes = np.linalg.eigh(posterior.roots.mT @ added @ posterior.roots)
        kept = np.clip(1 - sizes, _LEAST_PRECISION, 1)
        return Mixture(posterior.weights, posterior.means, posterior.roots @ axes / np.sqrt(kept)[:, None])

    def narrowed(self, posterior: Mixture, rng: np.random.Generator) -> "Region":
        """Itself, if there is little to cut. It never shrinks so far at once that a wrong `posterior` costs much."""
        wide = Mixture(posterior.weights, posterior.means, _WIDER * posterior.roots)
        cloud = self.belief.sample(_CLOUD, rng) if self.cloud is None else self.cloud
        density = wide.log_density(cloud)
        level = min(
            np.quantile(wide.log_density(wide.sample(_DRAWS, rng)), _MISSED),
            np.quantile(density, 1 - _LEAST_KEPT),
        )
        if np.mean(density >= level) > _MOST_KEPT:
            return self
        fenced = Region(self.belief, (*self.fences, (wide, float(level))))
        kept = cloud[density >= level]
        return Region(self.belief, fenced.fences, walk(np.resize(kept, cloud.shape), fenced.log_density, rng))


class PosteriorLearner:
    """q(z | x, action). The information gain is the mean of log q − log belief."""

    is_direct = True

    def __init__(
        self, data: Sequence[Simulations], actions: Floats, steps: int, rng: np.random.Generator
    ) -> None:
        self._scalings = [Scaling.of(each.x) for each in data]
        pairs = [Pairs(scale(each.x), each.z) for scale, each in zip(self._scalings, data, strict=True)]
        self._density = Conditional(pairs, actions, steps, rng)

    def gains(self, action: int, fresh: Simulations, belief: Mixture) -> Floats:
        """In nats, for each simulation."""
        pairs = Pairs(self._scalings[action](fresh.x), fresh.z)
        return self._density.log_density(action, pairs) - belief.log_density(fresh.z)

    def posterior(self, observed: Floats, region: Region) -> Mixture:
        """After the first action. The simulations were drawn from `region`."""
        return self._density.at(0, self._scalings[0](observed[None]))


class LikelihoodLearner:
    """p(x | z, action), over x's leading components. The evidence and the update come from sampling."""

    is_direct = False

    def __init__(
        self, data: Sequence[Simulations], actions: Floats, steps: int, rng: np.random.Generator
    ) -> None:
        self._rng, self._scalings = rng, [Scaling.of(each.x) for each in data]
        scaled = [scale(each.x) for scale, each in zip(self._scalings, data, strict=True)]
        self._size = min(scaled[0].shape[1], _SUMMARIES)
        self._compressions = [Compression.of(each, self._size) for each in scaled]
        z = np.concatenate([each.z for each in data])
        self._centre, self._root = z.mean(axis=0), root_of(scatter_of(z - z.mean(axis=0)))
        pairs = [Pairs(self._white(each.z), self._summary(index, each.x)) for index, each in enumerate(data)]
        self._density = Conditional(pairs, actions, steps, rng)

    def _white(self, z: Floats) -> Floats:
        return np.linalg.solve(self._root, (z - self._centre).T).T

    def _summary(self, action: int, x: Floats) -> Floats:
        """Where an action varies in fewer directions than the others, noise fills the rest."""
        leading = self._compressions[action](self._scalings[action](x))
        return np.c_[leading, self._rng.standard_normal((len(x), self._size - leading.shape[1]))]

    def gains(self, action: int, fresh: Simulations, belief: Mixture) -> Floats:
        summary = self._summary(action, fresh.x)
        own = self._density.log_density(action, Pairs(self._white(fresh.z), summary))
        others = self._white(belief.sample(_CONTRASTS, self._rng))
        crossed = Pairs(np.tile(others, (len(summary), 1)), summary.repeat(_CONTRASTS, axis=0))
        rivals = self._density.log_density(action, crossed).reshape(len(summary), _CONTRASTS)
        return own - special.logsumexp(np.c_[own, rivals], axis=1) + np.log(_CONTRASTS + 1)

    def posterior(self, observed: Floats, region: Region) -> Mixture:
        summary = self._summary(0, observed[None])

        def log_likelihood(z: Floats) -> Floats:
            return self._density.log_density(0, Pairs(self._white(z), summary.repeat(len(z), axis=0)))

        start = region.sample(_PARTICLES, self._rng)
        return _fit_mixture(temper(start, region.log_density, log_likelihood, self._rng))


def _fit_mixture(points: Floats) -> Mixture:
    centre = points.mean(axis=0)
    root = root_of(scatter_of(points - centre))
    white = np.linalg.solve(root, (points - centre).T).T
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fits = [GaussianMixture(count, random_state=0).fit(white) for count in _COMPONENT_COUNTS]
    best = min(fits, key=lambda each: each.bic(white))
    return Mixture(best.weights_, best.means_, np.linalg.cholesky(best.covariances_)).moved(centre, root)


Learner = type[PosteriorLearner] | type[LikelihoodLearner]


def fewest_simulations(parameters: int) -> int:
    """Of one action, for either learner."""
    return 16 + 4 * parameters


class Update(NamedTuple):
    belief: Mixture | None
    """None if the simulator cannot explain the observation."""
    strangeness: float


def _shaped(observation: Floats, shape: tuple[int, ...]) -> Floats:
    if observation.size != np.prod(shape) or (
        observation.squeeze().ndim > 1 and observation.squeeze().shape != np.empty(shape).squeeze().shape
    ):
        raise InputError(
            f"The observation has the shape {observation.shape}, and the simulator's have {shape}."
        )
    return observation.reshape(shape)


def update(
    learner: Learner,
    black_box: BlackBox,
    belief: Mixture,
    action: Floats,
    observation: Floats,
    budget: int,
    networks: int,
    rng: np.random.Generator,
) -> Update:
    """What is NaN in the observation is blanked in the simulations too. So many `networks` are averaged."""
    fewest = fewest_simulations(belief.means.shape[1])
    shares = list(_STAGES[int(np.clip(budget // (12 * fewest), 1, len(_STAGES)))])
    region, strangest = Region(belief), 0.0
    pool = Simulations(np.empty((0, belief.means.shape[1])), np.empty(0))
    while True:
        more = black_box.run(region.sample(int(shares.pop(0) * budget), rng), action)
        pool = pool.where(region.holds(pool.z)).joined(more)
        if len(pool.z) < fewest:
            if not shares:
                raise black_box.too_few()
            continue
        observed = _shaped(observation, pool.x.shape[1:])
        pool.x[:, np.isnan(observed)] = 0.0
        observed = np.nan_to_num(observed)
        if (strangest := max(strangest, strangeness(pool.x, observed, rng))) > STRANGE:
            return Update(None, strangest)
        if not shares:
            return Update(_conclude(learner, pool, action, observed, region, networks, rng), strangest)
        posterior = learner([pool], action[None], _ROUGH_STEPS, rng).posterior(observed, region)
        if (narrower := region.narrowed(posterior, rng)) is region:
            shares = [sum(shares)]
        region = narrower


def _mean(parts: list[Mixture]) -> Mixture:
    weights, means, roots = zip(*((each.weights, each.means, each.roots) for each in parts), strict=True)
    return Mixture(np.concatenate(weights) / len(parts), np.concatenate(means), np.concatenate(roots))


def _conclude(
    learner: Learner,
    pool: Simulations,
    action: Floats,
    observed: Floats,
    region: Region,
    networks: int,
    rng: np.random.Generator,
) -> Mixture:
    size = pool.z.shape[1]
    is_hard = learner.is_direct and size > _FEW

    def learn(flat: Mask) -> Mixture:
        z = flatten(pool.z, flat)
        # Rolled by a row, the pool gives each network other rows to hold out.
        turned = (Simulations(np.roll(z, by, axis=0), np.roll(pool.x, by, axis=0)) for by in range(networks))
        learnt = (learner([each], action[None], _FINE_STEPS, rng) for each in turned)
        posterior = _mean([each.posterior(observed, region) for each in learnt])
        posterior = region.unfenced(posterior, flat, rng) if is_hard else posterior
        return posterior.with_tail(_TAIL_SHARE, _TAIL_WIDTH)

    if is_hard:
        rough, _ = regress(Scaling.of(pool.x)(pool.x), pool.z)
        if (flat := np.linalg.norm(rough.root, axis=1) < _PINNED).any():
            found = learn(flat)
            if (belief := FlatMixture(found.weights, found.means, found.roots, flat)).is_usable:
                return belief
    return learn(np.zeros(size, np.bool_))
