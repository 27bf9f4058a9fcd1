"""The plots of a replay, and of a what-if."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from softgate.components.benchmark.certification.forecasts import HALF_WIDTH_90
from softgate.components.benchmark.replay import Replay
from softgate.components.benchmark.whatif import WhatIf
from softgate.components.report.plot_style import BLUE, GREEN, GREY, ORANGE, RED, image, legend_above
from softgate.components.report.plots import draw_evidence, draw_surprise
from softgate.components.report.suspects import AlarmPeriod, name
from softgate.edge.decision import MODES
from softgate.edge.faults import SENSOR_FAULT
from softgate.edge.trust.residuals import TrustLimits

_BINS, _MOST_NAMES, _MOST_SUSPECTS, _LONGEST_LABEL = 400, 30, 6, 24
_OTHERS = "others"
_MOST_PANELS = 12


def _label(period: AlarmPeriod) -> str:
    suspect = period.suspect
    words = suspect.symptom or "faulty" if suspect.kind == SENSOR_FAULT else suspect.kind or "unknown"
    label = f"{words}: {suspect.part}" if suspect.part else words
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


def _rows(periods: Sequence[AlarmPeriod]) -> dict[str, list[AlarmPeriod]]:
    """Those named for longest get a row each, in the order in which they were first named."""
    rows: dict[str, list[AlarmPeriod]] = {}
    for period in periods:
        rows.setdefault(name(period.suspect), []).append(period)
    ranked = sorted(rows, key=lambda row: sum(each.start_s - each.end_s for each in rows[row]))
    others = [period for row in ranked[_MOST_SUSPECTS:] for period in rows.pop(row)]
    return rows | ({_OTHERS: others} if others else {})


def _suspects(axes: Axes, rows: dict[str, list[AlarmPeriod]]) -> None:
    for height, periods in enumerate(rows.values()):
        axes.broken_barh(
            [(each.start_s, each.end_s - each.start_s) for each in periods], (height - 0.35, 0.7), color=RED
        )
    labels = [row if row == _OTHERS else _label(periods[0]) for row, periods in rows.items()]
    axes.set_yticks(range(len(rows)), labels)
    axes.set_ylim(len(rows) - 0.5, -0.5)


def _modes(axes: Axes, replay: Replay, starts: NDArray[np.int64]) -> None:
    edges, below = np.r_[starts, len(replay.mode)], np.zeros(len(starts))
    for index, colour in reversed(list(enumerate((GREEN, ORANGE, RED)))):
        share = np.add.reduceat(replay.mode == index, starts, dtype=float) / np.diff(edges)
        axes.stairs(
            below + share, edges / replay.rate_hz, baseline=below, fill=True, color=colour, label=MODES[index]
        )
        below = below + share
    axes.set(ylabel="mode", ylim=(0, 1), yticks=[])


def _residuals(axes: Axes, replay: Replay, starts: NDArray[np.int64], sensors: Sequence[str]) -> None:
    size = np.empty((len(sensors), len(starts)))
    for c, residual in enumerate(replay.residual.T):
        readings = np.add.reduceat(np.isfinite(residual), starts, dtype=float)
        squares = np.add.reduceat(np.square(np.nan_to_num(residual)), starts)
        size[c] = np.sqrt(squares / np.where(readings > 0, readings, np.nan))
    extent = (0, len(replay.mode) / replay.rate_hz, len(sensors) - 0.5, -0.5)
    axes.set_facecolor("#e4e4e4")
    shades = axes.imshow(size, "Blues", aspect="auto", interpolation="nearest", vmin=1, vmax=4, extent=extent)
    named = range(0, len(sensors), math.ceil(len(sensors) / _MOST_NAMES))
    axes.set_yticks(named, [sensors[c] for c in named])
    axes.figure.colorbar(shades, cax=axes.inset_axes((1.01, 0, 0.012, 1)), label="RMS residual")


@image
def timeline(
    replay: Replay, periods: Sequence[AlarmPeriod], sensors: Sequence[str], limits: TrustLimits
) -> Figure:
    # A bin must be longer than a slow sensor's interval, or that sensor would look absent.
    readings = np.isfinite(replay.residual).sum(axis=0)
    bins = int(np.clip(np.quantile(readings, 0.25) // 3, 50, _BINS))
    starts = np.unique(np.linspace(0, len(replay.mode), bins, endpoint=False).astype(int))
    time_s, rows = starts / replay.rate_hz, _rows(periods)
    heights = {
        "modes": 0.7,
        "evidence": 1.6,
        **({"suspects": 0.1 + 0.22 * len(rows)} if rows else {}),
        "surprise": 1.3,
        "residuals": min(max(0.2 * len(sensors), 1.0), 6.0),
    }
    figure = Figure(figsize=(9, 1.5 + sum(heights.values())))
    stacked = figure.subplots(len(heights), sharex=True, height_ratios=list(heights.values()))
    panels = dict(zip(heights, stacked, strict=True))
    _modes(panels["modes"], replay, starts)
    draw_evidence(panels["evidence"], time_s, np.maximum.reduceat(replay.evidence, starts))
    if rows:
        _suspects(panels["suspects"], rows)
    draw_surprise(panels["surprise"], time_s, np.maximum.reduceat(replay.surprise, starts), limits)
    _residuals(panels["residuals"], replay, starts, sensors)
    panels["residuals"].set_xlabel("seconds of operation")
    if replay.first_alarm_s is not None:
        for axes in panels.values():
            axes.axvline(replay.first_alarm_s, color="black", linewidth=1.5, label="alarm")
    legend_above(panels["modes"])
    return figure


@image
def course(replay: Replay) -> Figure:
    """Severity and time left, wherever the alarm named the same thing as at the end."""
    last = replay.suspect
    assert last is not None
    named = [*replay.suspects[:: math.ceil(len(replay.suspects) / _BINS)], (len(replay.mode), last)]
    time_s = [cycle / replay.rate_hz for cycle, _ in named]
    severity, left, soonest, latest = np.array(
        [
            (each.severity, each.time_left, *(each.time_left_interval or (None, None)))
            if each and (each.kind, each.part) == (last.kind, last.part)
            else (None,) * 4
            for _, each in named
        ],
        float,
    ).T
    figure = Figure(figsize=(9, 2.6))
    panels = figure.subplots(1, 1 + bool(np.isfinite(left).any()), squeeze=False, sharex=True)[0]
    panels[0].step(time_s, 100 * np.abs(severity), where="post", color=BLUE)
    panels[0].axhline(100, color=RED)
    panels[0].set(ylabel="severity, % of the limit", ylim=(0, None))
    for axes in panels[1:]:
        axes.fill_between(time_s, soonest, latest, step="post", color=BLUE, alpha=0.25, linewidth=0)
        axes.step(time_s, left, where="post", color=BLUE)
        axes.set(ylabel="seconds left, 90% interval", ylim=(0, max(2 * np.nanquantile(left, 0.9), 1.0)))
        axes.grid(color=GREY, alpha=0.2)
    figure.supxlabel("seconds of operation", fontsize=9)
    return figure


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
