"""Whether a figure that is measured once a period has begun to grow.

    y = baseline + rise · shape(t) + the mounting's error + the period's own error + noise

The noise is known, and shrinks as a period grows longer. The two errors do not, and are estimated from the series
itself, starting from what the gate's training allowed. Each shape, from each onset, is fitted by generalised least
squares. So the unit of chance is the period, however many blocks it holds.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

RAMP, CURVE, STEP, PLATEAU = range(4)
_PRICES = np.array([0.0, 4.0, 0.0, 4.0])  # in variances, for the shapes that are not the simplest
_FEWEST_RISING = 3
_MOST_PERIODS, _MOST_ONSETS = 180, 40
_PRIOR_PERIODS = 2.0
_CHANCE = 1e-5  # that one shape seems to rise in a steady series. Each day tries many, on each fault.
_MILD_CHANCE = 5e-3
_MOST_MEMORY = 0.6  # the correlation of one period's error with the next
_DROP_ERRORS, _RAISED_ERRORS = 4.0, 1.5
_ROUNDS = 3


class Series(NamedTuple):
    """N periods in order."""

    time: Floats
    """(N,) in days or runs"""
    value: Floats
    """(N,) NaN where the period says nothing"""
    noise: Floats
    """(N,) variances"""
    margin: Floats
    """(N,) how far from 0 a healthy period can be, noise included"""
    mounting: NDArray[np.int64]
    """(N,) numbers the mountings"""
    spread: tuple[float, float]
    """The standard deviations of a period's error and of a mounting's, as far as training knows them."""


class Course(NamedTuple):
    growing: bool
    """Whether it still grows away from 0, by more than chance allows."""
    gradual: bool
    """The same by a milder test, for a change that is beyond doubt already."""
    strength: float
    """The rise in standard errors."""
    rise: Floats
    """(N,) the fitted distance from the baseline; 0 before the onset"""
    level: float
    """The fitted value in the last period."""
    pace: float
    """The fitted growth there, for each unit of time."""
    doubt: float
    """The standard deviation of the pace's logarithm."""
    spread: float
    """The standard deviation of a period's error and its mounting's together."""

    @property
    def onset(self) -> int:
        """The first period that has risen."""
        return int(np.argmax(self.rise != 0))


def passed(series: Series) -> tuple[Mask, list[int]]:
    """The periods of each change that has gone again, as after a repair, and the first period after each."""
    known = np.flatnonzero(np.isfinite(series.value))
    size, gone, ends = np.abs(series.value), np.zeros(len(series.value), np.bool_), []
    variance = series.noise + series.spread[0] ** 2
    for at in range(1, len(known)):
        last, now = known[at - 1], known[at]
        error = np.sqrt(variance[last] + variance[now])
        if size[now] < min(size[last] / 2, size[last] - _DROP_ERRORS * error, series.margin[now]):
            ends.append(int(now))
            for earlier in known[at - 1 :: -1]:
                if size[earlier] < size[now] + _RAISED_ERRORS * error:
                    break
                gone[earlier] = True
    return gone, ends


def _shapes(time: Floats) -> tuple[Floats, Floats, NDArray[np.int64]]:
    """(K, N) shapes that end at 1, their slopes there, and their kinds."""
    count, rows = len(time), list[tuple[Floats, float, int]]()
    ages = np.unique(np.r_[np.geomspace(1, count - 1, _MOST_ONSETS).round(), 1 : min(count, _MOST_ONSETS)])
    for last_level in count - 1 - ages.astype(int):
        since = (time - time[last_level]).clip(min=0) / (span := time[-1] - time[last_level])
        rows.append((1.0 * (since > 0), 0.0, STEP))
        if np.count_nonzero(since) >= _FEWEST_RISING:
            rows += [(since, 1 / span, RAMP), (since**2, 2 / span, CURVE)]
            for end in (0.3, 0.6):
                if np.count_nonzero(since > end) >= _FEWEST_RISING:
                    rows.append(((since / end).clip(max=1), 0.0, PLATEAU))
    shapes, slopes, kinds = zip(*rows, strict=True)
    return np.array(shapes), np.array(slopes), np.array(kinds)


