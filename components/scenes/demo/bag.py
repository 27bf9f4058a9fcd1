"""The demo's motions as a lab would record them: one bag, from three different cameras that keep their own time.

The lenses distort, the depth is rough, TF is a few millimetres off, a frame is lost now and then, and there are no
masks. The recorder pauses while the object is laid out again.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from softgate.components.scenes.capture.cameras import Camera, Floats
from softgate.components.scenes.demo import arm
from softgate.components.scenes.demo.film import RATE_HZ, Performance, cameras
from softgate.components.scenes.demo.objects import OBJECTS
from softgate.components.scenes.demo.publisher import Publisher
from softgate.components.scenes.demo.roughen import miscalibrated, rough_depth
from softgate.components.scenes.demo.write import FRAMES
from softgate.edge.atomic import write_text

EPOCH_S, EVERY_S = 1_750_000_000.0, 10.0
"""Sequence k has its first frame at `EPOCH_S + k * EVERY_S`."""
WIDTH = 320

_BEFORE_S, _JOINTS_HZ, _DROPPED, _COLOUR_NOISE = 0.3, 100.0, 0.01, 1.5
_WIDER = 1.2  # than the bag's pictures are those that MuJoCo draws, since the lenses see further out
_BASELINE_M = 0.025
_EVERY_MASK = 5
_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
"""From an optical frame to a camera's body, which has x ahead and z up."""


@dataclass(frozen=True, eq=False)
class _Device:
    view: Camera
    rate_hz: float
    model: str
    distortion: tuple[float, ...]
    colour: tuple[str, str]
    """Topic and encoding."""
    depth: tuple[str, str]
    aligned: bool = True

    @cached_property
    def slopes(self) -> Floats:
        """(height, width, 2): x/z and y/z of each pixel's ray, by inverting the lens's equations."""
        seen = ideal = self.straight
        for _ in range(30):
            (x, y), square = np.moveaxis(ideal, -1, 0), np.square(ideal).sum(axis=2, keepdims=True) + 1e-18
            if self.model == "equidistant":
                angle = np.arctan(np.sqrt(square))
                bent = ideal * angle * np.polyval([*self.distortion[::-1], 1], angle**2) / np.sqrt(square)
            else:
                k1, k2, p1, p2, k3, k4, k5, k6 = (*self.distortion, 0, 0, 0)[:8]
                bent = ideal * np.polyval([k3, k2, k1, 1], square) / np.polyval([k6, k5, k4, 1], square)
                bent += np.dstack(
                    [2 * p1 * x * y + p2 * (3 * x * x + y * y), 2 * p2 * x * y + p1 * (x * x + 3 * y * y)]
                )
            ideal = ideal + seen - bent
        return ideal

    @cached_property
    def straight(self) -> Floats:
        """The same with no distortion."""
        pixels = np.indices((self.view.width, self.view.height)).T
        return (pixels - self.view.intrinsics[:2, 2]) / self.view.focal

    def through(self, drawn: NDArray, slopes: Floats, order: int) -> NDArray:
        places = slopes[..., ::-1] * self.view.focal + (np.array(drawn.shape) - 1) / 2
        return ndimage.map_coordinates(drawn, np.moveaxis(places, -1, 0), order=order, mode="nearest")


def devices(width: int) -> list[_Device]:
    front, left, right = cameras(width)
    return [
        _Device(
            front,
            20.0,
            "plumb_bob",
            (-0.22, 0.08, 0.002, -0.001, 0.0),
            ("color/image_raw", "bgr8"),
            ("aligned_depth_to_color/image_raw", "16UC1"),
        ),
        _Device(
            left,
            20.13,
            "rational_polynomial",
            (0.5, -0.3, 0.001, 0.001, 0.1, 0.38, -0.2, 0.08),
            ("color/image_raw/compressed", "rgb8"),
            ("depth/image_rect_raw/compressedDepth", "16UC1"),
            aligned=False,
        ),
        _Device(
            right,
            20.31,
            "equidistant",
            (0.08, -0.02, 0.01, 0.0),
            ("rgb/image_raw", "rgb8"),
            ("depth_registered/image_raw", "32FC1"),
        ),
    ]


