"""Finds stretches of one log that another holds again, rounded, resampled, smoothed, tared or with rows cut out.

A repeated task gives the same motion with other noise, and a copy gives the same noise too. So landmarks of the motion
propose an alignment, and it is a copy if the other log then explains what a reading's own neighbours cannot.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from softgate.components.logs.episodes import Episode, Overlap, filled, release, thinned, walk
from softgate.components.logs.split import similarity
from softgate.components.logs.split.rows import origin_of
from softgate.components.logs.split.similarity import (
    FEWEST_READINGS,
    HALF,
    SLIP,
    Floats,
    Run,
    follow,
    rounding_step,
)

_SMOOTHING, _REACH = 15, 32  # ticks: of the motion, and within which a landmark is its highest
_SHAPE = np.array([-48, -32, -16, 16, 32, 48])  # the ticks around a landmark that describe it
_UNLIKE = 0.25  # of a landmark's own size
_SEEDS, _TICKS_A_SEED, _NEIGHBOURS = 16, 2000, 4
_WINDOW, _FEWEST_VALUES, _MOST_UNEXPLAINED = 256, 16, 0.5
_MOST_DROPPED = 0.15  # of a copy's rows


def stamps_before_ticks(episode: Episode, seconds: Floats, rate_hz: float) -> NDArray[np.float32]:
    """For `Run.early`, from the time of each of the log's data rows."""
    stamps = seconds[origin_of(episode).rows] * rate_hz
    return (np.arange(len(episode)) - (stamps - stamps[0])).clip(-1, 1).astype(np.float32)


class _Place(NamedTuple):
    run: int
    tick: int


