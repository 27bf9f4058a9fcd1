"""The search for an action when simulations are scarce.

A network that sees a few dozen simulations of each action ranks them little better than chance. These estimates need no
training, so every simulation counts towards the ranking.
"""

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from softgate.components.asbi.black_box import BlackBox, Simulations
from softgate.components.asbi.features import Compression, Scaling
from softgate.components.asbi.learners import fewest_simulations
from softgate.components.asbi.mixture import Floats, Mixture
from softgate.components.asbi.record import Search
from softgate.components.asbi.regression import regress
from softgate.components.asbi.search import shortlist

_OPENING_SHARE, _LATER_HEATS = 0.6, 2
_COMPONENTS, _NEIGHBOURS = 8, 3


def _linear_gain(x: Floats, z: Floats) -> float:
    """By how much a regression narrows the belief, for simulations that it has not seen."""
    before, after = (regress(given, z)[0].root.diagonal() for given in (0 * x[:, :1], x))
    return float(np.log(before / after).sum())


def _neighbour_gain(x: Floats, z: Floats) -> float:
    """Kraskov, Stögbauer and Grassberger's (2004) first estimate. It runs low, but sees what no regression can."""
    leading = Compression.of(x, _COMPONENTS)(x)
    if not leading.size:
        return 0.0
    apart = np.array([cdist(each, each, "chebyshev") for each in (leading, z / z.std(axis=0))])
    reach = np.sort(apart.max(axis=0), axis=1)[:, _NEIGHBOURS, None]
    within = special.digamma((apart < reach).sum(axis=2)).mean(axis=1)
    return float(special.digamma(_NEIGHBOURS) + special.digamma(len(z)) - within.sum())


def _gain(data: Simulations) -> float:
    x = Scaling.of(data.x)(data.x)
    return max(_linear_gain(x, data.z), _neighbour_gain(x, data.z))


def race(
    black_box: BlackBox, belief: Mixture, actions: Floats, budget: int, rng: np.random.Generator
) -> Search:
    """All actions get the same parameters, and after each heat the better half goes on to get more."""
    fewest, opening = fewest_simulations(belief.means.shape[1]), round(_OPENING_SHARE * budget)
    running = shortlist(actions, max(opening // fewest, 2), rng).tolist()
    count, tried = max(opening // len(running), fewest), 0
    data: dict[int, Simulations] = {}
    gains: dict[int, float] = {}
    for heats_left in range(_LATER_HEATS, -1, -1):
        tried += count
        results = black_box.run_each(belief.sample(count, rng), actions[running])
        for index, more in zip(running, results, strict=True):
            data[index] = each = data[index].joined(more) if index in data else more
            if 2 * len(each.z) >= fewest:
                gains[index] = _gain(each) * len(each.z) / tried  # a probe that fails teaches nothing
        ranked = sorted(filter(gains.__contains__, running), key=lambda index: -gains[index])
        running = ranked[: max(-(-len(ranked) // 2), 2)] or running
        if not heats_left or not (count := (budget - black_box.spent) // (heats_left * len(running))):
            break
    if not gains:
        raise black_box.too_few()
    return Search(running[0], tuple(map(gains.get, range(len(actions)))), black_box.spent, black_box.failed)
