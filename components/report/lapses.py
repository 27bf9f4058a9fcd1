"""The stretches of a replay in which the gate was out of trust."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from softgate.components.benchmark.replay import Replay
from softgate.edge.decision import MODES, REASONS, TRUST

_MOST = 10


class Lapse(NamedTuple):
    start_s: float
    duration_s: float
    mode: str
    """The worst."""
    reason: str
    """The commonest."""
    sensor: str | None
    """The one with the largest mean squared residual, if any was read."""


def longest_lapses(replay: Replay, sensors: Sequence[str]) -> list[Lapse]:
    """In time order."""
    edges = np.flatnonzero(np.diff(replay.mode != TRUST, prepend=False, append=False)).reshape(-1, 2)
    lapses = []
    for start, stop in edges[np.sort(np.argsort(edges[:, 0] - edges[:, 1], kind="stable")[:_MOST])].tolist():
        residual = replay.residual[start:stop]
        power = np.nansum(np.square(residual), axis=0) / np.maximum(np.isfinite(residual).sum(axis=0), 1)
        lapses.append(
            Lapse(
                start_s=start / replay.rate_hz,
                duration_s=(stop - start) / replay.rate_hz,
                mode=MODES[replay.mode[start:stop].max()],
                reason=REASONS[np.bincount(replay.reason[start:stop]).argmax()],
                sensor=sensors[power.argmax()] if power.any() else None,
            )
        )
    return lapses
