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


def replay_healthy(bundle: Bundle, episodes: Sequence[Episode], chart_blocks: int = CHART_BLOCKS) -> Seen:
    engine, block = Engine(bundle), bundle.thresholds.wear.block
    every, piece = (
        math.ceil(sum(map(len, episodes)) / block / chart_blocks),
        PIECE_BLOCKS * block // frame_ticks(block),
    )
    surprise, frames, pieces = [], [], 0
    columns: dict[str, list[NDArray[Any]]] = {name: [] for name in Seen._fields[2:]}
    for episode in walk(episodes):
        engine.reset()
        seen = engine.replay(episode.sensors, episode.last_commands)
        surprise.append(seen.surprise[seen.reason != UNFAMILIAR])
        labels = {"runs": episode.source, "days": episode.mounting}
        for name, parts in columns.items():
            parts.append(np.full(len(seen.ends), labels[name]) if name in labels else getattr(seen, name))
        for start in range(0, len(seen.views), piece):
            if pieces % every == 0:
                rows = slice(start, start + piece)
                frames.append(Frames(seen.views[rows].copy(), seen.channels[rows].copy(), *labels.values()))
            pieces += 1
    return Seen(np.concatenate(surprise), frames, *map(np.concatenate, columns.values()))
