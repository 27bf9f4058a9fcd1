"""The numbers that are fitted for a rod, what is expected of each, and the kernels' tables that follow from them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.rods import kernels
from softgate.components.scenes.rods.layout import Layout
from softgate.components.scenes.rods.runs import CUES, Run
from softgate.components.scenes.simulator.lanes import LANES

GRAVITY = 9.81
Values = Mapping[str, Floats]
"""By name. With a further last axis, several materials."""
_MOST_KNOTS = 9
_NO_FLOOR_M = -1e6
# Each is fitted as its logarithm: the value that is expected, and the spread of that logarithm.
_POSITIVE = {
    "bending": (0.03, 2.0),  # stiffness over mass per length, in m⁴/s²
    "twisting": (0.8, 1.0),  # as a share of that
    "stretch": (2e4, 1.0),  # m²/s²
    "hardening": (1 / 6, 1.0),  # 1/6 makes the moment linear in the angle
    "damping": (0.01, 1.5),  # s
    "twist_damping": (0.02, 1.5),
    "drag": (0.1, 1.5),  # 1/s
    "air": (0.1, 1.5),  # 1/m
    "sway": (0.1, 1.5),  # 1/s, on motion against the held markers
    "stick": (0.3, 1.5),  # the stiffness that friction adds until it slips, as a share
    "slip": (2.0, 1.5),  # 1 over the change of curvature at which it does
    "creep": (0.5, 1.5),  # 1/s
    "friction": (0.4, 1.0),
    "anchor": (3e4, 1.0),  # 1/s², as is the next
    "doubt": (1e4, 1.0),
    "bend_memory": (5.0, 1.5),
    "twist_memory": (1.0, 1.5),
    "roll_memory": (100.0, 2.0),
    "fading": (0.3, 1.5),  # 1/s, as is the next
    "twist_fading": (0.3, 1.5),
}


class Prior(NamedTuple):
    mean: Floats
    spread: Floats


class Material(NamedTuple):
    """Eight materials. `kernels` names the columns."""

    nodes: Floats
    whole: Floats
    roll: Floats


def priors_of(layout: Layout) -> dict[str, Prior]:
    """A number that cannot matter to this rod has no spread."""
    knots, grips, table = _knots(layout).shape[1], len(layout.grips), float(np.isfinite(layout.floor))
    free, loose = ~layout.held, ~(layout.held[:-1] & layout.held[1:])
    listed: dict[str, tuple[float, float | Floats]] = {
        **{name: (np.log(usual), spread) for name, (usual, spread) in _POSITIVE.items()},
        "friction": (np.log(_POSITIVE["friction"][0]), table),
        "floor": (layout.floor if table else _NO_FLOOR_M, 0.003 * table),
        "slope_x": (0, 0.005 * table),
        "slope_y": (0, 0.005 * table),
        "kept": (0.7, 0.3),
        "smooth_speed": (0.9, 0.3),
        "rough_speed": (0.3, 0.3),
        "gravity": (0, np.array([0.1, 0.1, 0.15])),
        "length": (0, 0.01),
        "gaps": (0, np.where(loose, 0.015, 0.0)),
        "flatness": (0, 0.2),
        "curl": (0, np.array([2.0, 2.0, 1.5]) / layout.length),
        "curls": (0, np.full((knots, 2), 1.5 / layout.length)),
        "stiffnesses": (0, np.full(knots, 0.3)),
        "masses": (0, np.full(knots, 0.25)),
        "offsets": (0, 0.004 * np.c_[free, free]),
        "clamps": (0, np.tile([0.8, 1.5], (grips, 1))),
        "kinks": (0, np.full((grips, 2), 0.25)),
        "roll": (0, np.tile([0.5] + [0.3] * (CUES - 1), (grips, 1))),
    }
    return {
        name: Prior(np.full(np.shape(spread), float(mean)), np.array(spread))
        for name, (mean, spread) in listed.items()
    }


def _knots(layout: Layout) -> Floats:
    """(nodes, knots) weights, for what varies along the rod."""
    places = np.linspace(0, layout.length, min(_MOST_KNOTS, len(layout.held)))
    return np.array([np.interp(layout.along, places, each) for each in np.eye(len(places))]).T


def materials_of(layout: Layout, values: Values) -> list[Material]:
    """From values with a last axis of any length. The last material is repeated to fill the lanes."""
    count = values["bending"].shape[-1]
    lanes = np.arange(-(-count // LANES) * LANES).clip(max=count - 1)
    own = {
        name: np.exp(each[..., lanes]) if name in _POSITIVE else each[..., lanes]
        for name, each in values.items()
    }
    mesh, knots = layout.mesh, _knots(layout)
    gaps = (layout.gaps / layout.pieces)[:, None] * np.exp(own["gaps"] + own["length"])
    lengths = np.repeat(gaps, layout.pieces, axis=0)
    bendable = np.pad(lengths * np.where(mesh.gripped[:-1] < 0, 1, 0.1)[:, None], ((1, 1), (0, 0)))
    spans = (bendable[:-1] + bendable[1:]) / 2
    shares = np.stack([np.exp(own["flatness"]), np.exp(-own["flatness"]), own["twisting"]])
    stiffness = (own["bending"] * np.exp(knots @ own["stiffnesses"]) / spans)[:, None] * shares
    rest = np.pad(np.tensordot(knots, own["curls"], 1), ((0, 0), (0, 1), (0, 0)))
    rest = (rest + own["curl"]) * spans[:, None]
    recall = stiffness * np.stack([own["bend_memory"], own["bend_memory"], own["twist_memory"]])
    fading = np.stack([own["fading"], own["fading"], own["twist_fading"]])
    for grip, edge in enumerate(mesh.markers[layout.grips]):
        recall[edge : edge + 2, 2] *= 1 + own["roll_memory"]
        stiffness[edge : edge + 2] *= np.exp(own["clamps"][grip, [0, 0, 1]])
        rest[edge : edge + 2, :2] += own["kinks"][grip]
    nodes = np.zeros((len(spans), kernels.NODE_COLUMNS, len(lanes)))
    nodes[:, kernels.MASS] = masses = spans * np.exp(knots @ own["masses"])
    nodes[:-1, kernels.LENGTH], nodes[:, kernels.SPAN] = lengths, spans
    nodes[:, kernels.STIFFNESS :][:, :3], nodes[:, kernels.REST :][:, :3] = stiffness, rest
    nodes[:, kernels.RECALL :][:, :3], nodes[:, kernels.FADING :][:, :3] = recall, fading.clip(max=50)
    nodes[mesh.markers, kernels.OFFSET : kernels.OFFSET + 2] = own["offsets"]
    nodes[:, kernels.PULL :] = GRAVITY * masses[:, None] * (own["gravity"] - np.array([[0], [0], [1]]))
    middle = layout.centre[:2] @ np.array([own["slope_x"], own["slope_y"]])
    whole = np.array([own[name] - middle * (name == "floor") for name in kernels.WHOLE])
    return [
        Material(*(np.ascontiguousarray(each[..., at : at + LANES]) for each in (nodes, whole, own["roll"])))
        for at in range(0, len(lanes), LANES)
    ]


def rolled_out(layout: Layout, materials: Sequence[Material], run: Run, stride: int = 1) -> Floats:
    """(n, markers, 3, lanes) in every `stride`th frame after the run's start."""
    every, nodes = stride * layout.substeps, len(layout.along)
    out = np.empty((len(materials), (len(run.path) - 1) // every, len(layout.held), 3, LANES))
    rows = 4 * nodes + kernels.BAND
    scratch = tuple(
        _aligned(*shape) for shape in ((nodes, kernels.STATE_COLUMNS), (rows, kernels.BAND), (rows,))
    )
    h = 1 / layout.rate_hz / layout.substeps
    for material, own in zip(materials, out, strict=True):
        scratch[0][:] = 0
        kernels.roll_out(tuple(material), tuple(layout.mesh), tuple(run), h, every, scratch, own)
    return np.concatenate(list(out), axis=3)


def _aligned(*shape: int) -> Floats:
    """(..., LANES) in which no register's worth spans two cache lines."""
    room = np.empty((int(np.prod(shape)) + 1) * LANES)
    return room[-room.ctypes.data // 8 % LANES :][: len(room) - LANES].reshape(*shape, LANES)
