"""Splats to a picture, differentiably: compiled on the CPU, and in plain PyTorch on any other device."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple, get_args

import numpy as np
import torch
from torch import Tensor

from softgate.components.dynamics.settings import Accelerator
from softgate.components.scenes.capture.cameras import Camera
from softgate.components.scenes.splatting import kernels
from softgate.components.scenes.splatting.plain import render_plain
from softgate.components.scenes.splatting.splats import Cloud
from softgate.edge.errors import InputError

_DEVICE = ContextVar("drawing device", default="cpu")
_PIXELS_A_THREAD = 30_000  # with fewer to touch, waking a thread costs more than it saves


def drawing_device() -> str:
    return _DEVICE.get()


def _find_gpu() -> str | None:
    return "cuda" if torch.cuda.is_available() else None


@contextmanager
def drawing_on(accelerator: str) -> Iterator[None]:
    """Choose where this thread renders and fits splats, within a `with` block.

    Args:
        accelerator: "cpu", "gpu", or "auto" for a GPU if there is one.

    Raises:
        InputError: the name is unknown, or it is "gpu" and PyTorch finds no CUDA device.
    """
    if accelerator not in get_args(Accelerator):
        raise InputError(
            f"The accelerator is {accelerator!r}. Choose one of {', '.join(get_args(Accelerator))}."
        )
    gpu = None if accelerator == "cpu" else _find_gpu()
    if accelerator == "gpu" and not gpu:
        raise InputError(
            "The accelerator is set to gpu, but PyTorch finds no CUDA device. Set it to cpu or auto."
        )
    token = _DEVICE.set(gpu or "cpu")
    try:
        yield
    finally:
        _DEVICE.reset(token)


class Picture(NamedTuple):
    """Colour and depth are multiplied by alpha, as over a black background at no depth."""

    rgb: Tensor
    """(height, width, 3)"""
    depth: Tensor
    """(height, width)"""
    alpha: Tensor
    """(height, width)"""

    def over(self, background: Tensor) -> Tensor:
        return self.rgb + (1 - self.alpha[..., None]) * background

    def rgba(self) -> np.ndarray:
        """As bytes, with the colour no longer multiplied: what a PNG holds."""
        straight = torch.cat([self.rgb / self.alpha[..., None].clamp(min=1e-6), self.alpha[..., None]], 2)
        return (255 * straight.clamp(0, 1)).round().byte().cpu().numpy()


def render(cloud: Cloud, camera: Camera) -> Picture:
    """The picture lies where the cloud does, wherever it was drawn."""
    moved = Cloud(*(each.to(drawing_device()) for each in cloud)) if cloud.means.is_cpu else cloud
    if moved.means.is_cpu:
        return Picture(*_Rasterise.apply(*cloud, camera))
    layers = render_plain(moved, camera).to(cloud.means.device)
    return Picture(layers[..., :3], layers[..., 3], layers[..., 4])


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="rasteriser")


def _in_bands(bands: int, work: Callable[[int], None]) -> None:
    others = [_helpers().submit(work, band) for band in range(1, bands)]
    work(0)
    for each in others:
        each.result()


class _Rasterise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, means: Tensor, covariances: Tensor, colours: Tensor, opacities: Tensor, camera: Camera
    ) -> tuple[Tensor, ...]:
        lens = np.r_[camera.intrinsics.diagonal()[:2], camera.intrinsics[:2, 2], camera.width, camera.height]
        pose = np.array(camera.pose, order="C")
        geometry = means.contiguous().numpy(), covariances.contiguous().numpy(), pose, lens
        flat, boxes = np.zeros((len(means), 10), geometry[0].dtype), np.zeros((len(means), 4), np.int64)
        flat[:, kernels.OPACITY], flat[:, kernels.RED : kernels.DEPTH] = opacities.numpy(), colours.numpy()
        kernels.project(*geometry, flat, boxes)
        widths, heights = boxes[:, 1] - boxes[:, 0], boxes[:, 3] - boxes[:, 2]
        order = np.flatnonzero(widths * heights)
        order = order[np.argsort(flat[order, kernels.DEPTH])]
        bands = int(np.clip(widths @ heights // _PIXELS_A_THREAD, 1, torch.get_num_threads()))
        keep, areas = any(ctx.needs_input_grad), widths * ((heights + bands - 1) // bands)
        # Room for every pixel of every box. Only the part that is written to takes memory.
        fragments = np.empty((bands, areas.sum() if keep else areas.max(initial=0), 4), flat.dtype)
        ends, size = np.empty((bands, len(order)), np.uint64), (camera.height, camera.width)
        rgb, depth, cover = (np.zeros(shape, flat.dtype) for shape in ((*size, 3), size, size))
        _in_bands(
            bands,
            lambda k: kernels.blend(
                flat, boxes, order, rgb, depth, cover, fragments[k], ends[k], keep, k, bands
            ),
        )
        ctx.kept = geometry, flat, order, fragments, ends
        return tuple(map(torch.from_numpy, (rgb, depth, cover)))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (means, covariances, pose, lens), flat, order, fragments, ends = ctx.kept
        (by_rgb, by_depth, by_cover), bands = (each.contiguous().numpy() for each in gradients), len(ends)
        parts = np.zeros((bands, *flat.shape), flat.dtype)
        _in_bands(
            bands,
            lambda k: kernels.blend_back(
                flat, order, by_rgb, by_depth, by_cover, fragments[k], ends[k], parts[k], k, bands
            ),
        )
        by_flat = parts.sum(axis=0)
        by_means = np.zeros_like(means)
        by_covariances = np.zeros_like(covariances)
        kernels.project_back(means, covariances, pose, lens, flat, by_flat, by_means, by_covariances)
        found = by_means, by_covariances, by_flat[:, kernels.RED : kernels.DEPTH], by_flat[:, kernels.OPACITY]
        return *map(torch.from_numpy, found), None
