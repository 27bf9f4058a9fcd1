"""The block: the stretch of operating time in which the alarm counts its evidence."""

import numpy as np
from numpy.typing import NDArray

from softgate.components.dynamics.channels import measure_channels
from softgate.components.logs.episodes import Corpus
from softgate.edge.errors import InputError
from softgate.edge.model.wear_heads import frame_ticks

SHORTEST_CHANGE_S = 20.0
"""How long a change that is not gross must last before the charts raise the alarm."""
_BLOCK_S = 0.5
_READINGS_A_BLOCK = 4
_FEWEST_BLOCKS = 48


def choose_block(interval: NDArray[np.int64], rate_hz: float) -> int:
    """In ticks: half a second or four readings, and a whole number of frames."""
    block = round(max(_BLOCK_S * rate_hz, _READINGS_A_BLOCK * float(np.median(interval))))
    return block - block % frame_ticks(block)


def require_enough_blocks(training: Corpus) -> None:
    """Raise `InputError` if the logs are too short to fit the alarm's limits."""
    ticks, rate_hz = training.ticks, training.rate_hz
    block = choose_block(measure_channels(training).interval, rate_hz)
    if ticks < _FEWEST_BLOCKS * block:
        raise InputError(
            f"Too little data: {ticks / rate_hz:.3g} s of the logs are not sealed, and the alarm needs "
            f"{_FEWEST_BLOCKS * block / rate_hz:.3g} s at the least: {_FEWEST_BLOCKS} blocks of "
            f"{block / rate_hz:.3g} s, in each of which a typical sensor is read {_READINGS_A_BLOCK} times or more. "
            "Record for longer."
        )
