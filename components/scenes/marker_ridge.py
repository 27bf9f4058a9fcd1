"""The baseline to beat on markers: a ridge regression on the held markers' recent places, and on the start."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.rods.regression import Rows, ridge
from softgate.components.scenes.rods.runs import bridged

_LAGS_S = (0.0, 0.05, 0.1, 0.2, 0.4)
_FADES_S = (0.15, 0.5, 1.5, np.inf)
"""The start is an input once for each, fading at that pace."""
_VELOCITY_S, _MOST_STARTS = 0.1, 40
_PENALTIES = (1e-12,), tuple(np.logspace(-8, -2, 7)), tuple(np.logspace(-7, -1, 7))


class MarkerRidge(NamedTuple):
    held: NDArray[np.intp]
    rate_hz: Floats
    home: Floats
    """(markers, 3) their mean places"""
    starts: Floats
    """(6 markers, n) the directions in which the training sequences' starts differ"""
    slopes: Floats

    def predict(self, tracks: Floats) -> Floats:
        """(frames, markers, 3). It reads every marker in the first two frames, and then the held ones."""
        found = self.home + (self._inputs(tracks) @ self.slopes).reshape(tracks.shape)
        found[:2], found[:, self.held] = bridged(tracks[:2]), bridged(tracks[:, self.held])
        return found

    def _start(self, tracks: Floats) -> Floats:
        first, second = bridged(tracks[:2])
        return np.r_[second - self.home, (second - first) * self.rate_hz * _VELOCITY_S].ravel()

    def _inputs(self, tracks: Floats) -> Floats:
        frames = np.arange(len(tracks))
        path = (bridged(tracks[:, self.held]) - self.home[self.held]).reshape(len(tracks), -1)
        lagged = [path[(frames - round(float(each * self.rate_hz))).clip(0)] for each in _LAGS_S]
        fades = np.exp(-frames[:, None] / self.rate_hz / _FADES_S)
        start = fades[..., None] * (self._start(tracks) @ self.starts)
        return np.hstack([np.ones((len(tracks), 1)), *lagged, start.reshape(len(tracks), -1)])


def fit_marker_ridge(recordings: Sequence[Floats], held: NDArray[np.intp], rate_hz: float) -> MarkerRidge:
    """The lags and the start have a penalty each, chosen on held-out sequences."""
    home = np.nanmean(np.concatenate(recordings), axis=0)
    model = MarkerRidge(held, np.array(rate_hz), home, np.zeros(0), np.zeros(0))
    starts = np.linalg.svd([model._start(each) for each in recordings], full_matrices=False)[2][:_MOST_STARTS]
    model = model._replace(starts=starts.T)
    rows = [
        Rows(model._inputs(each), (bridged(each) - home).reshape(len(each), -1), np.ones(len(each)))
        for each in recordings
    ]
    blocks = 1, 3 * len(held) * len(_LAGS_S), len(starts) * len(_FADES_S)
    return model._replace(slopes=ridge(rows, blocks, _PENALTIES))
