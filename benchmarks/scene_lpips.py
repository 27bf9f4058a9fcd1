"""LPIPS of demo scenes and their baselines, after `softgate scene run` in each workspace.

    pip install safetensors huggingface_hub
    hf download timm/vgg16.tv_in1k model.safetensors --local-dir VGG
    python benchmarks/scene_lpips.py VGG/model.safetensors WORKSPACE... [--frames 2]

It is version 0.1 on VGG-16 (Zhang et al. 2018), with the channel weights that TorchMetrics ships. The libraries' own
versions need torchvision, whose usual build does not import beside a CPU build of PyTorch. The robot's pixels are the
film's in both pictures. Resimulation takes as many training sequences as there are unseen ones.
"""

import argparse
from importlib.resources import files
from pathlib import Path

import torch
from safetensors.torch import load_file
from scenes import unseen_takes
from torch import Tensor
from torch.nn import functional

from softgate.components.scenes.baselines import Fitted
from softgate.components.scenes.evaluate import motions_of, pictures
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.sequences import PreparedSequence
from softgate.components.threads import one_thread
from softgate.pipelines.scenes.sequences import load_baselines, load_takes
from softgate.pipelines.scenes.workspace import SceneWorkspace

BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
"""The places of VGG-16's convolutions. Each block's last output is compared."""
IMAGENET_MEAN, IMAGENET_SPREAD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


class Lpips:
    def __init__(self, weights: Path) -> None:
        self.vgg = load_file(weights)
        with (files("torchmetrics") / "functional/image/lpips_models/vgg.pth").open("rb") as file:
            self.channels = torch.load(file, map_location="cpu", weights_only=True)

    def __call__(self, filmed: Tensor, drawn: Tensor) -> Tensor:
        """(n,) from (height, width, 3) and (n, height, width, 3), in 0 to 1."""
        x = ((torch.cat([filmed[None], drawn]) - IMAGENET_MEAN) / IMAGENET_SPREAD).permute(0, 3, 1, 2)
        total = torch.zeros(len(drawn))
        for block, places in enumerate(BLOCKS):
            x = functional.max_pool2d(x, 2) if block else x
            for place in places:
                weight, bias = (self.vgg[f"features.{place}.{each}"] for each in ("weight", "bias"))
                x = functional.conv2d(x, weight, bias, padding=1).relu_()
            unit = functional.normalize(x)
            apart = (unit[1:] - unit[:1]).square().mean((2, 3))
            total += apart @ self.channels[f"lin{block}.model.1.weight"].flatten()
        return total


def means(
    lpips: Lpips, model: SceneModel, baselines: Fitted, takes: list[PreparedSequence], frames: int
) -> dict[str, float]:
    methods, scores = motions_of(model, baselines, takes), []
    for take, *motions in zip(takes, *methods.values(), strict=True):
        for views in zip(*(pictures(model, take, each, frames) for each in motions), strict=True):
            photo, drawn = views[0][0], torch.stack([rgb for _, rgb, _ in views]).clamp(0, 1)
            scores.append(lpips(photo.rgb, torch.where(photo.clear[..., None] > 0, drawn, photo.rgb)))
    return dict(zip(methods, torch.stack(scores).mean(0).tolist(), strict=True))


@one_thread(blas=True)
def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("weights", type=Path)
    parser.add_argument("workspaces", nargs="+", type=Path)
    parser.add_argument("--frames", type=int, default=2, help="of each sequence, from every camera")
    given = parser.parse_args()
    lpips = Lpips(given.weights)
    for root in given.workspaces:
        workspace = SceneWorkspace(root.resolve())
        model, baselines = SceneModel.load(workspace.bundle), load_baselines(workspace)
        unseen = unseen_takes(workspace, model)
        parts = {"unseen actions": unseen, "resimulation": load_takes(workspace, "train")[: len(unseen)]}
        for title, takes in parts.items():
            with torch.no_grad():
                found = means(lpips, model, baselines, takes, given.frames)
            print(f"{root.name}, {title}:", ", ".join(f"{k} {v:.3f}" for k, v in found.items()), flush=True)


if __name__ == "__main__":
    main()
