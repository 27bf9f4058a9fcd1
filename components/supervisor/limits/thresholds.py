"""Fitting a gate's thresholds by replaying each fold's held-out logs through the runtime's own cycle.

Each model learns what is healthy from its own training logs. How far a healthy robot strays from that is measured on
the folds' held-out logs. The shipped gate uses all the folds' measurements, and each fold's gate those of the others.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from softgate.components.benchmark.tares import tare_for, tared
from softgate.components.dynamics.folds import make_folds
from softgate.components.logs.episodes import Corpus, Episode, held_values, thinned
from softgate.components.supervisor.blocks import choose_block
from softgate.components.supervisor.charts.limits import ChartFitter
from softgate.components.supervisor.charts.operating_points import lay_out
from softgate.components.supervisor.charts.reference import episode_memory, fit_reference, held_out_visits
from softgate.components.supervisor.limits.disturbance import measure_allowance
from softgate.components.supervisor.limits.faults import (
    Floats,
    Matches,
    fit_centre,
    fit_fault_tests,
    fit_precision,
    no_fault_tests,
)
from softgate.components.supervisor.limits.forecast import fit_forecast_limits, measure_horizons
from softgate.components.supervisor.limits.replays import (
    CHART_BLOCKS,
    PIECE_BLOCKS,
    Seen,
    replay_healthy,
    staggered,
)
from softgate.components.supervisor.limits.surprise import choose_pace, fit_trust
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.components.supervisor.units import STRETCH_BLOCKS, units_of
from softgate.edge.model.student import Model
from softgate.edge.model.tare import markers_of
from softgate.edge.model.wear_heads import frame_ticks
from softgate.edge.monitor.change_cusum import no_wear_tests
from softgate.edge.monitor.chart_limits import no_charts
from softgate.edge.monitor.sensor_faults import JUMP_MEMORY, SensorLimits
from softgate.edge.runtime.bundle import Bundle, Thresholds
from softgate.edge.runtime.tare_fit import TareRows, open_loop_forecasts
from softgate.edge.trust.residuals import TrustLimits

_SAMPLE_TICKS, _PIECE_HORIZONS = 30_000, 20
_USUAL_SCALES = 10.0
_FAULT_SHARE = 0.5  # of the false-alarm budget goes to the fault CUSUMs
_SILENT_BLOCKS = 20
_SMALLEST_JUMP = 10.0  # scales
_USUAL_SHARE = 0.99
_JUMPS = 40.0  # of the 60 that a jump in every block comes to. Fewer are glitches, and pass.
_NOISY, _NOISY_SHARE = 4.0, 0.99  # twice the usual noise, and the share of healthy blocks that is not noisy
_MARGIN_OVER_SEEN = 2.0


class FoldLogs(NamedTuple):
    learned: Corpus
    held_out: Corpus
    """Each mounting that the fold's model has not seen is tared, as it would be on the robot."""
    unit: str
    """What is held out whole: "day", "run" or "block"."""


class CrossFit(NamedTuple):
    shipped: Bundle
    folds: list[Bundle]


def fold_logs(corpus: Corpus, models: Sequence[Model], scratch: Path | None = None) -> list[FoldLogs]:
    """`corpus` is the one that the folds' `models` were trained from."""
    logs = []
    for model, fold in zip(models, make_folds(corpus, len(models[0].linear.error) - 1), strict=True):
        learned, held_out = (replace(corpus, episodes=each) for each in (fold.fitting, fold.held_out))
        logs.append(FoldLogs(learned, tared(model, held_out, learned.mountings, scratch), fold.unit))
    return logs


def _sample(model: Model, episodes: Sequence[Episode]) -> list[Episode]:
    return thinned(episodes, _SAMPLE_TICKS, _PIECE_HORIZONS * len(model.linear.error))


def _frames(model: Model, episodes: Sequence[Episode], ticks: int) -> Floats:
    """The residuals of open-loop forecasts, averaged over frames of `ticks`."""
    forecasts = (
        open_loop_forecasts(model, TareRows(each.sensors, each.last_commands))
        for each in _sample(model, episodes)
    )
    parts = [(forecast.miss / forecast.scale).clip(-_USUAL_SCALES, _USUAL_SCALES) for forecast in forecasts]
    misses, firsts = np.concatenate(parts), np.arange(0, sum(map(len, parts)), ticks)
    totals, counts = (
        np.add.reduceat(each, firsts) for each in (np.nan_to_num(misses), 1.0 * np.isfinite(misses))
    )
    return held_values(totals / np.where(counts > 0, counts, np.nan))


