"""The parts that can wear out, and the channels that belong to each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from softgate.components.augmentation.settings import WearSettings
from softgate.components.logs.episodes import Corpus, Episode, filled
from softgate.edge.errors import InputError
from softgate.edge.freshness import fresh_readings

Floats = NDArray[np.float64]

_LAGS_S = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0)
_USUAL_LAG_S, _FEWEST_LAG_TICKS = 0.1, 3.0
_FOLLOWS = 0.95  # the correlation with its lagged command that marks a sensor as a pressure
_SAME_UNITS = (0.8, 1.2)
_STILL = 0.01  # of its range
_BELOW_ZERO = 0.05  # of its range, the most by which a pneumatic command is negative


@dataclass(frozen=True)
class Part:
    name: str
    command: int
    pressure: int | None
    """The sensor that measures what the command asks for."""
    pneumatic: bool
    """False for a command that takes both signs and has no pressure, such as a tendon's."""
    neutral: float
    """The command at which the part is slack."""
    reach: float
    """How far from `neutral` the command goes; negative for a vacuum."""
    lag: float
    """In ticks, of the pressure behind the command."""
    gain: float = 1.0
    offset: float = 0.0
    """The settled pressure is `gain` times the command, plus this."""


def lagged(values: Floats, lag: float) -> Floats:
    """A first-order lag of `lag` ticks that starts settled."""
    keep = lag / (1.0 + lag)
    return values[0] + signal.lfilter([1.0 - keep], [1.0, -keep], values - values[0])


def readings(episode: Episode, sentinels: Sequence[Sequence[float]]) -> Floats:
    """Each sensor's latest fresh reading in each tick."""
    return filled(np.where(fresh_readings(episode.sensors, sentinels), episode.sensors, np.nan))


def _index(name: str, names: tuple[str, ...], part: str, role: str, section: str) -> int:
    if name not in names:
        raise InputError(
            f"params.yaml: wear.parts.{part}.{role} is {name!r}, which is not among the {section}: "
            f"{', '.join(names) or 'there are none'}. Correct it, or add it to ingest.{section}."
        )
    return names.index(name)


def _settled_line(commands: list[Floats], pressure: Floats, lag: float) -> tuple[float, float]:
    """Gain and offset. Moving rows count little, because a chamber fills and vents at different rates."""
    asked, slow = (np.concatenate([lagged(each, ticks) for each in commands]) for ticks in (lag, 2 * lag))
    motion = np.abs(np.concatenate(commands) - slow) + np.abs(asked - slow)
    gain, offset = np.polyfit(asked, pressure, 1, w=1 / (motion + _STILL * np.ptp(asked)))
    return float(gain), float(offset)


def _part(name: str, command: int, pressure: int | None, sample: Corpus, taken: set[int]) -> Part:
    commands = [filled(each.commands)[:, command] for each in sample.episodes]
    sensors = np.concatenate([readings(each, sample.sentinels) for each in sample.episodes])
    low, high = np.quantile(np.concatenate(commands), (0.001, 0.999)).tolist()
    one_sided = low >= -_BELOW_ZERO * (high - low)
    centred, fits = sensors - sensors.mean(axis=0), []
    for lag in (each * sample.rate_hz for each in _LAGS_S):
        asked = np.concatenate([lagged(each, lag) for each in commands])
        covariance = (asked - asked.mean()) @ centred / len(asked)
        correlation = covariance / np.maximum(asked.std() * centred.std(axis=0), 1e-300)
        gain = covariance / max(float(asked.var()), 1e-300)
        follows = one_sided & (correlation > _FOLLOWS) & (gain > _SAME_UNITS[0]) & (gain < _SAME_UNITS[1])
        candidates = set(np.flatnonzero(follows).tolist()) - taken if pressure is None else {pressure}
        fits += [(abs(correlation[c]), c, lag) for c in candidates if correlation[c] != 0]
    if not fits:
        lag = max(_USUAL_LAG_S * sample.rate_hz, _FEWEST_LAG_TICKS)
        return Part(name, command, None, one_sided, 0.0, max(high, -low), lag)
    _, pressure, lag = max(fits)
    neutral, line = min(low, 0.0), _settled_line(commands, sensors[:, pressure], lag)
    if high <= _BELOW_ZERO * (high - low):
        return Part(name, command, pressure, True, 0.0, low, lag, *line)
    return Part(name, command, pressure, True, neutral, high - neutral, lag, *line)


def find_parts(sample: Corpus, settings: WearSettings) -> tuple[Part, ...]:
    """The stated parts, or else one for each command. A part whose command never moves cannot show wear.

    Where no pressure is stated, it is the sensor that follows the command closely, in the same units.
    """
    stated: dict[str, tuple[int, int | None]] = {}
    for name, part in settings.parts.items():
        command = _index(part.command, sample.steered, name, "command", "commands")
        pressure = (
            _index(part.pressure, sample.sensors, name, "pressure", "sensors") if part.pressure else None
        )
        if twice := [other for other, (each, _) in stated.items() if each == command]:
            raise InputError(
                f"params.yaml: wear.parts.{twice[0]} and wear.parts.{name} both have the command "
                f"{part.command!r}, so no log could tell them apart. Make them one part."
            )
        stated[name] = command, pressure
    stated = stated or {name: (index, None) for index, name in enumerate(sample.steered)}
    taken, parts = {pressure for _, pressure in stated.values() if pressure is not None}, []
    for name, (command, pressure) in stated.items():
        parts.append(_part(name, command, pressure, sample, taken))
        taken |= {each.pressure for each in parts if each.pressure is not None}
    return tuple(each for each in parts if each.reach != 0 and _moves(sample, each.command))


def _moves(sample: Corpus, command: int) -> bool:
    values = np.concatenate([each.commands[:, command] for each in sample.episodes])
    return len(np.unique(values[np.isfinite(values)])) > 1
