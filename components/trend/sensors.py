"""Each sensor's drift through the periods, and its departure on the control charts, which shows any kind of change."""

from dataclasses import replace

import numpy as np

from softgate.components.trend.course import Floats, Mask, Series, fit_course
from softgate.components.trend.periods import FEWEST_BLOCKS, Timeline
from softgate.components.trend.records import SensorTrend
from softgate.components.trend.tracks import NOISE_ERRORS, spreads_of, track_of
from softgate.edge.monitor.control_charts import HEALTHY
from softgate.edge.monitor.frames import LEVEL
from softgate.edge.monitor.operating_points import EVERYWHERE
from softgate.edge.runtime.bundle import Bundle

_NOTABLE = 0.5  # of the healthy margin: a drift that is smaller is not worth a flag
_WITH_ALARMS = 0.6  # the departure that stands out if the gate alarmed in most of the period's work
_CAUTION = 4.0  # among many sensors that have stepped, one would otherwise seem to grow by chance
_DEPARTURE_SPREAD, _DEPARTURE_NOISE = 0.1, 0.05


def _departs(departure: Floats, timeline: Timeline) -> Mask:
    """(N,) A rare operating point can put one healthy run beyond 1, and one alarm in a long day may be false.

    So a departure counts if the gate's alarm agrees, or if the period before or after has it too.
    """
    alarmed = np.array(
        [
            sum(run.summary.tally.seconds[0] for run in runs if run.summary.suspect) / period.duration_s
            for runs, period in zip(timeline.runs, timeline.periods, strict=True)
        ]
    )
    known, beside = np.isfinite(departure), np.zeros(len(departure), np.bool_)
    beyond = np.r_[False, departure[known] > 1, False]
    beside[known] = beyond[:-2] | beyond[2:]
    return ((departure > 1) & (beside | (alarmed > 0))) | ((departure > _WITH_ALARMS) & (alarmed >= 0.5))


def _means(sums: Floats, fewest: float, timeline: Timeline) -> tuple[Floats, Floats]:
    """From (N, 2, S), the means and their counts, which are NaN where those are too few."""
    counts = np.where((sums[:, 0] >= fewest) & timeline.judged[:, None], sums[:, 0], np.nan)
    return sums[:, 1] / counts, counts


def sensor_trends(bundle: Bundle, timeline: Timeline) -> list[tuple[SensorTrend, Series]]:
    """Each with the series of its departure. A bundle of format 1 has no charts, and so gives none."""
    charts, first = bundle.thresholds.charts.charts, timeline.renewed(None, ())
    if not len(charts.visit):
        return []
    visit, block_s = charts.visit[EVERYWHERE], bundle.thresholds.wear.block / bundle.rate_hz
    levels, frames = _means(np.array([t.levels for t in timeline.tallies]), FEWEST_BLOCKS * visit, timeline)
    departures, _ = _means(
        np.array([t.departure for t in timeline.tallies]), FEWEST_BLOCKS * block_s, timeline
    )
    ones = np.ones(len(levels))
    found = []
    for c, name in enumerate(bundle.sensors):
        gain, spread = charts.gain[EVERYWHERE, HEALTHY, LEVEL, c], bundle.model.linear.spread[c]
        scale = spread / gain if gain else np.nan  # a level that is not charted has no known healthy range
        margins, noise = (
            scale * charts.slack[:, EVERYWHERE, HEALTHY, LEVEL, c],
            scale**2 * visit / frames[:, c],
        )
        value = np.where(np.isfinite(noise), spread * (levels[:, c] + timeline.crept[:, c]), np.nan)
        margin = margins[timeline.tared] + NOISE_ERRORS * np.sqrt(noise)
        drift = Series(timeline.time, value, noise, margin, timeline.mounting, spreads_of(margins))
        departure = drift._replace(
            value=departures[:, c],
            noise=_DEPARTURE_NOISE**2 * ones,
            margin=ones,
            spread=(_DEPARTURE_SPREAD, 0.0),
        )
        drifting, departing = fit_course(drift, first, _CAUTION), fit_course(departure, first, _CAUTION)
        out = (np.abs(value) > margin) | _departs(departure.value, timeline)
        size = min(abs(drifting.level), np.abs(drifting.rise).max())
        drifts = drifting.growing and size > _NOTABLE * margins[timeline.tared[-1]]
        track = track_of(drift, drifting, drifts, out, 0.0)
        if track.state == "changed" and departing.growing:
            track = replace(track, state="worsening", since=departing.onset)
        shares = tuple(each if np.isfinite(each) else None for each in departure.value.tolist())
        trend = SensorTrend(**vars(track), name=name, departure=shares, stands_out=tuple(out.tolist()))
        found.append((trend, departure))
    return found
