"""Small made-up things to draw and to move."""

import numpy as np
import torch

from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.capture.settings import HierarchySettings
from softgate.components.scenes.demo.film import cameras
from softgate.components.scenes.rig import Action
from softgate.components.scenes.simulator.hierarchy import body_of_splats
from softgate.components.scenes.splatting.rendering import render
from softgate.components.scenes.splatting.splats import DC, Splats

CAMERAS = cameras(80)
SMALL = HierarchySettings(fine=12, coarse=3, neighbours=4)


def random_splats(count, seed=0, degree=0, dtype=torch.float32):
    random = np.random.default_rng(seed)
    fields = (
        random.normal(0, 0.1, (count, 3)),
        random.uniform(-4.5, -3, (count, 3)),
        random.normal(0, 1, (count, 4)),
        random.normal(1, 3, count),
        random.normal(0, 0.5, (count, (degree + 1) ** 2, 3)),
    )
    return Splats(*(torch.tensor(each, dtype=dtype) for each in fields))


def cord(count=240):
    """A striped rope of 30 cm along y."""
    along = torch.linspace(-0.15, 0.15, count)
    means = torch.stack([0.004 * (900 * along).sin(), along, 0.01 + 0.004 * (900 * along).cos()], 1)
    colours = 0.5 + 0.45 * (60 * along[:, None] + torch.tensor([0, 2.1, 4.2])).sin()
    rotations = torch.tensor([1.0, 0, 0, 0]).repeat(count, 1)
    return Splats(
        means,
        torch.full((count, 3), -5.0),
        rotations,
        torch.full((count,), 3.0),
        (colours[:, None] - 0.5) / DC,
    )


def cord_body():
    return body_of_splats(cord().cloud(), SMALL)


def pull(frames=30, by=(0.05, 0.1, 0.06), release=None):
    """The gripper closes on the cord's end in frame 1, and moves from frame 2."""
    poses = np.tile(np.eye(4), (frames, 1, 1))
    poses[:, :3, 3] = (0, 0.145, 0.01) + np.linspace(-2 / (frames - 3), 1, frames).clip(0)[:, None] * by
    closed = (np.arange(frames) >= 1) & (np.arange(frames) < (release or frames))
    return Action(poses, closed, poses[:, None, :3, 3])


def photograph(cloud, camera, depth=True):
    drawn = render(cloud, camera)
    mask, alpha = drawn.alpha.numpy() > 0.5, drawn.alpha.clamp(min=1e-6)
    millimetres = (1000 * drawn.depth / alpha).numpy().astype(np.uint16) if depth else None
    return Footage(drawn.rgba()[..., :3], mask, np.zeros_like(mask), millimetres)
