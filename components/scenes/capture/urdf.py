"""The joints between a URDF's base and one of its links, as the specification defines them."""

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from softgate.components.logs.readers.table import listing
from softgate.components.scenes.capture.cameras import Floats
from softgate.edge.errors import InputError

_MOVING = ("revolute", "continuous", "prismatic")


class Joint(NamedTuple):
    origin: Floats
    """(4, 4) from the parent link"""
    kind: str
    axis: Floats
    driver: str | None = None
    """The joint whose logged value moves this one: itself, or the one that it mimics. None if it is fixed."""
    multiplier: float = 1.0
    offset: float = 0.0

    def transforms(self, driven: Floats) -> Floats:
        """(frames, 4, 4) from the parent link to the child, for the driver's (frames,) values."""
        along = (self.multiplier * driven + self.offset)[:, None] * self.axis
        motion = np.tile(np.eye(4), (len(driven), 1, 1))
        if self.kind == "prismatic":
            motion[:, :3, 3] = along
        else:
            motion[:, :3, :3] = Rotation.from_rotvec(along).as_matrix()
        return self.origin @ motion


def _numbers(joint: Element, tag: str, attribute: str, *default: float) -> Floats:
    text = None if (found := joint.find(tag)) is None else found.get(attribute)
    values = np.array(default if text is None else text.split(), np.float64)
    if len(values) != len(default) or not np.isfinite(values).all():
        raise ValueError(f"the {attribute} of its {tag} is {text!r}")
    return values


def _link(joint: Element, end: str) -> str | None:
    return None if (found := joint.find(end)) is None else found.get("link")


def origin_of(element: Element) -> Floats:
    """(4, 4) of a joint or a shape."""
    origin = np.eye(4)
    origin[:3, :3] = Rotation.from_euler("xyz", _numbers(element, "origin", "rpy", 0, 0, 0)).as_matrix()
    origin[:3, 3] = _numbers(element, "origin", "xyz", 0, 0, 0)
    return origin


def _joint(joint: Element, by_name: dict[str | None, Element]) -> Joint:
    origin, kind = origin_of(joint), joint.get("type", "")
    if kind == "fixed":
        return Joint(origin, kind, np.zeros(3))
    if kind not in _MOVING:
        raise ValueError(f"it is {kind!r}, and only fixed, {', '.join(_MOVING)} joints may carry the gripper")
    if not (axis := _numbers(joint, "axis", "xyz", 1, 0, 0)).any():
        raise ValueError("its axis is zero")
    multiplier, offset, seen = 1.0, 0.0, [joint]
    while (mimic := joint.find("mimic")) is not None:
        offset += multiplier * _numbers(joint, "mimic", "offset", 0)[0]
        multiplier *= _numbers(joint, "mimic", "multiplier", 1)[0]
        joint = by_name.get(mimic.get("joint"), joint)
        if joint in seen or joint.get("type") not in _MOVING:
            raise ValueError(f"it mimics {mimic.get('joint')!r}, which is no joint that moves by itself")
        seen.append(joint)
    return Joint(origin, kind, axis / np.linalg.norm(axis), joint.get("name"), multiplier, offset)


def parse_urdf(content: bytes, source: str) -> Element:
    try:
        robot = ElementTree.fromstring(content)
    except (ValueError, ElementTree.ParseError) as error:
        raise InputError(f"{source} cannot be read as a URDF ({error}).") from error
    if any("xacro" in each.tag for each in robot.iter()):
        raise InputError(f"{source} cannot be read as a URDF, since it holds xacro. Expand that first.")
    return robot


def read_chain(urdf: Path, link: str) -> list[Joint]:
    """From the base outwards. Joints elsewhere in the robot may be of any kind."""
    try:
        content = urdf.read_bytes()
    except OSError as error:
        raise InputError(f"{urdf} cannot be read as a URDF ({error}).") from error
    return chain_to(parse_urdf(content, str(urdf)), link, str(urdf))


def chain_to(robot: Element, link: str, urdf: str) -> list[Joint]:
    """`urdf` is what messages call it."""
    if link not in (links := [each.get("name", "") for each in robot.findall("link")]):
        raise InputError(f"{urdf} has no link {link!r}. Set robot.gripper_link to one of {listing(links)}.")
    joints, chain = robot.findall("joint"), list[Joint]()
    by_name, child = {each.get("name"): each for each in joints}, link
    while carrying := [each for each in joints if _link(each, "child") == child]:
        try:
            if len(carrying) > 1 or len(chain) == len(joints):
                raise ValueError("it closes a loop, and a URDF is a tree")
            if (child := _link(carrying[0], "parent") or "") not in links:
                raise ValueError(f"its parent {child!r} is no link")
            chain.insert(0, _joint(carrying[0], by_name))
        except ValueError as error:
            raise InputError(
                f"{urdf}: the joint {carrying[0].get('name')!r} cannot be used: {error}."
            ) from error
    return chain


class Mount(NamedTuple):
    """How a link hangs on its parent."""

    parent: str
    name: str
    joint: Joint | None
    """None if one logged value cannot place it, as with a floating joint."""


def mounts_in(robot: Element) -> dict[str, Mount]:
    """For each link but the base."""
    joints, mounts = robot.findall("joint"), {}
    by_name = {each.get("name"): each for each in joints}
    for each in joints:
        try:
            joint = _joint(each, by_name)
        except ValueError:
            joint = None
        mounts[_link(each, "child") or ""] = Mount(_link(each, "parent") or "", each.get("name", ""), joint)
    return mounts
