"""What each sensor usually reads, given the commands' recent past and the place in the duty cycle.

A linear fit errs by more in one task than in another, and the charts must then allow for that. So where the logs show
enough days to justify tighter limits, a small network adds the nonlinear terms.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import optimize
from threadpoolctl import threadpool_limits

from softgate.components.supervisor.charts.frames import Floats, Frames, Located, located
from softgate.edge.jit import plain
from softgate.edge.monitor.duty_cycle import NO_PLACE, DutyCycle
from softgate.edge.monitor.frames import LEVEL
from softgate.edge.monitor.operating_points import OperatingPoints

Groups = NDArray[np.int64]

_RIDGES, _PARTS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1), 4
_MOST_ROWS, _ITERATIONS, _DECAY = 12_000, 200, 1e-4
_LEAST_STD = 0.05  # of an input to the network, in standard deviations
_OWN_OFFSET = 0.9  # of an episode's mean error is attributed to its day, and not to its work
_RESTARTS, _SETTLED = 40, 0.5  # the second is a share of the level's usual miss


def _less_means(values: Floats, groups: Groups, share: float = 1.0) -> Floats:
    counts = np.maximum(np.bincount(groups), 1)
    return values - share * np.stack([np.bincount(groups, each) / counts for each in values.T], 1)[groups]


def _units(points: OperatingPoints, memory: Floats) -> Floats:
    """The features in which the levels are linear: the memory, and the network's hidden units."""
    drive = memory @ points.level_hidden.T + points.level_bias
    return np.c_[memory, drive / np.sqrt(1 + drive**2)]


def _with_curves(
    points: OperatingPoints, memory: Floats, levels: Floats, places: Groups, episodes: Groups
) -> OperatingPoints:
    """The network's hidden layer, fitted to what a straight line and the places leave within each episode."""
    rng, width, count = np.random.default_rng(0), points.classes.shape[1], len(points.level_bias)
    # Differences between neighbouring filters are far less collinear than the filters themselves.
    bands = np.eye(memory.shape[1]) - np.eye(memory.shape[1], k=width)
    bands /= np.maximum((memory @ bands.T).std(axis=0), _LEAST_STD)[:, None]
    middle, seen = memory.mean(axis=0), np.isfinite(levels)
    inputs = np.c_[(memory - middle) @ bands.T, np.ones(len(memory))]
    target: Floats = np.zeros(levels.shape)
    for c in np.flatnonzero(seen.any(axis=0)):
        rows = seen[:, c]
        both = _less_means(_less_means(np.c_[inputs, levels[:, c]][rows], places[rows]), episodes[rows])
        target[rows, c] = both[:, -1] - both[:, :-1] @ np.linalg.lstsq(both[:, :-1], both[:, -1], 1e-4)[0]
    target /= np.sqrt(np.square(target).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)) + 1e-9
    x, wanted, size = inputs.astype(np.float32), target.astype(np.float32), inputs.shape[1] * count
    sensors = levels.shape[1]

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.astype(np.float32)
        hidden, out = weights[:size].reshape(-1, count), weights[size:].reshape(-1, sensors)
        drive = x @ hidden
        inverse = 1 / np.sqrt(1 + drive * drive)
        units = drive * inverse
        miss = (units @ out[:count] + x @ out[count:] - wanted) * seen
        root = np.sqrt(1 + miss * miss)  # a glitch pulls no harder than a usual miss
        pull = miss / root / len(x)
        back = (pull @ out[:count].T) * inverse * inverse * inverse
        gradient = np.concatenate([(x.T @ back).ravel(), (units.T @ pull).ravel(), (x.T @ pull).ravel()])
        return root.sum(dtype=float) / len(x) + 0.5 * _DECAY * flat @ flat, gradient + _DECAY * flat

    start = np.r_[rng.normal(0, inputs.shape[1] ** -0.5, size), np.zeros((count + inputs.shape[1]) * sensors)]
    found = optimize.minimize(loss, start, method="L-BFGS-B", jac=True, options={"maxiter": _ITERATIONS}).x
    hidden = found[:size].reshape(-1, count)
    weights = hidden[:-1].T @ bands
    return points._replace(level_hidden=plain(weights), level_bias=plain(hidden[-1] - weights @ middle))


