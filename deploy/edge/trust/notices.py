"""Notices: passing trouble that is counted and never latched, such as a glitch, a dropout, noise or unfamiliar work."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.decision import DEAF, DROPOUT, GLITCH, NEW_TASK, NOISE, NOTICES
from softgate.edge.jit import kernel
from softgate.edge.model.linear import InputHistory
from softgate.edge.trust.staleness import StalenessCounters

_KINDS = len(NOTICES)
_CALMER = 0.7  # of the roughness that began a notice of noise, below which it ends


class NoticeState(NamedTuple):
    left: NDArray[np.int64]
    """(kinds,) ticks until each notice clears"""
    sensor: NDArray[np.int64]
    """(kinds,) the latest that each was about"""
    counts: NDArray[np.int64]
    """(kinds,) how often each has begun"""


def new_notice_state() -> NoticeState:
    return NoticeState(*np.zeros((3, _KINDS), np.int64))


@kernel
def _raise(n: NoticeState, kind: int, sensor: int, ticks: int) -> None:
    n.counts[kind] += n.left[kind] == 0
    n.left[kind], n.sensor[kind] = ticks + 1, sensor


@kernel
def notice(
    n: NoticeState,
    history: InputHistory,
    staleness: StalenessCounters,
    stale: bool,
    unfamiliar: bool,
    deaf: bool,
    roughness: NDArray[np.float64],
    roughest: NDArray[np.float64],
    ticks: int,
) -> int:
    """Each lasts `ticks` beyond its cause. Returns 0, or 1 + sensor + kind · sensors for the one that matters most."""
    sensors, worst = len(roughness), _CALMER if n.left[NOISE] else 1.0
    for c in range(sensors):
        if history.jump[c] != 0.0:
            _raise(n, GLITCH, c, ticks)
        if stale and (staleness.gone[c] or staleness.frozen[c]):
            _raise(n, DROPOUT, c, ticks)
        if roughness[c] > worst * roughest[c]:
            worst = roughness[c] / roughest[c]
            _raise(n, NOISE, c, ticks)
    if unfamiliar:
        _raise(n, NEW_TASK, 0, ticks)
    if deaf:
        _raise(n, DEAF, 0, ticks)
    shown = 0
    for kind in range(_KINDS):
        n.left[kind] = max(n.left[kind] - 1, 0)
        shown = 1 + n.sensor[kind] + kind * sensors if n.left[kind] else shown
    return shown
