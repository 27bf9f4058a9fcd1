"""Experimental design: choosing the action that would teach the most."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import special
from scipy.spatial.distance import cdist

from softgate.components.asbi.beliefs import Floats, Mixture
from softgate.components.asbi.estimator import Compression, Scaling, regress
from softgate.components.asbi.learners import Learner, fewest_simulations
from softgate.components.asbi.record import Search
from softgate.components.asbi.simulation import BlackBox, Simulations

_TRAINING_SHARE, _STEPS = 0.6, 600
_HEATS, _QUALIFYING = 3, 3  # after each heat, one action in three goes on
_WORST_LOSS = 5.0  # nats: one simulation in the network's tail must not sink an action
_OPENING_SHARE, _LATER_HEATS = 0.6, 2  # of `race`
_COMPONENTS, _NEIGHBOURS = 8, 3
_MOST_PAIRED, _CLEAR_LEAD = 400, 0.1  # simulations, and nats


def shortlist(actions: Floats, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """The indices of `count` actions that differ as much as possible, from a random start."""
    if count >= len(actions):
        return np.arange(len(actions))
    scaled = actions / np.maximum(np.ptp(actions, axis=0), np.finfo(float).tiny)
    chosen, apart = [int(rng.integers(len(actions)))], np.full(len(actions), np.inf)
    while len(chosen) < count:
        apart = np.minimum(apart, np.square(scaled - scaled[chosen[-1]]).sum(axis=1))
        apart[chosen] = -1.0
        chosen.append(int(apart.argmax()))
    return np.sort(chosen)


def search(
    learner: Learner,
    black_box: BlackBox,
    belief: Mixture,
    actions: Floats,
    budget: int,
    rng: np.random.Generator,
    ahead: bool = False,
) -> Search:
    """Learn from all actions at once, and then score them on fresh simulations, the better ones on more.

    All actions get the same parameters, which takes much of the noise out of comparing them.
    """
    fewest, training = fewest_simulations(belief.means.shape[1]), round(_TRAINING_SHARE * budget)
    listed = shortlist(actions, max(training // (2 * fewest), 2), rng)
    z = belief.sample(training // len(listed), rng)
    data = dict(zip(listed.tolist(), black_box.run_each(z, actions[listed]), strict=True))
    usable = [index for index, each in data.items() if len(each.z) >= fewest]
    if not usable:
        raise black_box.too_few()
    learnt = learner([data[index] for index in usable], actions[usable], _STEPS, rng)

    # A probe that fails teaches nothing.
    totals, counts, running = np.zeros(len(usable)), np.zeros(len(usable)), np.arange(len(usable))
    for _ in range(_HEATS):
        z = belief.sample(max((budget - training) // (_HEATS * len(running)), 1), rng)
        for each, fresh in zip(
            running.tolist(), black_box.run_each(z, actions[usable][running]), strict=True
        ):
            if len(fresh.z):
                totals[each] += learnt.gains(each, fresh, belief).clip(-_WORST_LOSS).sum()
            counts[each] += len(z)
        running = running[np.argsort(-totals[running] / counts[running], kind="stable")]
        running = running[: max(-(-len(running) // _QUALIFYING), 2)]
    gains = dict(zip(usable, (totals / counts).tolist(), strict=True))
    found = Search(
        usable[running[0]], tuple(map(gains.get, range(len(actions)))), black_box.spent, black_box.failed
    )
    return _looking_ahead(found, data) if ahead else found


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


def _paired(one: Simulations, other: Simulations) -> Simulations:
    """The parameters that both actions were run with, and both observations side by side."""
    _, left, right = np.intersect1d(one.z[:, 0], other.z[:, 0], return_indices=True)
    kept = np.argsort(left)[:_MOST_PAIRED]
    x = [Scaling.of(each.x)(each.x)[rows[kept]] for each, rows in ((one, left), (other, right))]
    return Simulations(one.z[left[kept]], np.concatenate(x, axis=1)[:, None])


def _looking_ahead(found: Search, data: dict[int, Simulations]) -> Search:
    """Begin the best pair of actions, if it clearly beats every pair that holds the best single one.

    The pairs are scored on the simulations that the search has run, and as if the second could not adapt to the first.
    """
    singles = {index: gain for index, gain in enumerate(found.gains) if gain is not None}
    pairs = {}
    for pair in combinations(singles, 2):
        both = _paired(*(data[index] for index in pair))
        if len(both.z) >= fewest_simulations(both.z.shape[1]):
            pairs[pair] = _gain(both)
    if not pairs:
        return found
    best = max(pairs, key=pairs.__getitem__)
    greedy = max((gain for pair, gain in pairs.items() if found.best in pair), default=np.inf)
    chosen = max(best, key=singles.__getitem__) if pairs[best] > greedy + _CLEAR_LEAD else found.best
    return replace(found, best=chosen, pair_gain=pairs[best])


def race(
    black_box: BlackBox,
    belief: Mixture,
    actions: Floats,
    budget: int,
    rng: np.random.Generator,
    ahead: bool = False,
) -> Search:
    """The search for an action when simulations are scarce.

    A network that sees a few dozen simulations of each action ranks them little better than chance, so this uses
    estimates that need no training. All actions get the same parameters, and after each heat the better half goes on.
    """
    fewest, opening = fewest_simulations(belief.means.shape[1]), round(_OPENING_SHARE * budget)
    running = shortlist(actions, max(opening // fewest, 2), rng).tolist()
    count = first = max(opening // len(running), fewest)
    tried = 0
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
    found = Search(running[0], tuple(map(gains.get, range(len(actions)))), black_box.spent, black_box.failed)
    return (
        _looking_ahead(found, {index: each.where(slice(first)) for index, each in data.items()})
        if ahead
        else found
    )
