"""The report's plots, each as an SVG image in a data URL."""

import base64
import io
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from softgate.components.benchmark.scorecard import Behaviour, Example, Fidelity
from softgate.edge.trust import TrustLimits

Curves = Mapping[str, Mapping[str, Sequence[float]]]
Arguments = ParamSpec("Arguments")

_BLUE, _ORANGE, _GREY, _RED = "#0072b2", "#d98200", "#777777", "#b3261e"
_MOST_PANELS = 12
_HALF_WIDTH_90 = 1.645
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "svg.hashsalt": "softgate",  # the same figures give the same bytes
    "svg.fonttype": "none",  # the browser's fonts have every script that a channel's name may use
    "text.parse_math": False,
}


def _image(draw: Callable[Arguments, Figure]) -> Callable[Arguments, str]:
    @wraps(draw)
    def rendered(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        svg = io.BytesIO()
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            draw(*args, **kwargs).savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()

    return rendered


@_image
def accuracy(fidelity: Fidelity, behaviour: Behaviour) -> Figure:
    figure = Figure(figsize=(9, 3.5))
    error, coverage = figure.subplots(1, 2)
    lines = fidelity.by_horizon
    for values, label, colour in (
        (lines.hold, "hold the last reading", _GREY),
        (lines.linear, "ARX", _ORANGE),
        (lines.student, "this model", _BLUE),
    ):
        error.plot(fidelity.horizon_s, np.array(values, float), label=label, color=colour)
    error.set(xlabel="seconds ahead", ylabel="RMSE, in sensor spreads", yscale="log", title="Forecast error")
    error.yaxis.set_major_formatter("{x:g}")
    error.yaxis.set_minor_formatter("")
    error.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    error.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3)
    coverage.plot([0, 1], [0, 1], color=_GREY, linestyle=":", label="ideal")
    coverage.plot(fidelity.nominal, behaviour.step_coverage, ".-", color=_ORANGE, label="next reading")
    coverage.plot(fidelity.nominal, fidelity.observed, ".-", color=_BLUE, label="forecast")
    coverage.set(xlabel="share promised", ylabel="share of readings inside", title="Intervals")
    coverage.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3)
    return figure


@_image
def example(forecast: Example, sensors: Sequence[str], rate_hz: float) -> Figure:
    shown = np.linspace(0, len(sensors) - 1, min(len(sensors), _MOST_PANELS)).round().astype(int)
    columns = min(len(shown), 3)
    rows = math.ceil(len(shown) / columns)
    figure = Figure(figsize=(9, 0.6 + 1.5 * rows))
    for panel, c in enumerate(shown):
        axes = figure.add_subplot(rows, columns, panel + 1)
        mean, margin = np.array(forecast.mean[c]), _HALF_WIDTH_90 * np.array(forecast.std[c])
        time = np.arange(1, len(mean) + 1) / rate_hz
        axes.fill_between(time, mean - margin, mean + margin, color=_BLUE, alpha=0.25, linewidth=0)
        axes.plot(time, mean, color=_BLUE, linewidth=1)
        axes.plot(
            time,
            np.array(forecast.truth[c], float),
            ".",
            color="black",
            markersize=1.5 if len(time) > 50 else 5,
        )
        axes.set_title(sensors[c], fontsize=9)
    figure.supxlabel("seconds ahead", fontsize=9)
    return figure


@_image
def timeline(behaviour: Behaviour, limits: TrustLimits) -> Figure:
    figure = Figure(figsize=(9, 2.4))
    axes = figure.subplots()
    axes.plot(behaviour.time_s, behaviour.surprise, color=_BLUE, linewidth=0.8)
    axes.axhline(limits.hedge, color=_ORANGE, linestyle="--", label="hedge above this")
    axes.axhline(limits.fallback, color=_RED, label="fall back above this")
    axes.set(xlabel="seconds of operation", ylabel="surprise", ylim=(0, None))
    figure.legend(loc="outside upper right", ncols=2)
    return figure


@_image
def training(curves: Curves) -> Figure:
    figure = Figure(figsize=(9, 2.6))
    for axes, (name, curve) in zip(
        figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True
    ):
        axes.plot(curve["step"], curve["loss"], ".-", color=_GREY, label="training")
        axes.plot(curve["step"], curve["held_out_loss"], ".-", color=_BLUE, label="held out")
        axes.set(xlabel="step", ylabel="loss", title=name.capitalize())
        axes.legend()
    return figure
