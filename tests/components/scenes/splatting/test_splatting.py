import json

import numpy as np
import pytest
import torch
from scipy import special
from torchmetrics.functional.image import structural_similarity_index_measure

from softgate.components.scenes.capture.cameras import Camera, load_cameras, save_cameras
from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.splatting import rendering
from softgate.components.scenes.splatting.losses import Photo, image_loss, psnr, ssim
from softgate.components.scenes.splatting.plain import render_plain
from softgate.components.scenes.splatting.ply import read_ply, write_ply
from softgate.components.scenes.splatting.reconstruction import reconstruct
from softgate.components.scenes.splatting.rendering import render
from softgate.components.scenes.splatting.splats import DC, Cloud, Splats
from softgate.edge.errors import InputError
from tests.components.scenes.stage import CAMERAS, cord, photograph, random_splats


def test_one_splat_is_the_closed_form():
    camera = Camera("a", 21, 21, np.array([[100.0, 0, 10], [0, 100, 10], [0, 0, 1]]), np.eye(4))
    one = Cloud(
        torch.tensor([[0, 0, 2.0]]),
        0.04**2 * torch.eye(3)[None],
        torch.tensor([[1, 0.5, 0]]),
        torch.tensor([0.8]),
    )
    drawn, squares = render(one, camera), np.square(np.indices((21, 21)) - 10).sum(axis=0)
    alpha = 0.8 * np.exp(-squares / 2 / (2**2 + 0.3))
    np.testing.assert_allclose(drawn.alpha, alpha * (alpha >= 1 / 255), atol=1e-6)
    np.testing.assert_allclose(drawn.depth, 2 * drawn.alpha, atol=1e-6)
    assert drawn.rgba()[10, 12].tolist() == [255, 128, 0, round(255 * alpha[10, 12])]


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("camera", [CAMERAS[0], CAMERAS[1].cropped(30, 20, 17, 13)])
def test_the_compiled_passes_agree_with_plain_pytorch(monkeypatch, bands, camera):
    monkeypatch.setattr(rendering, "_PIXELS_A_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: bands)
    splats = Splats(*(each.requires_grad_() for each in random_splats(400, dtype=torch.float64)))
    splats.means.data[0] = torch.tensor(camera.position * 2)  # behind it
    drawn, plain = render(splats.cloud(), camera), render_plain(splats.cloud(), camera)
    ours, pull = torch.dstack(drawn), torch.randn(plain.shape, generator=torch.Generator().manual_seed(0))
    assert plain[..., 4].max() > 0.999
    torch.testing.assert_close(ours, plain, atol=1e-5, rtol=0)
    for one, other in zip(
        *(torch.autograd.grad((each * pull).sum(), splats) for each in (ours, plain)), strict=True
    ):
        torch.testing.assert_close(one, other, atol=1e-4 * other.abs().max(), rtol=0)


def test_no_splats_give_an_empty_picture():
    assert not render(random_splats(0).cloud(), CAMERAS[0]).rgba().any()


def test_view_dependent_colour_follows_scipys_harmonics():
    splats = random_splats(20, degree=3, dtype=torch.float64)
    x, y, z = torch.nn.functional.normalize(splats.means, dim=1).T.numpy()
    basis = []
    for degree, order in ((n, m) for n in range(4) for m in range(-n, n + 1)):
        value = special.sph_harm_y(degree, abs(order), np.arccos(z), np.arctan2(y, x))
        basis.append(value.real if order == 0 else 2**0.5 * (value.imag if order < 0 else value.real))
    colours = 0.5 + np.einsum("kn,nkc->nc", basis, splats.harmonics)
    np.testing.assert_allclose(splats.cloud(torch.zeros(3)).colours, colours.clip(0), atol=1e-9)


@pytest.mark.parametrize("degree", [0, 3])
def test_a_ply_file_comes_back_the_same(tmp_path, degree):
    splats = random_splats(50, degree=degree)
    write_ply(splats, tmp_path / "a.ply")
    assert all(map(torch.equal, read_ply(tmp_path / "a.ply"), splats))
    header, _, body = (tmp_path / "a.ply").read_bytes().partition(b"end_header\n")
    rows = np.frombuffer(body, "<f4").reshape(50, -1)
    assert degree == 0 or rows[0, 9 + 15] == splats.harmonics[0, 1, 1]  # all of red come before green
    text = header.replace(b"binary_little_endian", b"ascii") + b"end_header\n"
    (tmp_path / "b.ply").write_bytes(text + "\n".join(" ".join(map(str, row)) for row in rows).encode())
    assert all(map(torch.equal, read_ply(tmp_path / "b.ply"), splats))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda b: b[:-10], "cut short"),
        (lambda b: b.replace(b"vertex 5", b"vertex 5000000000000"), "cut short"),
        (lambda b: b.replace(b"opacity", b"quality"), "points, not Gaussian splats: it lacks opacity"),
        (lambda b: b[:-4] + b"\xff" * 4, "rot_3 of splat 5 is not finite"),
        (lambda b: b"", "no PLY header"),
    ],
)
def test_a_bad_ply_file_is_refused(tmp_path, spoil, message):
    write_ply(random_splats(5), path := tmp_path / "a.ply")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        read_ply(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "../x"}, "cannot be a file's"),
        ({"name": "LEFT"}, "one name"),
        ({"width": 10**6}, "whole numbers"),
        ({"intrinsics": [1, 2, 3]}, "intrinsics must be"),
        ({"camera_to_world": (2 * np.eye(4)).tolist()}, "a rotation and a position"),
    ],
)
def test_a_bad_camera_is_refused(tmp_path, change, message):
    save_cameras(CAMERAS, path := tmp_path / "cameras.json")
    np.testing.assert_allclose(load_cameras(path)[0].intrinsics, CAMERAS[0].intrinsics)
    first, *rest = json.loads(path.read_text())
    path.write_text(json.dumps([first | change, *rest]))
    with pytest.raises(InputError, match=message):
        load_cameras(path)


