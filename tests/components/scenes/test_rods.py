"""The rod against closed forms, and what is read from markers before it is fitted."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from softgate.components.scenes.marker_ridge import fit_marker_ridge
from softgate.components.scenes.rig import without_dropouts
from softgate.components.scenes.rods.chain import chain_of
from softgate.components.scenes.rods.layout import Layout, floor_under
from softgate.components.scenes.rods.material import GRAVITY, priors_of
from softgate.components.scenes.rods.residual import fit_residual
from softgate.components.scenes.rods.rod import Rod

pytestmark = pytest.mark.xdist_group("rods")

UP, FREE_M = np.array([0.0, 0.0, 1.0]), 0.5
BEAM = np.c_[np.r_[-0.02, np.linspace(0, FREE_M, 11)], np.zeros((12, 2))]
LOSSLESS = dict.fromkeys(("damping", "drag", "air", "sway", "stick"), -20.0)
WEIGHTLESS = np.array([0.0, 0.0, 1.0])


def cantilever(rate_hz=100.0, floor=np.nan, **changes):
    layout = Layout.of(BEAM[None], np.arange(12) < 2, rate_hz, UP, floor)
    values = {name: each.mean for name, each in priors_of(layout).items()} | {"kept": 0.0} | changes
    return Rod(np.arange(12), layout, values)


def held_still(frames):
    return np.tile(BEAM, (frames, 1, 1))


def test_a_clamped_beam_sags_by_the_closed_form():
    tip = cantilever(bending=np.log(5.0), drag=np.log(20.0), stick=-20.0).predict(held_still(200))[-1, -1]
    assert -tip[2] == pytest.approx(GRAVITY * FREE_M**4 / (8 * 5.0), rel=0.02)


@pytest.mark.parametrize("rate_hz", [20.0, 100.0, 240.0])
def test_it_rings_at_the_closed_forms_frequency_at_any_rate(rate_hz):
    rod = cantilever(rate_hz, bending=np.log(0.5), gravity=0.95 * WEIGHTLESS, **LOSSLESS)
    height = rod.predict(held_still(int(8 * rate_hz)))[:, -1, 2]
    spectrum = np.abs(np.fft.rfft((height - height.mean()) * np.hanning(len(height)), 2**16))
    assert 2 * np.pi * spectrum.argmax() * rate_hz / 2**16 == pytest.approx(
        3.516 * 0.5**0.5 / FREE_M**2, rel=0.02
    )
    assert np.ptp(height[-int(rate_hz) :]) > 0.9 * np.ptp(height[: int(rate_hz)])


def test_it_comes_to_its_rest_shape_which_rolls_with_the_grip():
    def tip(roll):
        rolls = np.c_[roll, np.zeros((1, 8))]
        shape = {"curl": np.array([2.0, 0, 0]), "gravity": WEIGHTLESS, "roll": rolls}
        return cantilever(bending=0.0, drag=np.log(20.0), stick=-20.0, **shape).predict(held_still(200))[
            -1, -1
        ]

    plain, rolled = tip(0.0), tip(4 * np.tan(np.pi / 8))
    assert (plain[0], np.hypot(*plain[1:])) == pytest.approx((np.sin(1) / 2, (1 - np.cos(1)) / 2), abs=0.003)
    np.testing.assert_allclose(rolled, Rotation.from_euler("x", 90, degrees=True).apply(plain), atol=0.002)


def test_it_starts_in_motion():
    tracks = held_still(100) + np.arange(100)[:, None, None] * (0, 0.01, 0)
    found = cantilever(gravity=WEIGHTLESS, **LOSSLESS).predict(tracks)
    np.testing.assert_allclose(found, tracks, atol=1e-4)


@pytest.mark.parametrize("bending", [1e-4, 10.0])
def test_it_keeps_its_length_and_stays_on_the_table_when_shaken(bending):
    rod, tracks = cantilever(floor=-0.2, bending=np.log(bending)), held_still(300)
    tracks[..., 1] += 0.1 * (1 - np.cos(np.arange(300) / 100 * 10))[:, None]
    found = rod.predict(tracks)
    assert np.median(np.linalg.norm(np.diff(found[:, 1:], axis=1), axis=2).sum(axis=1)) == pytest.approx(
        FREE_M, rel=0.03
    )
    assert found[-1, -1, 2] == pytest.approx(-0.2 if bending < 1 else -0.008, abs=0.01)
    assert rod.is_whole(found)
    assert not rod.is_whole(2 * found)


def test_it_reads_no_free_marker_after_the_second_frame():
    rod, tracks = cantilever(), held_still(30)
    other = tracks.copy()
    other[2:, 2:] = 7.0
    np.testing.assert_array_equal(rod.predict(other), rod.predict(tracks))
    np.testing.assert_array_equal(Rod.of_arrays(rod.arrays()).predict(tracks), rod.predict(tracks))


def test_a_correction_is_kept_only_where_the_validation_sequences_agree():
    rod, rng = cantilever(), np.random.default_rng(0)

    def pairs(lean):
        for phase in rng.uniform(0, 7, 3):
            own = held_still(150)
            own[..., 1] += BEAM[:, 0] * np.sin(np.arange(150) / 10 + phase)[:, None]
            yield own, own + lean * own[..., 1:2] * UP

    train, (unseen, *_) = list(pairs(0.1)), pairs(0.1)
    corrected = fit_residual(rod.layout, train, list(pairs(0.1)), 0).added_to(rod.layout, unseen[0])
    assert np.abs(corrected - unseen[1])[50:].max() < 0.1 * np.abs(unseen[0] - unseen[1]).max()
    assert fit_residual(rod.layout, train, list(pairs(-0.1)), 0) is None


def test_a_ropes_order_is_found_and_a_sheet_has_none():
    rng = np.random.default_rng(0)
    gaps, order = np.r_[0.02, rng.uniform(0.06, 0.12, 10), 0.02], rng.permutation(13)
    headings = rng.normal(0.25, 0.15, (200, 12)).cumsum(axis=1)
    steps = gaps[:, None] * np.stack([np.cos(headings), np.sin(headings), 0 * headings], 2)
    rope = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))[:, order]
    rope[rng.random((200, 13)) < 0.1] = np.nan
    assert order[list(chain_of([rope]))].tolist() in (list(range(13)), list(range(12, -1, -1)))
    for shape in ((2, 2), (2, 5), (4, 4)):
        sheet = 0.1 * np.argwhere(np.ones((*shape, 1))) + rng.normal(0, 0.003, (50, np.prod(shape), 3))
        assert chain_of([sheet]) == ()
        assert len(chain_of([sheet], insist=True)) == np.prod(shape)


def test_there_is_a_table_only_where_markers_pile_up():
    rng = np.random.default_rng(0)
    heights = rng.normal(0.4, 0.08, 50_000)
    assert np.isnan(floor_under(heights))
    assert floor_under(heights.clip(0.26) + rng.normal(0, 5e-4, 50_000)) == pytest.approx(0.26, abs=0.001)


def test_a_jump_to_the_origin_is_a_hidden_marker_and_a_rest_there_is_not():
    tracks = np.zeros((6, 3, 3))
    tracks[3:, 1], tracks[[0, 1, 4, 5], 2] = 0.001, 1.0
    assert np.argwhere(np.isnan(without_dropouts(tracks)[..., 0])).tolist() == [[2, 2], [3, 2]]


def test_the_ridge_finds_a_lag_and_uses_the_start():
    rng = np.random.default_rng(0)
    recordings = rng.normal(0, 0.01, (21, 120, 2, 3)).cumsum(axis=1)
    lagged = recordings[:, (np.arange(120) - 40).clip(0), 0]
    recordings[:, :, 1] = 0.5 * lagged + rng.normal(0, 0.05, (21, 1, 3))
    ridge = fit_marker_ridge(list(recordings[:20]), np.array([0]), 100.0)
    np.testing.assert_allclose(ridge.predict(recordings[20]), recordings[20], atol=0.002)


def test_a_rope_that_is_snatched_taut_is_straight_and_then_sags_again():
    held = np.isin(np.arange(12), (0, 1, 10, 11))
    layout = Layout.of(BEAM[None], held, 100.0, UP, np.nan)
    rod = Rod(np.arange(12), layout, {name: each.mean for name, each in priors_of(layout).items()})
    tracks = held_still(201)
    tracks[:, 10:, 0] += np.interp(
        np.arange(201), (0, 40, 70, 80, 120, 150), (0, -0.05, -0.05, 0.02, 0.02, -0.05)
    )[:, None]
    found = rod.predict(tracks + np.random.default_rng(0).normal(0, 3e-4, tracks.shape))
    assert np.abs(found[100:120, :, 1:]).max() < 0.005
    assert 0.07 < np.linalg.norm(found[-1, 5, 1:]) < 0.11
