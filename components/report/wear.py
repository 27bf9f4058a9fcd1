"""The report's section on the wear benchmark."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from softgate.components.benchmark.statistics import spoken
from softgate.components.benchmark.wear import results
from softgate.components.benchmark.wear.baselines import ARX, CHART, PCA, PLAIN
from softgate.components.benchmark.wear.checks import FEWEST_RUNS, TRUTHS
from softgate.components.benchmark.wear.counterfactual import Shift, cosine, size_ratio
from softgate.components.benchmark.wear.outcomes import GATE
from softgate.components.benchmark.wear.results import Example, Outcomes, WearCard
from softgate.components.report.plot_style import BLUE, GREY, ORANGE, RED, image, legend_above

_DETECTORS = {
    GATE: (BLUE, "-"),
    ARX: (ORANGE, "-"),
    CHART: ("#009e73", "--"),
    PLAIN: (GREY, "--"),
    PCA: (GREY, ":"),
}
_OTHER_DETECTOR = (GREY, "-.")
_KIND_COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#56b4e9", GREY)
_COLUMNS = 4
_LARGEST_SIZE = 3.0
_HIGHEST_EVIDENCE = 3.0


@image
def example(run: Example) -> Figure:
    figure = Figure(figsize=(9, 2.6))
    axes, end_s = figure.subplots(), run.outcome.allowed_s
    axes.axvspan(0, end_s, color=RED, alpha=0.06, linewidth=0)
    axes.plot(run.time_s, run.evidence, color=BLUE, linewidth=1)
    axes.axhline(1.0, color=RED, linewidth=0.8)
    for name, delay_s in run.outcome.delays_s.items():
        colour, style = _DETECTORS.get(name, _OTHER_DETECTOR)
        at_s, when = (np.nan, "no alarm") if delay_s is None else (delay_s, f"{delay_s:.0f} s")
        axes.axvline(at_s, color=colour, linestyle=style, linewidth=1.5, label=f"{name}: {when}")
    axes.set(xlabel="seconds from the onset of wear", ylabel="evidence; 1 is the alarm")
    axes.set(xlim=(run.time_s[0], end_s), ylim=(0, _HIGHEST_EVIDENCE))
    legend_above(axes)
    return figure


@image
def found(outcomes: Outcomes) -> Figure:
    """For each group, the share of runs in which each detector has sounded, as the wear goes on."""
    groups = results.by_group(outcomes)
    columns = min(len(groups), _COLUMNS)
    rows = -(-len(groups) // columns)
    figure = Figure(figsize=(9, 0.8 + 1.9 * rows))
    for panel, (group, runs) in enumerate(groups.items()):
        axes = figure.add_subplot(rows, columns, panel + 1)
        for name in reversed(runs[0].delays_s):
            progress = np.sort([100 * each.delay_s(name) / each.allowed_s for each in runs])
            points = np.r_[0, progress[np.isfinite(progress)], 100]
            colour, style = _DETECTORS.get(name, _OTHER_DETECTOR)
            heard = 100 * np.searchsorted(progress, points, side="right") / len(runs)
            axes.step(points, heard, where="post", color=colour, linestyle=style, label=name)
        axes.set(title=group, xlim=(0, 100), ylim=(-3, 103))
        axes.set_ylabel("% of runs with an alarm" if panel % columns == 0 else "")
    figure.supxlabel("% of the way from the onset to the limit, or to the run's end", fontsize=9)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles[::-1], labels[::-1], loc="outside upper center", ncols=len(labels))
    return figure


def _time_left(axes: Axes, outcomes: Outcomes) -> None:
    cases = results.countdowns(outcomes)
    given = [(each.true, *each.interval) for each in cases if each.interval]
    axes.set(title="Time left: 90% intervals", xlabel="true time left, s", ylabel="the gate's interval, s")
    if not given:
        axes.text(0.5, 0.5, "no alarm came with a time left", ha="center", transform=axes.transAxes)
        return
    true, low, high = np.array(given).T
    top, inside = 2 * true.max(), (low <= true) & (true <= high)
    axes.axhspan(
        *results.best_constant(cases), color=GREY, alpha=0.15, linewidth=0, label="best fixed interval"
    )
    axes.axline((0, 0), slope=1, color=GREY, linestyle=":")
    for chosen, colour, label in ((inside, BLUE, "contains the true time"), (~inside, RED, "does not")):
        lows, highs = np.minimum(low[chosen], 0.97 * top), np.minimum(high[chosen], top)
        axes.vlines(true[chosen], lows, highs, color=colour, label=label)
    axes.set(xlim=(0, 1.05 * true.max()), ylim=(0, top))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3)


def _counterfactuals(axes: Axes, shifts: Sequence[Shift]) -> None:
    kinds = results.grouped(shifts, lambda each: each.kind)
    for (kind, pairs), colour in zip(kinds.items(), cycle(_KIND_COLOURS), strict=False):
        effect = np.sqrt([each.true_square for each in pairs])
        axes.scatter(
            [cosine([each]) for each in pairs],
            [min(size_ratio([each]), _LARGEST_SIZE) for each in pairs],
            s=2 + 28 * effect / max(effect.max(), 1e-300),
            color=colour,
            alpha=0.7,
            linewidth=0,
            label=kind,
        )
    axes.plot(1, 1, "+", color="black", markersize=12)
    axes.set_title("Forecast effect of wear; + is the truth")
    axes.set(xlabel="direction: cosine", ylabel="size, divided by the true one")
    axes.set(xlim=(min(axes.get_xlim()[0], 0.5), 1.03), ylim=(-0.1, _LARGEST_SIZE + 0.1))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=4, columnspacing=1, handletextpad=0)


@image
def foresight(outcomes: Outcomes, shifts: Sequence[Shift]) -> Figure:
    figure = Figure(figsize=(9, 3.6))
    left, right = figure.subplots(1, 2)
    _time_left(left, outcomes)
    _counterfactuals(right, shifts)
    return figure


@dataclass(frozen=True)
class GroupRow:
    group: str
    truth: str
    runs: int
    delays: dict[str, tuple[float, int]]
    """Each detector's median delay in seconds, and its misses."""
    lead_s: float | None
    """Over the plain threshold; None if there is none, or if the gate misses half of the runs."""
    namings: list[bool]


