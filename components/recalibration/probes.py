"""Probes: the command profiles to choose from, and finding one in the log that was recorded while it ran."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import signal
from scipy.spatial import KDTree

from softgate.components.asbi.beliefs import Floats
from softgate.components.logs.episodes import Corpus, Episode, filled
from softgate.components.recalibration.settings import RecalibrateSettings
from softgate.edge.errors import InputError

_MOST_OFF = 0.2  # RMS, as a share of how far the probe moves

_PROBE_S, _FEWEST_TICKS, _SHORTEST = 4.0, 100, 24
_SINGLES, _SCRAMBLES, _HOLDS = 4, 2, 8
_AS_LOGGED = 0.05  # of each command's range
RETURN = 0.9  # of the probe, after which it heads for rest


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


@dataclass(frozen=True, eq=False)
class SafeLimits:
    """What a probe may command. `low`, `high` and `step` are (commands,)."""

    low: Floats
    high: Floats
    step: Floats
    """The most change in a tick."""
    unvouched: list[int]
    """The commands whose safe range nobody has stated, if there are several."""
    combined: Floats
    """(rows, unvouched): how the logs have combined them."""

    @cached_property
    def rest(self) -> Floats:
        return self.as_logged(np.zeros((1, len(self.low))).clip(self.low, self.high))[0]

    def as_logged(self, wanted: Floats) -> Floats:
        """(ticks, commands), with the nearest combination in the logs in place of each that they do not show."""
        if not self.unvouched:
            return wanted
        span, safe = (self.high - self.low)[self.unvouched], wanted.copy()
        apart, nearest = KDTree(self.combined / span).query(wanted[:, self.unvouched] / span, p=np.inf)
        safe[np.ix_(apart > _AS_LOGGED, self.unvouched)] = self.combined[nearest[apart > _AS_LOGGED]]
        return safe

    @classmethod
    def of(cls, sample: Corpus, settings: RecalibrateSettings) -> "SafeLimits":
        """A limit that the settings leave open is taken from what the robot has done in the logs."""
        if unknown := set(settings.safe) - set(sample.steered):
            raise InputError(
                f"params.yaml: recalibrate.safe names {min(unknown)}, which is none of {', '.join(sample.steered)}."
            )
        logged = [filled(each.commands) for each in sample.episodes]
        low, high = np.quantile(np.concatenate(logged), (0.001, 0.999), axis=0)
        for name, given in settings.safe.items():
            low[sample.commands.index(name)], high[sample.commands.index(name)] = given.low, given.high
        context = slice(len(sample.steered), None)  # nobody steers it, so a probe holds it at a usual value
        low[context] = high[context] = np.quantile(
            np.concatenate(logged)[:, context], 0.5, axis=0, method="nearest"
        )
        step = np.abs(np.concatenate([np.diff(each, axis=0) for each in logged])).max(axis=0)
        step = np.full(len(low), settings.max_slew / sample.rate_hz) if settings.max_slew else step
        free = [
            at for at, name in enumerate(sample.steered) if name not in settings.safe and high[at] > low[at]
        ]
        free = free if len(free) > 1 else []
        return cls(low, high, step, free, np.unique(np.concatenate(logged).clip(low, high)[:, free], axis=0))


def probe_ticks(settings: RecalibrateSettings, rate_hz: float) -> int:
    """A probe's length in ticks."""
    if settings.probe_s is None:
        return max(round(_PROBE_S * rate_hz), _FEWEST_TICKS)
    if settings.probe_s * rate_hz < _SHORTEST:
        raise InputError(
            f"params.yaml: recalibrate.probe_s must be at least {_SHORTEST / rate_hz:g} s at this rate."
        )
    return round(settings.probe_s * rate_hz)


def _levels(names: tuple[str, ...], time: Floats, rest: Floats) -> Iterator[tuple[str, Floats]]:
    """Each as shares of the safe range, (ticks, commands). `time` is (ticks, 1), from 0 to 1."""
    order, rng = np.arange(len(names)), np.random.default_rng(0)

    def square(cycles: int, phase: Floats | float = 0.0) -> Floats:
        return ((cycles * time + phase + 0 * order) % 1 < 0.5).astype(np.float64)

    def only(chosen: np.ndarray, shape: Floats) -> Floats:
        return np.where(chosen, shape, rest)

    for group in range(min(len(names), _SINGLES)):
        chosen = order % _SINGLES == group
        yield f"two steps of {', '.join(np.array(names)[chosen])}", only(chosen, square(2))
    shapes: dict[str, Callable[[], Floats]] = {
        "a gentle step of all": lambda: rest + 0.25 * (square(1) - rest),
        "a slow ramp of all": lambda: 1 - np.abs(2 * time / RETURN - 1) + 0 * order,
        "one long step of all": lambda: square(1),
        "two steps of all": lambda: square(2),
        "quick steps of all": lambda: square(6),
        "alternating steps": lambda: square(2, order / 2),
        "quick alternating steps": lambda: square(5, order / 2),
        "steps in turn": lambda: square(1, -order / (2 * len(names))),
        "a travelling wave": lambda: 0.5 - 0.5 * np.cos(2 * np.pi * (3 * time - order / len(names))),
        "a rising sweep": lambda: 0.5 - 0.5 * np.cos(2 * np.pi * (time + 4 * time**2)) + 0 * order,
    }
    for name, shape in shapes.items():
        yield name, shape()
    for number in range(1, _SCRAMBLES + 1):
        levels = rng.choice((0.0, 0.5, 1.0), (_HOLDS, len(names)))
        yield f"random steps {number}", levels[(time[:, 0] * _HOLDS).astype(int)]


def _toward(start: Floats, goal: Floats, most: Floats) -> Floats:
    """In a straight line, so that the way between two safe combinations passes no corner."""
    gap = np.abs(goal - start)
    return start + np.divide(most, gap, out=np.ones_like(gap), where=gap > most).min() * (goal - start)


def limited(wanted: Floats, limits: SafeLimits) -> Floats:
    """No further from rest than there is time to come back from."""
    commands, now = np.empty_like(wanted), limits.rest
    for tick, row in enumerate(np.where(limits.step > 0, limits.as_logged(wanted), limits.rest)):
        commands[tick] = now = _toward(now, row, limits.step * (tick > 0)).clip(limits.low, limits.high)
        if np.any(np.abs(now - limits.rest) > limits.step * (len(wanted) - 1 - tick)):
            commands[tick] = now = _toward(commands[tick - 1], limits.rest, limits.step)
    return commands


def make_probes(names: tuple[str, ...], limits: SafeLimits, ticks: int) -> dict[str, Floats]:
    """Distinct profiles by name, (ticks, commands). Each starts and ends at rest, and keeps within the limits."""
    span, time = limits.high - limits.low, np.arange(ticks)[:, None] / ticks
    rest = np.divide(limits.rest - limits.low, span, out=np.zeros_like(span), where=span > 0)
    probes: dict[str, Floats] = {}
    for name, levels in _levels(names, time, rest):
        commands = limited(np.where(time < RETURN, limits.low + span * levels, limits.rest), limits)
        if np.ptp(commands, axis=0).any() and not any(
            np.array_equal(commands, each) for each in probes.values()
        ):
            probes[name] = commands
    if not probes:
        raise InputError(
            "No command moves in the training logs, so no probe is known to be safe. "
            "Set recalibrate.safe and recalibrate.max_slew in params.yaml."
        )
    return probes
