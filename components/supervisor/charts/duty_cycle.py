"""Finding a cycle that the robot repeats: in its commands, or else in its readings.

The autocorrelation gives a period, and one cycle of that length a first template. The runtime's own tracker then
places every step, and the template, its variance and the pace are fitted to those places, a few times over.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy import fft

from softgate.components.logs.episodes import filled
from softgate.components.supervisor.charts.frames import Floats, Frames, located
from softgate.edge.monitor.chart_limits import no_cycle, no_points
from softgate.edge.monitor.duty_cycle import MOVES, NO_PLACE, WORST_MISFIT, DutyCycle
from softgate.edge.monitor.frames import VIEWS

Flags = NDArray[np.bool_]
Finest = tuple[float, float]

_SHORTEST = 8  # frames
_FEWEST_CYCLES = 12
_LIKE, _NEARLY_AS_LIKE = 0.6, 0.85  # the autocorrelation of a period, and of a shorter one that is preferred
_PERIOD_DOUBT = 0.03
_REPEATED = 0.3  # of the variance of a channel that is followed
_STARTS, _JOINED = 3, 8
# For a cycle with a pace of its own, and for one that keeps to the clock.
_MOST_PLACES, _ROUNDS, _FIRST_MOVES = (128, 512), (5, 3), ((0.15, 0.7, 0.15), (0.003, 0.994, 0.003))
_NEARLY_AS_GOOD = 0.99
# For commands and for sensors: the finest difference that counts, in standard deviations and as a share of the way to
# the next place. Sensors are followed by their gross shape, which a fault or a warm day does not change.
_FINEST = ((0.01, 0.3), (0.15, 0.0))
_FIRST_STD = 0.4
_RAREST_MOVE, _MOVES_BORROWED = 1e-3, 10.0
_FOLLOWED, _EXPLAINED = 0.8, 0.85  # of the frames, and of the best-explained half of the channels' variance
_SUREST_BEGINNING = 0.9
_MOST_FRAMES = 60_000


def _exact(values: Floats, period: int) -> int:
    """The lag nearby at which the channels repeat best. Over a few cycles, the autocorrelation peaks a little off."""
    lags = range(max(period - (reach := math.ceil(_PERIOD_DOUBT * period)), _SHORTEST), period + reach + 1)
    misses = [np.mean((values[lag:] - values[:-lag]).var(axis=0) / values.var(axis=0)) for lag in lags]
    return lags[int(np.argmin(misses))]


def _period(values: Floats) -> tuple[int, float] | None:
    """In frames, and its autocorrelation, over the channels that repeat best. A slow drift is no cycle."""
    if len(values) < 2 * _SHORTEST + 2 or not values.size:
        return None
    level = scipy.signal.detrend(values, axis=0)
    moving, length = level.std(axis=0) > 1e-6, len(values)
    if not moving.any():
        return None
    whole, values = values[:, moving], level[:, moving]
    products = fft.irfft(np.abs(fft.rfft(values / values.std(axis=0), 2 * length, axis=0)) ** 2, axis=0)
    correlation = products[: length // 2] / (length - np.arange(length // 2))[:, None]
    # Only a rise of the autocorrelation after a dip counts.
    rise = np.sort(np.minimum(correlation, 1.0) - np.minimum.accumulate(correlation).clip(min=0), axis=1)
    correlation = rise[:, rise.shape[1] // 2 :].mean(axis=1)
    peaks = scipy.signal.find_peaks(correlation, _LIKE)[0]
    if not len(peaks := peaks[peaks >= _SHORTEST]):
        return None
    period = peaks[np.argmax(correlation[peaks] >= _NEARLY_AS_LIKE * correlation[peaks].max())]
    near = peaks[(peaks >= period) & (peaks < 1.25 * period)]
    return _exact(whole, int(near[correlation[near].argmax()])), float(correlation[near].max())


def places_in(cycle: DutyCycle, channels: NDArray[np.floating], sensors: int) -> NDArray[np.int64]:
    """Each frame's place as the gate would follow it, or `NO_PLACE`."""
    count, views = len(cycle.usual), np.zeros((len(channels), len(VIEWS), sensors), np.float32)
    points = no_points(sensors, channels.shape[1] - sensors)._replace(
        place_cells=np.zeros((count, 2), np.int64), level_by_place=np.zeros((count, sensors))
    )
    return located(points, cycle, Frames(views, channels.astype(np.float32), "", "")).places


