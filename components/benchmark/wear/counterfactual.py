"""Does the forecast move as the robot does when a part wears?

With f the gate's forecast, y the sensors, u the commands and ′ marking the worn half of a pair:

    forecast shift = f(u′, wear) - f(u′)
    true shift     = y′ - y - (f(u′) - f(u))

The bracket is zero unless the pair's commands differ. It takes their effect out of the truth, so that a model
earns nothing by following the commands and ignoring the wear.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softgate.components.augmentation.worn_runs import Pair, Truth
from softgate.components.dynamics.channels import WILD_SPREADS
from softgate.edge.model.freshness import fresh_readings
from softgate.edge.runtime.gate import Gate

_BINS = 20  # means over these weigh slow and quick sensors alike, and shed most of the rounding
_TINY = 1e-300


@dataclass(frozen=True)
class Shift:
    """Sums over one pair's sensors and bins, in units of each sensor's variance."""

    kind: str
    truth: Truth
    product: float
    forecast_square: float
    true_square: float


def measure_shift(gate: Gate, pair: Pair, truth: Truth, sentinels: Sequence[Sequence[float]]) -> Shift:
    healthy, worn, onset = pair.healthy, pair.worn, pair.onset
    gate.reset()
    gate.engine.replay(healthy.sensors[:onset], healthy.last_commands[:onset])
    plans = np.stack([healthy.commands[onset - 1 : -1], worn.commands[onset - 1 : -1]])
    (usual, unworn), _ = gate.forecast(plans)
    forecast = gate.forecast(plans[1], wear={pair.fault: pair.severity})[0] - unworn

    read = (fresh_readings(healthy.sensors, sentinels) & fresh_readings(worn.sensors, sentinels))[onset:]
    spread = gate.engine.machine.linear.spread[: len(gate.sensors)]
    with np.errstate(invalid="ignore"):
        true = worn.sensors[onset:] - healthy.sensors[onset:] - (unworn - usual)
    read &= np.abs(true) < WILD_SPREADS * spread
    starts = np.unique(np.linspace(0, len(read), _BINS, endpoint=False).astype(int))
    counts = np.maximum(np.add.reduceat(read, starts, dtype=float), 1.0)
    f, t = (np.add.reduceat(np.where(read, each, 0.0), starts) / counts / spread for each in (forecast, true))
    return Shift(pair.fault.kind, truth, float(np.vdot(f, t)), float(np.vdot(f, f)), float(np.vdot(t, t)))


def cosine(shifts: Sequence[Shift]) -> float:
    """Of all the pairs' shifts, end to end. Wear that does nothing, such as a vented chamber's leak, counts little."""
    squares = sum(each.forecast_square for each in shifts) * sum(each.true_square for each in shifts)
    return sum(each.product for each in shifts) / max(math.sqrt(squares), _TINY)


def size_ratio(shifts: Sequence[Shift]) -> float:
    """The forecast shifts' length over the true ones'."""
    true = sum(each.true_square for each in shifts)
    return math.sqrt(sum(each.forecast_square for each in shifts) / max(true, _TINY))
