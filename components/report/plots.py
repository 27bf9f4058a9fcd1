"""The plots behind the certificate."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from numpy.typing import ArrayLike

from softgate.components.benchmark.scorecard import Behaviour, Example, Fidelity
from softgate.components.report.drawing import BLUE, GREY, ORANGE, RED, image, legend_above
from softgate.edge.trust import TrustLimits

Curves = Mapping[str, Mapping[str, Sequence[float]]]

_MOST_PANELS = 12
_HALF_WIDTH_90 = 1.645


@image
def accuracy(fidelity: Fidelity, behaviour: Behaviour) -> Figure:
    figure = Figure(figsize=(9, 3.5))
    error, coverage = figure.subplots(1, 2)
    lines = fidelity.by_horizon
    for values, label, colour in (
        (lines.hold, "hold the last reading", GREY),
        (lines.linear, "ARX", ORANGE),
        (lines.student, "this model", BLUE),
    ):
        error.plot(fidelity.horizon_s, np.array(values, float), label=label, color=colour)
    error.set(xlabel="seconds ahead", ylabel="RMSE, in sensor spreads", yscale="log", title="Forecast error")
    error.yaxis.set_major_formatter("{x:g}")
    error.yaxis.set_minor_formatter("")
    error.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    error.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3)
    coverage.plot([0, 1], [0, 1], color=GREY, linestyle=":", label="ideal")
    coverage.plot(fidelity.nominal, behaviour.step_coverage, ".-", color=ORANGE, label="next reading")
    coverage.plot(fidelity.nominal, fidelity.observed, ".-", color=BLUE, label="forecast")
    coverage.set(xlabel="share promised", ylabel="share of readings inside", title="Intervals")
    coverage.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3)
    return figure


@image
def example(forecast: Example, sensors: Sequence[str], rate_hz: float) -> Figure:
    shown = np.linspace(0, len(sensors) - 1, min(len(sensors), _MOST_PANELS)).round().astype(int)
    columns = min(len(shown), 3)
    rows = math.ceil(len(shown) / columns)
    figure = Figure(figsize=(9, 0.6 + 1.5 * rows))
    for panel, c in enumerate(shown):
        axes = figure.add_subplot(rows, columns, panel + 1)
        mean, margin = np.array(forecast.mean[c]), _HALF_WIDTH_90 * np.array(forecast.std[c])
        time = np.arange(1, len(mean) + 1) / rate_hz
        axes.fill_between(time, mean - margin, mean + margin, color=BLUE, alpha=0.25, linewidth=0)
        axes.plot(time, mean, color=BLUE, linewidth=1)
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


def draw_surprise(axes: Axes, time_s: ArrayLike, surprise: ArrayLike, limits: TrustLimits) -> None:
    axes.plot(time_s, surprise, color=BLUE, linewidth=0.8)
    axes.axhline(limits.hedge, color=ORANGE, linestyle="--", label="hedge above this")
    axes.axhline(limits.fallback, color=RED, label="fall back above this")
    axes.set(ylabel="surprise", ylim=(0, None))
    legend_above(axes)


def draw_evidence(axes: Axes, time_s: ArrayLike, evidence: ArrayLike) -> None:
    axes.plot(time_s, evidence, color=BLUE, linewidth=1)
    axes.axhline(1, color=RED, label="alarm above this")
    top = max(1.3 * float(np.max(evidence)), 1.2)
    if top > 4:  # evidence grows without end after an alarm, and would flatten what led up to it
        axes.set_yscale("symlog", linthresh=1)
        axes.yaxis.set_major_formatter("{x:g}")
    axes.set(ylabel="wear evidence", ylim=(0, top))
    legend_above(axes)


@image
def timeline(behaviour: Behaviour, limits: TrustLimits) -> Figure:
    figure = Figure(figsize=(9, 2.4))
    draw_surprise(figure.subplots(), behaviour.time_s, behaviour.surprise, limits)
    figure.supxlabel("seconds of operation", fontsize=9)
    return figure


@image
def training(curves: Curves) -> Figure:
    figure = Figure(figsize=(9, 2.6))
    for axes, (name, curve) in zip(
        figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True
    ):
        axes.plot(curve["step"], curve["loss"], ".-", color=GREY, label="training")
        axes.plot(curve["step"], curve["held_out_loss"], ".-", color=BLUE, label="held out")
        axes.set(xlabel="step", ylabel="loss", title=name.capitalize())
        axes.legend()
    return figure