def record_bag(
    path: Path,
    name: str,
    sequences: int,
    seed: int = 0,
    frames: int = FRAMES,
    width: int = WIDTH,
    truth: Path | None = None,
) -> None:
    """The motions are those of `write_scene` with the same seed. The arm's mesh is written beside the bag.

    `truth` is a folder for what a lab does not have: `NUMBER.npy` as in a demo scene, and every fifth frame's mask
    as `CAMERA/STAMP.png`.
    """
    filming, rng = devices(width), np.random.default_rng([seed, 1])
    _write_cube(path.parent / arm.CUBE)
    with Publisher(path) as bag:
        _introduce(bag, filming, rng)
        for number in range(sequences):
            show = Performance(name, (seed, list(OBJECTS).index(name), number), frames, _studio(filming))
            particles = _record(bag, show, filming, EPOCH_S + number * EVERY_S, rng, truth)
            if truth:
                np.save(truth / f"{number:03}.npy", particles - arm.BASE)


def _write_cube(path: Path) -> None:
    corners, facets = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5, ""
    for a, b, c, d in ((0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)):
        for triangle in corners[[[a, b, c], [a, c, d]]]:
            vertices = "".join(f"vertex {x} {y} {z}\n" for x, y, z in triangle)
            facets += f"facet normal 0 0 0\nouter loop\n{vertices}endloop\nendfacet\n"
    write_text(path, f"solid cube\n{facets}endsolid cube\n")


def _beside(pose: Floats) -> Floats:
    """Of a depth sensor that has a lens of its own."""
    return pose + np.outer(pose[:, 0], (0, 0, 0, _BASELINE_M))


def _studio(devices: Sequence[_Device]) -> list[Camera]:
    views = [each.view for each in devices]
    views += [
        replace(each.view, name=f"{each.view.name}_depth", pose=_beside(each.view.pose))
        for each in devices
        if not each.aligned
    ]
    return [replace(v, width=round(_WIDER * v.width), height=round(_WIDER * v.height)) for v in views]


def _introduce(bag: Publisher, devices: Sequence[_Device], rng: np.random.Generator) -> None:
    """What is latched."""
    time, base = EPOCH_S - 1, np.eye(4)
    base[:3, 3] = arm.BASE
    bag.text("/robot_description", time, arm.lab_urdf())
    bag.transform("/tf_static", time, "world", "base", base)
    for device in devices:
        name, pose = device.view.name, miscalibrated(device.view, rng).pose
        bag.transform("/tf_static", time, "world", f"{name}_link", pose @ _OPTICAL.T)
        bag.transform("/tf_static", time, f"{name}_link", f"{name}_color_optical_frame", _OPTICAL)
        bag.transform("/tf_static", time, f"{name}_link", f"{name}_depth_optical_frame", _beside(_OPTICAL))


