"""The two things that can be learnt from simulations: the posterior itself, or the likelihood."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import special
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from softgate.components.asbi.beliefs import Floats, Mixture, root_of, scatter_of
from softgate.components.asbi.estimator import (
    HELD_OUT,
    MOST_FEATURES,
    Compression,
    Conditional,
    Pairs,
    Recipe,
    Scaling,
)
from softgate.components.asbi.region import Region
from softgate.components.asbi.sampling import temper, walk
from softgate.components.asbi.simulation import Simulations

_SUMMARIES, _CONTRASTS, _PARTICLES = 8, 200, 1500
_FEWEST_STEPS = 8
_SMOOTH = Recipe(width=64, decay=0.15, evenness=0.0)  # a likelihood seldom has many modes
_COMPONENT_COUNTS = (1, 3, 8, 20, 40)
_JUDGED, _RIVALS = 150, 48  # for `lead_over`


class PosteriorLearner:
    """q(z | x, action). The information gain is the mean of log q − log belief."""

    is_direct = True

    def __init__(
        self, data: Sequence[Simulations], actions: Floats, steps: int, rng: np.random.Generator
    ) -> None:
        self._scalings = [Scaling.of(each.x) for each in data]
        pairs = [Pairs(scale(each.x), each.z) for scale, each in zip(self._scalings, data, strict=True)]
        self._density = Conditional(pairs, actions, steps, Recipe(), rng)

    def gains(self, action: int, fresh: Simulations, belief: Mixture) -> Floats:
        """In nats, for each simulation."""
        pairs = Pairs(self._scalings[action](fresh.x), fresh.z)
        return self._density.log_density(action, pairs) - belief.log_density(fresh.z)

    def posterior(self, observed: Floats, region: Region) -> Mixture:
        """After the first action. The simulations were drawn from `region`."""
        return self._density.at(0, self._scalings[0](observed[None]))


class LikelihoodLearner:
    """p(x | z, action), over a short x or a long one's leading components. The update comes from sampling."""

    is_direct = False

    def __init__(
        self,
        data: Sequence[Simulations],
        actions: Floats,
        steps: int,
        rng: np.random.Generator,
        networks: int = 1,
    ) -> None:
        self._rng, self._scalings = rng, [Scaling.of(each.x) for each in data]
        scaled = [scale(each.x) for scale, each in zip(self._scalings, data, strict=True)]
        self._size = scaled[0].shape[1] if scaled[0].shape[1] <= MOST_FEATURES else _SUMMARIES
        self._compressions = [Compression.of(each, self._size) for each in scaled]
        z = special.ndtr(np.concatenate([each.z for each in data]))
        self._centre, self._root = z.mean(axis=0), root_of(scatter_of(z - z.mean(axis=0)))
        pairs = [Pairs(self._white(each.z), self._summary(index, each.x)) for index, each in enumerate(data)]
        # Rolled by a row, the pairs give each network other rows to hold out.
        turned = (
            [Pairs(*(np.roll(part, by, axis=0) for part in each)) for each in pairs] for by in range(networks)
        )
        self._densities = [Conditional(each, actions, steps, _SMOOTH, rng) for each in turned]

    def _log_density(self, action: int, pairs: Pairs) -> Floats:
        each = [density.log_density(action, pairs) for density in self._densities]
        return np.logaddexp.reduce(each) - np.log(len(each))

    def _white(self, z: Floats) -> Floats:
        return np.linalg.solve(self._root, (special.ndtr(z) - self._centre).T).T

    def _summary(self, action: int, x: Floats) -> Floats:
        """Where an action varies in fewer directions than the others, noise fills the rest."""
        leading = self._compressions[action](self._scalings[action](x))
        return np.c_[leading, self._rng.standard_normal((len(x), self._size - leading.shape[1]))]

    def gains(self, action: int, fresh: Simulations, belief: Mixture) -> Floats:
        summary = self._summary(action, fresh.x)
        own = self._log_density(action, Pairs(self._white(fresh.z), summary))
        others = self._white(belief.sample(_CONTRASTS, self._rng))
        crossed = Pairs(np.tile(others, (len(summary), 1)), summary.repeat(_CONTRASTS, axis=0))
        rivals = self._log_density(action, crossed).reshape(len(summary), _CONTRASTS)
        return own - special.logsumexp(np.c_[own, rivals], axis=1) + np.log(_CONTRASTS + 1)

    def lead_over(self, direct: PosteriorLearner, data: Simulations, region: Region) -> float:
        """By how many nats this puts the true parameters above where `direct` does, in rows that neither trained on.

        Its own posterior is normalised by importance sampling from the other's, which errs towards a lead of 0.
        """
        held, leads = data.where(slice(0, HELD_OUT * _JUDGED, HELD_OUT)), []
        proposals = [direct.posterior(x, region) for x in held.x]
        z = np.array(
            [[own, *each.sample(_RIVALS, self._rng)] for own, each in zip(held.z, proposals, strict=True)]
        )
        rows, summaries = z.reshape(-1, z.shape[2]), self._summary(0, held.x).repeat(_RIVALS + 1, axis=0)
        joint = self._log_density(0, Pairs(self._white(rows), summaries)) + region.log_density(rows)
        for proposal, points, density in zip(proposals, z, joint.reshape(len(z), -1), strict=True):
            weights = (density - proposal.log_density(points))[np.isfinite(density)]
            leads.append(weights[0] - np.logaddexp.reduce(weights) + np.log(len(weights)))
        return float(np.mean(leads))

    def draws(self, observed: Floats, region: Region, count: int) -> Floats:
        """At least `count` draws of the posterior after the first action."""
        summary = self._summary(0, observed[None])

        def log_likelihood(z: Floats) -> Floats:
            return self._log_density(0, Pairs(self._white(z), summary.repeat(len(z), axis=0)))

        def log_posterior(z: Floats) -> Floats:
            return region.log_density(z) + log_likelihood(z)

        start = region.sample(_PARTICLES, self._rng)
        steps = max(_FEWEST_STEPS, start.shape[1])
        chain = [temper(start, region.log_density, log_likelihood, self._rng, steps)]
        while len(chain) * _PARTICLES < count:
            chain.append(walk(chain[-1], log_posterior, self._rng, 2 * steps))
        return np.concatenate(chain)

    def posterior(self, observed: Floats, region: Region) -> Mixture:
        return fit_mixture(self.draws(observed, region, _PARTICLES))


def fit_mixture(points: Floats) -> Mixture:
    """With as many components as the draws bear."""
    centre = points.mean(axis=0)
    root = root_of(scatter_of(points - centre))
    white, best, least = np.linalg.solve(root, (points - centre).T).T, None, np.inf
    for count in _COMPONENT_COUNTS:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = GaussianMixture(count, random_state=0).fit(white)
        if best and fit.bic(white) >= least:
            break
        best, least = fit, fit.bic(white)
    assert best
    return Mixture(best.weights_, best.means_, np.linalg.cholesky(best.covariances_)).moved(centre, root)


Learner = type[PosteriorLearner] | type[LikelihoodLearner]


def fewest_simulations(parameters: int) -> int:
    """Of one action, for either learner."""
    return 16 + 4 * parameters
