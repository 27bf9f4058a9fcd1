"""Each known fault's severity through the periods.

Faults' signatures overlap, so one worn part seems to wear its neighbours too. The fault that explains most of the
residuals is therefore taken off the others. Signatures are not exact either, so a fault is named only if it explains a
good share of what is left to explain.
"""

import math
from typing import NamedTuple

import numpy as np

from softgate.components.trend.course import Course, Floats, Mask, Series, fit_course
from softgate.components.trend.periods import FEWEST_BLOCKS, Timeline
from softgate.components.trend.records import FaultTrend, TimeLeft
from softgate.components.trend.tally import Tally
from softgate.components.trend.tracks import HALF_WIDTH_90, NOISE_ERRORS, spreads_of, track_of
from softgate.edge.capabilities import NAMING, TIME_LEFT
from softgate.edge.monitor.suspects import Claims
from softgate.edge.runtime.bundle import Bundle

_FAINTEST = 0.01  # of the limit, as for the alarm
_FAINTEST_TIMED = 0.08  # as for the alarm: below it, steady wear cannot be told from wear that speeds up
_OF_WHAT_IS_LEFT, _OF_ALL = 0.4, 0.1  # of the residuals' excess power, that a fault must explain
_HEALTHY_EXCESS = 0.25  # of the residuals' healthy power, that another day may add
_RIVAL_ERRORS, _RIVAL_OVERLAP = 2.5, 0.3


class _Reading(NamedTuple):
    """One period; each is (F,)."""

    severity: Floats
    """With the worn faults' share taken off the others."""
    noise: Floats
    energy: Floats
    """In a block. Times the square of a severity, it is the power which that explains."""
    lookalike: Floats
    """The severity that the period's other changes could pass for."""
    worn: Mask


def _correlations(overlap: Floats) -> Floats:
    size = np.sqrt(np.maximum(np.diag(overlap), 1e-30))
    return overlap / np.outer(size, size)


def _carried(correlation: Floats, energy: Floats, fault: int) -> Floats:
    """(..., F) the severity that each other fault seems to have, for a severity of 1 in this one."""
    ratio = np.sqrt(energy[..., fault, None] / np.maximum(energy, 1e-30))
    return correlation[fault] * ratio * (np.arange(len(correlation)) != fault)


def _possible(bundle: Bundle, severity: Floats) -> Mask:
    return np.max(bundle.thresholds.faults.severity * severity > 0, axis=0, initial=False)


def _read(bundle: Bundle, tally: Tally, margin: Floats, overlap: Floats, judged: bool) -> _Reading:
    information, score, energy = tally.matches
    known = (information > 0) & (tally.blocks[0] >= FEWEST_BLOCKS) & judged
    noise, energy = 1 / np.where(known, information, np.nan), energy / max(tally.blocks[0], 1.0)
    severity, correlation = score * noise, _correlations(overlap)
    healthy = NOISE_ERRORS * np.sqrt(noise[-1]) + _HEALTHY_EXCESS * bundle.thresholds.faults.centre[-1]
    left = whole = float(np.fmax((severity[-1] - healthy) * energy[-1], 0.0))
    severity, noise, energy = severity[:-1], noise[:-1], np.maximum(energy[:-1], 1e-30)
    worn = np.zeros(len(severity), np.bool_)
    while True:
        power = np.where(_possible(bundle, severity) & ~worn, severity**2 * energy, 0.0)
        least, fault = max(_OF_WHAT_IS_LEFT * left, _OF_ALL * whole), int(np.argmax(power))
        beyond = abs(severity[fault]) > margin[fault] + NOISE_ERRORS * np.sqrt(noise[fault])
        if not (beyond and power[fault] > least):
            # The fault that fits best is no lookalike, although it may still be within its margin.
            lookalike = np.sqrt(least / energy) * ~worn
            lookalike[fault] *= power[fault] <= least
            return _Reading(severity, noise, energy, lookalike, worn)
        severity = severity - severity[fault] * _carried(correlation, energy, fault) * ~worn
        worn[fault], left, whole = True, left - power[fault], max(whole, power[fault])


