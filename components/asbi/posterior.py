"""From a belief and an observation to the next belief.

The simulations come in stages, each from the region that the stage before could not rule out. So the last
network need only be right near the true parameters, where all is nearly linear. With more than three parameters and a
short observation, each stage also tries a learned likelihood, and once that does better the rest goes on with it.
"""

from typing import NamedTuple

import numpy as np

from softgate.components.asbi.beliefs import FlatMixture, Floats, Mask, Mixture, flatten
from softgate.components.asbi.estimator import MOST_FEATURES, Scaling, regress
from softgate.components.asbi.learners import (
    Learner,
    LikelihoodLearner,
    PosteriorLearner,
    fewest_simulations,
    fit_mixture,
)
from softgate.components.asbi.region import FEW, Region
from softgate.components.asbi.simulation import BlackBox, Simulations
from softgate.components.asbi.strangeness import STRANGE, strangeness
from softgate.components.asbi.summaries import is_long, summarise
from softgate.edge.errors import InputError

_STAGES = {1: (1.0,), 2: (0.4, 0.6), 3: (0.25, 0.25, 0.5), 4: (0.18, 0.16, 0.16, 0.5)}
"""Each stage's share of the simulations, by the number of stages."""
_ROUGH_STEPS, _FINE_STEPS = 350, 1200
_LONGER = 2  # a likelihood trains for so many times the steps
_LEAST_LEAD = 0.2  # nats
_LIKELIHOODS, _DRAWS = 2, 6000
_PINNED = 0.7  # of the prior's standard deviation. A vaguer parameter stays in z, where it can stay uniform.
_TAIL_SHARE, _TAIL_WIDTH = 0.005, 2.0  # so that a later probe can bring back what this one wrongly ruled out


class Update(NamedTuple):
    belief: Mixture | None
    """None if the simulator cannot explain the observation."""
    strangeness: float


def matched(observation: Floats, x: Floats) -> Floats:
    """The observation in the shape of the simulations `x`. What is NaN in it becomes 0, and in `x` too, in place."""
    shape = x.shape[1:]
    if observation.size != np.prod(shape) or (
        observation.squeeze().ndim > 1 and observation.squeeze().shape != np.empty(shape).squeeze().shape
    ):
        raise InputError(
            f"The observation has the shape {observation.shape}, and the simulator's have {shape}."
        )
    x[:, np.isnan(observation.reshape(shape))] = 0.0
    return np.nan_to_num(observation.reshape(shape))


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
    """So many `networks` are averaged at the end."""
    fewest = fewest_simulations(belief.means.shape[1])
    shares = list(_STAGES[int(np.clip(budget // (12 * fewest), 1, len(_STAGES)))])
    region, strangest = Region(belief), 0.0
    pool = Simulations(np.empty((0, belief.means.shape[1])), np.empty(0))
    aim: Mixture | None = None  # set once the likelihood has proved the better thing to learn
    while True:
        count = int(shares.pop(0) * budget)
        more = black_box.run(region.aimed(aim, count, rng) if aim else region.sample(count, rng), action)
        pool = pool.where(region.holds(pool.z)).joined(more)
        if len(pool.z) < fewest:
            if not shares:
                raise black_box.too_few()
            continue
        observed = matched(observation, pool.x)
        if (strangest := max(strangest, strangeness(pool.x, observed, rng))) > STRANGE:
            return Update(None, strangest)
        data, steps = pool, _ROUGH_STEPS if shares else _FINE_STEPS
        if is_long(pool.x):
            summaries, observed = summarise(pool.x, pool.z, observed, steps, rng)
            data = Simulations(pool.z, summaries)
        if not shares and aim:
            return Update(_conclude_by_likelihood(data, action, observed, region, networks, rng), strangest)
        if not shares:
            return Update(_conclude(learner, data, action, observed, region, networks, rng), strangest)
        learnt: PosteriorLearner | LikelihoodLearner
        if aim:
            learnt = LikelihoodLearner([data], action[None], _LONGER * steps, rng)
        else:
            learnt = learner([data], action[None], steps, rng)
        if isinstance(learnt, PosteriorLearner) and pool.z.shape[1] > FEW and pool.x[0].size <= MOST_FEATURES:
            learnt = _better(learnt, data, action, region, rng)
        posterior = learnt.posterior(observed, region)
        aim = posterior if learner.is_direct and not learnt.is_direct else None
        if (narrower := region.narrowed(posterior, rng)) is region and not aim:
            shares = [sum(shares)]
        region = narrower


def _better(
    direct: PosteriorLearner, data: Simulations, action: Floats, region: Region, rng: np.random.Generator
) -> PosteriorLearner | LikelihoodLearner:
    """A likelihood is often simple where the posterior is not, and the other way about."""
    rival = LikelihoodLearner([data], action[None], _LONGER * _ROUGH_STEPS, rng)
    return rival if rival.lead_over(direct, data, region) > _LEAST_LEAD else direct


def _conclude_by_likelihood(
    pool: Simulations,
    action: Floats,
    observed: Floats,
    region: Region,
    networks: int,
    rng: np.random.Generator,
) -> Mixture:
    learnt = LikelihoodLearner([pool], action[None], _LONGER * _FINE_STEPS, rng, max(networks, _LIKELIHOODS))
    return fit_mixture(learnt.draws(observed, region, _DRAWS)).with_tail(_TAIL_SHARE, _TAIL_WIDTH)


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
    is_hard = learner.is_direct and size > FEW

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
