"""Finding a probe in the log that was recorded while it ran."""

from collections.abc import Sequence

import numpy as np
from scipy import signal

from softgate.components.asbi.mixture import Floats
from softgate.components.logs.episodes import Episode, filled
from softgate.edge.errors import InputError

_MOST_OFF = 0.2  # RMS, as a share of how far the probe moves


def find_probe(episodes: Sequence[Episode], probe: Floats, log: str, name: str) -> Episode:
    """The stretch whose commands are nearest to `probe` (ticks, C). What they really were is what gets simulated.

    The episodes' further columns are context, which a probe does not set.
    """
    best, least, size = None, np.inf, np.square(probe - probe[0]).sum()
    for episode in (each for each in episodes if len(each) >= len(probe)):
        commands, wanted = filled(episode.commands)[:, : probe.shape[1]] - probe[0], probe - probe[0]
        power = signal.convolve(np.square(commands).sum(axis=1), np.ones(len(probe)), "valid")
        misses = power - 2 * signal.correlate(commands, wanted, "valid")[:, 0] + size
        if misses.min() < least:
            best, least = episode.cut(int(misses.argmin()), int(misses.argmin()) + len(probe)), misses.min()
    if best is None:
        raise InputError(
            f"{log} has no unbroken stretch of {len(probe)} ticks, as {name} needs. Record all of the probe."
        )
    if least > _MOST_OFF**2 * size:
        raise InputError(
            f"{log} does not hold {name}: at best its commands are {np.sqrt(least / size):.0%} off. "
            "Give the log that was recorded while that file ran."
        )
    return best
