"""Healthy logs through the runtime's own cycle, with limits that never raise the alarm."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode, walk
from softgate.components.supervisor.charts.frames import Frames
from softgate.components.supervisor.charts.reference import LONGEST_MEMORY
from softgate.edge.decision import UNFAMILIAR
from softgate.edge.model.wear_heads import frame_ticks
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.engine import Engine

CHART_BLOCKS, PIECE_BLOCKS = 24_000, 2 * LONGEST_MEMORY
"""Of longer logs, the charts are fitted to this much, in pieces."""
_EVENLY = (math.sqrt(5) - 1) / 2  # however many of its multiples are taken, their fractions are spread evenly
_MOST_SKIPPED = 0.1  # of an episode


class Seen(NamedTuple):
    """Episodes end to end. All but the first two have a row for each block, as in a `Recording`."""

    surprise: NDArray[np.float64]
    """Of the cycles whose commands the model knows."""
    frames: list[Frames]
    matches: NDArray[np.float64]
    silent: NDArray[np.int64]
    abrupt: NDArray[np.float64]
    roughness: NDArray[np.float64]
    runs: NDArray[np.str_]
    days: NDArray[np.str_]


def staggered(episodes: Sequence[Episode]) -> dict[str, float]:
    """For each run, how late the gate is started in its episodes, from 0 to 1.

    Logs often begin at the top of a duty cycle, but a gate may be started anywhere in it. Its frames and its open-loop
    predictor's resets then fall elsewhere in the cycle for good. To the charts, that is one more way that runs differ.
    """
    return {run: number * _EVENLY % 1 for number, run in enumerate(dict.fromkeys(e.source for e in episodes))}


def replay_healthy(
    bundle: Bundle,
    episodes: Sequence[Episode],
    chart_blocks: int = CHART_BLOCKS,
    lateness: Mapping[str, float] | None = None,
) -> Seen:
    engine, block = Engine(bundle), bundle.thresholds.wear.block
    every = math.ceil(sum(map(len, episodes)) / block / chart_blocks)
    piece = PIECE_BLOCKS * block // frame_ticks(block)
    surprise, frames, pieces = [], [], 0
    columns: dict[str, list[NDArray[Any]]] = {name: [] for name in Seen._fields[2:]}
    for episode in walk(episodes):
        engine.reset()
        latest = min(len(bundle.model.linear.error) - 1, _MOST_SKIPPED * len(episode))
        late = int(lateness[episode.source] * latest) if lateness else 0
        seen = engine.replay(episode.sensors[late:], episode.last_commands[late:])
        surprise.append(seen.surprise[seen.reason != UNFAMILIAR])
        labels = {"runs": episode.source, "days": episode.mounting}
        for name, parts in columns.items():
            parts.append(np.full(len(seen.ends), labels[name]) if name in labels else getattr(seen, name))
        for start in range(0, len(seen.views), piece):
            if pieces % every == 0:
                rows = slice(start, start + piece)
                views, channels = seen.views[rows].copy(), seen.channels[rows].copy()
                frames.append(
                    Frames(views, channels, episode.source, episode.mounting, late // frame_ticks(block))
                )
            pieces += 1
    return Seen(np.concatenate(surprise), frames, *map(np.concatenate, columns.values()))
