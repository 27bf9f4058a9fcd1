"""Which link is the hand, where its fingers meet, and how far apart they are: from the URDF's joints and shapes."""

import difflib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from softgate.components.logs.readers.table import listing
from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.capture.urdf import chain_to
from softgate.components.scenes.importing.reading.recording import Recording, Signal
from softgate.components.scenes.importing.robot import Robot
from softgate.edge.errors import InputError

_LONGEST_FINGER_M, _TIP_M, _PAD_M = 0.25, 0.02, 0.008
_NUDGE, _SNAP = 0.005, np.cos(np.radians(25))
_IS_JAW = re.compile(r"grip|jaw|finger", re.IGNORECASE).search


def _fingers(robot: Robot, hand: str) -> dict[str, list[str]]:
    """The links that move on the hand, under the first link of each finger."""
    body, found = robot.body_of(hand), defaultdict(list)
    for link in robot.chains:
        if body in (path := robot.ancestry(link)) and robot.body_of(link) != body:
            found[[each for each in path[: path.index(body)] if robot.chains[each][-1].driver][-1]].append(
                link
            )
    return found


def find_hand(robot: Robot, recordings: Sequence[Recording]) -> str:
    """The link of the arm that carries several short fingers, or else one that is called a jaw."""
    hands, jaws = list[str](), list[str]()
    for body in dict.fromkeys(map(robot.body_of, robot.chains)):
        fingers = _fingers(robot, body)
        lengths = [
            sum(
                np.linalg.norm(joint.origin[:3, 3])
                for joint in robot.chains[link][len(robot.chains[first]) :]
            )
            for first, links in fingers.items()
            for link in links
        ]
        if body == robot.base or not fingers or max(lengths) > _LONGEST_FINGER_M:
            continue
        first, *others = fingers
        own = {robot.mounts[link].name for links in fingers.values() for link in links}
        if not any(robot.chains[each][-1].driver in own for each in fingers):
            continue  # it is a part of a finger's linkage
        if others:  # what carries a hand is no hand
            hands = [each for each in hands if robot.body_of(each) not in robot.ancestry(body)]
            hands.append(robot.mounts[first].parent)
        elif not _fingers(robot, first) and _IS_JAW(f"{first} {robot.mounts[first].name}"):
            jaws.append(robot.mounts[first].parent)
    if len(found := hands or jaws) > 1:
        moving = {
            n for each in recordings for n, signal in each.joints.items() if np.ptp(signal.values) > 0.005
        }
        found = [
            hand
            for hand in found
            if any(robot.chains[first][-1].driver in moving for first in _fingers(robot, hand))
        ] or found
    if len(found) != 1:
        raise InputError(
            f"{robot.source} has {'several grippers' if found else 'no fingers'}. With --gripper, name the link "
            f"that carries the fingers, or at whose origin the object is fixed: {listing(found or [*robot.chains])}."
        )
    return found[0]