def _unfitted(model: Model, block: int, precision: Floats) -> Bundle:
    """What a replay records depends on none of the limits, so these never raise the alarm."""
    sensors = len(model.sensors)
    thresholds = Thresholds(
        TrustLimits(choose_pace(model.linear.interval, model.rate_hz), 1.0, 2.0),
        no_wear_tests(block, sensors),
        no_fault_tests(precision, len(model.faults)),
        no_sensor_limits(sensors),
        no_charts(sensors, len(model.commands), cells=1),
        ("everywhere",),
        {},
        0.0,
    )
    return Bundle(model, thresholds)


def _tare_error(models: Sequence[Model], logs: Sequence[FoldLogs]) -> Floats:
    """(S,) in standard deviations: the offsets that a tare finds on held-out logs that need none."""
    sensors = len(models[0].sensors)
    tares = [
        tare_for(model, own.held_out.episodes) for model, own in zip(models, logs, strict=True) if model.poses
    ]
    offsets = [tare.offsets / models[0].linear.spread[:sensors] for tare in tares if tare]
    return np.sqrt(np.mean(np.square(offsets), axis=0)) if offsets else np.zeros(sensors)


def _shifts(model: Model) -> Floats:
    """(directions, S) in standard deviations: all markers along each axis together, and each other pose by itself."""
    markers, spread = markers_of(model.poses), model.linear.spread[: len(model.sensors)]
    groups = [[axes[axis] for axes in markers if axis in axes] for axis in "xyz"]
    groups += [[name] for name in model.poses if not any(name in group for group in groups)]
    return np.reshape(
        [np.isin(model.sensors, group) / spread for group in groups if group], (-1, len(spread))
    )


def _matches(seen: Sequence[Seen], centres: Sequence[Floats]) -> Matches:
    sums = np.concatenate([each.matches for each in seen])
    sums[:, 0] -= sums[:, 1] * np.repeat(centres, [len(each.matches) for each in seen], axis=0)
    runs, days = (np.concatenate([getattr(each, name) for each in seen]) for name in ("runs", "days"))
    stretches, days = np.arange(len(sums)) // STRETCH_BLOCKS, np.unique(days, return_inverse=True)[1]
    return Matches(sums, units_of(days, runs, stretches), units_of(0 * days, runs, stretches), days)


