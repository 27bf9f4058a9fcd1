"""The report on a scene's model."""

import base64
import io
from collections.abc import Mapping

import numpy as np
from PIL import Image

from softgate.components.benchmark.certificate import Certificate
from softgate.components.report.html import render
from softgate.components.scenes.evaluate import Figures
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.sequences import PreparedSequence
from softgate.components.scenes.video import draw_rollout

HEADINGS = {
    "error_mm": "3-D error, mm",
    "track_mm": "From tracks, mm",
    "psnr": "PSNR",
    "psnr_in_mask": "In the mask",
    "ssim": "SSIM",
    "depth_absrel": "AbsRel",
    "depth_rmse_mm": "RMSE, mm",
}
_SHOWN = 6


def render_scene(
    certificate: Certificate,
    model: SceneModel,
    tables: Mapping[str, Mapping[str, Figures]],
    example: PreparedSequence,
) -> str:
    strip = _strip(model, example)
    return render(
        "scene.html", certificate=certificate, model=model, tables=tables, headings=HEADINGS, strip=strip
    )


def _strip(model: SceneModel, take: PreparedSequence) -> str | None:
    if not take.splats:
        return None
    frames, camera = np.linspace(0, len(take) - 1, _SHOWN, dtype=int), model.rig.cameras[0]
    drawn = np.array(list(draw_rollout(model, take.splats, take.action)))[
        frames, : camera.height, : camera.width
    ]
    picture = io.BytesIO()
    Image.fromarray(np.vstack([np.hstack(list(each)) for each in (take.footage[0].rgb[frames], drawn)])).save(
        picture, "PNG"
    )
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