def test_ssim_is_torchmetrics_own_away_from_the_border():
    one = torch.rand(30, 40, 3, generator=torch.Generator().manual_seed(0))
    other = (one + 0.2 * one.roll(1, 0)) / 1.2
    pair = (each.permute(2, 0, 1)[None] for each in (one, other))
    theirs = structural_similarity_index_measure(*pair, data_range=1.0, return_full_image=True)[1]
    assert float(ssim(one, other)) == pytest.approx(float(theirs[..., 5:-5, 5:-5].mean()), abs=1e-5)


def test_what_the_robot_hides_is_no_part_of_the_loss():
    cloud, shot = cord().cloud(), photograph(cord().cloud(), CAMERAS[0])
    robot = np.indices(shot.object.shape)[1] > 40

    def loss(masked, moved):
        means = cloud.means + torch.tensor([0.05, 0, 0]) * moved * (cloud.means[:, 1:2] > 0.12)
        photo = Photo.of(CAMERAS[0], Footage(shot.rgb, shot.object & ~(robot & masked), robot & masked))
        return float(image_loss(render(cloud._replace(means=means), CAMERAS[0]), photo, torch.zeros(3)))

    assert loss(True, True) == pytest.approx(loss(True, False))
    assert loss(False, True) > 1.5 * loss(False, False)


@pytest.mark.parametrize("depth", [True, False])
def test_a_reconstruction_lies_where_the_object_does(depth):
    true = cord()
    shots = [photograph(true.cloud(), camera, depth) for camera in CAMERAS]
    found = reconstruct(CAMERAS, shots, 150, 90)
    assert torch.cdist(found.means, true.means).amin(1).median() < 0.008
    drawn, mask = render(found.cloud(), CAMERAS[0]), shots[0].object
    assert ((drawn.alpha.numpy() > 0.5) == mask).mean() > 0.995
    assert psnr(np.square(drawn.rgba()[..., :3] / 255 - shots[0].rgb / 255)[mask].mean()) > 22
    assert DC * found.harmonics.std() > 0.15


def test_cameras_that_agree_on_nothing_are_reported():
    with pytest.raises(InputError, match="agree on no place"):
        reconstruct(CAMERAS[:1], [photograph(cord().cloud(), CAMERAS[0], depth=False)], 100, 5)
