"""The page that sets two gates side by side."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from softgate.components.compare.pair import LETTERS, Pair
from softgate.components.compare.results import Comparison, Forecasts
from softgate.components.report import compare_text
from softgate.components.report.html import render
from softgate.components.report.plot_style import BLUE, ORANGE, image, legend_above

_PANELS, _COLUMNS, _LONGEST_TITLE = 12, 4, 26
_STYLES = Pair((BLUE, "o-"), (ORANGE, "s--"))


def _curves(axes: Axes, horizon_s: Sequence[float], errors: Pair[list[float | None]]) -> None:
    for letter, own, (colour, line) in zip(LETTERS, errors, _STYLES, strict=True):
        values = np.array(own, np.float64)
        scored = np.isfinite(values)  # a slow sensor has no reading in some stages
        axes.plot(np.array(horizon_s)[scored], values[scored], line, color=colour, markersize=3, label=letter)
    axes.set_xlim(0, 1.04 * horizon_s[-1])
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1])


@image
def _by_horizon(forecasts: Forecasts) -> Figure:
    figure = Figure(figsize=(9, 2.6))
    _curves(axes := figure.subplots(), forecasts.horizon_s, forecasts.by_horizon)
    axes.set(xlabel="seconds ahead", ylabel="error, in standard deviations")
    legend_above(axes)
    return figure


@image
def _by_sensor(forecasts: Forecasts) -> Figure:
    sensors = [forecasts.sensors[index] for index in compare_text.by_difference(forecasts)[:_PANELS]]
    columns = min(len(sensors), _COLUMNS)
    rows = math.ceil(len(sensors) / columns)
    figure = Figure(figsize=(9, 1.7 * rows + 0.6))
    figure.set_layout_engine("constrained", wspace=0.08)
    for place, sensor in enumerate(sensors, 1):
        _curves(axes := figure.add_subplot(rows, columns, place), forecasts.horizon_s, sensor.by_horizon)
        name = "".join(sign if sign.isprintable() else "?" for sign in sensor.name)
        axes.set_title(name if len(name) <= _LONGEST_TITLE else f"…{name[1 - _LONGEST_TITLE :]}", fontsize=9)
        axes.locator_params(nbins=4)
    figure.supxlabel("seconds ahead", fontsize=9)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


def render_comparison(found: Comparison) -> str:
    scores = found.scores
    forecasts = scores.forecasts if scores else None
    return render(
        "compare.html",
        found=found,
        conclusion=compare_text.conclusion(found),
        fairness=compare_text.fairness(scores) if scores and scores.healthy else "",
        notes=compare_text.notes_of(found),
        gates=compare_text.gates_table(found.gates),
        changes=compare_text.change_tables(found),
        scores=compare_text.score_tables(scores) if scores else {},
        images={"horizon": _by_horizon(forecasts), "sensors": _by_sensor(forecasts)} if forecasts else {},
    )