class _Finder:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        sample = np.concatenate(
            [filled(each.sensors) for each in thinned([run.episode for run in runs], 100_000, 2000)]
        )
        self.scale = (
            np.maximum(np.subtract(*np.quantile(sample, (0.9, 0.1), axis=0)), 1e-3 * sample.std(axis=0))
            + 1e-30
        )
        self.mix = np.random.default_rng(0).normal(size=(len(self.scale), 2)) / self.scale[:, None]
        fresh = max(float((np.diff(sample, axis=0) != 0).mean(axis=0).max()), 1 / 16)
        self.window = max(_WINDOW, round(3 * FEWEST_READINGS / fresh))

    def landmarks(self) -> tuple[list[_Place], Floats]:
        places, shapes = [], [np.zeros((0, 2 * len(_SHAPE)))]
        for index, episode in enumerate(walk(run.episode for run in self.runs)):
            motion = np.zeros((len(episode), 2))
            for column, weights in zip(episode.sensors.T, self.mix, strict=True):  # one at a time, for memory
                motion += filled(np.where(np.isinf(column), np.nan, column)[:, None]) * weights
            motion = ndimage.uniform_filter1d(motion, _SMOOTHING, axis=0)
            # With the trend taken out, since a slow motion has few peaks of its own.
            height = motion[:, 0] - ndimage.uniform_filter1d(motion[:, 0], 4 * _REACH + 1)
            peaks = (height == ndimage.maximum_filter1d(height, 2 * _REACH + 1)) & (height > 1e-9)
            ticks = np.flatnonzero(peaks[: max(len(episode) - _SHAPE[-1], 0)])
            ticks = ticks[ticks >= -_SHAPE[0]]
            places += [_Place(index, tick) for tick in ticks.tolist()]
            shapes.append(
                (motion[ticks[:, None] + _SHAPE] - motion[ticks, None]).reshape(-1, 2 * len(_SHAPE))
            )
        return places, np.concatenate(shapes)

    def _span(self, one: int, other: int, lag: int) -> tuple[int, int]:
        """The ticks of one run that have a counterpart."""
        return max(-lag, 0), min(len(self.runs[one].episode), len(self.runs[other].episode) - lag)

    def _around(self, here: _Place, other: int, lag: int) -> tuple[int, int]:
        first, last = self._span(here.run, other, lag)
        start = max(min(here.tick - self.window // 2, last - self.window), first)
        return start, min(start + self.window, last)

    def lag(self, here: _Place, there: _Place) -> int:
        reach = -_SHAPE[0] - SLIP
        own = filled(self.runs[here.run].episode.sensors[here.tick - reach : here.tick + reach])
        theirs = filled(self.runs[there.run].episode.sensors[there.tick + _SHAPE[0] : there.tick - _SHAPE[0]])
        gaps = sliding_window_view(theirs, len(own), axis=0) - own.T
        misfit = np.nan_to_num(gaps.var(axis=2) / self.scale**2).sum(axis=1)
        return there.tick - here.tick + int(misfit.argmin()) - SLIP

    def _windows(self, here: _Place, other: int, lag: int) -> tuple[Floats, Floats]:
        start, stop = self._around(here, other, lag)
        return (
            self.runs[here.run].episode.sensors[start:stop],
            self.runs[other].episode.sensors[start + lag : stop + lag],
        )

    def is_smoothed(self, here: _Place, other: int, lag: int) -> bool:
        own, theirs = self._windows(here, other, lag)
        return similarity.one_is_smoother(own, theirs) and similarity.share_slow_noise(own, theirs)

    def with_rows_dropped(self, here: _Place, other: int, lag: int) -> Overlap | None:
        own, theirs = (self.runs[run].episode.sensors for run in (here.run, other))
        near = self._windows(here, other, lag)
        slack = HALF * np.array([rounding_step(*each) for each in zip(near[0].T, near[1].T, strict=True)])
        at, there = here.tick, here.tick + lag
        after, before = follow(own[at:], theirs[there:], slack), follow(own[at::-1], theirs[there::-1], slack)
        start, stop, dropped = at - max(before[0] - 1, 0), at + after[0], before[2] + after[2]
        if stop - start < self.window or not 0 < dropped <= _MOST_DROPPED * (stop - start):
            return None
        if len(np.unique(np.nan_to_num(own[start:stop]), axis=0)) < self.window // 2:
            return None  # any two rests agree
        return self._between(
            here.run, (start, stop), other, (there - max(before[1] - 1, 0), there + after[1])
        )

    def is_rounded(self, here: _Place, other: int, lag: int) -> bool | None:
        """None at rest, where any two runs agree."""
        own, theirs = self._windows(here, other, lag)
        if not all(map(similarity.differ_by_rounding, own.T, theirs.T)):
            return False
        both = np.isfinite(own) & np.isfinite(theirs)
        distinct = min(len(np.unique(np.where(both, each, 0.0), axis=0)) for each in (own, theirs))
        return True if distinct >= _FEWEST_VALUES else None

    def unexplained(self, here: _Place, other: int, lag: int, repeat: tuple[int, int] | None = None) -> float:
        """The largest unexplained share of any sensor. Either of the two logs may have been made from the other."""
        start, stop = self._around(here, other, lag)
        if repeat:
            first, last = self._span(here.run, *repeat)
            start, stop = max(start, first), min(stop, last)
        own, theirs, most = self.runs[here.run], self.runs[other], math.nan
        forth = [(theirs, lag), *([(self.runs[repeat[0]], repeat[1])] if repeat else [])]
        back = [(own, -lag), *((run, own_lag - lag) for run, own_lag in forth[1:])]
        for sensor in range(len(self.scale)):
            share = similarity.unexplained_noise(own, sensor, start, stop, forth)
            if share > _MOST_UNEXPLAINED:
                share = np.fmin(
                    share, similarity.unexplained_noise(theirs, sensor, start + lag, stop + lag, back)
                )
            if (most := float(np.fmax(most, share))) > _MOST_UNEXPLAINED:
                break
        return 1.0 if math.isnan(most) else most

    def copies_at(
        self, here: _Place, alike: Sequence[_Place], known: Collection[str | None]
    ) -> Iterator[Overlap]:
        """The copies of this place, in logs that are not among the `known`.

        Where the motion is far rougher than the noise, any repeat of it explains much. So among repeats, a copy must
        explain what they leave. The nearest are passed over, as they may be copies too.
        """
        lags = [(there.run, self.lag(here, there)) for there in alike]
        logs = [self._log(run) for run in (here.run, *(run for run, _ in lags))]
        repeated = len(alike) == _NEIGHBOURS or len(set(logs)) < len(logs)
        for each in (
            each for each, log in zip(lags, logs[1:], strict=True) if log != logs[0] and log not in known
        ):
            repeats = [other for other in lags if other != each and repeated][-2:]
            if gappy := self.with_rows_dropped(here, *each):
                yield gappy
            elif (
                self.is_rounded(here, *each)
                or all(
                    self.unexplained(here, *each, repeat) <= _MOST_UNEXPLAINED for repeat in (None, *repeats)
                )
                or (not repeated and self.is_smoothed(here, *each))
            ):
                start, stop = self.extent(here, *each, repeated)
                yield self._between(here.run, (start, stop), each[0], (start + each[1], stop + each[1]))

    def _log(self, run: int) -> str:
        return origin_of(self.runs[run].episode).digest

    def extent(self, here: _Place, other: int, lag: int, repeated: bool) -> tuple[int, int]:
        """The ticks for which the copy goes on, with half a window to spare at an end that lies within both runs."""

        def holds(tick: int) -> bool:
            at = here._replace(tick=tick)
            return (
                self.is_rounded(at, other, lag) is not False
                or self.unexplained(at, other, lag) <= _MOST_UNEXPLAINED
                or (not repeated and similarity.share_slow_noise(*self._windows(at, other, lag)))
            )

        (first, last), spare = self._span(here.run, other, lag), self.window // 2
        before = _furthest(lambda ticks: holds(here.tick - ticks), here.tick - first, self.window)
        after = _furthest(lambda ticks: holds(here.tick + ticks), last - here.tick, self.window)
        return max(here.tick - before - spare - SLIP, first), min(here.tick + after + spare + SLIP, last)

    def _between(self, one: int, ticks: tuple[int, int], other: int, others: tuple[int, int]) -> Overlap:
        own = origin_of(self.runs[one].episode.cut(*ticks))
        theirs = origin_of(self.runs[other].episode.cut(*others))
        return Overlap(
            own.digest,
            own.start,
            theirs.digest,
            theirs.start,
            own.stop - own.start,
            theirs.stop - theirs.start,
        )


def _furthest(holds: Callable[[int], bool], most: int, stride: int) -> int:
    """How far from 0 it holds. One window can fail by chance, so a failure needs the next to fail too."""
    reached = 0
    while reached < most:
        steps = (min(reached + each * max(stride, reached // 8), most) for each in (1, 2))
        if (further := next(filter(holds, steps), None)) is None:
            break
        reached = further
    gap = min(max(stride, reached // 8), most - reached)
    while (gap := gap // 2) > 0:
        reached += gap * holds(reached + gap)
    return reached


def find_near_copies(runs: Sequence[Run], exact: Sequence[Overlap]) -> Iterator[Overlap]:
    """Between different logs, where `exact` has not found the rows already."""
    runs = list({(origin_of(run.episode).digest, origin_of(run.episode).start): run for run in runs}.values())
    if len({origin_of(run.episode).digest for run in runs}) < 2:
        return
    finder = _Finder(
        runs := sorted(runs, key=lambda run: (origin_of(run.episode).digest, origin_of(run.episode).start))
    )
    places, shapes = finder.landmarks()
    if len(places) < 2:
        return
    tree, found = KDTree(shapes), list(exact)
    firsts = np.searchsorted([place.run for place in places], np.arange(len(runs) + 1))
    for run, first, last in zip(runs, firsts, firsts[1:], strict=False):
        count = min(last - first, _SEEDS + len(run.episode) // _TICKS_A_SEED)
        for number, seed in enumerate(np.linspace(first, last - 1, count).round().astype(int).tolist()):
            if number % _SEEDS == 0:  # each one reads pages from all over the logs
                release(run.episode)
            here, origin = places[seed], origin_of(run.episode)
            near = tree.query(
                shapes[seed], _NEIGHBOURS + 1, distance_upper_bound=_UNLIKE * np.linalg.norm(shapes[seed])
            )[1]
            alike = [places[at] for at in near.tolist() if at not in (seed, len(places))][:_NEIGHBOURS]
            known = {each.across(origin.digest, int(origin.rows[here.tick])) for each in found}
            if {origin_of(runs[there.run].episode).digest for there in alike} <= known | {origin.digest}:
                continue
            for overlap in finder.copies_at(here, alike, known):
                found.append(overlap)
                yield overlap
