"""The page that shows the twin beside the logs."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from softgate.components.report.html import render
from softgate.components.report.plot_style import BLUE, GREY, ORANGE, RED, image
from softgate.components.report.twin_check import words
from softgate.components.twin.check import MOST_COMMAND_ERROR, MOST_ERROR, Comparison, TwinCheck

_MOST_SENSORS, _MOST_POINTS = 24, 1000


def _typical_and_worst(comparison: Comparison, check: TwinCheck) -> dict[str, int]:
    spreads = np.array([each.spread or np.inf for each in check.sensors])
    errors = [
        np.mean(np.square(np.nan_to_num((run - each.readings) / spreads).clip(-1e6, 1e6)[each.settling :]))
        for each, run in zip(comparison.stretches, comparison.simulated, strict=True)
    ]
    order = np.argsort(errors)
    if len(order) == 1:
        return {"The only stretch": 0}
    return {"A typical stretch": int(order[(len(order) - 1) // 2]), "The worst stretch": int(order[-1])}


@image
def _beside_the_logs(comparison: Comparison, check: TwinCheck) -> Figure:
    worst_first = sorted(enumerate(check.sensors), key=lambda each: (each[1].fits, -(each[1].error or 0)))
    columns = sorted(column for column, _ in worst_first[:_MOST_SENSORS])
    shown = _typical_and_worst(comparison, check)
    figure = Figure(figsize=(9.5, 1.0 + 1.05 * (len(columns) + 1)))
    panels = figure.subplots(len(columns) + 1, len(shown), sharex="col", sharey="row", squeeze=False)
    for (title, at), (top, *below) in zip(shown.items(), panels.T, strict=True):
        stretch, run = comparison.stretches[at], comparison.simulated[at]
        time = np.arange(len(run)) / comparison.corpus.rate_hz
        step = -(-len(run) // _MOST_POINTS)
        top.plot(time[::step], stretch.commands[::step], c=GREY, lw=0.7)
        top.set_title(f"{title}, from {stretch.source[-40:]}", loc="left", fontsize=9)
        for axes, column in zip(below, columns, strict=True):
            for values, colour in ((stretch.readings[:, column], BLUE), (run[:, column], ORANGE)):
                read = np.flatnonzero(np.isfinite(values))
                read = read[:: max(len(read) // _MOST_POINTS, 1)]
                axes.plot(time[read], values[read], c=colour, lw=1.0)
            axes.axvspan(0, time[stretch.settling], color=GREY, alpha=0.12, lw=0)
        below[-1].set_xlabel("seconds")
    panels[0, 0].set_ylabel("commands")
    for axes, sensor in zip(panels[1:, 0], (check.sensors[each] for each in columns), strict=True):
        axes.set_ylabel(sensor.name[-14:], color="black" if sensor.fits else RED)
    figure.align_ylabels()
    lines = [Line2D([], [], c=BLUE), Line2D([], [], c=ORANGE)]
    figure.legend(lines, ["the logs", "the twin"], loc="outside upper right", ncols=2)
    return figure


def render_twin_check(trial: words.Trial) -> str:
    check = trial.check
    return render(
        "twin_check.html",
        trial=trial,
        opening=words.opening(trial),
        consequences=words.consequences(trial),
        tables=[
            (words.SENSOR_HEADER, words.sensor_rows(check)),
            (words.COMMAND_HEADER, words.command_rows(check)),
        ],
        limits=[f"{each:.0%}" for each in (MOST_ERROR, MOST_COMMAND_ERROR)],
        left_out=max(len(check.sensors) - _MOST_SENSORS, 0),
        plot=_beside_the_logs(trial.comparison, check),
    )
