"""The two things that can be learnt from simulations: the posterior, as ASBI does, or the likelihood."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import special
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from softgate.components.asbi.black_box import Simulations
from softgate.components.asbi.conditional import Conditional, Pairs
from softgate.components.asbi.features import Compression, Scaling
from softgate.components.asbi.mixture import Floats, Mixture, root_of, scatter_of
from softgate.components.asbi.particles import temper
from softgate.components.asbi.region import Region

_SUMMARIES, _CONTRASTS, _PARTICLES = 8, 200, 1500
_COMPONENT_COUNTS = (1, 3, 8)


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
