"""From a belief and an observation to the next belief.

The simulations come in stages, each from the part of the belief that the stage before left in question. So the last
network has only to be right near the truth, where all is nearly linear.
"""

from typing import NamedTuple

import numpy as np

from softgate.components.asbi.black_box import BlackBox, Simulations
from softgate.components.asbi.features import Scaling
from softgate.components.asbi.flat import FlatMixture, Mask, flatten
from softgate.components.asbi.learners import Learner, fewest_simulations
from softgate.components.asbi.mismatch import STRANGE, strangeness
from softgate.components.asbi.mixture import Floats, Mixture
from softgate.components.asbi.region import FEW, Region
from softgate.components.asbi.regression import regress
from softgate.edge.errors import InputError

_STAGES = {1: (1.0,), 2: (0.4, 0.6), 3: (0.25, 0.25, 0.5), 4: (0.18, 0.16, 0.16, 0.5)}
"""Each one's share of the simulations."""
_ROUGH_STEPS, _FINE_STEPS = 350, 1200
_PINNED = 0.7  # of the prior's spread. A vaguer parameter stays in z, where it can stay uniform.
_TAIL_SHARE, _TAIL_WIDTH = 0.005, 2.0  # so that a later probe can bring back what this one wrongly ruled out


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
    is_hard = learner.is_direct and size > FEW

    def learn(flat: Mask) -> Mixture:
        z = flatten(pool.z, flat)
        # Turned by a row, the pool gives each network other rows to hold out.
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
