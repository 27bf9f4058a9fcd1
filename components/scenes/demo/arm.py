"""The demo's arm: five joints and a gripper that points down. It is described twice, as a URDF and for MuJoCo."""

import numpy as np

from softgate.components.scenes.capture.cameras import Floats

JOINTS = ("waist", "shoulder", "elbow", "wrist", "twist")
GRIPPER_LINK = "pinch"
BASE = np.array([-0.45, 0.0, 0.04])
"""On the table's frame. The arm stands on a plinth, so its own zero is not the table."""
OPEN_M = 0.05
FINGER, CUBE = "finger", "demo_arm/meshes/cube.stl"
"""In `lab_urdf`: the joint that moves both fingers, and the place of a mesh of the unit cube."""

_SHOULDER, _UPPER, _FORE, _HAND = 0.16, 0.36, 0.36, 0.14
# Each joint's place in its parent, and its axis. With all at zero the arm points along x.
_CHAIN = (
    ("0 0 0", "0 0 1"),
    (f"0 0 {_SHOULDER}", "0 1 0"),
    (f"{_UPPER} 0 0", "0 1 0"),
    (f"{_FORE} 0 0", "0 1 0"),
    ("0 0 0", "1 0 0"),
)
_SHAPES = (
    f'<geom type="cylinder" fromto="0 0 -0.04 0 0 {_SHOULDER}" size="0.04"/>',
    f'<geom type="box" pos="{_UPPER / 2} 0 0" size="{_UPPER / 2} 0.025 0.025"/>',
    f'<geom type="box" pos="{_FORE / 2} 0 0" size="{_FORE / 2} 0.02 0.02"/>',
    '<geom type="box" size="0.025 0.025 0.025"/>',
    '<geom type="box" pos="0.045 0 0" size="0.035 0.032 0.016"/>'
    + "".join(
        f'<body pos="{_HAND - 0.028} {side * 0.004} 0" gravcomp="1"><joint name="finger{k}" type="slide" '
        f'axis="0 {side} 0"/><geom type="box" size="0.032 0.003 0.007"/></body>'
        for k, side in enumerate((1, -1))
    )
    + f'<site name="{GRIPPER_LINK}" pos="{_HAND} 0 0" group="5"/>',
)


def urdf() -> str:
    links = ("base", *(f"{joint}_link" for joint in JOINTS))
    joints = "".join(
        f'  <joint name="{name}" type="revolute"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{origin}"/><axis xyz="{axis}"/><limit lower="-3.2" upper="3.2" effort="10" velocity="5"/>'
        "</joint>\n"
        for name, parent, child, (origin, axis) in zip(JOINTS, links, links[1:], _CHAIN, strict=False)
    )
    return (
        '<robot name="demo">\n'
        + "".join(f'  <link name="{link}"/>\n' for link in (*links, GRIPPER_LINK))
        + joints
        + f'  <joint name="hand" type="fixed"><parent link="{links[-1]}"/><child link="{GRIPPER_LINK}"/>'
        + f'<origin xyz="{_HAND} 0 0"/></joint>\n</robot>\n'
    )


def lab_urdf() -> str:
    """The same arm as a maker would describe it: with its shapes, its fingers, and a mesh in a package."""

    def visual(x: float, shape: str, z: float = 0.0) -> str:
        return f'<visual><origin xyz="{x} 0 {z}"/><geometry>{shape}</geometry></visual>'

    shapes = (
        visual(0, f'<cylinder radius="0.04" length="{_SHOULDER + 0.04}"/>', (_SHOULDER - 0.04) / 2),
        visual(_UPPER / 2, f'<box size="{_UPPER} 0.05 0.05"/>'),
        visual(_FORE / 2, f'<mesh filename="package://{CUBE}" scale="{_FORE} 0.04 0.04"/>'),
        visual(0, '<box size="0.05 0.05 0.05"/>'),
        visual(0.045, '<box size="0.07 0.064 0.032"/>'),
    )
    text, finger = urdf(), visual(0, '<box size="0.064 0.006 0.014"/>')
    for joint, shape in zip(JOINTS, shapes, strict=True):
        text = text.replace(f'<link name="{joint}_link"/>', f'<link name="{joint}_link">{shape}</link>')
    fingers = "".join(
        f'  <link name="{name}_link">{finger}</link>\n'
        f'  <joint name="{name}" type="prismatic"><parent link="{JOINTS[-1]}_link"/><child link="{name}_link"/>'
        f'<origin xyz="{_HAND - 0.028} {side * 0.004} 0"/><axis xyz="0 {side} 0"/>'
        f'<limit lower="0" upper="{OPEN_M / 2}" effort="10" velocity="1"/>{mimic}</joint>\n'
        for name, side, mimic in ((FINGER, 1, ""), ("other_finger", -1, f'<mimic joint="{FINGER}"/>'))
    )
    return text.replace("</robot>", fingers + "</robot>")


def bodies() -> str:
    """For MuJoCo, in the default class "arm". It only hides things: its joints are set, and it touches nothing."""
    nested = ""
    for name, (origin, axis), shape in reversed(list(zip(JOINTS, _CHAIN, _SHAPES, strict=True))):
        nested = (
            f'<body pos="{origin}" gravcomp="1"><joint name="{name}" axis="{axis}"/>{shape}{nested}</body>'
        )
    return f'<body name="arm" childclass="arm" pos="{" ".join(map(str, BASE))}">{nested}</body>'


def reach(points: Floats, yaws: Floats) -> Floats:
    """The (n, 5) joint angles that put the pinch at (n, 3) points on the table's frame, turned by `yaws`."""
    x, y, z = (points - BASE + (0, 0, _HAND - _SHOULDER)).T
    waist, out = np.arctan2(y, x), np.hypot(x, y)
    elbow = np.arccos(np.clip((out**2 + z**2 - _UPPER**2 - _FORE**2) / (2 * _UPPER * _FORE), -1, 1))
    shoulder = np.arctan2(-z, out) - np.arctan2(_FORE * np.sin(elbow), _UPPER + _FORE * np.cos(elbow))
    return np.c_[waist, shoulder, elbow, np.pi / 2 - shoulder - elbow, waist - yaws]