def cross_fit(
    model: Model,
    corpus: Corpus,
    fold_models: Sequence[Model],
    logs: Sequence[FoldLogs],
    settings: ThresholdSettings,
) -> CrossFit:
    """The shipped gate and the folds'. `model` was trained on `corpus`, and each of `fold_models` on its `logs`."""
    interval, rate_hz = model.linear.interval, model.rate_hz
    block = choose_block(interval, rate_hz)
    frame, folds = frame_ticks(block), range(len(logs))
    frames = [_frames(fold_models[k], logs[k].held_out.episodes, 2 * frame) for k in folds]
    horizons = [measure_horizons(fold_models[k], _sample(model, logs[k].held_out.episodes)) for k in folds]
    precision = fit_precision(np.concatenate(frames))
    gates = [_unfitted(each, block, precision) for each in (*fold_models, model)]
    learned = [
        thinned(each.episodes, CHART_BLOCKS * block, PIECE_BLOCKS * block)
        for each in (*(own.learned for own in logs), corpus)
    ]
    whole = replay_healthy(gates[-1], learned[-1])
    layout = lay_out(model, whole.frames, block // frame, frame / rate_hz)
    cyclic = len(layout.cycle.usual) > 0
    replay = partial(replay_healthy, lateness=staggered(corpus.episodes) if cyclic else None)
    with ThreadPoolExecutor(2) as pool:
        held_out = pool.map(
            lambda k: replay(gates[k], logs[k].held_out.episodes, CHART_BLOCKS // len(logs)), folds
        )
        own, seen = list(pool.map(replay, gates if cyclic else gates[:-1], learned)), list(held_out)
    own += [] if cyclic else [whole]
    references = [fit_reference(layout, each.frames) for each in own]
    centres = [fit_centre(each.matches) for each in own]
    scored = [each for fold in seen for each in fold.frames]
    labels = list(dict.fromkeys(label for each in scored for label in (each.run, each.day)))
    memory, days = episode_memory(layout, scored), len({each.day for each in scored})
    # Where folds were tared on other days, a tare's error is among their deviations already.
    tare_error = _tare_error(fold_models, logs) * (logs[0].unit != "day")
    allowance = measure_allowance(
        gates[-1], layout, references[-1], _sample(model, corpus.episodes), days, tare_error
    )
    between_alarms = 3600 * rate_hz / block / settings.false_alarms_per_hour
    visits = [held_out_visits(layout, memory, references[k], seen[k].frames, labels) for k in folds]
    chart_share = 1 - _FAULT_SHARE * bool(model.faults)
    fitter = ChartFitter(model, layout, memory, visits, allowance.charts, between_alarms / chart_share)

    def fitted(index: int) -> Bundle:
        gate, others = gates[index], [k for k in folds if k != index]
        surprise, silent, abrupt, roughness = (
            np.concatenate([getattr(seen[k], name) for k in others])
            for name in ("surprise", "silent", "abrupt", "roughness")
        )
        matches = _matches([seen[k] for k in others], [centres[k] for k in others])
        thresholds = replace(
            gate.thresholds,
            trust=fit_trust(surprise, gate.thresholds.trust.pace, interval, rate_hz, settings),
            faults=fit_fault_tests(
                matches,
                centres[index],
                precision,
                model.faults,
                allowance.severity,
                between_alarms / _FAULT_SHARE,
            ),
            sensors=fit_sensor_limits(silent, abrupt, roughness, block),
            charts=fitter.limits(references[index], [visits[k] for k in others], _shifts(model)),
            # A fold may lack the only day with some motion. Its poor forecasts of that say nothing of the shipped gate.
            skill=None if index in folds else fit_forecast_limits(horizons),
            cells=tuple(layout.names),
            false_alarms_per_hour=settings.false_alarms_per_hour,
        )
        return Bundle(gate.model, thresholds)

    with ThreadPoolExecutor(2) as pool:
        *fold_gates, shipped = pool.map(fitted, range(len(gates)))
    return CrossFit(shipped, fold_gates)


def fit_thresholds(model: Model, healthy: Corpus, settings: ThresholdSettings) -> Thresholds:
    """For a model that has never trained on `healthy`, and so can stand in for each fold's."""
    models = [model] * len(make_folds(healthy, len(model.linear.error) - 1))
    return cross_fit(model, healthy, models, fold_logs(healthy, models), settings).shipped.thresholds


def fit_sensor_limits(
    silent: NDArray[np.int64], abrupt: NDArray[np.float64], roughness: NDArray[np.float64], block: int
) -> SensorLimits:
    """All three are (blocks, S), as a replay of healthy logs records them.

    Motion capture jumps as a matter of course, so each sensor is held to its own record.
    """
    size = np.maximum(_MARGIN_OVER_SEEN * np.quantile(abrupt, _USUAL_SHARE, axis=0), _SMALLEST_JUMP)
    usual = scipy.signal.lfilter([1.0], [1.0, -JUMP_MEMORY], 1.0 * (abrupt > size), axis=0).max(axis=0)
    unseen = 1 / (1 - JUMP_MEMORY) / len(abrupt)  # the count at a rate that logs this short could hide
    silence = np.maximum(_MARGIN_OVER_SEEN * silent.max(axis=0), float(_SILENT_BLOCKS * block))
    return SensorLimits(
        silence=silence,
        jump_size=size,
        usual_jumps=np.full(len(size), min(unseen, 0.5)),
        jumps=np.maximum(_JUMPS, _MARGIN_OVER_SEEN * usual),
        glitch=np.full(len(size), _SMALLEST_JUMP),
        roughness=np.maximum(_NOISY, 1.25 * np.quantile(roughness, _NOISY_SHARE, axis=0)),
    )


def no_sensor_limits(sensors: int) -> SensorLimits:
    """Glitches are withheld as they will be, and nothing is a fault."""
    never = np.full(sensors, 1e30)
    return SensorLimits(never, never, never, never, np.full(sensors, _SMALLEST_JUMP), never)
