"""A rollout as moving pictures, with the cameras side by side."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.predicting import predict
from softgate.components.scenes.rig import Action
from softgate.components.scenes.simulator.hierarchy import Skin, body_of_splats
from softgate.components.scenes.splatting.rendering import render
from softgate.components.scenes.splatting.splats import Cloud, Splats
from softgate.edge.atomic import atomic_file
from softgate.edge.errors import InputError, SoftgateError

_BY_PILLOW = {".gif": "GIF", ".webp": "WEBP", ".png": "PNG"}
_POINT_M, _GOAL_OPACITY = 0.004, 0.3


def check_video(path: Path) -> None:
    """Raise `InputError` unless a video can be written under that name."""
    if path.suffix.lower() not in (*_BY_PILLOW, ".mp4"):
        raise InputError(f"{path} is not the name of a video. End it with .gif, .webp, .png or .mp4.")
    if path.suffix.lower() == ".mp4" and not shutil.which("ffmpeg"):
        raise InputError(
            "An .mp4 file needs ffmpeg on the PATH. Install it, or end the name with .gif or .webp."
        )


def draw_rollout(
    model: SceneModel, splats: Splats, action: Action, goal: Floats | None = None
) -> Iterator[np.ndarray]:
    """Each frame, as `draw_frame` gives it."""
    rest = splats.cloud()
    body = body_of_splats(rest, model.hierarchy)
    skin, (motion,) = Skin.of(rest.means, body.fine), predict(model.simulator, [body], [action])
    for fingers, *now in zip(action.points, *motion, strict=True):
        yield draw_frame(model, skin.carry(rest, *now), fingers, goal)


def draw_frame(model: SceneModel, cloud: Cloud, fingers: Floats, goal: Floats | None = None) -> np.ndarray:
    """(height, width, 3) bytes. The fingers are drawn as their control points, and a goal's points as a white haze."""
    clouds = [cloud, _dots(fingers, 0.2, 1.0), *([] if goal is None else [_dots(goal, 1.0, _GOAL_OPACITY)])]
    whole, height = (
        Cloud(*map(torch.cat, zip(*clouds, strict=True))),
        max(c.height for c in model.rig.cameras),
    )
    views = (
        b.behind(render(whole, c))[0].numpy() for c, b in zip(model.rig.cameras, model.backdrops, strict=True)
    )
    return np.hstack(
        [np.pad(np.rint(255 * v).astype(np.uint8), ((0, height - len(v)), (0, 0), (0, 0))) for v in views]
    )


def _dots(points: Floats, grey: float, opacity: float) -> Cloud:
    means = torch.tensor(points, dtype=torch.float32)
    covariances = _POINT_M**2 * torch.eye(3).expand(len(means), 3, 3)
    return Cloud(means, covariances, torch.full_like(means, grey), torch.full((len(means),), opacity))


def save_video(frames: list[np.ndarray], rate_hz: float, path: Path) -> None:
    with atomic_file(path) as scratch:
        if kind := _BY_PILLOW.get(path.suffix.lower()):
            first, *rest = map(Image.fromarray, frames)
            first.save(scratch, kind, save_all=True, append_images=rest, duration=1000 / rate_hz, loop=0)
            return
        height, width = frames[0].shape[:2]
        source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {rate_hz} -i -"
        target = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p -f mp4"
        command = ["ffmpeg", "-loglevel", "error", *source.split(), *target.split(), str(scratch.absolute())]
        done = subprocess.run(command, input=np.array(frames).tobytes(), capture_output=True, check=False)
        if done.returncode:
            raise SoftgateError(f"ffmpeg failed: {done.stderr.decode(errors='replace').strip()[-300:]}")
