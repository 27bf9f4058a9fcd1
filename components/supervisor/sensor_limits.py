"""How long a sensor may be silent, how often it may jump, and how far its forecast may miss."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import signal

from softgate.components.logs.episodes import Episode
from softgate.edge.model import Model
from softgate.edge.sensor_faults import JUMP_MEMORY, SensorLimits
from softgate.edge.taring import Rows, dark_forecasts
from softgate.edge.tracing import Observation

_SILENT_BLOCKS = 20
_SMALLEST_JUMP = 10.0  # scales
_USUAL_SHARE = 0.99
_JUMPS = 40.0  # of the 60 that a jump in every block comes to. Fewer are glitches, and pass.
_NOISY, _NOISY_SHARE = 4.0, 0.99  # twice the usual noise, and the share of healthy blocks that is not noisy
_MARGIN_OVER_SEEN = 2.0
_TIMES_USUAL, _MISS_RANGE = (
    3.0,
    (0.25, 0.5),
)  # the second in spreads: what is still of use, and what no longer is
_MISS_SHARE, _OVER_SHARE = 0.95, 1.5  # a sensor that the model forecasts poorly is held to its own record
_PIECE_HORIZONS = 10.38


def staggered_forecasts(model: Model, episodes: Sequence[Episode]) -> Observation:
    """Like the shadow's. They start ever later in the horizon, or a duty cycle would always meet them at one place."""
    horizon = len(model.prior.error) - 1
    step = round(_PIECE_HORIZONS * horizon)
    pieces = (each.cut(start, start + step) for each in episodes for start in range(0, len(each), step))
    parts = [dark_forecasts(model, Rows(each.sensors, each.last_commands)) for each in pieces]
    return Observation(*map(np.concatenate, zip(*parts, strict=True)))


def fit_miss(forecasts: Sequence[Observation], horizon: int) -> NDArray[np.float64]:
    """(S,) for `SensorLimits.miss`, from forecasts of held-out healthy logs."""
    misses = np.concatenate([each.miss for each in forecasts])
    scales = np.where(np.isnan(misses), np.nan, np.concatenate([each.scale for each in forecasts]))
    windows = np.arange(len(misses)) // horizon
    squares = (pd.DataFrame(each**2).groupby(windows).mean().to_numpy() for each in (misses, scales))
    sizes = pd.DataFrame(np.sqrt(np.fmax(*squares)))
    usual = np.clip(_TIMES_USUAL * sizes.median().to_numpy(), *_MISS_RANGE)
    return np.nan_to_num(np.fmax(usual, _OVER_SHARE * sizes.quantile(_MISS_SHARE).to_numpy()), nan=1e30)


def fit_sensor_limits(
    silent: NDArray[np.int64],
    abrupt: NDArray[np.float64],
    roughness: NDArray[np.float64],
    block: int,
    miss: NDArray[np.float64],
) -> SensorLimits:
    """The first three are (blocks, S), as a replay of healthy logs records them.

    Motion capture jumps as a matter of course, so each sensor is held to its own record.
    """
    size = np.maximum(_MARGIN_OVER_SEEN * np.quantile(abrupt, _USUAL_SHARE, axis=0), _SMALLEST_JUMP)
    usual = signal.lfilter([1.0], [1.0, -JUMP_MEMORY], 1.0 * (abrupt > size), axis=0).max(axis=0)
    unseen = 1 / (1 - JUMP_MEMORY) / len(abrupt)  # the count at a rate that logs this short could hide
    silence = np.maximum(_MARGIN_OVER_SEEN * silent.max(axis=0), float(_SILENT_BLOCKS * block))
    return SensorLimits(
        silence=silence,
        jump_size=size,
        usual_jumps=np.full(len(size), min(unseen, 0.5)),
        jumps=np.maximum(_JUMPS, _MARGIN_OVER_SEEN * usual),
        glitch=np.full(len(size), _SMALLEST_JUMP),
        roughness=np.maximum(_NOISY, 1.25 * np.quantile(roughness, _NOISY_SHARE, axis=0)),
        miss=miss,
    )


def no_sensor_limits(sensors: int) -> SensorLimits:
    """Glitches are withheld as they will be, and nothing is a fault."""
    never = np.full(sensors, 1e30)
    return SensorLimits(never, never, never, never, np.full(sensors, _SMALLEST_JUMP), never, never)
