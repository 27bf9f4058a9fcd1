"""Drawing on a GPU: on a stand-in everywhere, and on CUDA where there is one."""

from contextlib import nullcontext

import pytest
import torch

from softgate.components.scenes.splatting import kernels, rendering
from softgate.components.scenes.splatting.reconstruction import reconstruct
from softgate.components.scenes.splatting.rendering import drawing_device, drawing_on, render
from softgate.components.scenes.splatting.splats import Cloud
from softgate.edge.errors import InputError
from tests.components.scenes.stage import CAMERAS, cord, photograph, random_splats
from tests.components.scenes.stand_in_gpu import DEVICE, stand_in_gpu

NO_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
on_each_gpu = pytest.mark.parametrize("gpu", [stand_in_gpu, pytest.param(nullcontext, marks=NO_CUDA)])


def test_the_stand_in_refuses_what_a_gpu_would():
    with stand_in_gpu():
        away = torch.ones(3).to(DEVICE)
        assert (2 * away).sum().item() == 6
        with pytest.raises(RuntimeError, match="two devices"):
            away + torch.ones(3)
        with pytest.raises((RuntimeError, TypeError), match="numpy"):
            away.numpy()


@on_each_gpu
@pytest.mark.parametrize("count", [0, 300])
def test_pictures_and_gradients_come_back_as_the_cpu_gives_them(monkeypatch, gpu, count):
    cloud = Cloud(*(each.requires_grad_() for each in random_splats(count, dtype=torch.float64).cloud()))
    # As a rollout that has blown up leaves them.
    cloud.means.data[:1], cloud.covariances.data[1:2], cloud.covariances.data[2:3] = torch.nan, torch.inf, -1

    def both_passes():
        picture = torch.dstack(render(cloud, CAMERAS[0]))
        return picture, *torch.autograd.grad(picture.square().sum(), cloud)

    wanted = both_passes()
    monkeypatch.delattr(kernels, "project")
    with gpu(), drawing_on("gpu"):
        found = both_passes()
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-4)


@on_each_gpu
def test_splats_are_fitted_on_the_gpu(monkeypatch, gpu):
    shots = [photograph(cord().cloud(), camera) for camera in CAMERAS]
    with monkeypatch.context() as patched, gpu(), drawing_on("auto"):
        patched.delattr(kernels, "project")
        patched.setattr("softgate.components.scenes.splatting.reconstruction._RESEED_STEPS", 10)
        patched.setattr("softgate.components.scenes.splatting.reconstruction._FAINT", 0.6)
        found = reconstruct(CAMERAS, shots, 150, 30)
    assert torch.cdist(found.means, cord().means).amin(1).median() < 0.008
    assert ((render(found.cloud(), CAMERAS[0]).alpha.numpy() > 0.5) == shots[0].object).mean() > 0.995


def test_without_a_gpu_only_asking_for_one_fails(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with drawing_on("auto"):
        assert drawing_device() == "cpu"
    for wanted, words in (("gpu", "finds no CUDA device"), ("tpu", "auto, cpu, gpu")):
        with pytest.raises(InputError, match=words), drawing_on(wanted):
            pass


def test_the_choice_ends_with_its_block(monkeypatch):
    monkeypatch.setattr(rendering, "_find_gpu", lambda: "cuda")
    with drawing_on("auto"):
        with drawing_on("cpu"):
            assert drawing_device() == "cpu"
        assert drawing_device() == "cuda"
    assert drawing_device() == "cpu"
