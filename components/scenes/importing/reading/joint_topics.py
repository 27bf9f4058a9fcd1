"""Which topic has each joint. A publisher may repeat another's, and a leader arm has the same names as its follower."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from softgate.components.scenes.importing.reading.recording import Signal
from softgate.edge.errors import InputError

_PLAIN = "/joint_states"
_LAG_S, _NOISE, _STRAYS = 0.05, 1e-3, 0.02

Topics = Mapping[str, Mapping[str, Signal]]
"""By topic, and then by joint."""


def choose_topics(topics: Topics, place: str) -> dict[str, str]:
    """For each joint. A topic that disagrees with the plain one is of another arm, and none of it is used."""
    plain = next((each for each in topics if each.lstrip("/") == _PLAIN[1:]), None)
    kept = sorted(each for each in topics if not (plain and _disputed(topics[plain], topics[each])))
    for one, other in combinations(kept, 2):
        if joint := _disputed(topics[one], topics[other]):
            raise InputError(
                f"{place}: {one} and {other} disagree on the joint {joint}. With --joints, name each topic that has "
                "the filmed arm's measured joints."
            )
    offers = defaultdict(list)
    for topic in kept:
        for name, signal in topics[topic].items():
            offers[name].append((_changes(signal) > 0, topic == plain, _changes(signal), topic))
    return {name: max(own)[-1] for name, own in offers.items()}


def _changes(signal: Signal) -> int:
    return int(np.count_nonzero(np.diff(signal.values)))


def _disputed(one: Mapping[str, Signal], other: Mapping[str, Signal]) -> str | None:
    """A value that never changes disputes nothing: publishers fill in so the joints that they do not know."""
    for name in sorted(one.keys() & other.keys()) if one is not other else ():
        sparse, dense = sorted((one[name], other[name]), key=lambda signal: len(signal.times))
        if _changes(sparse) and _changes(dense):
            near = np.interp(sparse.times + np.linspace(-_LAG_S, _LAG_S, 11)[:, None], *dense)
            apart = np.abs(sparse.values - sparse.values.clip(near.min(axis=0), near.max(axis=0)))
            both = (sparse.times >= dense.times[0]) & (sparse.times <= dense.times[-1])
            if not both.any() or (apart[both] > _NOISE).mean() > _STRAYS:
                return name
    return None
