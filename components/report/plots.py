"""The plots behind the certificate."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from numpy.typing import ArrayLike

from softgate.components.benchmark.calibration import NOMINAL, Calibration
from softgate.components.benchmark.certification.forecasts import HALF_WIDTH_90
from softgate.components.benchmark.certification.scorecard import Behaviour, Example, Fidelity
from softgate.components.report.plot_style import BLUE, GREY, ORANGE, RED, image, legend_above
from softgate.edge.trust.residuals import TrustLimits

Curves = Mapping[str, Mapping[str, Sequence[float]]]

_MOST_PANELS = 12


def _plain_log_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def _legend_below(axes: Axes) -> None:
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3, columnspacing=1)


@image
def accuracy(fidelity: Fidelity) -> Figure:
    figure = Figure(figsize=(9, 3.4))
    error, doubt = figure.subplots(1, 2)
    lines = fidelity.by_horizon
    for values, label, colour in (
        (lines.hold, "hold the last reading", GREY),
        (lines.linear, "ARX", ORANGE),
        (lines.student, "this model", BLUE),
    ):
        error.plot(fidelity.horizon_s, np.array(values, float), label=label, color=colour)
    error.set(xlabel="seconds ahead", ylabel="RMSE, in sensor σ", yscale="log", title="Forecast error")
    doubt.plot(fidelity.doubt.predicted, fidelity.doubt.predicted, color=GREY, linestyle=":", label="ideal")
    doubt.plot(
        fidelity.doubt.predicted, fidelity.doubt.observed, ".-", color=BLUE, label="tenths of the forecasts"
    )
    doubt.set(xlabel="predicted error, in sensor σ", ylabel="RMSE", xscale="log", yscale="log")
    doubt.set_title("Actual against predicted error")
    for axis in (error.yaxis, doubt.xaxis, doubt.yaxis):
        _plain_log_ticks(axis)
    _legend_below(error)
    _legend_below(doubt)
    return figure


@image
def reliability(next_reading: Calibration, forecast: Calibration) -> Figure:
    figure, nominal = Figure(figsize=(9, 3.3)), np.array(NOMINAL)
    marginal, joint, tails = figure.subplots(1, 3)
    far = nominal >= 0.9
    for calibration, label, colour in ((next_reading, "next reading", ORANGE), (forecast, "forecast", BLUE)):
        marginal.plot(nominal, calibration.marginal.observed, ".-", color=colour, label=label)
        joint.plot(nominal, calibration.joint.observed, ".-", color=colour)
        outside = 100 * (1 - np.array(calibration.marginal.observed))[far]
        tails.plot(100 * (1 - nominal[far]), np.where(outside > 1e-9, outside, np.nan), ".-", color=colour)
    for axes, title in ((marginal, "Each sensor"), (joint, "All sensors at once")):
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", label="ideal")
        axes.set(xlabel="share promised inside", ylabel="share inside", title=title)
    tails.plot([0.1, 10], [0.1, 10], color=GREY, linestyle=":")
    tails.set(xlabel="% promised outside", ylabel="% outside", title="Each sensor's tails")
    tails.set(xscale="log", yscale="log")
    for axis in (tails.xaxis, tails.yaxis):
        _plain_log_ticks(axis)
    figure.legend(*marginal.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


@image
def example(forecast: Example, sensors: Sequence[str], rate_hz: float) -> Figure:
    shown = np.linspace(0, len(sensors) - 1, min(len(sensors), _MOST_PANELS)).round().astype(int)
    columns = min(len(shown), 3)
    rows = math.ceil(len(shown) / columns)
    figure = Figure(figsize=(9, 0.6 + 1.5 * rows))
    for panel, c in enumerate(shown):
        axes = figure.add_subplot(rows, columns, panel + 1)
        mean, margin = np.array(forecast.mean[c]), HALF_WIDTH_90 * np.array(forecast.std[c])
        time = np.arange(1, len(mean) + 1) / rate_hz
        axes.fill_between(time, mean - margin, mean + margin, color=BLUE, alpha=0.25, linewidth=0)
        axes.plot(time, mean, color=BLUE, linewidth=1)
        size = 1.5 if len(time) > 50 else 5
        axes.plot(time, np.array(forecast.truth[c], float), ".", color="black", markersize=size)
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
    figure = Figure(figsize=(9, 3.8))
    evidence, surprise = figure.subplots(2, sharex=True)
    draw_evidence(evidence, behaviour.time_s, behaviour.evidence)
    draw_surprise(surprise, behaviour.time_s, behaviour.surprise, limits)
    figure.supxlabel("seconds of operation", fontsize=9)
    return figure


@image
def training(curves: Curves) -> Figure:
    figure = Figure(figsize=(9, 2.6))
    for axes, (name, curve) in zip(
        figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True
    ):
        axes.plot(curve["step"], curve["loss"], ".-", color=GREY, label="training")
        if "held_out_loss" in curve:
            axes.plot(curve["step"], curve["held_out_loss"], ".-", color=BLUE, label="the folds, held out")
        axes.set(xlabel="step", ylabel="loss", title=name.capitalize())
        axes.legend()
    return figure
