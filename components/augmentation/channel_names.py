"""What a channel's name, with the unit in it, says of what it measures or drives."""

import re
from typing import Literal

from softgate.components.augmentation.settings import Drive
from softgate.components.logs.names import is_command_name, words

Quantity = Literal["pressure", "motion", "effort", "other"]

# The first row with a word of the name decides: whole words, then units, then symbols. So `current_position` and
# `bar_angle` are motion.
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


def _pieces(name: str) -> set[str]:
    name = re.sub(
        r"[kh]Pa|mA(?![a-z])", lambda unit: f" {unit[0].lower()} ", name
    )  # or the capital starts a word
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
    """What tells a channel from others of its sort: the 3 of `u3` and `p3`, or the wrist of `wrist_cmd`."""
    return frozenset(piece for piece in _pieces(name) - _COMMON if not is_command_name(piece))


def namesakes(command: str, sensor: str) -> bool:
    return bool(tag := tag_of(command)) and tag == tag_of(sensor)
