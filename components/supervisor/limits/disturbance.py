"""What the monitor must allow for, although the logs may not show it: another day, and a tare's own error.

Logs of one afternoon say nothing of how days differ, nor of what a tare leaves. So each sensor is given a small error
of offset and of gain, and a replay measures how far that moves each test.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode, held_values
from softgate.components.supervisor.charts.limits import Disturbance
from softgate.components.supervisor.charts.operating_points import Layout
from softgate.components.supervisor.charts.reference import Reference, cell_means
from softgate.components.supervisor.limits.replays import replay_healthy
from softgate.edge.model.freshness import fresh_readings
from softgate.edge.model.student import Model
from softgate.edge.runtime.bundle import Bundle

Floats = NDArray[np.float64]

# In standard deviations: the least and the most that a day moves an offset, or a gain. The least is a thousandth of
# the span, which is as steady as industrial sensors are, however quiet their readings.
_DAY = (0.004, 0.025)
_REMOUNTING = (0.01, 0.015)
_DAYS_IT_COUNTS_FOR = 1.0
_DRAWS = 2
_MEDIAN_BEND = 0.6745 * 6**0.5  # the size of the second difference of unit white noise


class Allowance(NamedTuple):
    charts: Disturbance
    severity: Floats
    """(2, F): the variance of each fault's fitted severity, from another day and from a tare"""


def _disturbed(bundle: Bundle, episode: Episode, offsets: Floats, gains: Floats) -> Episode:
    """Sentinels and placeholders become NaN, since they could not be recognised once shifted."""
    linear, sensors = bundle.model.linear, len(offsets)
    fresh = fresh_readings(episode.sensors, linear.sentinels.tolist())
    moved = (
        episode.sensors
        + offsets * linear.spread[:sensors]
        + gains * (episode.sensors - linear.centre[:sensors])
    )
    held = episode.sensors == held_values(np.where(fresh, episode.sensors, np.nan))
    return replace(episode, sensors=np.where(held, moved, np.nan))


def _noise(model: Model, sample: Sequence[Episode]) -> Floats:
    """(S,) in standard deviations. A sensor's calibration drifts between days by about as much as its noise."""
    noise = []
    for c, interval in enumerate(model.linear.interval):
        bends = np.abs(np.concatenate([np.diff(each.sensors[::interval, c], 2) for each in sample]))
        bends = bends[np.isfinite(bends) & (bends > 0)]
        noise.append(np.median(bends) / _MEDIAN_BEND if len(bends) else 0.0)
    return np.array(noise) / model.linear.spread[: len(noise)]


def measure_allowance(
    bundle: Bundle,
    layout: Layout,
    reference: Reference,
    sample: Sequence[Episode],
    days: int,
    tare_error: Floats,
) -> Allowance:
    """`days` is how many the logs show. `tare_error` (S,) is a tare's error in standard deviations."""
    model, rng = bundle.model, np.random.default_rng(0)
    poses, none = np.isin(model.sensors, model.poses), np.zeros(len(model.sensors))

    def tests(offsets: Floats, gains: Floats) -> tuple[Floats, Floats, Floats]:
        seen = replay_healthy(bundle, [_disturbed(bundle, each, offsets, gains) for each in sample])
        matched, energy = seen.matches[:, :, :-1].sum(axis=0)
        return *cell_means(layout, reference.points, seen.frames), matched / np.maximum(energy, 1e-30)

    means, visits, severity = tests(none, none)

    def variances(offset: Floats, gain: Floats) -> tuple[Floats, Floats]:
        charts, faults = 0 * means, 0 * severity
        for _ in range(_DRAWS if offset.any() else 0):
            signs = rng.choice((-1.0, 1.0), (2, len(none)))
            for moved in (tests(offset * signs[0], none), tests(none, gain * signs[1])):
                charts = charts + (moved[0] - means) ** 2 / _DRAWS
                faults = faults + (moved[2] - severity) ** 2 / _DRAWS
        typical = (charts * visits).sum(axis=0) / np.maximum(visits.sum(axis=0), 1)
        return np.where(visits > 1, charts, typical), faults

    unseen = np.sqrt(_DAYS_IT_COUNTS_FOR / (_DAYS_IT_COUNTS_FOR + days - 1))
    wander = unseen * _noise(model, sample).clip(*_DAY)
    day = variances(wander, wander)
    tare = variances(np.hypot(unseen * _REMOUNTING[0], tare_error) * poses, unseen * _REMOUNTING[1] * poses)
    return Allowance(Disturbance(day[0], tare[0]), np.array([day[1], tare[1]]))
