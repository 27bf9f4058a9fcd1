"""Finding the action that would teach the most."""

import numpy as np
from numpy.typing import NDArray

from softgate.components.asbi.black_box import BlackBox
from softgate.components.asbi.learners import Learner, fewest_simulations
from softgate.components.asbi.mixture import Floats, Mixture
from softgate.components.asbi.record import Search

_TRAINING_SHARE, _STEPS = 0.6, 600
_HEATS, _QUALIFYING = 3, 3  # after each heat, one action in three goes on
_WORST_LOSS = 5.0  # nats: one simulation in the network's tail must not sink an action


def shortlist(actions: Floats, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """As unlike each other as they can be, from a random start."""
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
    return Search(
        usable[running[0]], tuple(map(gains.get, range(len(actions)))), black_box.spent, black_box.failed
    )