@dataclass(frozen=True)
class WearSection:
    """What `wear.html` shows of a wear card."""

    headline: str
    rows: list[GroupRow]
    images: dict[str, str]
    hurried: bool
    """Whether the logs are so short that the worn copies share their rows, and wear faster than usual."""


def _row(group: str, runs: Outcomes) -> GroupRow:
    delays = {
        name: (results.median_delay_s(runs, name), results.misses(runs, name)) for name in runs[0].delays_s
    }
    has_lead = PLAIN in delays and 2 * results.misses(runs) < len(runs)
    lead_s = results.median_lead_s(runs) if has_lead else None
    truths = " and ".join(
        words for truth, words in TRUTHS.items() if any(each.truth == truth for each in runs)
    )
    return GroupRow(group, truths, len(runs), delays, lead_s, results.namings(runs))


def _warned(runs: Outcomes, what: str) -> str:
    heard = [each.delay_s() for each in runs if math.isfinite(each.delay_s())]
    when = f", typically {spoken(statistics.median(heard))} after it began" if heard else ""
    return f"On {what}, it warned in time in {len(heard)} of {len(runs)} runs{when}."


def _headline(card: WearCard) -> str:
    sentences = [_warned(card.recorded, "recorded wear")] if card.recorded else []
    if spans := [each.allowed_s for each in card.augmented]:
        pace = f"reaches its limit in {spoken(min(spans))} to {spoken(max(spans))}"
        sentences.append(_warned(card.augmented, f"wear that was added to healthy logs, and {pace}"))
    if _hurried(card):
        sentences.append("The logs are too short for that to say much.")
    return " ".join(sentences)


def _hurried(card: WearCard) -> bool:
    return bool(card.augmented) and card.scored_s < FEWEST_RUNS * card.run_s


def wear_section(card: WearCard) -> WearSection:
    rows = [
        _row(*each) for runs in (card.recorded, card.augmented) for each in results.by_group(runs).items()
    ]
    images = {"example": example(card.example)} if card.example else {}
    if card.recorded:
        images["recorded"] = found(card.recorded)
    if card.augmented:
        images["augmented"] = found(card.augmented)
        images["foresight"] = foresight([*card.recorded, *card.augmented], card.shifts)
    return WearSection(_headline(card), rows, images, _hurried(card))