class Gripper:
    """Directions and the pinch are in the hand's frame. A hand with no fingers holds the object at its origin."""

    def __init__(self, robot: Robot, hand: str, recordings: Sequence[Recording]) -> None:
        if hand not in (links := [robot.base, *robot.mounts]):
            raise InputError(f"{robot.source} has no link {hand!r}. Give --gripper one of {listing(links)}.")
        chain_to(robot.element, hand, robot.source)
        self._robot, self.hand, self.arm = robot, hand, robot.drivers(hand)
        if not self.arm:
            raise InputError(
                f"{robot.source}: no joint moves {hand!r}. Give --gripper the link at the arm's end."
            )
        self.pinch, self.pointing, self.across = np.zeros(3), np.eye(3)[0], np.eye(3)[1]
        self.joints: list[str] = []
        """Those that move the fingertips."""
        self._sides: list[dict[str, Floats]] = []
        """For each side, the vertices of its tips by link. The second is further along `across`."""
        if fingers := _fingers(robot, hand):
            self._find_tips(fingers)
        for each in recordings:
            _check_joints(robot, each, [*self.arm, *self.joints])
        if fingers:
            self._find_pinch(recordings)

    def _placed(self, vertices: Mapping[str, Floats], values: Mapping[str, Floats]) -> list[Floats]:
        """(times, V, 3) for each link."""
        poses = self._robot.poses(values, [self.hand, *vertices])
        poses = (np.linalg.inv(poses[:, :1]) @ poses[:, 1:]).swapaxes(0, 1)
        return [
            v @ p[:, :3, :3].mT + p[:, None, :3, 3] for v, p in zip(vertices.values(), poses, strict=True)
        ]

    def _find_tips(self, fingers: dict[str, list[str]]) -> None:
        robot, body = self._robot, self._robot.body_of(self.hand)
        finger_of = {
            link: first for first, links in fingers.items() for link in links if link in robot.shapes
        }
        if not finger_of:
            raise InputError(
                f"{robot.source} gives the fingers no shape. Add <visual> to {listing([*fingers])}."
            )
        if len(fingers) == 1:  # it closes against a part of the hand
            finger_of |= {link: body for link in robot.shapes if robot.body_of(link) == body}
        vertices = {link: robot.shapes[link].vertices for link in finger_of}
        drivers = {name for link in vertices for name in robot.drivers(link)} - set(self.arm)
        values = {name: _near_zero(robot, name) + np.array([0, _NUDGE]) for name in drivers}
        placed = dict(zip(vertices, self._placed(vertices, values), strict=True))
        every = np.concatenate([each[0] for each in placed.values()])
        wrist = self._placed({body: np.zeros((1, 3))}, {})[0][0, 0]
        self.pointing = _snapped((every.min(axis=0) + every.max(axis=0)) / 2 - wrist)
        tips = {
            k: own[0] @ self.pointing > (every @ self.pointing).max() - _TIP_M for k, own in placed.items()
        }
        ends = {link: placed[link][:, own].mean(axis=1) for link, own in tips.items() if own.any()}
        moves = np.array([after - before for before, after in ends.values()])
        across = _snapped(np.linalg.svd(moves - np.outer(moves @ self.pointing, self.pointing))[2][0])
        across -= (across @ self.pointing) * self.pointing
        self.across = across / np.linalg.norm(across) * np.sign(across[np.abs(across).argmax()])
        places = {
            finger: np.mean([end[0] @ self.across for link, end in ends.items() if finger_of[link] == finger])
            for finger in {finger_of[link] for link in ends}
        }
        middle = (min(places.values()) + max(places.values())) / 2
        self._sides = [
            {
                link: vertices[link][tips[link]][:: -(-tips[link].sum() // 300)]
                for link in ends
                if (places[finger_of[link]] > middle) == further
            }
            for further in (False, True)
        ]
        if not all(self._sides):
            raise InputError(
                f"{robot.source}: the shapes on {self.hand!r} show no two fingertips that face each other. Correct "
                "them, or name another link with --gripper."
            )
        self.joints = sorted({name for link in ends for name in robot.drivers(link)} - set(self.arm))

    def _tips(self, values: Floats) -> list[Floats]:
        """Each side's (times, V, 3), from (times, joints)."""
        named = dict(zip(self.joints, values.T, strict=True))
        return [np.concatenate(self._placed(side, named), axis=1) for side in self._sides]

    def _gaps(self, values: Floats) -> Floats:
        distinct, rows = np.unique(values.round(4), axis=0, return_inverse=True)
        sides = (self._tips(each) for each in np.array_split(distinct, len(distinct) // 2000 + 1))
        gaps = [(far @ self.across).min(axis=1) - (near @ self.across).max(axis=1) for near, far in sides]
        return np.concatenate(gaps)[rows]

    def _find_pinch(self, recordings: Sequence[Recording]) -> None:
        """Just short of the tips, when they were at their closest."""
        values = np.concatenate(
            [
                np.array([each.joints[name].at(each.joints[self.joints[0]].times) for name in self.joints]).T
                for each in recordings
            ]
        )
        if (gaps := self._gaps(values)).max() > 0.5:
            raise InputError(
                f"{recordings[0].name}: by {listing(self.joints)}, the fingers open {gaps.max():.1f} m. Log them in "
                "metres or radians, as the URDF has them."
            )
        near, far = (each[0] for each in self._tips(values[[gaps.argmin()]]))
        every, third = np.r_[near, far], np.cross(self.pointing, self.across)
        self.pinch = (
            self.pointing * ((every @ self.pointing).max() - _PAD_M)
            + self.across * ((near @ self.across).max() + (far @ self.across).min()) / 2
            + third * ((every @ third).min() + (every @ third).max()) / 2
        )

    def opening(self, joints: Mapping[str, Signal], times: Floats) -> Floats:
        """(times,) between the fingertips, in metres."""
        if not self.joints:
            return np.zeros(len(times))
        return self._gaps(np.array([joints[name].at(times) for name in self.joints]).T).clip(0)

    def path(self, joints: Mapping[str, Signal], times: Floats) -> Floats:
        """(times, 3) of the pinch, in the base's frame."""
        poses = self._robot.poses({name: joints[name].at(times) for name in self.arm}, [self.hand])[:, 0]
        return poses[:, :3, :3] @ self.pinch + poses[:, :3, 3]


def _near_zero(robot: Robot, name: str) -> float:
    """As near as the joint's limits allow."""
    limits = (each.find("limit") for each in robot.element.findall("joint") if each.get("name") == name)
    try:
        limit = next(each for each in limits if each is not None)
        return float(np.clip(0, float(limit.get("lower", 0)), float(limit.get("upper", 0))))
    except (StopIteration, ValueError):
        return 0.0


def _snapped(direction: Floats) -> Floats:
    """A unit vector. Makers lay hands along their axes, so it is an axis if it is near one."""
    axis = np.eye(3)[nearest := np.abs(direction).argmax()] * (np.sign(direction[nearest]) or 1)
    length = np.linalg.norm(direction)
    return axis + 0.0 if axis @ direction >= _SNAP * length else direction / length


def _check_joints(robot: Robot, recording: Recording, needed: Sequence[str]) -> None:
    if not recording.joints:
        raise InputError(
            f"{recording.name} has no joint states. Record /joint_states, with {listing(needed)} in it."
        )
    if missing := [name for name in needed if name not in recording.joints]:
        unknown = sorted(recording.joints.keys() - {mount.name for mount in robot.mounts.values()})
        remedy = "Record the topic that has it, or give this robot's own URDF with --urdf."
        if unknown:
            remedy = f"It has {listing(unknown)}, which the URDF does not know. "
            close = difflib.get_close_matches(missing[0], unknown, 1, 0.5)
            remedy += f"Is {close[0]} the same joint? " if close else ""
            remedy += "Give a URDF with the recording's names, with --urdf."
        raise InputError(
            f"{recording.name} lacks the joint{'s' * bool(missing[1:])} {listing(missing)} of {robot.source}. {remedy}"
        )
    for name in needed:
        if (most := np.abs((signal := recording.joints[name]).values).max()) > 4 * np.pi:
            raise InputError(f"{recording.name}: {name} reaches {most:.0f}. Log it in radians or metres.")
        kinds = {each.joint.kind for each in robot.mounts.values() if each.joint and each.name == name}
        if kinds == {"continuous"}:  # interpolation must not go the long way round
            signal.values[:] = np.unwrap(signal.values)
