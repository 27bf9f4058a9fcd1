"""Both gates' forecasts from the same moments, as far ahead, and scored on the sensors that they share."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.benchmark.cases import Case, watch
from softgate.components.benchmark.certification.forecasts import HALF_WIDTH_90
from softgate.components.benchmark.statistics import Estimate, Sampling, ratio_of_sums
from softgate.components.compare.contestant import Contestant, horizon_s
from softgate.components.compare.logs import sentinels_of
from softgate.components.compare.pair import Pair
from softgate.components.compare.results import Forecasts, SensorForecasts, better_by
from softgate.components.dynamics.channels import WILD_SPREADS
from softgate.components.logs.episodes import Episode, latest_values
from softgate.components.logs.split.rows import origin_of
from softgate.edge.model.freshness import fresh_readings
from softgate.edge.model.rotations import continued

Floats = NDArray[np.float64]

_MOST, _FEWEST = 300, 3
_HISTORY_HORIZONS = 2
_STAGES = 8
_TINY = 1e-30


class _Moment(NamedTuple):
    digest: str
    row: int
    """The last data row that a gate sees."""


class _Misses(NamedTuple):
    """(forecasts, ticks ahead, shared sensors), and NaN where there was no fresh reading."""

    squares: Floats
    covered: Floats


def shared_sensors(contestants: Pair[Contestant]) -> list[str]:
    return [name for name in contestants.a.bundle.sensors if name in contestants.b.bundle.sensors]


def compare_forecasts(contestants: Pair[Contestant]) -> Forecasts | None:
    """None if the gates share no sensor, or the logs are too short."""
    names, horizons = shared_sensors(contestants), contestants.map(lambda each: horizon_s(each.bundle))
    slower = min(contestants, key=lambda each: each.bundle.rate_hz)
    ahead = max(round(min(horizons) * slower.bundle.rate_hz), 1) if names else 0
    while ahead:
        moments, ahead_s = _moments(slower, ahead, max(horizons)), ahead / slower.bundle.rate_hz
        found = (_cases(each, moments, ahead_s, max(horizons)) for each in contestants)
        if len(cases := [Pair(a, b) for a, b in zip(*found, strict=True) if a and b]) >= _FEWEST:
            return _score(contestants, cases, names, ahead_s)
        ahead //= 2
    return None


def _moments(contestant: Contestant, ahead: int, longest_s: float) -> list[_Moment]:
    """Evenly spaced, and each with some history before it."""
    episodes, lead = contestant.logs.healthy.episodes, round(longest_s * contestant.bundle.rate_hz / 2)
    ticks = [range(max(min(lead, (len(each) - ahead) // 2), 1), len(each) - ahead) for each in episodes]
    firsts, moments = np.cumsum([0, *map(len, ticks)]), []
    for place in np.linspace(0, firsts[-1] - 1, min(_MOST, firsts[-1])).round().astype(int):
        index = int(np.searchsorted(firsts, place, "right")) - 1
        origin = origin_of(episodes[index])
        moments.append(_Moment(origin.digest, int(origin.rows[ticks[index][place - firsts[index]]])))
    return moments


def _cases(
    contestant: Contestant, moments: list[_Moment], ahead_s: float, longest_s: float
) -> list[Case | None]:
    """None for a moment that this gate's episodes do not hold."""
    rate_hz, by_log = contestant.bundle.rate_hz, defaultdict(list)
    for episode in contestant.logs.healthy.episodes:
        by_log[origin_of(episode).digest].append(episode)
    ahead, history = round(ahead_s * rate_hz), round(_HISTORY_HORIZONS * longest_s * rate_hz)

    def case_at(moment: _Moment) -> Case | None:
        for episode in by_log[moment.digest]:
            origin = origin_of(episode)
            seen = int(np.searchsorted(origin.rows, moment.row)) + 1
            if origin.start <= moment.row < origin.stop and seen + ahead <= len(episode):
                return _case(contestant, episode.cut(max(seen - history, 0), seen + ahead), ahead)
        return None

    return list(map(case_at, moments))


def _case(contestant: Contestant, window: Episode, ahead: int) -> Case | None:
    model, seen = contestant.bundle.model, len(window) - ahead
    linear, count = model.linear, len(model.sensors)
    readings = np.where(fresh_readings(window.sensors, sentinels_of(model)), window.sensors, np.nan)
    if np.isnan(last := latest_values(readings[:seen])).any():
        return None
    # A forecast's rotations go on from the last reading, however the log spells them.
    rows = np.c_[readings, window.commands]
    truth = continued(linear.rotations, linear.sentinels, latest_values(rows[:seen]), rows[seen:])[:, :count]
    # One gross outlier would swamp both gates' errors.
    distance = np.minimum(np.abs(truth - last), np.abs(truth - linear.centre[:count]))
    return Case(window, np.where(distance < WILD_SPREADS * linear.spread[:count], truth, np.nan))


