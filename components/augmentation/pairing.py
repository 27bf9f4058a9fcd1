"""Which sensor follows which command. A pairing that the logs and the names leave open is not made."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from softgate.components.augmentation.settings import Drive
from softgate.components.logs.column_names import is_command_name, is_counter_name, is_time_name, words
from softgate.components.logs.episodes import Corpus, Episode, filled
from softgate.edge.model.freshness import fresh_readings

Quantity = Literal["pressure", "motion", "effort", "other"]

# What a channel measures or drives, by its name and unit. The first row that has a word of the name decides: whole
# words, then units, then symbols. So `current_position` and `bar_angle` are motion.
_QUANTITIES: tuple[tuple[Quantity, str], ...] = (
    ("pressure", "pressure pressures press pres vacuum druck pression"),
    ("motion", "position positions pos angle angles encoder enc length stroke travel displacement height"),
    ("motion", "speed velocity vel"),
    ("other", "temperature temp flow voltage force tension"),
    ("effort", "current currents torque effort"),
    ("pressure", "pa kpa hpa mpa bar mbar psi psig"),
    ("motion", "mm cm deg degrees rad rpm"),
    ("effort", "amp amps ma nm"),
    ("motion", "x y z px py pz q phi theta"),
    ("pressure", "p ps"),
)
_PNEUMATIC = {"valve", "chamber", "regulator", "pump", "compressor", "air", "pouch", "bellows"}
_MOTOR = {"motor", "servo", "stepper", "tendon", "cable", "winch", "spool"}
_COMMON = {word for _, row in _QUANTITIES for word in row.split()} | _PNEUMATIC | _MOTOR

Floats = NDArray[np.float64]
Role = Literal["pressure", "feedback"]

_LAGS_S = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0)
_FOLLOWS, _ANSWERS = 0.95, 0.8  # correlations of a sensor with a lagged command
_SAME_UNITS = (0.8, 1.2)
_BEYOND_ZERO = 0.05  # of its range, how far a channel of one sign may cross zero
_APART = 0.15  # of a sensor's range: two commands' fits count as apart when they differ by this much
_FEWEST_APART = 5  # rows, or a lag if that is longer
_MARGIN = 4.0  # of a rival's squared error over the winner's
_FEWEST_COUNTS, _EVEN_COUNTS = 3, 0.8


def _pieces(name: str) -> set[str]:
    # Split these units off first, or their capital would start a new word.
    name = re.sub(r"[kh]Pa|mA(?![a-z])", lambda unit: f" {unit[0].lower()} ", name)
    return {piece for word in words(name) for piece in re.findall(r"\d+|\D+", word)}


def quantity_of(name: str) -> Quantity | None:
    pieces = _pieces(name)
    found = next((quantity for quantity, row in _QUANTITIES if not pieces.isdisjoint(row.split())), None)
    return "other" if found == "effort" and pieces & _PNEUMATIC else found  # a valve's current moves no load


def drive_of(command: str) -> Drive | None:
    quantity, pieces = quantity_of(command), _pieces(command)
    if quantity == "pressure" or pieces & _PNEUMATIC:
        return "pneumatic"
    return "motor" if quantity in ("motion", "effort") or pieces & _MOTOR else None


def tag_of(name: str) -> frozenset[str]:
    """What distinguishes a channel from others of its sort: the 3 of `u3` and `p3`, or the wrist of `wrist_cmd`."""
    return frozenset(piece for piece in _pieces(name) - _COMMON if not is_command_name(piece))


def namesakes(command: str, sensor: str) -> bool:
    return bool(tag := tag_of(command)) and tag == tag_of(sensor)


def lagged(values: Floats, lag: float) -> Floats:
    """A first-order lag of `lag` ticks that starts settled."""
    keep = lag / (1.0 + lag)
    return values[0] + scipy.signal.lfilter([1.0 - keep], [1.0, -keep], values - values[0])


def readings(episode: Episode, sentinels: Sequence[Sequence[float]]) -> Floats:
    """Each sensor's latest fresh reading in each tick."""
    return filled(np.where(fresh_readings(episode.sensors, sentinels), episode.sensors, np.nan))


def extent(values: Floats) -> tuple[float, float]:
    """The lowest and the highest value, ignoring outliers."""
    low, high = np.quantile(values, (0.001, 0.999)).tolist()
    return (low, high) if high > low else (float(values.min()), float(values.max()))


