"""The four objects as MuJoCo bodies, each laid on the table a little differently every time."""

import colorsys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from softgate.components.scenes.capture.cameras import Floats

_LINKS, _LINK_M, _ROPE_RADIUS = 20, 0.02, 0.011
_SHEET_RADIUS = 0.003
_SHIRT = (
    "..#########..",
    "..#########..",
    "..#########..",
    "..#########..",
    "..#########..",
    "..#########..",
    "#############",
    "#############",
    "#############",
)
_DOLL = ("##.##", "##.##", ".###.", ".###.", "#####", ".###.", ".###.")
_TETRAHEDRA = ((0, 1, 3, 7), (0, 3, 2, 7), (0, 2, 6, 7), (0, 6, 4, 7), (0, 4, 5, 7), (0, 5, 1, 7))


class Thing(NamedTuple):
    xml: str
    grasp: Floats
    """(3,) where the gripper takes it"""
    held: list[str]
    """The bodies that it then holds."""
    centre: Floats
    step_s: float


def _text(values: np.ndarray) -> str:
    return " ".join(f"{each:.6g}" for each in np.ravel(values))


def rope(rng: np.random.Generator) -> Thing:
    along = np.linspace(0, 1, _LINKS)
    headings = (
        -np.pi / 2 + rng.normal(0, 0.1) + rng.normal(0, 0.25) * np.sin(np.pi * (2 * along + rng.random()))
    )
    start, nested = np.array([0.0, 0.17, _ROPE_RADIUS]) + np.r_[rng.normal(0, 0.01, 2), 0], ""
    turns = np.diff(headings, prepend=0)
    for k in reversed(range(_LINKS)):
        place = _text(start) if k == 0 else f"{_LINK_M} 0 0"
        joint = (
            "<freejoint/>"
            if k == 0
            else '<joint type="ball" stiffness="0.004" damping="0.0006" armature="2e-6"/>'
        )
        colour = _text(np.array(colorsys.hsv_to_rgb(0.38 * (k // 2) % 1, 0.8, 0.9)))
        nested = (
            f'<body name="link{k}" pos="{place}" euler="0 0 {turns[k]}">{joint}<geom type="capsule" mass="0.004" '
            f'fromto="0 0 0 {_LINK_M} 0 0" size="{_ROPE_RADIUS}" rgba="{colour} 1" conaffinity="0"/>{nested}</body>'
        )
    ahead = np.array([np.cos(headings[0]), np.sin(headings[0]), 0])
    return Thing(nested, start + _LINK_M / 2 * ahead, ["link0"], start + 0.2 * ahead, 0.002)


def _laid(points: Floats, rng: np.random.Generator) -> Floats:
    flat = points - np.r_[points[:, :2].mean(axis=0), 0]
    return Rotation.from_euler("z", rng.normal(0, 0.08)).apply(flat) + np.r_[rng.normal(0, 0.01, 2), 0]


def _flex(
    points: Floats, elements: np.ndarray, corner: int, body: str, step_s: float, rng: np.random.Generator
) -> Thing:
    texture = (points[:, :2] - points[:, :2].min(axis=0)) / np.ptp(points[:, :2], axis=0).max() * 0.98 + 0.01
    points, dimensions = _laid(points, rng), elements.shape[1] - 1
    xml = (
        f'<flexcomp name="thing" type="direct" dim="{dimensions}" radius="{_SHEET_RADIUS}" mass="0.1" material="print" '
        f'point="{_text(points)}" element="{_text(elements)}" texcoord="{_text(texture)}">{body}</flexcomp>'
    )
    held = np.flatnonzero(
        np.linalg.norm(points - points[corner], axis=1) < (0.001 if dimensions == 2 else 0.035)
    )
    return Thing(xml, points[held].mean(axis=0), [f"thing_{k}" for k in held], points.mean(axis=0), step_s)


def _sheet(
    pattern: tuple[str, ...], spacing: float, grasp: Floats, contact: str, rng: np.random.Generator
) -> Thing:
    """`pattern` marks the vertices."""
    cells = np.argwhere(np.array([list(row) for row in pattern]) == "#")
    index = {tuple(cell): k for k, cell in enumerate(cells.tolist())}
    triangles: list[tuple[int, int, int]] = []
    for i, j in index:
        if None not in (ring := [index.get(c) for c in ((i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1))]):
            a, b, c, d = np.roll(np.array(ring), (i + j) % 2)
            triangles += (a, b, c), (a, c, d)
    points = np.c_[spacing * cells, np.full(len(cells), _SHEET_RADIUS)]
    body = (
        f'<edge equality="true" solref="0.006 1"/><contact selfcollide="{contact}" solref="0.006 1"/>'
        '<elasticity young="3e4" poisson="0" thickness="0.002" elastic2d="bend" damping="0.005"/>'
    )
    return _flex(points, np.array(triangles), index[tuple(grasp)], body, 0.002, rng)


def cloth(rng: np.random.Generator) -> Thing:
    return _sheet(("#" * 9,) * 9, 0.03, np.array([0, 8]), "none", rng)


def tshirt(rng: np.random.Generator) -> Thing:
    return _sheet(_SHIRT, 0.03, np.array([7, 12]), "auto", rng)


def doll(rng: np.random.Generator) -> Thing:
    cells = np.argwhere(np.array([list(row) for row in _DOLL]) == "#")
    corners = np.c_[cells, np.zeros(len(cells), int)][:, None] + np.indices((2, 2, 2)).reshape(3, -1)[::-1].T
    vertices, numbers = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    elements = numbers.reshape(-1, 8)[:, np.array(_TETRAHEDRA)].reshape(-1, 4)
    points = vertices * (0.033, 0.033, 0.03) + (0, 0, _SHEET_RADIUS)
    body = '<contact selfcollide="none"/><elasticity young="1500" poisson="0.2" damping="0.004"/>'
    hand = int(np.flatnonzero((vertices == (4, 5, 1)).all(axis=1))[0])
    return _flex(points, elements, hand, body, 0.001, rng)


OBJECTS: dict[str, Callable[[np.random.Generator], Thing]] = {
    "rope": rope,
    "cloth": cloth,
    "doll": doll,
    "tshirt": tshirt,
}


def print_pattern(size: int = 64) -> np.ndarray:
    """(size, size, 3) bytes: patches of colour, as a printed fabric has."""
    hues = np.arange(36).reshape(6, 6) * 0.38 % 1
    patches = np.array([[colorsys.hsv_to_rgb(hue, 0.75, 0.9) for hue in row] for row in hues])
    cells = np.arange(size) * 6 // size
    return np.rint(255 * patches[cells][:, cells]).astype(np.uint8)
