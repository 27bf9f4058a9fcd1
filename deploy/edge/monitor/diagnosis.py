"""Explaining an alarm: which fault, since when, how bad, and how fast it grows.

For each fault and each possible onset, wear that grows evenly from that onset is fitted to the history by least
squares, and so is wear that was there at once. The fit that explains most of the residuals names the fault.
"""

import math
from typing import NamedTuple

from softgate.edge.jit import kernel
from softgate.edge.monitor.fault_cusum import FaultCusum, FaultLimits

UNEXPLAINED = -1
_LEAST_SHARE = 0.08  # of the residuals' excess power, that a fault must explain
_STANDARD_ERRORS = 4.0
_SUDDEN = 6.0  # in variances: how much better a step must fit than a ramp
_UNLIKE = 0.12  # of a fault's own power, the most that its matches may scatter about the fit
_SCATTER_MARGIN = 1.4

Moments = tuple[float, float, float, float, float, float]


class Diagnosis(NamedTuple):
    fault: int
    """An index, or `UNEXPLAINED`."""
    severity: float
    age: float
    """Blocks since the onset."""
    span: float
    """Blocks from the onset to severity 1; NaN for wear that came at once, or does not act as it did in training."""
    doubt: float
    """The standard deviation of the span's logarithm, from the noise alone."""
    power: float
    """How much of the residuals' power the fault explains."""
    share: float
    """The same, as a share of their power in excess of a healthy robot's."""


@kernel
def _sums_at(cusum: FaultCusum, k: int, i: int, sums: Moments) -> Moments:
    """Add bin i, going back in time, to the moments of match and energy in the bins' ages."""
    edges, matched, energy = cusum.edges, cusum.history[i, 0, k], cusum.history[i, 1, k]
    age = edges[cusum.used[0]] - 0.5 * (edges[i] + edges[i + 1])
    return (
        sums[0] + matched,
        sums[1] + matched * age,
        sums[2] + energy,
        sums[3] + energy * age,
        sums[4] + energy * age * age,
        sums[5] + cusum.history[i, 2, k],
    )


@kernel
def _ramp(sums: Moments, age: float) -> tuple[float, float]:
    """The growth for each block, and the power explained, of a ramp that began `age` blocks ago."""
    matched, energy = age * sums[0] - sums[1], age * age * sums[2] - 2.0 * age * sums[3] + sums[4]
    return (matched / energy, matched * matched / energy) if energy > 0.0 else (0.0, 0.0)


@kernel
def _tested(limits: FaultLimits, k: int, severity: float) -> bool:
    """Whether the fault can have this sign."""
    found = False
    for test in range(len(limits.severity)):
        found |= limits.severity[test, k] * severity > 0.0
    return found


@kernel
def _growth(cusum: FaultCusum, k: int, sign: float, best: float, noise: float) -> Diagnosis:
    """Average over the onsets, each by its likelihood."""
    now, sums = cusum.edges[cusum.used[0]], (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    total = severity = since = log_span = square = 0.0
    for i in range(cusum.used[0] - 1, -1, -1):
        sums, age = _sums_at(cusum, k, i, sums), now - cusum.edges[i]
        growth, fit = _ramp(sums, age)
        if growth * sign > 0.0 and fit > best - 40.0 * noise:
            weight = math.exp(0.5 * (fit - best) / noise) * (cusum.edges[i + 1] - cusum.edges[i])
            own = -math.log(abs(growth))
            total += weight
            severity += weight * growth * age
            since += weight * age
            log_span += weight * own
            square += weight * (own * own + noise / fit)
    log_span /= total
    doubt = math.sqrt(max(square / total - log_span * log_span, 0.0))
    return Diagnosis(k, severity / total, since / total, math.exp(log_span), doubt, 0.0, 0.0)


@kernel
def _acts_as_trained(limits: FaultLimits, cusum: FaultCusum, k: int, onset: int, growth: float) -> bool:
    """Wear that shows in some states and not in others, such as a crack, is worse than its average says."""
    edges, misfit, power = cusum.edges, 0.0, 0.0
    for i in range(onset, cusum.used[0]):
        matched, energy, variance = cusum.history[i, 0, k], cusum.history[i, 1, k], cusum.history[i, 2, k]
        if variance > 0.0:
            expected = growth * (0.5 * (edges[i] + edges[i + 1]) - edges[onset]) * energy
            usual = _SCATTER_MARGIN * min(limits.scatter[k] * (edges[i + 1] - edges[i]), 1.0)
            weight = expected * expected / variance
            misfit += weight * ((matched - expected) ** 2 / variance - usual)
            power += weight * weight
    return misfit <= _UNLIKE * power


@kernel
def diagnose(limits: FaultLimits, cusum: FaultCusum, least: float) -> Diagnosis:
    """`least` is the power, in variances of its noise, that a fault must explain."""
    now, faults = cusum.edges[cusum.used[0]], len(limits.limit)
    fault, onset, best, noise, pace = UNEXPLAINED, 0, 0.0, 1.0, 0.0
    stepped, step_onset, best_step, step_noise, step = UNEXPLAINED, 0, 0.0, 1.0, 0.0
    for k in range(faults):
        rises, falls = _tested(limits, k, 1.0), _tested(limits, k, -1.0)
        sums = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        for i in range(cusum.used[0] - 1, -1, -1):
            sums = _sums_at(cusum, k, i, sums)
            growth, fit = _ramp(sums, now - cusum.edges[i])
            if fit > best and (rises if growth > 0.0 else falls):
                fault, onset, best, noise, pace = k, i, fit, sums[5] / sums[2], growth
            if sums[0] * sums[0] > best_step * sums[2] > -1.0 and (rises if sums[0] > 0.0 else falls):
                stepped, step_onset, step, step_noise = k, i, sums[0] / sums[2], sums[5] / sums[2]
                best_step = step * sums[0]
    sudden = best_step > best + _SUDDEN * step_noise
    if sudden:
        fault, onset, best, noise = stepped, step_onset, best_step, step_noise
    excess = variance = 0.0
    for i in range(onset, cusum.used[0]):
        excess += cusum.history[i, 0, faults]
        variance += cusum.history[i, 2, faults]
    share = best / max(excess - _STANDARD_ERRORS * math.sqrt(variance), best, 1e-30)
    if fault == UNEXPLAINED or share < _LEAST_SHARE or best < least * noise:
        return Diagnosis(UNEXPLAINED, math.nan, math.nan, math.nan, math.nan, 0.0, 0.0)
    if sudden:
        return Diagnosis(fault, step, now - cusum.edges[onset], math.nan, math.nan, best, share)
    found = _growth(cusum, fault, pace, best, noise)
    if _acts_as_trained(limits, cusum, fault, onset, pace):
        return Diagnosis(fault, found.severity, found.age, found.span, found.doubt, best, share)
    return Diagnosis(fault, found.severity, found.age, math.nan, math.nan, best, share)
