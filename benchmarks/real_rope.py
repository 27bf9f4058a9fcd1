"""The rasteriser and the reconstruction on four photographs of a real rope.

    python benchmarks/real_rope.py ROPE [--only given speed fit left-out] [--pictures DIR]

ROPE holds img_N.png, mask_N.png, cameras.json and splats.ply. The reconstruction uses neither .ply file.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from softgate.components.scenes.capture.cameras import Camera, load_cameras
from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.splatting.losses import psnr
from softgate.components.scenes.splatting.plain import render_plain
from softgate.components.scenes.splatting.ply import read_ply
from softgate.components.scenes.splatting.reconstruction import reconstruct
from softgate.components.scenes.splatting.rendering import render
from softgate.components.scenes.splatting.splats import Cloud, Splats

SPLATS, STEPS = 4000, 1200
PARTS = ("given", "speed", "fit", "left-out")


def score(label: str, splats: Splats, camera: Camera, shot: Footage, pictures: Path | None) -> None:
    drawn = render(splats.cloud(), camera)
    covered = drawn.alpha.numpy() > 0.5
    error = np.square(drawn.rgb.numpy() - shot.rgb / 255)[shot.object].mean()
    iou = (covered & shot.object).sum() / (covered | shot.object).sum()
    print(f"{label}, view {camera.name}: IoU {iou:.3f}, {psnr(error):.1f} dB inside the mask", flush=True)
    if pictures:
        Image.fromarray(drawn.rgba()).save(pictures / f"{label}_{camera.name}.png")


def speed(splats: Splats, camera: Camera) -> None:
    cloud, small = Cloud(*(each.requires_grad_() for each in splats.cloud())), camera.resized(320, 240)

    def compiled() -> torch.Tensor:
        return render(cloud, small).rgb

    def plain() -> torch.Tensor:
        return render_plain(cloud, small)[..., :3]

    times: dict = {compiled: [], plain: []}
    for _ in range(33):
        for draw, own in times.items():
            start = time.perf_counter()
            draw().square().sum().backward()
            own.append(1000 * (time.perf_counter() - start))
    ours, theirs = (np.median(own[3:]) for own in times.values())
    print(
        f"{len(cloud.means):,} splats at 320×240, {torch.get_num_threads()} threads, forward and backward: "
        f"{ours:.1f} ms against {theirs:.1f} ms in plain PyTorch, a ratio of {ours / theirs:.3f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rope", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--pictures", type=Path)
    given = parser.parse_args()
    cameras, shots = load_cameras(given.rope / "cameras.json"), []
    for camera in cameras:
        mask = np.array(Image.open(given.rope / f"mask_{camera.name}.png").convert("L")) > 0
        rgb = np.array(Image.open(given.rope / f"img_{camera.name}.png").convert("RGB"))
        shots.append(Footage(rgb, mask, np.zeros_like(mask)))
    views = list(zip(cameras, shots, strict=True))
    if "speed" in given.only:
        speed(read_ply(given.rope / "splats.ply"), cameras[0])
    for label in {"given", "fit"} & set(given.only):
        splats = (
            reconstruct(cameras, shots, SPLATS, STEPS)
            if label == "fit"
            else read_ply(given.rope / "splats.ply")
        )
        for view in views:
            score(label, splats, *view, given.pictures)
    for view in views if "left-out" in given.only else ():
        others, photos = zip(*(each for each in views if each is not view), strict=True)
        score("left-out", reconstruct(others, photos, SPLATS, STEPS), *view, given.pictures)


if __name__ == "__main__":
    main()
