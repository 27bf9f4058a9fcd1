"""The plots of a trend."""

import math
from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from softgate.components.report.plot_style import BLUE, GREEN, GREY, ORANGE, RED, image
from softgate.components.report.trend_words import WHOLE_ROBOT, is_flagged, leading_faults
from softgate.components.trend.records import Track, Trend
from softgate.edge.faults import STIFFNESS

MOST_PANELS, MOST_ROWS = 12, 30
_WIDTH, _LONGEST_NAME = 9.0, 28
_MARKS = {
    "alarm": ("alarm", RED, "v"),
    "tare": ("tare", "#6a3d9a", "D"),
    "remounting": ("re-mounting", "#6a3d9a", "d"),
    "repair": ("repair", "#176b2c", "P"),
    "recovery": ("recovery", "#176b2c", "^"),
    "reference": ("accepted change", "#1c1c1c", "s"),
    "gate": ("new gate", GREY, "o"),
}
_LEAST_RANGE = 0.05  # of a severity's axis
_LEAST_SHARE = 0.1  # of the runs, that a folder needs for its name to fit
_MOST_LINES = 12  # of one kind of event, that cross the panels
_SHADES = LinearSegmentedColormap.from_list(
    "departure", [(0, "#f3f8f3"), (0.22, GREEN), (1 / 3, "#f5d98b"), (0.5, ORANGE), (1, RED)]
)


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def _times(trend: Trend) -> NDArray[np.float64]:
    """Runs are numbered from 1."""
    return np.array([each.time for each in trend.periods]) + (trend.unit == "run")


def _time_axis(axes: Axes, trend: Trend, ticks: int) -> None:
    times = _times(trend)
    axes.set_xlim(times[0] - 0.7, times[-1] + 0.7)
    steps = [1, 2, 5, 7, 10] if trend.unit == "day" else [1, 2, 5, 10]
    axes.xaxis.set_major_locator(MaxNLocator(ticks, integer=True, steps=steps, min_n_ticks=1))
    if trend.unit == "day":
        first = date.fromisoformat(trend.periods[0].label)
        form = "%b %Y" if times[-1] > 365 else "%d %b"
        axes.xaxis.set_major_formatter(
            FuncFormatter(lambda x, _: f"{first + timedelta(x):{form}}".lstrip("0"))
        )


def _mark_events(axes: Axes, trend: Trend) -> list[Line2D]:
    """Returns the legend's entries."""
    times, entries = _times(trend), []
    shown = [(kind, *_MARKS[kind]) for kind in _MARKS if any(e.kind == kind for e in trend.events)]
    for kind, label, colour, marker in shown:
        places = sorted({times[e.period] for e in trend.events if e.kind == kind and e.period is not None})
        for place in places if len(places) <= _MOST_LINES else ():
            axes.axvline(place, color=colour, linewidth=0.8, linestyle=":", zorder=1)
        if places:
            style = {"color": colour, "marker": marker, "linestyle": "", "markersize": 5, "clip_on": False}
            top = axes.get_xaxis_transform()
            entries += axes.plot(places, np.ones(len(places)), transform=top, label=label, **style)  # type: ignore[arg-type]
    return entries


def _values(track: Track) -> NDArray[np.float64]:
    """(5, N): the fields of each point, or NaN."""
    return np.array([each or [np.nan] * 5 for each in track.points], np.float64).T


def _draw(axes: Axes, trend: Trend, track: Track, both_ways: bool) -> None:
    times, (value, low, high, margin, out) = _times(trend), _values(track)
    if (known := np.isfinite(value)).any():
        edges = np.r_[times[0] - 0.7, times[known], times[-1] + 0.7]
        margin = np.pad(margin[known], 1, mode="edge")
        axes.fill_between(edges, -margin * both_ways, margin, step="mid", color=GREEN, alpha=0.5, linewidth=0)
    axes.axhline(0, color=GREY, linewidth=0.5)
    colours = np.where(out == 1, RED, BLUE).astype(object)
    if track.state == "worsening" and track.since is not None:
        colours[(np.arange(len(times)) >= track.since) & (out != 1)] = ORANGE
    axes.vlines(times, low, high, colors=list(colours), linewidth=0.9, alpha=0.4)
    axes.scatter(times, value, s=11 if len(times) < 80 else 4, c=list(colours), zorder=3)


