"""The plots of one what-if."""

import math

import numpy as np
from matplotlib.figure import Figure

from softgate.components.benchmark.certification.forecasts import HALF_WIDTH_90
from softgate.components.benchmark.whatif import WhatIf
from softgate.components.report.plot_style import BLUE, RED, image

_MOST_PANELS = 12


def _panels(answer: WhatIf) -> tuple[Figure, list[int]]:
    """One for each of the sensors that show the wear most clearly, the clearest first."""
    shown = [answer.sensors.index(each.sensor) for each in answer.shifts()[:_MOST_PANELS]]
    columns = min(len(shown), 3)
    rows = math.ceil(len(shown) / columns)
    figure = Figure(figsize=(9, 1.0 + 1.6 * rows))
    for panel, c in enumerate(shown):
        figure.add_subplot(rows, columns, panel + 1).set_title(answer.sensors[c], fontsize=9)
    figure.supxlabel("seconds ahead", fontsize=9)
    return figure, shown


def _legend(figure: Figure) -> None:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)


@image
def forecasts(answer: WhatIf) -> Figure:
    (figure, shown), student = _panels(answer), answer.student
    for axes, c in zip(figure.axes, shown, strict=True):
        for band, label, colour in ((student.healthy, "healthy", BLUE), (student.worn, "worn", RED)):
            mean, margin = band.mean[:, c], HALF_WIDTH_90 * band.std[:, c]
            axes.fill_between(
                student.time_s, mean - margin, mean + margin, color=colour, alpha=0.2, linewidth=0
            )
            axes.plot(student.time_s, mean, color=colour, linewidth=1, label=label)
        size = 1.2 if np.isfinite(answer.recorded[:, c]).sum() > 50 else 3
        axes.plot(
            student.time_s, answer.recorded[:, c], ".", color="black", markersize=size, label="recorded"
        )
    _legend(figure)
    return figure


@image
def differences(answer: WhatIf) -> Figure:
    (figure, shown), (time_s, healthy, worn) = _panels(answer), answer.student
    for axes, c in zip(figure.axes, shown, strict=True):
        for band, label, colour in ((healthy, "healthy", BLUE), (worn, "worn", RED)):
            change, margin = (band.mean - healthy.mean)[:, c], HALF_WIDTH_90 * band.std[:, c]
            axes.fill_between(time_s, change - margin, change + margin, color=colour, alpha=0.2, linewidth=0)
            axes.plot(time_s, change, color=colour, linewidth=1, label=label)
        if teacher := answer.teacher:
            for drawn, label, colour in (
                (teacher.healthy, "teacher, healthy", BLUE),
                (teacher.worn, "teacher, worn", RED),
            ):
                low, middle, high = drawn[..., c] - healthy.mean[teacher.rows, c]
                bars = (middle - low, high - middle)
                axes.errorbar(
                    time_s[teacher.rows], middle, bars, fmt=".", color=colour, elinewidth=0.6, label=label
                )
    _legend(figure)
    return figure
