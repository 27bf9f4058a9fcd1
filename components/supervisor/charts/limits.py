"""The charts' limits, from each fold's deviations on the logs that it never saw.

A test with allowance k, on unit noise, first passes the limit h after about exp(2·k·(h + 1.166)) / (2·k²) visits.
The budget is shared among all the tests. Where held-out healthy logs came near a limit even so, that chart's is raised.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.supervisor.blocks import SHORTEST_CHANGE_S
from softgate.components.supervisor.charts.frames import Floats, peak_evidence
from softgate.components.supervisor.charts.operating_points import Layout
from softgate.components.supervisor.charts.reference import LEAST_NOISE, HeldOut, Memory, Reference
from softgate.components.supervisor.charts.variation import (
    Variation,
    less_group_means,
    measure_variation,
    unmixing,
)
from softgate.components.supervisor.units import STRETCH_BLOCKS, Units, reach, units_of
from softgate.edge.jit import plain
from softgate.edge.model.student import Model
from softgate.edge.monitor.chart_limits import ChartLimits, no_patterns
from softgate.edge.monitor.control_charts import EPISODE, HEALTHY, ROWS, Charts
from softgate.edge.monitor.frames import FORECAST, INNOVATION, LEVEL, SIZE
from softgate.edge.monitor.isolation import Remounting
from softgate.edge.monitor.operating_points import EVERYWHERE

# The allowance, the most that a visit counts for, and the slacks. The last test is for a gross change, and is quicker.
_TESTS = ((0.3, 2.0, 1.0), (0.8, 3.0, 1.0), (2.0, 1e30, 1.0), (6.0, 1e30, 2.5))
_OVERSHOOT = 1.166  # Siegmund's correction, for a CUSUM that moves in steps
_SPARE_SLACK = 0.05  # standard deviations of its slack that a healthy chart leaves unused
_SHORTEST_BLOCKS, _GROSS_BLOCKS = 15, 10
_CHANCES = (2e-5, 1e-3)  # that a healthy run or day lies beyond one chart's slack, for each reference
_OWN_QUIRKS = (
    1.4  # a margin, since the shipped model and the folds' models react differently to a day's offsets
)
_RESIDUAL_ROWS = (INNOVATION, FORECAST, SIZE, SIZE + 1 + INNOVATION, SIZE + 1 + FORECAST)
_LEVEL_ROWS = (LEVEL, SIZE + 1 + LEVEL)
_FINEST_CURVE = (
    0.04  # standard deviations: the levels' network may err by this in a new task, however well it fits
)
# By row, a lasting error too large for any day to explain, unless a held-out day came near it. A level has none.
_PLAINLY_WRONG, _BEYOND_SEEN = (2.5, 6.0, np.inf, 1.5, 2.5, 6.0, np.inf), 1.5
_DISTURBANCES = 3.0  # standard deviations
_JITTERS = 5.0  # standard deviations
_MOST_JITTER = 0.15  # of a fine cell. With more timing jitter, the fine cells are not used.
# A swing may be so many times the usual and still be no change: with commands, and where the work is not logged.
_LARGER_SWINGS = (1.2, 1.6)
_NEAREST = 0.6  # of its limit, that a chart may have come on held-out healthy logs


class Disturbance(NamedTuple):
    """The variance that each chart, (cells, views, S), gains from what the logs may be too few to show."""

    day: Floats
    tare: Floats


def _with_rows(variances: Floats, matrices: Floats) -> Floats:
    """(..., views, S) of independent sensors as (..., rows, S), by one reference's unmixing."""
    return np.concatenate(
        [variances, np.einsum("vcs,...vs->...vc", np.square(matrices), variances[..., :SIZE, :])], -2
    )


def _jitter(reference: Reference, between: Floats) -> float:
    """In steps, how far runs differ in their timing. It shows where the levels change most from step to step."""
    slips, between = np.square(reference.slips[:, :, LEVEL]).max(axis=0), between[:, HEALTHY, LEVEL]
    steep = (slips >= np.quantile(slips, 0.9)) & (slips > 0) & np.isfinite(between)
    return float(np.sqrt(np.quantile(between[steep] / slips[steep], 0.25))) if steep.any() else 0.0


def _furthest_healthy(variation: Variation, apart: bool, chance: float, quirks: Floats) -> Floats:
    """(cells, rows, S): the bound that a new healthy run's or day's mean exceeds with that `chance`."""
    reaches = reach(variation.units, apart, chance) * quirks[:, None]
    # A few days that differ much would leave no miss large enough to count.
    most = np.maximum(_BEYOND_SEEN * variation.furthest, np.array(_PLAINLY_WRONG)[:, None])
    return np.minimum(reaches * np.sqrt(variation.between), most)


