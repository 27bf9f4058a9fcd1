"""How wide and how fast a URDF lets the gripper open. A model keeps no meshes, so this goes by the joints alone."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.capture.urdf import Joint, Mount, mounts_in, parse_urdf
from softgate.components.scenes.planning.limits import read_limits
from softgate.components.scenes.rig import Rig

_LEAST_M = 1e-3  # of a tip's travel, for each radian or metre of its joint


class Stroke(NamedTuple):
    """Of the opening. Both are infinite if the URDF has no fingers."""

    length: float = np.inf
    speed: float = np.inf


class _Finger(NamedTuple):
    joints: int
    gains: dict[str, float]
    """Its tip's travel across the hand, for each radian or metre of each driver, with the joints at zero."""


def read_stroke(rig: Rig) -> Stroke:
    robot, mounts = rig.description.robot, mounts_in(parse_urdf(rig.urdf.read_bytes(), str(rig.urdf)))
    assert robot
    hand, pose = robot.gripper_link, np.eye(4)
    while hand in mounts and (joint := mounts[hand].joint) and not joint.driver:
        hand, pose = mounts[hand].parent, joint.origin @ pose
    pinch = pose[:3, :3] @ robot.pinch + pose[:3, 3]
    across = pose[:3, :3] @ robot.opening_along / np.linalg.norm(robot.opening_along)
    fingers: dict[str, _Finger] = {}
    for chain in _chains(mounts, hand):
        moving = [(link, joint, frame) for link, joint, frame in chain if joint.driver]
        gains: dict[str, float] = {}
        for _, joint, frame in moving:
            axis = frame[:3, :3] @ joint.axis
            travel = axis if joint.kind == "prismatic" else np.cross(axis, pinch - frame[:3, 3])
            driver = str(joint.driver)
            gains[driver] = gains.get(driver, 0) + joint.multiplier * float(travel @ across)
        gains = {name: abs(gain) for name, gain in gains.items() if abs(gain) > _LEAST_M}
        if gains and len(moving) > fingers.get(moving[0][0], _Finger(0, {})).joints:
            fingers[moving[0][0]] = _Finger(len(moving), gains)
    # In a linkage, the tips are at the ends of the longest chains.
    strokes = [_stroke(rig, each) for each in sorted(fingers.values(), key=lambda each: -each.joints)[:2]]
    if not strokes:
        return Stroke()
    return Stroke(sum(each.length for each in strokes), len(strokes) * min(each.speed for each in strokes))


def _stroke(rig: Rig, finger: _Finger) -> Stroke:
    lower, upper, speed = read_limits(rig.urdf, list(finger.gains))
    gains = np.array(list(finger.gains.values()))
    return Stroke(float((gains * (upper - lower)).max()), float((gains * speed).min()))


def _chains(mounts: Mapping[str, Mount], hand: str) -> Iterator[list[tuple[str, Joint, Floats]]]:
    """To each link on the hand: the links on the way, their joints, and those joints' frames in the hand's."""
    found: list[list[tuple[str, Joint, Floats]]] = [[]]
    for chain in found:
        end, frame = (chain[-1][0], chain[-1][2]) if chain else (hand, np.eye(4))
        for link, (parent, _, joint) in mounts.items():
            if parent == end and joint:
                found.append([*chain, (link, joint, frame @ joint.transforms(np.zeros(1))[0])])
                yield found[-1]
