"""The page of one recalibration."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from softgate.components.recalibration.findings import Findings
from softgate.components.report.html import render
from softgate.components.report.plot_style import BLUE, GREY, ORANGE, image

_CORNER, _POINTS = 6, 600


@image
def _corner(findings: Findings) -> Figure:
    names = [each.name for each in findings.changes[:_CORNER]]
    columns = [list(findings.parameters).index(name) for name in names]
    figure = Figure(figsize=(9, 1.3 * len(names) + 1))
    panels = figure.subplots(len(names), len(names), squeeze=False, sharex="col")
    sets = ((findings.healthy[:, columns], GREY, "healthy logs"), (findings.now[:, columns], BLUE, "now"))
    low, high = np.quantile(np.r_[sets[0][0], sets[1][0]], (0.002, 0.998), axis=0)
    for (row, column), axes in np.ndenumerate(panels):
        if column > row:
            axes.set_axis_off()
            continue
        for draws, colour, label in sets:
            if row == column:
                axes.hist(draws[:, row], 50, (low[row], high[row]), color=colour, alpha=0.6, label=label)
            else:
                points = draws[:_POINTS, [column, row]].T
                axes.plot(*points, ".", color=colour, markersize=2, alpha=0.4, rasterized=True)
                axes.set(ylim=(low[row], high[row]))
        axes.set(xlim=(low[column], high[column]))
        axes.locator_params(nbins=3)
        axes.tick_params(axis="x", labelrotation=30)
        axes.tick_params(labelleft=column == 0 < row, left=row > column)
        axes.set(xlabel=names[column] * (row == len(names) - 1), ylabel=names[row] * (column == 0 < row))
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


@image
def _gains(findings: Findings, probes: Sequence[str]) -> Figure:
    figure = Figure(figsize=(9, 0.22 * len(probes) + 1))
    panels = figure.subplots(1, len(findings.rounds), squeeze=False, sharey=True)[0]
    for number, (axes, done) in enumerate(zip(panels, findings.rounds, strict=True), 1):
        colours = [ORANGE if index == done.asked else BLUE for index in range(len(probes))]
        axes.barh(range(len(probes)), np.array(done.gains, np.float64), color=colours)
        axes.set(title=f"probe {number}", xlabel="nats")
    panels[0].set(yticks=range(len(probes)), yticklabels=probes, ylim=(len(probes) - 0.5, -0.5))
    return figure


def render_recalibration(findings: Findings, probes: Sequence[str], number: int) -> str:
    """`probes` are the names of all that there were to choose from."""
    images = {"corner": _corner(findings) if findings.sound else None, "gains": _gains(findings, probes)}
    return render("recalibration.html", findings=findings, probes=probes, number=number, images=images)