def _allow_for_other_runs(slack: Floats) -> None:
    """Widen (2, cells, rows, S): one run cannot show where, or in which direction, another will be offset."""
    level, left = _LEVEL_ROWS
    slack[:, :, left] = np.maximum(slack[:, :, left], slack[:, :, level])
    slack[:] = np.maximum(slack, slack[:, [EVERYWHERE]])


class ChartFitter:
    """Fits the control charts' limits for any model, from any choice of folds."""

    def __init__(
        self,
        model: Model,
        layout: Layout,
        memory: Memory,
        folds: Sequence[HeldOut],
        disturbance: Disturbance,
        blocks_between_alarms: float,
    ) -> None:
        self.layout, self.memory, self.disturbance = layout, memory, disturbance
        self.blocks_between_alarms = blocks_between_alarms
        self.kin = np.unique([re.sub(r"\d+", "", name) for name in model.sensors], return_inverse=True)[1]
        self.larger_swings = _LARGER_SWINGS[len(model.commands) == len(model.context)]
        self.steps_a_cell = int(np.bincount(layout.points.place_cells[:, 0]).max(initial=1))
        # A direction must be quiet in logs that did not choose it, so each fold is unmixed as the others would be.
        for fold in folds:
            matrices = self._unmixing([each for each in folds if each is not fold])
            deviations = fold.visits.deviations
            deviations[:, :, SIZE + 1 :] = np.einsum(
                "rvcs,nrvs->nrvc", matrices.astype(np.float32), deviations[:, :, :SIZE]
            )
            by_place = np.isin(fold.visits.cell, layout.points.place_cells)
            # The error at one place depends on where the episode began, and on when the open-loop predictor resets.
            for row in _RESIDUAL_ROWS:
                deviations[by_place, :, row] = np.nan

    def _units(self, folds: Sequence[HeldOut]) -> tuple[Units, NDArray[np.int64]]:
        """Each visit's independent unit, and its run, which is numbered apart in each fold."""
        runs, days = (np.concatenate([getattr(fold, name) for fold in folds]) for name in ("runs", "days"))
        fold_of = np.repeat(np.arange(len(folds)) << 32, [len(fold.runs) for fold in folds])
        stretches = np.concatenate([fold.visits.frame for fold in folds]) // (
            STRETCH_BLOCKS * self.layout.frames_a_block
        )
        return units_of(days, runs, fold_of + stretches), fold_of + runs

    def _unmixing(self, folds: Sequence[HeldOut]) -> Floats:
        everywhere, (units, runs) = [fold.visits.cell == EVERYWHERE for fold in folds], self._units(folds)
        deviations = np.concatenate(
            [f.visits.deviations[at] for f, at in zip(folds, everywhere, strict=True)]
        )
        rows, floor = np.concatenate(everywhere), self.disturbance.day[EVERYWHERE]
        return np.array(
            [
                [unmixing(deviations[:, at, view], runs[rows], own, least[view]) for view in range(SIZE)]
                for at, own, least in (
                    (HEALTHY, units.each[rows], floor),
                    (EPISODE, 0 * runs[rows], 0 * floor),
                )
            ]
        )

    def _variation(self, folds: Sequence[HeldOut], matrices: Floats) -> tuple[Variation, Floats, Floats]:
        """The healthy variation, and the slack and the band that it requires.

        Whatever sets two runs of a day apart may also change within one episode, so the band is what they differ by.
        """
        (units, runs), partition = self._units(folds), self.layout.partition
        deviations = np.concatenate([fold.visits.deviations for fold in folds])
        cells, days = np.concatenate([f.visits.cell for f in folds]), np.concatenate([f.days for f in folds])
        own, by_run = deviations[:, HEALTHY, : SIZE + 1], runs if units.apart else units.each
        left = np.einsum("vcs,nvs->nvc", matrices[EPISODE].astype(np.float32), own[:, :SIZE])
        in_the_day = less_group_means(np.hstack([own, left]), days * len(partition) + cells)
        healthy, episode, between_runs = (
            measure_variation(values, cells, runs, each, partition, self.kin)
            for values, each in (
                (deviations[:, HEALTHY], units.each),
                (deviations[:, EPISODE], by_run),
                (in_the_day, by_run),
            )
        )
        residual, curved = np.isin(range(ROWS), _RESIDUAL_ROWS), len(self.layout.points.level_bias) > 0
        quirks = np.where(residual, _OWN_QUIRKS if units.apart else 1.0, 1.0)
        curves = np.where(residual, 1.0, _OWN_QUIRKS if curved else 1.0)
        slacks = (
            _furthest_healthy(healthy, units.apart, _CHANCES[HEALTHY], quirks * curves),
            _furthest_healthy(episode, units.apart, _CHANCES[EPISODE], curves),
        )
        return (
            Variation(*(np.stack(each, axis=1) for each in zip(healthy, episode, strict=True))),
            np.stack(slacks, axis=1),
            np.nan_to_num(_furthest_healthy(between_runs, units.apart, _CHANCES[EPISODE], quirks)),
        )

    def _slack(self, reference: Reference, matrices: Floats, measured: Floats, jitter: float) -> Floats:
        """The slack without a tare and with one, in the views' own units."""
        slack = np.square([measured, measured])
        day, tare = (_with_rows(each, matrices[HEALTHY]) for each in self.disturbance)
        slack[:, :, HEALTHY] += _DISTURBANCES**2 * np.array([day, day + tare])
        slips = reference.slips[:, :, None].repeat(2, axis=2)
        slips = np.concatenate([slips, np.einsum("rvcs,knrvs->knrvc", matrices, slips[:, :, :, :SIZE])], 3)
        slack = np.maximum(
            np.sqrt(slack), min(_JITTERS * jitter, self.steps_a_cell) * np.abs(slips).max(axis=0)
        )
        swings = (self.larger_swings**0.5 - 1) * reference.centre[:, None, SIZE]
        slack[:, :, :, SIZE] = np.maximum(slack[:, :, :, SIZE], swings)
        if len(reference.points.level_bias):
            slack[:, :, :, _LEVEL_ROWS] = np.fmax(slack[:, :, :, _LEVEL_ROWS], _FINEST_CURVE)
        return np.nan_to_num(slack)

    def charts(self, reference: Reference, folds: Sequence[HeldOut]) -> Charts:
        matrices = self._unmixing(folds)
        (noise, between, *_), slack, band = self._variation(folds, matrices)
        least = np.square(np.broadcast_to(LEAST_NOISE, reference.centre.shape[1:]))
        noise = np.maximum(noise, [_with_rows(least, each) for each in matrices])
        whole = np.broadcast_to(reference.known.all(2, keepdims=True), reference.known.shape)
        gain = np.nan_to_num(np.concatenate([reference.known, whole[:, :SIZE]], 1)[:, None] / np.sqrt(noise))
        if (jitter := _jitter(reference, between)) > _MOST_JITTER * self.steps_a_cell:
            gain[reference.points.place_cells[:, 0]] = 0.0
        slack = self._slack(reference, matrices, slack, jitter)
        charts = Charts(
            self.layout.visit,
            *self.memory,
            self.layout.fewest,
            reference.centre,
            reference.stride,
            plain(matrices),
            gain,
            gain * slack,
            gain[:, EPISODE] * band,
            np.ones(gain.shape),
            self._tests(gain),
        )
        peaks = [peak_evidence(charts, fold.visits, self.layout.frames_a_block) for fold in folds]
        if not self._units(folds)[0].apart:
            _allow_for_other_runs(slack[:, :, HEALTHY])
        return charts._replace(slack=gain * slack, caution=np.maximum(np.max(peaks, axis=0) / _NEAREST, 1.0))

    def _tests(self, gain: Floats) -> Floats:
        layout, (allowance, most, slacks) = self.layout, np.array(_TESTS).T
        visits = layout.frames_a_block * layout.share / layout.visit @ (gain > 0).sum(axis=(1, 2, 3))
        chances = 2 * len(_TESTS) * visits * self.blocks_between_alarms * 2 * allowance**2
        shortest = np.where(
            slacks > 1, _GROSS_BLOCKS, max(SHORTEST_CHANGE_S / layout.block_s, _SHORTEST_BLOCKS)
        )
        limits = np.log(np.e + chances) / (2 * (allowance + _SPARE_SLACK)) - _OVERSHOOT
        return plain(np.c_[allowance, limits.clip(min=1.0), most, slacks, shortest])

    def limits(self, reference: Reference, folds: Sequence[HeldOut], shifts: Floats) -> ChartLimits:
        """`shifts` (directions, S) are the ways in which a re-mounting moves the levels."""
        charts, sensors = self.charts(reference, folds), reference.centre.shape[2]
        levels = np.concatenate(
            [fold.visits.deviations[fold.visits.cell == EVERYWHERE, HEALTHY, LEVEL] for fold in folds]
        )
        seen = np.maximum(np.isfinite(levels).sum(axis=0), 1)
        precision = 1 / (2 * np.nansum(np.square(levels, dtype=np.float64), axis=0) / seen + 1e-4)
        basis = np.linalg.qr((shifts * np.sqrt(precision)).T)[0].T / np.sqrt(precision)
        patterns = no_patterns(len(charts.visit), sensors)
        return ChartLimits(
            reference.points, self.layout.cycle, charts, patterns, Remounting(precision, plain(basis))
        )
