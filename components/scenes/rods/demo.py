"""A cable that two grippers wave about in MuJoCo, recorded by motion capture and cut into sequences."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from softgate.components.scenes.capture.cameras import Floats
from softgate.edge.atomic import write_json, write_text
from softgate.edge.errors import InputError

RATE_HZ, FRAMES = 100, 500
_LINKS, _LINK_M, _RADIUS_M, _LINK_KG = 30, 0.03, 0.005, 0.003
_STEPS, _LEAD_IN_S = 5, 4  # in a frame; and before the recording
_MARKERS = np.array([0, 0.9, 3.9, 6.4, 9.3, 12.1, 15, 17.6, 20.6, 23.5, 26.1, 29.1, 29.99])  # in links


class Cable(NamedTuple):
    bending: float = 4e-3
    """N m². It weighs 0.1 kg a metre."""
    damping_s: float = 0.008
    curvature: float = 2.0
    """Of its rest shape, in 1/m."""
    friction: float = 0.0
    """The bend, in 1/m, that friction within it can hold."""
    noise_m: float = 3e-4
    off_centre_m: float = 0.004
    roll: float = 0.15
    """How far each gripper rolls about the cable, in radians, which its two markers cannot show."""
    table_m: float | None = None
    """The height of a table. The grippers are about 0.6 m up."""
    both_ends: bool = True


def _model(cable: Cable, rng: np.random.Generator) -> str:
    """Rigid links on sprung ball joints, which rest in the shape that they are built in."""
    stiffness, (phase, spiral), nested = cable.bending / _LINK_M, rng.uniform(-3, 3, 2), ""
    for k in reversed(range(_LINKS)):
        bend = _LINK_M * cable.curvature * (1 + 0.5 * np.sin(7 * k / _LINKS + phase))
        angle = phase + spiral * k / _LINKS
        joint = (
            f'<joint type="ball" stiffness="{stiffness}" damping="{cable.damping_s * stiffness}" '
            f'frictionloss="{cable.friction * cable.bending}" solimpfriction=".9999 .9999 .001"/>'
        )
        gripped = k == 0 or (k == _LINKS - 1 and cable.both_ends)
        heavy = f'<inertial pos="{_LINK_M / 2} 0 0" mass="1" diaginertia=".01 .01 .01"/>' * gripped
        nested = (
            f'<body name="link{k}" pos="{_LINK_M * (k > 0)} 0 0" gravcomp="{int(gripped)}" '
            f'axisangle="0 {np.cos(angle)} {np.sin(angle)} {bend}">{joint if k else "<freejoint/>"}{heavy}'
            f'<geom type="capsule" fromto="0 0 0 {_LINK_M} 0 0" size="{_RADIUS_M}" mass="{_LINK_KG}" conaffinity="0" '
            f'friction="0.4"/>{nested}</body>'
        )
    ends = (0, _LINKS - 1)[: 1 + cable.both_ends]
    table = f'<geom type="plane" size="2 2 1" pos="0 0 {cable.table_m}" friction="0.4"/>'
    hands = "".join(f'<body name="hand{k}" mocap="true"/>' for k in ends)
    welds = "".join(
        f'<weld body1="hand{k}" body2="link{k}" relpose="0 0 0 1 0 0 0" solref="0.01 1"/>' for k in ends
    )
    return (
        f'<mujoco><compiler angle="radian"/><option timestep="{1 / RATE_HZ / _STEPS}" density="1.2" viscosity="2e-5"/>'
        f"<worldbody>{table * (cable.table_m is not None)}{hands}{nested}</worldbody>"
        f"<equality>{welds}</equality></mujoco>"
    )


def _wandering(rng: np.random.Generator, seconds: Floats) -> Floats:
    """(n, 3) with a spread of about 1, mostly slow, as a hand moves."""
    hertz = np.exp(rng.uniform(np.log(0.04), np.log(1.2), (24, 3)))
    sizes = 1 / (1 + (hertz / 0.35) ** 2)
    waves = (
        size * np.sin(2 * np.pi * f * seconds[:, None] + rng.uniform(0, 7, 3))
        for size, f in zip(sizes, hertz, strict=True)
    )
    return sum(waves) / np.sqrt(np.square(sizes).sum(axis=0) / 2)


def record(cable: Cable, frames: int, seed: int) -> Floats:
    """(frames, 13, 3) in metres, with z up. The first two markers are held, and with `both_ends` the last two."""
    try:
        import mujoco
    except ImportError:
        raise InputError("The demo needs MuJoCo. Install it with: pip install 'softgate[scenes]'") from None
    rng = np.random.default_rng(seed)
    model = mujoco.MjModel.from_xml_string(_model(cable, rng))
    data, lead_in = mujoco.MjData(model), _LEAD_IN_S * RATE_HZ
    mujoco.mj_forward(model, data)
    first, seconds = model.body("link0").id, np.arange((lead_in + frames) * _STEPS) / RATE_HZ / _STEPS
    eased = np.sin(np.pi / 2 * (2 * seconds / _LEAD_IN_S).clip(max=1))[:, None] ** 2
    places, turns = [], []
    for side, link in ((-1, first), (1, first + _LINKS - 1))[: model.nmocap]:
        place = (0.26 * side, 0, 0.6) + (0.08, 0.16, 0.12) * np.tanh(0.6 * _wandering(rng, seconds))
        angles = (0, -0.5 * side, 0) + (cable.roll, 0.35, 0.35) * _wandering(rng, seconds)
        built = Rotation.from_quat(data.xquat[link], scalar_first=True)
        way = (built.inv() * Rotation.from_euler("xyz", angles)).as_rotvec()
        places.append(eased * place + (1 - eased) * (data.xpos[link] + (0, 0, 1)))
        turns.append((built * Rotation.from_rotvec(eased * way)).as_quat(scalar_first=True))
    data.qpos[2] += 1
    around = rng.uniform(0, 7, len(_MARKERS))
    local = np.c_[_MARKERS % 1 * _LINK_M, cable.off_centre_m * np.c_[np.cos(around), np.sin(around)]]
    links, tracks = first + _MARKERS.astype(int), []
    for step, (place, turn) in enumerate(zip(np.stack(places, 1), np.stack(turns, 1), strict=True)):
        data.mocap_pos[:], data.mocap_quat[:] = place, turn
        mujoco.mj_step(model, data)
        if step % _STEPS == 0:
            tracks.append(
                data.xpos[links] + np.einsum("kab,kb->ka", data.xmat[links].reshape(-1, 3, 3), local)
            )
    if data.warning.number.any():
        raise RuntimeError(f"MuJoCo could not simulate {cable}")
    return np.array(tracks[lead_in:]) + rng.normal(0, cable.noise_m, (frames, len(_MARKERS), 3))


def write_cable(folder: Path, sequences: int, seed: int, cable: Cable | None = None) -> None:
    """A scene's folder, in the format that a user's would have."""
    cable = cable or Cable()
    tracks = record(cable, sequences * FRAMES, seed)
    header = ",".join(["time", *(f"m{k}.{axis}" for k in range(len(_MARKERS)) for axis in "xyz")])
    for number, own in enumerate(tracks.reshape(sequences, FRAMES, -1)):
        rows = (f"{k / RATE_HZ:.2f}," + ",".join(f"{each:.5f}" for each in row) for k, row in enumerate(own))
        write_text(folder / f"sequences/{number:03}/markers.csv", "\n".join([header, *rows, ""]))
    held = ["m0", "m1", "m11", "m12"][: 2 + 2 * cable.both_ends]
    write_json(
        folder / "scene.json", {"format": 1, "rate_hz": RATE_HZ, "simulated": True, "markers": {"held": held}}
    )
