"""From a series and its course to what is said of it."""

import numpy as np

from softgate.components.trend.course import Course, Floats, Mask, Series
from softgate.components.trend.records import Point, State, Track

MARGIN_SPREADS = 4.0
"""A healthy margin is taken for this many standard deviations of a period's error."""
NOISE_ERRORS = 3.0
"""The standard errors of its noise by which a period must be beyond the margin."""
HALF_WIDTH_90 = 1.645


def spreads_of(margins: Floats) -> tuple[float, float]:
    """A `Series.spread`, from the healthy margin without a tare and with one."""
    plain, tared = margins.tolist()
    return plain / MARGIN_SPREADS, max(tared**2 - plain**2, 0.0) ** 0.5 / MARGIN_SPREADS


def track_of(series: Series, course: Course, worsening: bool, out: Mask, doubt: Floats | float) -> Track:
    """`out` (N,) marks the periods that stand out. `doubt` is a further variance of each value."""
    # The model's own bias is the same in every period, so the series cannot show it.
    half = HALF_WIDTH_90 * np.sqrt(series.noise + course.spread**2 + series.spread[0] ** 2 + doubt)
    points = tuple(
        Point(value, value - width, value + width, margin, beyond) if np.isfinite(value) else None
        for value, width, margin, beyond in zip(
            series.value.tolist(), half.tolist(), series.margin.tolist(), out.tolist(), strict=True
        )
    )
    if not len(known := np.flatnonzero(np.isfinite(series.value) | out)):
        return Track("unknown", None, None, None, points)
    if worsening:
        return Track("worsening", course.onset, course.level, course.pace, points)
    state: State = "changed" if out[known[-1]] else "steady"
    # One period within the margin does not end a change, but two in a row do.
    quiet = np.flatnonzero(~out[known] & ~np.r_[out[known][1:], False])
    since = known[out[known] & (np.arange(len(known)) > quiet.max(initial=-1))]
    now = float(series.value[known[-1]])
    return Track(
        state, int(since[0]) if len(since) else None, now if np.isfinite(now) else None, None, points
    )
