"""Healthy logs through the runtime's own cycle, with limits that never raise the alarm."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode, walk
from softgate.components.supervisor.charts.frames import Frames
from softgate.components.supervisor.charts.reference import LONGEST_MEMORY
from softgate.edge.bundle import Bundle
from softgate.edge.decision import UNFAMILIAR
from softgate.edge.engine import Engine
from softgate.edge.signatures import frame_ticks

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


def _late_start(number: int, episode: Episode, horizon: int) -> int:
    """In ticks. Logs often begin at the top of a duty cycle, and a gate may be started anywhere in it.

    Its frames and its shadow's restarts then fall elsewhere in the cycle, which the charts must have seen.
    """
    return int(number * _EVENLY % 1 * min(horizon, _MOST_SKIPPED * len(episode)))


def replay_healthy(
    bundle: Bundle, episodes: Sequence[Episode], chart_blocks: int = CHART_BLOCKS, staggered: bool = False
) -> Seen:
    """If `staggered`, the gate is started a little late in each episode, each time by another amount."""
    engine, block = Engine(bundle), bundle.thresholds.wear.block
    every, piece = (
        math.ceil(sum(map(len, episodes)) / block / chart_blocks),
        PIECE_BLOCKS * block // frame_ticks(block),
    )
    surprise, frames, pieces = [], [], 0
    columns: dict[str, list[NDArray[Any]]] = {name: [] for name in Seen._fields[2:]}
    for number, episode in enumerate(walk(episodes)):
        engine.reset()
        late = _late_start(number, episode, len(bundle.model.prior.error) - 1) if staggered else 0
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
