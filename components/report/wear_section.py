"""What `wear.html` shows of a wear card."""

import math
import statistics
from dataclasses import dataclass

from softgate.components.benchmark.limits import spoken
from softgate.components.benchmark.wear import figures
from softgate.components.benchmark.wear.baselines import PLAIN
from softgate.components.benchmark.wear.card import WearCard
from softgate.components.benchmark.wear.checks import FEWEST_RUNS, TRUTHS
from softgate.components.benchmark.wear.figures import Outcomes
from softgate.components.report import wear_plots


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
    headline: str
    rows: list[GroupRow]
    images: dict[str, str]
    hurried: bool
    """Whether the logs are so short that the worn copies share their rows, and wear faster than usual."""


def _row(group: str, runs: Outcomes) -> GroupRow:
    delays = {
        name: (figures.median_delay_s(runs, name), figures.misses(runs, name)) for name in runs[0].delays_s
    }
    has_lead = PLAIN in delays and 2 * figures.misses(runs) < len(runs)
    lead_s = figures.median_lead_s(runs) if has_lead else None
    return GroupRow(group, TRUTHS[runs[0].truth], len(runs), delays, lead_s, figures.namings(runs))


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
        _row(*each) for runs in (card.recorded, card.augmented) for each in figures.by_group(runs).items()
    ]
    images = {"example": wear_plots.example(card.example)} if card.example else {}
    if card.recorded:
        images["recorded"] = wear_plots.found(card.recorded)
    if card.augmented:
        images["augmented"] = wear_plots.found(card.augmented)
        images["foresight"] = wear_plots.foresight([*card.recorded, *card.augmented], card.shifts)
    return WearSection(_headline(card), rows, images, _hurried(card))
