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
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from numpy.typing import ArrayLike

from softgate.components.benchmark.replay import Replay
from softgate.components.benchmark.scorecard import Behaviour, Example, Fidelity
from softgate.edge.decision import MODES
from softgate.edge.trust import TrustLimits

Curves = Mapping[str, Mapping[str, Sequence[float]]]
Arguments = ParamSpec("Arguments")

_BLUE, _ORANGE, _GREY, _RED = "#0072b2", "#d98200", "#777777", "#b3261e"
_GREEN = "#b7dfc0"
_MOST_PANELS, _MOST_NAMES, _TIMELINE_BINS = 12, 30, 400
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


def _surprise(axes: Axes, time_s: ArrayLike, surprise: ArrayLike, limits: TrustLimits) -> None:
    axes.plot(time_s, surprise, color=_BLUE, linewidth=0.8)
    axes.axhline(limits.hedge, color=_ORANGE, linestyle="--", label="hedge above this")
    axes.axhline(limits.fallback, color=_RED, label="fall back above this")
    axes.set(ylabel="surprise", ylim=(0, None))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)


@_image
def timeline(behaviour: Behaviour, limits: TrustLimits) -> Figure:
    figure = Figure(figsize=(9, 2.4))
    _surprise(figure.subplots(), behaviour.time_s, behaviour.surprise, limits)
    figure.supxlabel("seconds of operation", fontsize=9)
    return figure


@_image
def replayed(replay: Replay, sensors: Sequence[str], limits: TrustLimits) -> Figure:
    cycles, height = len(replay.mode), min(max(0.2 * len(sensors), 1.0), 6.0)
    starts = np.unique(np.linspace(0, cycles, _TIMELINE_BINS, endpoint=False).astype(int))
    edges_s = np.r_[starts, cycles] / replay.rate_hz
    figure = Figure(figsize=(9, 3.6 + height))
    modes, surprise, residuals = figure.subplots(3, 1, sharex=True, height_ratios=(1, 1.6, height))

    below = np.zeros(len(starts))
    for index, colour in reversed(list(enumerate((_GREEN, _ORANGE, _RED)))):
        share = np.add.reduceat(replay.mode == index, starts, dtype=float) / np.diff(np.r_[starts, cycles])
        modes.stairs(below + share, edges_s, baseline=below, fill=True, color=colour, label=MODES[index])
        below = below + share
    modes.set(ylabel="mode", ylim=(0, 1), yticks=[])
    _surprise(surprise, edges_s[:-1], np.maximum.reduceat(replay.surprise, starts), limits)

    readings = np.add.reduceat(np.isfinite(replay.residual), starts, dtype=float)
    squares = np.add.reduceat(np.square(np.nan_to_num(replay.residual)), starts)
    size = np.sqrt(squares / np.where(readings > 0, readings, np.nan)).T
    extent = (0, edges_s[-1], len(sensors) - 0.5, -0.5)
    image = residuals.imshow(
        size, "Blues", aspect="auto", interpolation="nearest", vmin=1, vmax=4, extent=extent
    )
    named = range(0, len(sensors), math.ceil(len(sensors) / _MOST_NAMES))
    residuals.set_yticks(named, [sensors[c] for c in named])
    residuals.set_xlabel("seconds of operation")
    figure.colorbar(image, ax=residuals, label="RMS residual", aspect=10 * height, pad=0.01)
    if replay.first_alarm_s is not None:
        for axes in (modes, surprise, residuals):
            axes.axvline(replay.first_alarm_s, color="black", linewidth=1.5, label="alarm")
    modes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, borderaxespad=0)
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
