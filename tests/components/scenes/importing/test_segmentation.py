"""The object's mask on a made-up table, with what a real one has on it."""

from types import SimpleNamespace

import numpy as np
import pytest

from softgate.components.scenes.capture.cameras import Camera
from softgate.components.scenes.importing.alignment import Table
from softgate.components.scenes.importing.samples import Sample
from softgate.components.scenes.importing.segmentation import Cover, Segmenter
from softgate.components.scenes.importing.views import Shot

FROM_ABOVE = np.array([[1, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 1], [0, 0, 0, 1.0]])
CAMERA = Camera("", 160, 120, np.array([[200.0, 0, 80], [0, 200, 60], [0, 0, 1]]), FROM_ABOVE)
WOOD, NO_ROBOT = (170, 110, 60), Cover(np.zeros((120, 160), bool), np.full((120, 160), 1e3, np.float32))


def moment(row, colour, thickness, hand=False):
    """A strip from `row` down, with its shadow, under uneven light. Blue tape lies across rows 90 to 94."""
    rng, thing = np.random.default_rng(row), np.zeros((120, 160), bool)
    thing[row : row + 12, 30:110] = True
    rgb, depth = (
        np.full((120, 160, 3), WOOD, float),
        1 - thickness * thing + rng.normal(0, 0.001, thing.shape),
    )
    rgb[90:95, 50:150] = 30, 60, 200
    rgb[row + 12 : row + 18, 30:110] *= 0.6
    rgb[thing] = colour
    if hand:
        rgb[5:25, 130:], depth[5:25, 130:] = (230, 190, 170), 0.95
    rgb = rgb * np.linspace(0.7, 1.05, 160)[:, None] + rng.normal(0, 2, rgb.shape)
    depth[rng.random(thing.shape) < 0.1] = 0
    grasp = CAMERA.position + CAMERA.rays(np.array([35, row + 6]))
    return Shot(0.0, rgb.clip(0, 255).astype(np.uint8), depth.astype(np.float32), None), grasp, thing


@pytest.mark.parametrize(
    ("colour", "thickness"), [((230, 220, 200), 0.001), ((15, 15, 15), 0.001), (WOOD, 0.025)], ids=str
)
def test_the_object_is_told_from_table_shadow_tape_and_hand(colour, thickness):
    samples = [
        Sample(shot, {}, grasp, True)
        for shot, grasp, _ in (moment(k, colour, thickness) for k in (20, 40, 60))
    ]
    fit = SimpleNamespace(samples=samples, robot=lambda _: [None])
    masker = SimpleNamespace(camera=CAMERA, centre=np.zeros(3), per_metre=200, cover=lambda _: NO_ROBOT)
    segmenter = Segmenter(fit, masker, Table(np.zeros(3), np.eye(3)[2]))
    shot, grasp, thing = moment(79, colour, thickness, hand=True)  # it touches the tape
    found = segmenter.mask(shot, NO_ROBOT, grasp, grasp, None)
    assert (found & thing).sum() / (found | thing).sum() > 0.9
