"""Reconstructing and watching, with the faults of real masks and depth."""

import numpy as np
import torch
from scipy.spatial import KDTree

from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.capture.settings import TrustSettings
from softgate.components.scenes.monitor import decisions, fit_gap_limits, silhouette_gap
from softgate.components.scenes.splatting.reconstruction import seed_points
from tests.components.scenes.stage import CAMERAS, cord, photograph


def test_holes_and_flying_pixels_take_their_neighbours_depth():
    depth, thing = np.full((9, 160), 900, np.uint16), np.zeros((9, 160), bool)
    thing[2:7], depth[2:7] = True, 700 + np.arange(160)
    depth[4, 4], depth[2, 1] = 0, 800
    shot = Footage(np.zeros((9, 160, 3), np.uint8), thing, ~thing, depth)
    assert shot.depths_at(np.array([(4, 4), (2, 1), (6, 8)])).tolist() == [0.704, 0.702, 0.708]


def test_seeds_cover_the_object_despite_a_lost_mask_a_bite_and_a_speck():
    shots = [photograph(cord().cloud(), camera) for camera in CAMERAS]
    shots[0].object[:] = False
    row = int(np.argwhere(shots[1].object)[:, 0].mean())
    shots[1].object[row - 4 : row + 4] = False
    shots[2].object[2:5, 2:5], shots[2].depth[2:5, 2:5] = True, 900
    points, true = seed_points(CAMERAS, shots, 150, np.random.default_rng(0))[0], cord().means.numpy()
    assert KDTree(true).query(points)[0].max() < 0.03  # a pixel is 9 mm, and the speck is 30 cm off
    assert KDTree(points).query(true)[0].max() < 0.02  # the bite is 7 cm across


def test_a_speck_adds_nothing_to_the_gap_but_a_misplaced_object_does():
    cloud, camera = cord().cloud(), CAMERAS[0]
    shot = photograph(cloud, camera)
    shot.object[2:5, 2:5] = True
    assert silhouette_gap(cloud, camera, shot) == 0
    assert (
        silhouette_gap(cord()._replace(means=cord().means + torch.eye(3)[0] / 10).cloud(), camera, shot)
        > 0.03
    )


def test_one_cameras_bad_frames_neither_end_trust_nor_blunt_the_gate():
    gaps = np.random.default_rng(0).uniform(0.002, 0.004, (9, 60, 3))
    gaps[:, ::15, 0] = 0.15
    limits = fit_gap_limits(list(gaps[:8]), 20.0, TrustSettings())
    assert max(limits.scales) < 0.004
    assert {each.mode for each in decisions(limits, 20.0, gaps[8])} == {"trust"}
    gaps[8, 32:, 1] = 0.03
    assert decisions(limits, 20.0, gaps[8])[42].mode != "trust"