def _panels(trend: Trend, count: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    figure = Figure(figsize=(_WIDTH, 0.6 + height * (rows := math.ceil(count / columns))))
    panels = [figure.add_subplot(rows, columns, at + 1) for at in range(count)]
    for at, axes in enumerate(panels):
        _time_axis(axes, trend, 10 if columns == 1 else 8 - columns)
        if trend.unit == "run" and at >= count - columns:
            axes.set_xlabel("run")
    return figure, panels


def _finish(figure: Figure, panels: Sequence[Axes], trend: Trend, tracks: Sequence[Track]) -> Figure:
    events = [_mark_events(axes, trend) for axes in panels][-1]
    dots = [(ORANGE, "growing")] * any(each.state == "worsening" for each in tracks)
    dots += [(RED, "stands out")] * any(p and p.stands_out for each in tracks for p in each.points)
    entries = [
        Line2D([], [], color=c, marker="o", markersize=4, linestyle="", label=text) for c, text in dots
    ]
    handles = [Patch(color=GREEN, alpha=0.5, label="healthy range"), *entries, *events]
    figure.legend(handles=handles, loc="outside upper center", ncols=7, handletextpad=0.4, columnspacing=1.2)
    return figure


def _title(axes: Axes, text: str, track: Track) -> None:
    state, colour = (f": {track.state}", RED) if is_flagged(track) else ("", "#1c1c1c")
    axes.set_title(text + state, loc="left", fontsize=9.5, color=colour, pad=8)


@image
def severities(trend: Trend) -> Figure:
    faults = leading_faults(trend)[:MOST_PANELS]
    figure, panels = _panels(trend, len(faults), 2, 2.1)
    for axes, fault in zip(panels, faults, strict=True):
        _draw(axes, trend, fault, fault.kind == STIFFNESS)
        _title(axes, f"{_short(fault.part or WHOLE_ROBOT)}, {_short(fault.kind)}", fault)
        axes.yaxis.set_major_formatter(PercentFormatter(1.0, decimals=0))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    # On one scale, a healthy part's scatter cannot be mistaken for wear.
    ends = [0.0, _LEAST_RANGE]
    for fault in faults:
        value, low, high, _, out = _values(fault)
        ends += [*low, *high] if is_flagged(fault) or (out == 1).any() else [*value]
    lowest, highest = np.nanmin(ends), np.nanmax(ends)
    for axes in panels:
        axes.set_ylim(lowest - 0.15 * (highest - lowest), highest + 0.1 * (highest - lowest))
    return _finish(figure, panels, trend, faults)


@image
def drifts(trend: Trend) -> Figure:
    sensors = trend.sensors[:MOST_PANELS]
    figure, panels = _panels(trend, len(sensors), 2 if len(sensors) <= 4 else 3, 1.8)
    for axes, sensor in zip(panels, sensors, strict=True):
        _draw(axes, trend, sensor, True)
        _title(axes, _short(sensor.name), sensor)
    return _finish(figure, panels, trend, sensors)


def _name_folders(axes: Axes, trend: Trend) -> None:
    """Runs with no dates are often sorted into folders."""
    folders = [each.label.rpartition("/")[0] for each in trend.periods]
    starts = [at for at, name in enumerate(folders) if not at or name != folders[at - 1]]
    if len(starts) > 1 and np.diff([*starts, len(folders)]).min() >= _LEAST_SHARE * len(folders):
        labels = [f"{at + 1}\n{_short(folders[at])}" for at in starts]
        axes.set_xticks(np.add(starts, 0.5), labels, horizontalalignment="left")
        axes.vlines(
            np.add(starts[1:], 0.5),
            0,
            1,
            color="#1c1c1c",
            linewidth=0.8,
            transform=axes.get_xaxis_transform(),
        )


@image
def departures(trend: Trend) -> Figure:
    sensors, times = trend.sensors[:MOST_ROWS], _times(trend)
    figure = Figure(figsize=(_WIDTH, 1.2 + 0.2 * max(len(sensors), 3)))
    axes = figure.add_subplot(facecolor="#e2e2e2")
    # Each period has a column, and so has each gap between two.
    edges, shares = (
        np.c_[times - 0.5, times + 0.5].ravel(),
        np.full((len(sensors), 2 * len(times) - 1), np.nan),
    )
    shares[:, ::2] = np.array([each.departure for each in sensors], np.float64)
    mesh = axes.pcolormesh(edges, np.arange(len(sensors) + 1), shares, cmap=_SHADES, vmin=0, vmax=3)
    mesh.set_rasterized(shares.size > 4000)
    axes.set_yticks(np.arange(len(sensors)) + 0.5, [_short(each.name) for each in sensors])
    axes.set(ylim=(len(sensors), 0), xlabel="run" * (trend.unit == "run"))
    _time_axis(axes, trend, 10)
    axes.set_xlim(edges[0], edges[-1])
    _name_folders(axes, trend)
    figure.colorbar(mesh, ticks=[0, 1, 2, 3], extend="max", pad=0.015, aspect=3 + len(sensors))
    if entries := _mark_events(axes, trend):
        figure.legend(handles=entries, loc="outside upper center", ncols=7, handletextpad=0.4)
    return figure