def sign_of(values: Floats) -> int:
    """1 or -1 for a channel that keeps to that side of zero, and otherwise 0."""
    low, high = extent(values)
    slack = _BEYOND_ZERO * (high - low)
    return 1 if low >= -slack else -1 if high <= slack else 0


def counts(episodes: Sequence[Episode], command: int) -> bool:
    """Whether a command is a counter: it goes one way in even steps, except for jumps back to its start."""
    values = [filled(each.commands[:, [command]])[:, 0] for each in episodes]
    steps = np.concatenate([np.diff(each) for each in values])
    if len(steps := steps[steps != 0]) < _FEWEST_COUNTS:
        return False
    usual = float(np.quantile(steps, 0.5, method="lower"))
    even, back = np.abs(steps / usual - 1) <= 0.5, steps[steps * usual < 0]
    return bool(
        even.sum() >= max(_FEWEST_COUNTS * len(back), _EVEN_COUNTS * (len(steps) - len(back)))
        and (np.abs(back) > 0.5 * np.ptp(np.concatenate(values))).all()
    )


class Pairing(NamedTuple):
    role: Role
    sensors: tuple[int, ...]


class Responses:
    """How each of S sensors follows each of C steered commands, through the first-order lag that fits best."""

    def __init__(self, sample: Corpus) -> None:
        self.sample = sample
        self.commands = [filled(each.commands)[:, : len(sample.steered)] for each in sample.episodes]
        """(ticks, C) for each episode"""
        self.sensors = np.concatenate([readings(each, sample.sentinels) for each in sample.episodes])
        """(ticks, S), the episodes end to end"""
        shape = len(sample.steered), len(sample.sensors)
        self.correlation, self.gain, self.lag = np.zeros(shape), np.zeros(shape), np.zeros(shape)
        self.signs = [sign_of(self.sent(command)) for command in range(shape[0])]
        self._centred = self.sensors - self.sensors.mean(axis=0)
        self._quantities = [quantity_of(name) for name in sample.sensors]
        std = self._centred.std(axis=0)
        for command in filter(self.moves, range(shape[0])):
            for lag in (each * sample.rate_hz for each in _LAGS_S):
                asked = self.asked(command, lag)
                covariance = (asked - asked.mean()) @ self._centred / len(asked)
                correlation = covariance / np.maximum(asked.std() * std, 1e-300)
                better = np.abs(correlation) > np.abs(self.correlation[command])
                self.correlation[command, better] = correlation[better]
                self.gain[command, better] = covariance[better] / max(float(asked.var()), 1e-300)
                self.lag[command, better] = lag

    def sent(self, command: int) -> Floats:
        return np.concatenate([each[:, command] for each in self.commands])

    def asked(self, command: int, lag: float) -> Floats:
        return np.concatenate([lagged(each[:, command], lag) for each in self.commands])

    def moves(self, command: int) -> bool:
        values = np.concatenate([each.commands[:, command] for each in self.sample.episodes])
        return len(np.unique(values[np.isfinite(values)])) > 1

    def is_counter(self, command: int) -> bool:
        """A clock, or a place in a cycle. A real ramp is named as a command, or has a sensor that ramps with it."""
        name = self.sample.steered[command]
        if not counts(self.sample.episodes, command):
            return False
        if is_time_name(name) or is_counter_name(name):
            return True
        answered = np.abs(self.correlation[command]).max() > _ANSWERS
        return not (answered or is_command_name(name) or drive_of(name))

    def pairings(self, commands: Collection[int], taken: Collection[int]) -> dict[int, Pairing]:
        """For those of `commands` that have one, among the sensors not `taken`. No sensor serves two commands."""
        claims = {
            sensor: claimants
            for sensor in range(len(self.sample.sensors))
            if sensor not in taken and (claimants := self._claimants(sensor, commands))
        }
        owners = {sensor: claimants[0] for sensor, claimants in claims.items() if len(claimants) == 1}
        names_hold = not any(self._misnamed(command, sensor) for sensor, command in owners.items())
        for sensor in claims:
            if sensor not in owners and (owner := self._untied(sensor, claims, names_hold)) is not None:
                owners[sensor] = owner
        found = {
            each: self._chosen(each, sorted(s for s in owners if owners[s] == each)) for each in commands
        }
        return {command: pairing for command, pairing in found.items() if pairing}

    def _same_units(self, command: int, sensor: int) -> bool:
        return bool(_SAME_UNITS[0] < self.gain[command, sensor] < _SAME_UNITS[1])

    def _role(self, command: int, sensor: int) -> Role | None:
        """What the sensor would be to the command, if it were that command's."""
        if self.correlation[command, sensor] <= _FOLLOWS:
            return None
        drive = drive_of(self.sample.steered[command])
        quantity = "motion" if self.sample.sensors[sensor] in self.sample.poses else self._quantities[sensor]
        if quantity == "pressure":
            return "pressure" if drive == "pneumatic" or (drive is None and self.signs[command]) else None
        if quantity in ("effort", "other") or not self._same_units(command, sensor):
            return None
        if drive == "pneumatic":
            return None if quantity == "motion" else "pressure"
        motor = drive or quantity or self.signs[command] != 1 or "effort" in self._quantities
        return "feedback" if motor else "pressure"

    def _claimants(self, sensor: int, commands: Collection[int]) -> list[int]:
        """The command that the sensor follows, and those that the logs cannot tell from it."""
        if not any(self._role(command, sensor) for command in commands):
            return []
        best = max(commands, key=lambda command: self.correlation[command, sensor])
        lag, measured = self.lag[best, sensor], self._centred[:, sensor]
        low, high = extent(measured)

        def fitted(command: int) -> Floats:
            asked = self.asked(command, lag)
            asked -= asked.mean()
            return asked * (asked @ measured) / max(float(asked @ asked), 1e-300)

        own, claimants = fitted(best), [best]
        for rival in (c for c in commands if c != best and self.correlation[c, sensor] > _ANSWERS):
            other = fitted(rival)
            apart = np.abs(own - other) > _APART * (high - low)
            misses = [np.square(measured - each)[apart].sum() for each in (own, other)]
            named = namesakes(self.sample.steered[rival], self.sample.sensors[sensor])
            if apart.sum() < max(_FEWEST_APART, lag):
                claimants.append(rival)
            elif misses[1] < _MARGIN * misses[0] or (named and self.correlation[rival, sensor] > _FOLLOWS):
                return []
        return claimants

    def _misnamed(self, command: int, sensor: int) -> bool:
        """Whether the names would have given the sensor to another command, as with crossed hoses."""
        tag, own = tag_of(self.sample.sensors[sensor]), tag_of(self.sample.steered[command])
        return bool(tag) and tag != own and tag in map(tag_of, self.sample.steered)

    def _untied(self, sensor: int, claims: dict[int, list[int]], names_hold: bool) -> int | None:
        """Break a tie between commands that always move together: by the sensor's name, or else by its units."""
        commands, sensors = self.sample.steered, self.sample.sensors
        # Unless each has a namesake, the numbering may be off by one, as from u0 and p1.
        paired = all(
            any(
                command in claimants and namesakes(commands[command], sensors[s])
                for s, claimants in claims.items()
            )
            for command in claims[sensor]
        )
        left = [each for each in claims[sensor] if namesakes(commands[each], sensors[sensor])]
        if not (names_hold and paired and left):
            left = [each for each in claims[sensor] if self._same_units(each, sensor)]
        return left[0] if len(left) == 1 else None

    def _chosen(self, command: int, sensors: list[int]) -> Pairing | None:
        """Every named pressure in the command's units; failing that, the one sensor that follows clearly best."""
        pressures = [each for each in sensors if self._role(command, each) == "pressure"]
        named = [each for each in pressures if self._quantities[each] == "pressure"]
        if alike := tuple(each for each in named if self._same_units(command, each)):
            return Pairing("pressure", alike)
        left = named or pressures or [each for each in sensors if self._role(command, each)]
        missed = {each: 1 - self.correlation[command, each] ** 2 for each in left}
        left = [each for each in left if missed[each] <= _MARGIN * max(min(missed.values()), 1e-12)]
        if len(left) > 1:
            left = [s for s in left if namesakes(self.sample.steered[command], self.sample.sensors[s])]
        return Pairing("pressure" if pressures else "feedback", tuple(left)) if len(left) == 1 else None
