"""The report's section on the threshold search, the learned supervisor and the closed loop."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from softgate.components.benchmark.closed_loop.results import ClosedLoopCard
from softgate.components.report.plot_style import BLUE, GREY, ORANGE, RED, image
from softgate.components.supervisor.learning.comparison import PolicyComparison
from softgate.components.supervisor.search.trade_off import Option, TradeOff

_POLICY_COLOURS = (RED, GREY, ORANGE, BLUE, "#009e73")
_MOST_OPTIONS = 10


@image
def pareto(found: TradeOff) -> Figure:
    figure = Figure(figsize=(9, 3.5))
    front, sweep = (np.array([each.figures for each in options]) for options in (found.front, found.sweep))
    within = np.array([each.within for each in found.front])
    panels = figure.subplots(1, 2, sharey=True)
    for axes, column, scale, label in zip(
        panels, (0, 2), (1, 100), ("false fallbacks an hour", "throughput, %"), strict=True
    ):
        for points, style, name in (
            (front[~within], {"marker": ".", "color": "#c8c8c8"}, "front, outside the limits"),
            (front[within], {"marker": ".", "color": BLUE}, "Pareto front"),
            (sweep, {"marker": "x", "color": GREY, "markersize": 4}, "sweep"),
            (np.array([found.fitted]), {"marker": "D", "color": ORANGE}, "fitted to the budgets"),
            (
                np.array([found.shipped.figures] if found.shipped else []),
                {"marker": "*", "color": RED, "markersize": 11},
                "chosen",
            ),
        ):
            if len(points):
                axes.plot(scale * points[:, column], points[:, 1], linestyle="", label=name, **style)
        axes.set(xlabel=label)
    panels[0].set_xscale("symlog", linthresh=max(3600 / found.healthy_s, 1.0), linscale=0.4)
    panels[0].set_xlim(left=-0.3 * max(3600 / found.healthy_s, 1.0))
    panels[0].xaxis.set_major_formatter("{x:g}")
    panels[0].set(ylabel="delay on sudden wear, s")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


@image
def by_condition(card: ClosedLoopCard) -> Figure:
    figure = Figure(figsize=(9, 3.4))
    panels, width = figure.subplots(1, 2), 0.8 / len(card.policies)
    for axes, field, label in zip(
        panels, ("error", "failures"), (f"tracking error, {card.unit}", "failed episodes"), strict=True
    ):
        for index, (name, showing) in enumerate(card.policies.items()):
            bars = [getattr(each, field) for each in showing.by_condition.values()]
            value, low, high = np.array([(each.value, each.low, each.high) for each in bars]).T
            axes.bar(
                np.arange(len(bars)) + width * (index + 0.5) - 0.4,
                value,
                width,
                yerr=np.abs([value - low, high - value]),
                color=_POLICY_COLOURS[index],
                error_kw={"linewidth": 0.7},
                label=name,
            )
            axes.set_xticks(range(len(bars)), list(showing.by_condition))
        axes.set(ylabel=label)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


@dataclass(frozen=True)
class ControlSection:
    """What `control.html` shows. Each field is None where its step was switched off or not applicable.

    `loop` may instead be the reason why.
    """

    search: TradeOff | None = None
    contest: PolicyComparison | None = None
    loop: ClosedLoopCard | str | None = None

    def images(self) -> dict[str, str]:
        images = {"pareto": pareto(self.search)} if self.search else {}
        return images | (
            {"conditions": by_condition(self.loop)} if isinstance(self.loop, ClosedLoopCard) else {}
        )

    def options(self) -> list[Option]:
        """A few from along the front, the quickest first; within the limits if any is."""
        front = self.search.front if self.search else []
        ordered = sorted(
            [each for each in front if each.within] or front, key=lambda each: each.figures.delay_s
        )
        count = min(len(ordered), _MOST_OPTIONS)
        return [ordered[index * (len(ordered) - 1) // max(count - 1, 1)] for index in range(count)]
