"""Each channel's scale and timing in the training logs, and the choice of the forecast horizon."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from softgate.components.logs.episodes import Corpus, thinned, walk
from softgate.edge.errors import InputError
from softgate.edge.model.freshness import fresh_readings

_HORIZON_S, _HORIZON_TICKS = 2.0, 10
_SHORTEST_EPISODE = 4

WILD_SPREADS = 20.0
"""A reading this many standard deviations from its mean is left out of fits and scores."""
_FEWEST_CHANGES = 20
_NORMAL_TIME_SHARE = 0.998
_HOLD_MARGIN = 2
_LONGEST_HOLD_S, _LONGEST_HOLD_INTERVALS = 1.0, 8
_SPIKE_WINDOW, _SPIKE_SPREADS = 5, 10.0
_MOST_TICKS, _PIECE_TICKS = 1_000_000, 10_000


def choose_horizon(corpus: Corpus, horizon_s: float | None) -> int:
    """The forecast horizon in ticks, shortened to what a typical episode can show."""
    lengths = np.sort([len(episode) for episode in corpus.episodes])
    typical = int(lengths[np.searchsorted(np.cumsum(lengths), lengths.sum() / 2)]) if len(lengths) else 0
    if typical < _SHORTEST_EPISODE:
        raise InputError(
            f"Too little data: a typical training episode has {typical} rows, and {_SHORTEST_EPISODE} is the "
            "least. Check ingest.episode and ingest.rate_hz in params.yaml, or add longer logs."
        )
    default = max(_HORIZON_S * corpus.rate_hz, _HORIZON_TICKS)
    return max(2, round(min(horizon_s * corpus.rate_hz if horizon_s else default, 0.75 * typical)))


@dataclass(frozen=True)
class Channels:
    """The fields of the same names in `softgate.edge.model.linear.LinearModel`."""

    centre: NDArray[np.float64]
    spread: NDArray[np.float64]
    interval: NDArray[np.int64]
    hold: NDArray[np.int64]
    rests: NDArray[np.bool_]


def _scale(values: NDArray[np.float64]) -> tuple[float, float]:
    """Mean and standard deviation. A constant channel is scaled by its size."""
    if len(values) == 0:
        return 0.0, 1.0
    if np.ptp(values) == 0:
        return float(values[0]), abs(float(values[0])) or 1.0
    return float(values.mean()), float(values.std())


def _without_spikes(readings: NDArray[np.float64]) -> NDArray[np.float64]:
    """A spike stands out from its neighbours. Clipping at quantiles would also cut a movement that is rare."""
    if len(readings) < _FEWEST_CHANGES:
        return readings
    smooth = ndimage.median_filter(readings, _SPIKE_WINDOW, mode="mirror")
    return (
        readings[np.abs(readings - smooth) <= _SPIKE_SPREADS * smooth.std()] if np.ptp(smooth) else readings
    )


def _timing(gaps: NDArray[np.int64], rate_hz: float) -> tuple[int, int, bool]:
    """Interval, hold and rests, from the ticks between fresh readings."""
    if len(gaps) < _FEWEST_CHANGES:  # a limit switch, say
        return 1, max(round(_LONGEST_HOLD_S * rate_hz), _LONGEST_HOLD_INTERVALS), True
    ordered = np.sort(gaps)
    interval = int(np.quantile(ordered, 0.6, method="higher"))
    # Gaps count by their length, so that a patchy sensor costs little of the time in trust.
    usual = int(ordered[np.searchsorted(np.cumsum(ordered), _NORMAL_TIME_SHARE * ordered.sum())])
    longest = max(round(_LONGEST_HOLD_S * rate_hz), _LONGEST_HOLD_INTERVALS * interval)
    hold = _HOLD_MARGIN * max(usual, 2 * interval)
    return interval, min(hold, longest), hold > longest


def measure_channels(corpus: Corpus) -> Channels:
    """Each channel's scale and timing. Long logs are measured on a hundred evenly spaced pieces."""
    corpus = replace(corpus, episodes=tuple(thinned(corpus.episodes, _MOST_TICKS, _PIECE_TICKS)))
    fresh = [fresh_readings(episode.sensors, corpus.sentinels) for episode in corpus.episodes]
    scales, timings, most_changes = [], [], 0
    for c in range(len(corpus.sensors)):
        ticks = [np.flatnonzero(mask[:, c]) for mask in fresh]
        readings = [episode.sensors[each, c] for episode, each in zip(corpus.episodes, ticks, strict=True)]
        scales.append(_scale(_without_spikes(np.concatenate(readings))))
        gaps = np.concatenate([np.diff(each) for each in ticks])
        timings.append(_timing(gaps, corpus.rate_hz))
        most_changes = max(most_changes, len(gaps))
    if most_changes < _FEWEST_CHANGES:
        raise InputError(
            f"Too little data: no sensor changes {_FEWEST_CHANGES} times within the training episodes. "
            "Add logs in which the robot moves."
        )
    for j in range(len(corpus.commands)):
        values = np.concatenate([episode.commands[:, j] for episode in corpus.episodes])
        scales.append(_scale(values[np.isfinite(values)]))
    centre, spread = np.array(scales).T.copy()
    interval, hold, rests = np.array(timings, np.int64).T.copy()
    return Channels(centre, spread, interval, hold, rests.astype(np.bool_))


def without_wild_values(corpus: Corpus) -> Corpus:
    """Outliers become NaN. A logger's undeclared error code would otherwise dominate every least-squares fit."""
    channels, sensors = measure_channels(corpus), len(corpus.sensors)
    episodes = []
    for episode in walk(corpus.episodes):
        wild = np.abs(episode.sensors - channels.centre[:sensors]) > WILD_SPREADS * channels.spread[:sensors]
        episodes.append(
            replace(episode, sensors=np.where(wild, np.nan, episode.sensors)) if wild.any() else episode
        )
    return replace(corpus, episodes=tuple(episodes))