def _time_left(bundle: Bundle, claims: Claims, course: Course, daily_s: float) -> TimeLeft | None:
    timed = claims.time_left_validated_on if TIME_LEFT not in bundle.thresholds.withdrawn else None
    if timed is None or (level := abs(course.level)) < _FAINTEST_TIMED:
        return None
    factor = math.exp(min(claims.reach * math.hypot(claims.doubt, course.doubt), 20.0))
    left, soonest, latest = (max(limit - level, 0.0) / abs(course.pace) for limit in (1, 1 / factor, factor))
    return TimeLeft(left, soonest, latest, left * daily_s, timed)


def fault_trends(bundle: Bundle, timeline: Timeline) -> list[tuple[FaultTrend, Series]]:
    """Of the faults whose kind and severity the gate may claim. The others still take their share."""
    faults, thresholds = bundle.model.faults, bundle.thresholds
    if not faults or NAMING in thresholds.withdrawn:
        return []
    margins, overlap = (
        np.maximum(thresholds.faults.margin, _FAINTEST),
        sum(t.overlap for t in timeline.tallies),
    )
    readings = [
        _read(bundle, tally, margins[tared], np.asarray(overlap), judged)
        for tally, tared, judged in zip(timeline.tallies, timeline.tared, timeline.judged, strict=True)
    ]
    severity, noise, energy, lookalike, worn = map(np.array, zip(*readings, strict=True))
    gains = np.array(
        [thresholds.claims[kind].gain if kind in thresholds.claims else 1.0 for kind, _ in faults]
    )
    parts, correlation = [each.part for each in faults], _correlations(np.asarray(overlap))

    def series_of(k: int) -> Series:
        margin = margins[timeline.tared, k] + NOISE_ERRORS * np.sqrt(noise[:, k])
        return Series(
            timeline.time,
            gains[k] * severity[:, k],
            gains[k] ** 2 * (noise[:, k] + (lookalike[:, k] / HALF_WIDTH_90) ** 2),
            gains[k] * margin,
            timeline.mounting,
            spreads_of(gains[k] * thresholds.faults.margin[:, k]),
        )

    def course_of(k: int) -> Course:
        return fit_course(series_of(k), timeline.renewed(parts[k], parts))

    # Wear that is still within the margin is shared out in the same way, but by its course over many periods.
    last = int(np.flatnonzero(np.isfinite(severity).any(axis=1)).max(initial=0))
    courses, worsening = [course_of(k) for k in range(len(faults))], np.zeros(len(faults), np.bool_)
    settled = worsening.copy()
    while True:
        rises = np.array([each.rise[last] for each in courses]) / gains
        levels = np.array([each.level for each in courses]) / gains
        plain = _possible(bundle, levels) & (np.abs(levels) > lookalike[last]) & ~settled
        power, large = rises**2 * energy[last], np.minimum(np.abs(rises), np.abs(levels)) >= _FAINTEST
        if not (growing := plain & large & [each.growing for each in courses]).any():
            break
        first = int(np.argmax(power * growing))
        rivals = plain & (np.abs(correlation[first]) > _RIVAL_OVERLAP)
        rivals &= [each.strength > _RIVAL_ERRORS for each in courses]
        leader = int(np.argmax(power * (rivals | (np.arange(len(faults)) == first))))
        settled[leader], worsening[leader] = True, growing[leader]
        faint = courses[leader].rise / gains[leader] * ~worn[:, leader]
        others = ~worn & ~settled
        severity -= faint[:, None] * _carried(correlation, energy, leader) * others
        passes_for = np.sqrt(_OF_WHAT_IS_LEFT * faint[:, None] ** 2 * energy[:, [leader]] / energy)
        lookalike = np.maximum(lookalike, passes_for * others)
        courses = [each if settled[k] else course_of(k) for k, each in enumerate(courses)]

    worsening |= worn[last] & [each.gradual for each in courses]
    daily_s = sum(each.duration_s for each in timeline.periods) / (timeline.time[-1] + 1)
    found = []
    for k, (kind, part) in enumerate(faults):
        if (claims := thresholds.claims.get(kind)) and claims.validated_on:
            series = series_of(k)
            track = track_of(series, courses[k], worsening[k], worn[:, k], (claims.doubt * series.value) ** 2)
            left = _time_left(bundle, claims, courses[k], float(daily_s)) if worsening[k] else None
            trend = FaultTrend(
                **vars(track), kind=kind, part=part, validated_on=claims.validated_on, time_left=left
            )
            found.append((trend, series))
    return found
