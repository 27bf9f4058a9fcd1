"""A log as `softgate inspect` understood it."""

import warnings
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from softgate.components.logs.ingest.inspect import LogSummary
from softgate.components.report.plot_style import BLUE, GREY, ORANGE, STYLE

_MOST_CHANNELS, _ROWS = 48, 12


def save_log_plot(found: LogSummary, title: str, path: Path, kind: str) -> None:
    """A panel for each channel: the commands, the sensors, and then the rest. `kind` is png, svg or pdf."""
    channels = found.channels
    names = list(
        dict.fromkeys(name for name in (*found.commands, *found.sensors, *channels) if name in channels)
    )
    shown = names[:_MOST_CHANNELS]
    columns = -(-len(shown) // _ROWS)
    rows = -(-len(shown) // columns)
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(max(9, 5 * columns), 0.9 + 0.95 * rows))
        panels = figure.subplots(rows, columns, sharex=True, squeeze=False).T
        for axes, name in zip(panels.flat, shown, strict=False):
            colour = ORANGE if name in found.commands else BLUE if name in found.sensors else GREY
            outline, style = channels[name].outline, ".-" if channels[name].missing > 0 else "-"
            axes.plot(outline[:, 0].repeat(2), outline[:, 1:].ravel(), style, c=colour, lw=0.7, ms=1)
            unit = f" ({channels[name].unit})" * bool(channels[name].unit)
            axes.set_title(name[-70:] + unit, loc="left", fontsize=8, pad=2)
        for axes in panels.flat[len(shown) :]:
            axes.set_yticks([])
        for axes in panels[:, -1]:
            axes.set_xlabel("seconds" if found.main.rate_hz else "rows")
        more = f"; {len(shown)} of {len(names)} channels" * (len(names) > len(shown))
        figure.suptitle(f"{title[-80:]}\ncommands in orange, sensors in blue{more}")
        figure.savefig(path, format=kind, dpi=110)