def _variance(squares: Floats, known: Floats, prior: float, now: float, freedom: float) -> float:
    """What `squares` have beyond their `known` variances. A period with little work counts for little."""
    if freedom <= 0:
        return prior
    weights = (known + now) ** -2.0
    seen = max(np.average(squares * len(squares) / freedom - known, weights=weights), 0.0)
    shown = min(freedom, weights.sum() / weights.max())
    return float((_PRIOR_PERIODS * prior + shown * seen) / (_PRIOR_PERIODS + shown))


def fit_course(series: Series, first: int = 0, caution: float = 0.0) -> Course:
    """Of the periods from `first` on, less those of a change that has passed. The spread is that of them all.

    `caution` is how much better growth must fit than a step, in variances.
    """
    course = _fit(series, first, caution)
    return course._replace(spread=_fit(series, 0, caution).spread) if first else course


def _fit(series: Series, first: int, caution: float) -> Course:
    usable = np.isfinite(series.value) & ~passed(series)[0] & (np.arange(len(series.value)) >= first)
    used, rise = np.flatnonzero(usable)[-_MOST_PERIODS:], np.zeros(len(usable))
    priors = np.square(series.spread) + 1e-30
    if len(used) < 2:
        level = float(series.value[used[0]]) if len(used) else 0.0
        return Course(False, False, 0.0, rise, level, 0.0, 0.0, float(np.sqrt(priors.sum())))
    time, y, noise = series.time[used], series.value[used], series.noise[used]
    mounting = np.unique(series.mounting[used], return_inverse=True)[1]
    (shapes, slopes, kinds), sizes = _shapes(time), np.bincount(mounting)
    (own, between), memory, freedom = priors, 0.0, max(len(used) - 3, 0)
    lags = np.abs(np.subtract.outer(*[np.arange(len(used))] * 2))
    for round_ in range(_ROUNDS + 1):
        covariance = np.diag(noise) + own * memory**lags + between * np.equal.outer(mounting, mounting)
        precision = np.linalg.inv(covariance)
        mean = precision.sum(axis=0) / precision.sum()
        weighed = shapes @ (precision - np.outer(precision.sum(axis=0), mean))
        information = np.maximum((weighed * shapes).sum(axis=1), 1e-30)
        rises = weighed @ y / information
        fits = rises**2 * information - _PRICES[kinds]
        best = int(np.argmax(fits))
        if round_ == _ROUNDS:
            break
        left = y - rises[best] * shapes[best]
        left -= mean @ left
        shared = np.bincount(mounting, between * (precision @ left))
        within = left - shared[mounting]
        own = _variance(within**2, noise, priors[0], own, freedom)
        if len(sizes) > 2:
            means, known = np.bincount(mounting, left) / sizes, np.bincount(mounting, noise + own) / sizes**2
            between = _variance(means**2, known, priors[1], between, len(sizes) - 2)
        scaled = within / np.sqrt(noise + own)
        memory = float(np.clip(scaled[1:] @ scaled[:-1] / max(scaled @ scaled, 1e-30), 0, _MOST_MEMORY))

    grows = slopes > 0
    best = int(np.argmax(fits - caution * grows))
    rise[used] = rises[best] * shapes[best]
    level, strength = (
        float(mean @ (y - rise[used]) + rises[best]),
        abs(rises[best]) * information[best] ** 0.5,
    )
    needed = -special.stdtrit(freedom + _PRIOR_PERIODS, [_CHANCE, _MILD_CHANCE])
    lasts = (y[-1] - level) / (rises[best] or 1.0) > -0.5
    growing, gradual = ((strength > needed) & (grows[best] and lasts and level * rises[best] > 0)).tolist()
    # Other onsets, with other paces, fit nearly as well.
    rivals = grows & (rises * rises[best] > 0)
    weights = np.exp((fits - fits[rivals].max(initial=0.0))[rivals] / 2)
    errors = np.log(np.abs(rises * slopes)[rivals] / (abs(rises[best] * slopes[best]) or 1.0))
    doubt = np.hypot(np.average(errors**2, weights=weights) ** 0.5, 1 / strength) if gradual else 0.0
    pace = float(rises[best] * slopes[best])
    return Course(
        growing, gradual, float(strength), rise, level, pace, float(doubt), float(np.sqrt(own + between))
    )