def _misses(contestant: Contestant, cases: list[Case], names: list[str]) -> _Misses:
    errors, widths, mounting = [], [], None
    for case in cases:
        if case.window.mounting != mounting:
            contestant.meet(case.window)
            mounting = case.window.mounting
        watch(contestant.gate, case)
        mean, std = contestant.gate.forecast(case.plan)
        errors.append(mean - case.truth)
        widths.append(HALF_WIDTH_90 * std)
    columns = [contestant.bundle.sensors.index(name) for name in names]
    error, width = np.array(errors)[..., columns], np.array(widths)[..., columns]
    return _Misses(np.square(error), np.where(np.isnan(error), np.nan, np.abs(error) <= width))


def _score(
    contestants: Pair[Contestant], cases: list[Pair[Case]], names: list[str], ahead_s: float
) -> Forecasts | None:
    misses = Pair(
        _misses(contestants.a, [each.a for each in cases], names),
        _misses(contestants.b, [each.b for each in cases], names),
    )
    absent = misses.map(lambda each: np.isnan(each.squares))
    # At one rate, both are scored on the very same readings. At two, on the same sensors.
    unscored = absent.a | absent.b if absent.a.shape == absent.b.shape else np.zeros(len(names), np.bool_)
    unscored = unscored | absent.a.all(axis=(0, 1)) | absent.b.all(axis=(0, 1))
    if unscored.all():
        return None
    squares = misses.map(lambda each: np.where(unscored, np.nan, each.squares))
    covered = misses.map(lambda each: _mean(np.where(unscored, np.nan, each.covered), (0, 1)))
    spreads = contestants.map(
        lambda each: each.bundle.model.linear.spread[[each.bundle.sensors.index(name) for name in names]]
    )
    variance = spreads.a * spreads.b  # one scale for both, whichever is named first

    def by_case(own: Floats) -> Floats:
        counts = np.isfinite(own).sum(axis=(0, 1))
        return np.nansum(own / (np.maximum(counts, 1) * variance), axis=(1, 2)) / np.count_nonzero(counts)

    stages = min(_STAGES, *(each.shape[1] for each in squares))

    def by_stage(own: Floats) -> Floats:
        stage = (np.arange(1, own.shape[1] + 1) * stages - 1) // own.shape[1]
        return np.array([_mean(own[:, stage == each], (0, 1)) for each in range(stages)])

    sources = np.unique([each.a.window.source for each in cases], return_inverse=True)[1]
    sampling = Sampling(contestants.a.logs.healthy.duration_s / (2 * ahead_s), sources)
    totals, staged = squares.map(by_case), squares.map(by_stage)
    errors = squares.map(lambda each: np.sqrt(_mean(each, (0, 1))))
    gain = _log_gain(totals, sampling)
    low, high = (None if bound is None else math.exp(-bound) for bound in (gain.high, gain.low))

    def sensor(index: int) -> SensorForecasts:
        return SensorForecasts(
            names[index],
            errors.map(lambda each: _listed(each)[index]),
            covered.map(lambda each: _listed(each)[index]),
            staged.map(lambda each: _listed(np.sqrt(each[:, index]))),
        )

    return Forecasts(
        count=len(cases),
        error=totals.map(lambda each: float(np.sqrt(each.sum()))),
        ratio=Estimate(math.exp(-gain.value), low, high),
        better=better_by(gain),
        coverage=covered.map(lambda each: float(np.nanmean(each))),
        horizon_s=[ahead_s * (each + 1) / stages for each in range(stages)],
        by_horizon=staged.map(lambda each: _listed(np.sqrt(_mean(each / variance, 1)))),
        sensors=list(map(sensor, range(len(names)))),
    )


def _log_gain(squares: Pair[Floats], sampling: Sampling) -> Estimate:
    """The logarithm of A's error over B's, whose bounds do not depend on which is named first."""
    a, b = (max(float(each.sum()), _TINY) for each in squares)
    # To first order it moves by half the difference between the shares that a forecast has in each gate's total.
    swing = ratio_of_sums(
        squares.a / a - squares.b / b, np.full(len(squares.a), 2 / len(squares.a)), sampling
    )
    value = math.log(a / b) / 2
    return Estimate(value, *(None if each is None else value + each for each in (swing.low, swing.high)))


def _mean(values: Floats, axis: int | tuple[int, ...]) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.isfinite(values).sum(axis)


def _listed(values: Floats) -> list[float | None]:
    return [each if np.isfinite(each) else None for each in values.tolist()]