def _record(
    bag: Publisher,
    show: Performance,
    devices: Sequence[_Device],
    start: float,
    rng: np.random.Generator,
    truth: Path | None,
) -> Floats:
    """Returns the particles at the clean film's frames."""
    states, particles, length = [], [], (len(show.joints) - 1) / RATE_HZ
    for frame in show.steps():
        if not frame:
            states.append(show.data.qpos.copy())
        if frame is not None:
            particles.append(show.particles())

    def joints_at(time: float) -> Floats:
        pose = show.motion.path([np.clip(time / length, 0, 1)])
        opening = np.interp(time * RATE_HZ, np.arange(len(show.joints)), show.joints[:, -1])
        return np.r_[arm.reach(pose[:, :3], pose[:, 3])[0], opening / 2, opening / 2]

    events: list[tuple[float, _Device | None]] = [
        (time, None) for time in np.arange(-_BEFORE_S, length + 0.02, 1 / _JOINTS_HZ)
    ]
    for each in devices:
        times = np.arange(rng.random() / each.rate_hz - _BEFORE_S, length, 1 / each.rate_hz)
        events += [(time, each) for time in times if rng.random() > _DROPPED]
    size = show.model.vis.global_.offheight, show.model.vis.global_.offwidth
    show.model.cam_fovy[:] = np.degrees(2 * np.arctan(size[0] / 2 / devices[0].view.focal))
    taken = dict.fromkeys(devices, 0)
    with closing(show.mujoco.Renderer(show.model, *size)) as renderer:
        for time, device in sorted(events, key=lambda event: event[0] + 0.06 * bool(event[1])):
            bag.late = 0.001 + 0.06 * bool(device)
            if device is None:
                values = dict(zip((*arm.JOINTS, arm.FINGER), joints_at(time), strict=False))
                bag.joints("/joint_states", start + time, values)
                continue
            show.data.qpos[:] = states[np.clip(round(time / show.thing.step_s), 0, len(states) - 1)]
            show.data.qpos[show.angles] = joints_at(time)
            show.mujoco.mj_fwdPosition(show.model, show.data)
            _publish(bag, show, renderer, device, start + time, rng)
            if truth and taken[device] % _EVERY_MASK == 0:
                _save_mask(show, renderer, device, truth / device.view.name / f"{start + time:.6f}.png")
            taken[device] += 1
    return np.array(particles)


def _aim(show: Performance, renderer: Any, camera: str) -> None:
    renderer.update_scene(show.data, camera)
    renderer.scene.flags[show.mujoco.mjtRndFlag.mjRND_SHADOW] = False


def _publish(
    bag: Publisher, show: Performance, renderer: Any, device: _Device, time: float, rng: np.random.Generator
) -> None:
    view, own = device.view, "color" if device.aligned else "depth"
    _aim(show, renderer, view.name)
    colour = np.dstack(
        [device.through(each, device.slopes, 1) for each in renderer.render().transpose(2, 0, 1)]
    )
    colour = np.rint(colour + rng.normal(0, _COLOUR_NOISE, colour.shape)).clip(0, 255).astype(np.uint8)
    _aim(show, renderer, view.name + "_depth" * (not device.aligned))
    renderer.enable_depth_rendering()
    depth = rough_depth(
        device.through(renderer.render(), device.slopes if device.aligned else device.straight, 0), rng
    )
    renderer.disable_depth_rendering()
    pixels = {
        "rgb8": colour,
        "bgr8": colour[..., ::-1],
        "16UC1": np.rint(1000 * depth).clip(0, 65535).astype(np.uint16),
        "32FC1": np.where(depth > 0, depth, np.nan).astype(np.float32),
    }
    for (topic, encoding), lens in ((device.colour, "color"), (device.depth, own)):
        frame, info = (
            f"{view.name}_{lens}_optical_frame",
            f"/{view.name}/{topic.partition('/')[0]}/camera_info",
        )
        bending = (device.model, device.distortion) if lens == "color" else ("plumb_bob", (0.0,) * 5)
        bag.camera_info(info, time, frame, (view.width, view.height), view.intrinsics, *bending)
        bag.picture(f"/{view.name}/{topic}", time, frame, pixels[encoding], encoding)


def _save_mask(show: Performance, renderer: Any, device: _Device, path: Path) -> None:
    renderer.enable_segmentation_rendering()
    _aim(show, renderer, device.view.name)
    index, kind = renderer.render().transpose(2, 0, 1)
    renderer.disable_segmentation_rendering()
    kinds = show.mujoco.mjtObj
    thing = (kind == int(kinds.mjOBJ_GEOM)) & show.own[index.clip(0, len(show.own) - 1)]
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(device.through(thing | (kind == int(kinds.mjOBJ_FLEX)), device.slopes, 0)).save(path)
