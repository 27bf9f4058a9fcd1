"""Taking a tare off rows of a log."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def shifted(
    sensors: NDArray[np.float64], offsets: NDArray[np.float64], sentinels: Sequence[Sequence[float]]
) -> NDArray[np.float64]:
    """(ticks, S) less the offsets. Sentinels and all-zero placeholder rows stay, so that they are still known."""
    if not offsets.any():
        return sensors
    values = np.isfinite(sensors)
    for c, own in enumerate(sentinels):
        for sentinel in own:
            values[:, c] &= ~np.isclose(sensors[:, c], sentinel, rtol=1e-7, atol=0.0)
    values &= (values & (sensors != 0.0)).any(axis=1, keepdims=True)
    return np.where(values, sensors - offsets, sensors)
