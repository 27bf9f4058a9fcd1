"""How far and how fast a URDF lets its joints move."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from softgate.components.scenes.capture.cameras import Floats
from softgate.edge.errors import InputError

_UNSTATED_SPEED = 1.0  # a second; exporters write a velocity of 0 where none was given


class Limits(NamedTuple):
    """Each is (joints,), in radians or metres."""

    lower: Floats
    upper: Floats
    speed: Floats
    """A second."""


def read_limits(urdf: Path, names: Sequence[str]) -> Limits:
    """A joint that mimics one of `names` limits that one too."""
    joints = {each.get("name"): each for each in ElementTree.parse(urdf).getroot().findall("joint")}
    limits = Limits(*np.outer((-np.inf, np.inf, np.inf), np.ones(len(names))))
    for name, joint in joints.items():
        try:
            driver, multiplier, offset = _driver_of(joint, joints)
            if driver not in names or not multiplier or joint.get("type") == "fixed":
                continue
            lower, upper, speed = _stated(joint)
        except ValueError as error:
            raise InputError(
                f"{urdf}: the joint {name!r} cannot be planned for: {error}. Correct its <limit> in the scene's "
                "robot.urdf, and run the scene again."
            ) from None
        k, ends = names.index(driver), (np.array([lower, upper]) - offset) / multiplier
        limits.lower[k], limits.upper[k] = max(limits.lower[k], ends.min()), min(limits.upper[k], ends.max())
        limits.speed[k] = min(limits.speed[k], speed / abs(multiplier))
    return limits._replace(speed=np.where(np.isinf(limits.speed), _UNSTATED_SPEED, limits.speed))


def _driver_of(joint: Element, joints: dict[str | None, Element]) -> tuple[str, float, float]:
    multiplier, offset = 1.0, 0.0
    for _ in joints:  # a loop of mimics must end too
        if (mimic := joint.find("mimic")) is None or mimic.get("joint") not in joints:
            break
        offset += multiplier * float(mimic.get("offset", 0))
        multiplier *= float(mimic.get("multiplier", 1))
        joint = joints[mimic.get("joint")]
    return joint.get("name", ""), multiplier, offset


def _stated(joint: Element) -> tuple[float, float, float]:
    stated = {} if (limit := joint.find("limit")) is None else limit.attrib
    lower, upper, speed = (float(stated.get(key, 0)) for key in ("lower", "upper", "velocity"))
    if joint.get("type") == "continuous":
        lower, upper = -np.inf, np.inf
    if not lower < upper:
        raise ValueError(f"it may move from {lower:g} to {upper:g}")
    if not speed >= 0:
        raise ValueError(f"its velocity is {speed:g}")
    return lower, upper, speed or np.inf
