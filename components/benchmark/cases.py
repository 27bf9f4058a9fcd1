"""The forecasts on which every model is scored, and the gate's answers to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.dynamics.channels import WILD_SPREADS, Channels
from softgate.components.logs.episodes import Corpus, Episode, latest_values, rotation_table
from softgate.edge.model.freshness import fresh_readings, sentinel_table
from softgate.edge.model.linear import LinearModel
from softgate.edge.model.rotations import continued
from softgate.edge.runtime.gate import Gate

_PIECES = 50

_HISTORY_HORIZONS = 2
_CANDIDATES_A_HORIZON = 40
_SEARCH_INTERVALS = 2
_JOINT_ROWS = 41


def excerpts(corpus: Corpus, most_ticks: int, shortest: int) -> Corpus:
    """Evenly spaced stretches, about `most_ticks` in all and none cut below `shortest`, to bound a fit's cost."""
    if corpus.ticks <= most_ticks:
        return corpus
    length = max(most_ticks // _PIECES, shortest)
    pieces = []
    for episode in corpus.episodes:
        edges = np.linspace(0, len(episode), max(len(episode) // length, 1) + 1).astype(int).tolist()
        pieces += [(episode, edges[i], edges[i + 1]) for i in range(len(edges) - 1)]
    count = max(round(len(pieces) * most_ticks / corpus.ticks), 1)
    chosen = (pieces[int((i + 0.5) * len(pieces) / count)] for i in range(count))
    return replace(corpus, episodes=tuple(episode.cut(start, stop) for episode, start, stop in chosen))


@dataclass(frozen=True)
class Case:
    """One forecast to score."""

    window: Episode
    """The rows that the model sees, then the `ahead` rows that it must forecast from their commands."""
    truth: NDArray[np.float64]
    """(ahead, S) in the log's units; NaN where there is no fresh reading"""

    @property
    def seen(self) -> int:
        return len(self.window) - len(self.truth)

    @property
    def plan(self) -> NDArray[np.float64]:
        """(ahead, C): row i of `truth` follows row i of this."""
        return self.window.commands[self.seen - 1 : -1]


class Forecasts(NamedTuple):
    """Student-t forecasts. `mean`, `std` and the degrees of `freedom` are (cases, ahead, S)."""

    mean: NDArray[np.float64]
    std: NDArray[np.float64]
    freedom: NDArray[np.float64]
    correlation: NDArray[np.float64]
    """(cases, rows, S, S) in the `joint_rows`"""


def joint_rows(ahead: int) -> NDArray[np.int64]:
    """Evenly spaced rows of a forecast, ending with its last. Every row's correlations would not fit in memory."""
    return np.unique(np.linspace(ahead - 1, 0, min(ahead, _JOINT_ROWS)).round().astype(np.int64))


def unfolded(stretch: Episode, corpus: Corpus, seen: int) -> Episode:
    """With its rotations continuous, as a forecast's are. The last of the first `seen` rows stays as it is."""
    if not corpus.rotations:
        return stretch
    rows, sensors = np.c_[stretch.sensors, stretch.commands], len(corpus.sensors)
    tables, latest = (
        (rotation_table(corpus.rotations), sentinel_table(corpus.sentinels)),
        latest_values(rows[:seen]),
    )
    rows = np.r_[continued(*tables, latest, rows[:seen][::-1])[::-1], continued(*tables, latest, rows[seen:])]
    return replace(stretch, sensors=rows[:, :sensors], commands=rows[:, sensors:])


def choose_cases(
    corpus: Corpus, channels: Channels | LinearModel, ahead: int, horizon: int, most: int
) -> list[Case]:
    """Evenly spaced forecasts, `ahead` ticks long and in time order.

    Each ends on the nearby row with the most fresh readings, so that slow sensors are scored too. `horizon` is
    the model's, in ticks. Gross outliers are not scored: one would swamp every model's error.
    """
    sensors, interval = len(corpus.sensors), int(channels.interval.max())
    centre, spread = channels.centre[:sensors], channels.spread[:sensors]
    spacing = max(horizon // _CANDIDATES_A_HORIZON, min(interval, horizon))
    ends = [
        range(ahead + max(min(horizon // 2, (len(episode) - ahead) // 2), 2), len(episode), spacing)
        for episode in corpus.episodes
    ]
    firsts = np.cumsum([0, *map(len, ends)])
    cases = []
    for place in np.linspace(0, firsts[-1] - 1, min(most, firsts[-1])).round().astype(int):
        index = int(np.searchsorted(firsts, place, "right")) - 1
        end = ends[index][place - firsts[index]]
        start = max(end - ahead - _HISTORY_HORIZONS * horizon, 0)
        stretch = corpus.episodes[index].cut(start, end + min(_SEARCH_INTERVALS * interval, horizon))
        fresh = fresh_readings(stretch.sensors, corpus.sentinels)
        fresh &= np.abs(stretch.sensors - centre) < WILD_SPREADS * spread
        stop = end - start + 1 + int(fresh[end - start :].sum(axis=1).argmax())
        stretch = unfolded(stretch, corpus, stop - ahead)
        truth = np.where(fresh, stretch.sensors, np.nan)[stop - ahead : stop]
        if fresh[: stop - ahead].any(axis=0).all() and fresh[stop - 1].any():
            cases.append(Case(stretch.cut(0, stop), truth))
    return cases


def watch(gate: Gate, case: Case) -> None:
    """Bring the gate to the moment from which the case is forecast."""
    gate.reset()
    gate.engine.replay(case.window.sensors[: case.seen], case.window.last_commands[: case.seen])


def freedom_ahead(gate: Gate, ticks: int) -> NDArray[np.float64]:
    """(ticks, S): the degrees of freedom of the Student-t distributions behind `gate.forecast`."""
    machine, sensors = gate.engine.machine, np.arange(len(gate.sensors))
    table, ages = machine.network.freedom, machine.history.age[sensors] + np.arange(1, ticks + 1)[:, None]
    return table[np.minimum(ages, len(table) - 1), sensors]


def gate_forecasts(gate: Gate, cases: Sequence[Case]) -> Forecasts:
    forecasts = []
    for case in cases:
        watch(gate, case)
        mean, std, covariance = gate.forecast(case.plan, covariance=True)
        rows = joint_rows(len(mean))
        correlation = covariance[rows] / (std[rows, None] * std[rows, :, None])
        forecasts.append((mean, std, freedom_ahead(gate, len(mean)), correlation))
    return Forecasts(*map(np.array, zip(*forecasts, strict=True)))


def draw_from(
    std: NDArray[np.float64],
    freedom: NDArray[np.float64],
    correlation: NDArray[np.float64],
    noise: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Forecast errors drawn from the gate's distribution, given independent standard normal `noise` (..., S)."""
    normal = (np.linalg.cholesky(correlation) @ noise[..., None])[..., 0]
    # The inverse of Wallace's approximation, by which the gate turns Student-t values into normal ones.
    size = normal * (8 * freedom + 3) / (8 * freedom + 1)
    return std * np.copysign(np.sqrt((freedom - 2) * np.expm1(size**2 / freedom)), normal)
