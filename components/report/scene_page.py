"""The report on a scene's model."""

import base64
import io
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from softgate.components.benchmark.certificate import Certificate
from softgate.components.report.html import render
from softgate.components.report.plot_style import BLUE, GREY, image, legend_above
from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.evaluate import Figures
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.predicting import predict_markers
from softgate.components.scenes.rods.layout import unit
from softgate.components.scenes.rods.rod import Rod
from softgate.components.scenes.sequences import PreparedSequence
from softgate.components.scenes.video import draw_rollout

HEADINGS = {
    "error_mm": "3-D error, mm",
    "track_mm": "From tracks, mm",
    "coordinate_mm": "A free coordinate, mm",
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
    shown = {"strip": _strip(model, example), "rod": model.rod and _rod_facts(model, model.rod)}
    return render(
        "scene.html", certificate=certificate, model=model, tables=tables, headings=HEADINGS, **shown
    )


def _rod_facts(model: SceneModel, rod: Rod) -> dict[str, str]:
    layout, tilt = rod.layout, rod.values["gravity"]
    up = unit(((0, 0, 1) - tilt) @ layout.upright @ model.rig.from_robot[:3, :3]).round(2) + 0.0
    return {
        "Markers, from end to end": ", ".join(model.rig.marker_names[k] for k in rod.chain),
        "Length": f"{layout.length:.3f} m",
        "Up, in the recordings' axes": "({:.2f}, {:.2f}, {:.2f})".format(*up),
        "Table": "None" if np.isnan(layout.floor) else f"Markers lie on it at {rod.values['floor']:.3f} m",
        "Bending stiffness, for each kg/m": f"{np.exp(rod.values['bending']):.2g} N m²",
        "Learnt correction": "Kept"
        if rod.residual
        else "Left out, since it did not help on the validation sequences",
    }


@image
def _marker_plot(name: str, seen: Floats, predicted: Floats, rate_hz: float) -> Figure:
    """One marker's (frames, 3) in metres."""
    figure, seconds = Figure(figsize=(8, 4.2)), np.arange(len(seen)) / rate_hz
    rows = figure.subplots(3, sharex=True)
    for axes, axis, recorded, own in zip(rows, "xyz", seen.T, predicted.T, strict=True):
        axes.plot(seconds, 1000 * recorded, color=GREY, label="Recorded")
        axes.plot(seconds, 1000 * own, color=BLUE, label="Simulated")
        axes.set_ylabel(f"{name} {axis}, mm")
    legend_above(rows[0])
    rows[-1].set_xlabel("Seconds")
    return figure


def _strip(model: SceneModel, take: PreparedSequence) -> str:
    if not take.splats:
        seen, predicted = take.sightings, predict_markers(model, take.sightings)
        misses = np.nansum(np.abs(predicted - seen), axis=(0, 2))
        name, rate_hz = model.rig.marker_names[worst := int(misses.argmax())], model.rig.description.rate_hz
        return _marker_plot(name, seen[:, worst], predicted[:, worst], rate_hz)
    frames, camera = np.linspace(0, len(take) - 1, _SHOWN, dtype=int), model.rig.cameras[0]
    drawn = np.array(list(draw_rollout(model, take.splats, take.action)))[
        frames, : camera.height, : camera.width
    ]
    picture = io.BytesIO()
    Image.fromarray(np.vstack([np.hstack(list(each)) for each in (take.footage[0].rgb[frames], drawn)])).save(
        picture, "PNG"
    )
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