def _ridge(rows: Floats) -> Floats:
    """Ridge regression of the last column on the others, with the penalty chosen by cross-validation."""
    grams = np.array([part.T @ part for part in np.array_split(rows, _PARTS)]) / max(len(rows), 1)

    def solved(gram: Floats, ridge: float) -> Floats:
        return np.linalg.solve(gram[:-1, :-1] + ridge * np.eye(len(gram) - 1), gram[:-1, -1]).astype(float)

    def error(ridge: float) -> float:
        fits = (np.r_[solved(grams.sum(axis=0) - own, ridge), -1.0] for own in grams)
        return sum(fit @ own @ fit for fit, own in zip(fits, grams, strict=True))

    return solved(grams.sum(axis=0), min(_RIDGES, key=error))


def _settling(
    points: OperatingPoints,
    cycle: DutyCycle,
    episodes: Sequence[Frames],
    seen: Sequence[Located],
    miss: Floats,
) -> NDArray[np.int64]:
    """(S,) frames until a gate that starts in mid-episode predicts the same level as one that saw it all."""
    rng, longest = np.random.default_rng(0), int(3 * points.lags[-1]) + 1
    squares, counts = np.zeros((longest, len(miss))), np.zeros((longest, 1))
    for index in rng.integers(len(episodes), size=_RESTARTS):
        episode, start = episodes[index], rng.integers(len(episodes[index].views) // 2 + 1)
        rows = slice(start, start + longest)
        late = episode._replace(views=episode.views[rows], channels=episode.channels[rows])
        gap = _units(points, located(points, cycle, late).memory) - _units(points, seen[index].memory[rows])
        squares[: len(gap)] += np.square(np.nan_to_num(gap) @ points.level_weights.T)
        counts[: len(gap)] += 1
    unsettled = squares > np.maximum(counts, 1) * np.square(_SETTLED * miss)
    return (unsettled * np.arange(1, longest + 1)[:, None]).max(axis=0)


def fit_levels(
    points: OperatingPoints, cycle: DutyCycle, episodes: Sequence[Frames], seen: Sequence[Located]
) -> OperatingPoints:
    """`points` has no levels yet, and `seen` is the episodes as it locates them."""
    views, _, places, memory = Located(*map(np.concatenate, zip(*seen, strict=True)))
    levels, lengths = views[:, LEVEL], np.array([len(each.views) for each in seen])
    which = np.repeat(np.arange(len(seen)), lengths)
    # Each place has its own intercept. Without a cycle, the cells' centres take up the one that there is.
    places = np.where(places == NO_PLACE, len(points.level_by_place), places)
    # The memory of an episode's start is a guess.
    warm = np.concatenate([np.arange(each) >= min(3 * points.lags[-1], each // 4) for each in lengths])
    warm &= np.isfinite(memory).all(axis=1)
    if len(points.level_bias) and warm.any():
        some = np.flatnonzero(warm)[:: warm.sum() // _MOST_ROWS + 1]
        with threadpool_limits(1):  # quicker on matrices so small, and the same on any number of cores
            points = _with_curves(points, memory[some], levels[some], places[some], which[some])
    units, weights = _units(points, memory), 0 * points.level_weights
    by_place, miss = np.zeros((len(points.level_by_place), levels.shape[1])), np.zeros(levels.shape[1])
    for c, level in enumerate(levels.T):
        if not (rows := np.isfinite(level)).any():
            continue
        if (rows & warm).any():
            both = _less_means(np.c_[units, level][rows & warm], places[rows & warm])
            weights[c] = _ridge(
                _less_means(both, which[rows & warm], _OWN_OFFSET * bool(len(points.level_bias)))
            )
        left = level[rows] - units[rows] @ weights[c]
        totals, counts = (np.bincount(places[rows], each, len(by_place) + 1) for each in (left, None))
        # A place that the logs never show has no level to be held to.
        means = totals / np.where(counts, counts, np.nan)
        by_place[:, c], miss[c] = means[:-1], np.std(left - means[places[rows]])
    points = points._replace(level_by_place=by_place, level_weights=weights)
    return points._replace(level_settling=_settling(points, cycle, episodes, seen, miss))