def _steps(channels: Floats, step: int) -> Floats:
    return channels[: len(channels) // step * step].reshape(-1, step, channels.shape[1]).mean(axis=1)


def _refitted(
    cycle: DutyCycle, stretches: Sequence[Floats], followed: Flags, finest: Finest
) -> tuple[DutyCycle, float, float]:
    """The refitted cycle, the share of steps that were placed, and the share of variance that their places explain."""
    step, count = int(cycle.step[0]), len(cycle.usual)
    steps = [_steps(each, step) for each in stretches]
    tracks = [places_in(cycle, each, each.shape[1])[::step][: len(each) // step] for each in stretches]
    values, places = np.concatenate(steps), np.concatenate(tracks)
    placed = places != NO_PLACE
    values, places, share = values[placed], places[placed], np.mean(placed)
    if len(places) < count:
        return cycle, 0.0, 0.0
    # The template as it stands counts as one more step at each place.
    visits = np.bincount(places, minlength=count)[:, None] + 1
    totals, squares = cycle.usual.copy(), 0 * cycle.usual
    np.add.at(totals, places, values)
    np.add.at(squares, places, np.square(values - (totals / visits)[places]))
    moves = np.zeros((count, MOVES))
    for history in tracks:
        advance = np.diff(history) % count
        known = (history[:-1] != NO_PLACE) & (history[1:] != NO_PLACE)
        # A prediction that is corrected by a jump ahead or back stands for a skip or a stay.
        np.add.at(
            moves, (history[:-1][known], np.where(advance > count // 2, 0, advance.clip(max=2))[known]), 1.0
        )
    moves += _MOVES_BORROWED * (moves.sum(axis=0) + 1) / (moves.sum() + MOVES)
    moves = np.maximum(moves / moves.sum(axis=1, keepdims=True), _RAREST_MOVE)
    explained = np.sort(
        1 - squares.sum(axis=0)[followed] / len(places) / np.maximum(values.var(axis=0)[followed], 1e-9)
    )
    usual = totals / visits
    way = np.maximum(*(np.abs(np.roll(usual, side, axis=0) - usual) for side in (-1, 1)))
    variance = squares / visits + finest[0] ** 2 + (finest[1] * way) ** 2
    precision = followed / variance / max(followed.sum() / 4, 1)
    moves /= moves.sum(axis=1, keepdims=True)
    fitted = cycle._replace(usual=usual, precision=precision, moves=moves)
    return fitted, float(share), float(explained[len(explained) // 2 :].mean())


def _repeating(values: Floats, period: int, std: Floats) -> Flags:
    """Which channels repeat. A temperature does not: its ripple is small beside the difference between two days."""
    values = scipy.signal.detrend(values, axis=0)
    return (values[period:] * values[:-period]).mean(axis=0) > _REPEATED * std**2


def _with_beginnings(cycle: DutyCycle, episodes: Sequence[Floats]) -> DutyCycle:
    """The cycle with the probability that an episode begins at each place. A single beginning there does not count."""
    count, began = len(cycle.usual), np.zeros(len(cycle.usual))
    for steps in (_steps(each, int(cycle.step[0]))[: count // 2] for each in episodes):
        places = (np.arange(count)[:, None] + np.arange(len(steps))) % count
        costs = 0.5 * (np.square(steps - cycle.usual[places]) * cycle.precision[places]).sum(axis=2)
        began[costs.clip(max=WORST_MISFIT).sum(axis=1).argmin()] += 1
    habit = _SUREST_BEGINNING * (began - 1).clip(min=0) / len(episodes)
    return cycle._replace(first=habit + (1 - habit.sum()) / count)


class _Fit(NamedTuple):
    cycle: DutyCycle | None = None
    merit: float = 0.0
    """The share of the steps that are placed, times that of the variance which their places explain."""


def _grown(
    channels: Floats, period: int, stretches: Sequence[Floats], followed: Flags, finest: Finest, clocked: bool
) -> Iterator[_Fit]:
    """Start from one cycle of `channels` and refit. Yields each round's fit, if it is good enough."""
    step = math.ceil(period / _MOST_PLACES[clocked])
    count, start = round(period / step), min(period, len(channels) - period - step)
    usual = _steps(channels[start : start + count * step], step)
    precision = np.tile(followed / _FIRST_STD**2 / max(followed.sum() / 4, 1), (count, 1))
    moves, anywhere = np.tile(_FIRST_MOVES[clocked], (count, 1)), np.full(count, 1 / count)
    cycle = DutyCycle(np.array([step]), usual, precision, moves, anywhere)
    for done in range(_ROUNDS[clocked]):
        cycle, share, explained = _refitted(cycle, stretches, followed, finest)
        cycle = cycle._replace(moves=moves) if clocked else cycle
        if done and share >= _FOLLOWED and explained >= _EXPLAINED:
            yield _Fit(cycle, share * explained)


def _cycle_in(stretches: Sequence[Floats], followed: Flags, finest: Finest) -> DutyCycle | None:
    """A cycle of fixed period is preferred, since one with a free pace can seem to fit by losing its place."""
    found, frames = [_period(each[:, followed]) for each in stretches], sum(map(len, stretches))
    cyclic = sorted((own[0], -own[1], index) for index, own in enumerate(found) if own)
    if 2 * sum(len(stretches[index]) for *_, index in cyclic) < frames:
        return None
    std = np.concatenate(stretches).std(axis=0)
    starts = [
        (stretches[index], period, stretches, own, finest)
        for period, _, index in cyclic[max(len(cyclic) // 2 - 1, 0) :][:_STARTS]
        if frames >= _FEWEST_CYCLES * period
        and (own := followed & _repeating(stretches[index], period, std)).any()
    ]
    free, clocked = (
        max((fit for each in starts for fit in _grown(*each, kind)), key=lambda f: f.merit, default=_Fit())
        for kind in (False, True)
    )
    return clocked.cycle if clocked.merit >= _NEARLY_AS_GOOD * free.merit else free.cycle


def find_cycle(episodes: Sequence[Frames], steered: int) -> DutyCycle:
    """The duty cycle, or `no_cycle`. The commands are followed if they repeat, since no fault changes them."""
    sensors, channels = episodes[0].views.shape[2], episodes[0].channels.shape[1]
    every = math.ceil(sum(len(each.views) for each in episodes) / _MOST_FRAMES)
    episodes = [each for each in episodes[::every] if len(each.views) > 1]
    apart = [filled(each.channels.astype(np.float64)) for each in episodes]
    # Where each episode is one cycle, the period shows only when they are put end to end.
    joined = [np.concatenate(apart[at : at + _JOINED]) for at in range(0, len(apart), _JOINED)]
    moving = np.concatenate(apart).std(axis=0) > 1e-6
    choices = zip((range(sensors, sensors + steered), range(sensors)), _FINEST, strict=True)
    for (own, finest), stretches in product(choices, (apart, joined)):
        followed = moving & np.isin(np.arange(channels), own)
        if followed.any() and (cycle := _cycle_in(stretches, followed, finest)):
            return _with_beginnings(cycle, apart)
    return no_cycle(channels)
