"""A trend as one self-contained page."""

from collections.abc import Sequence

from softgate.components.report import trend_plots, trend_words
from softgate.components.report.html import render
from softgate.components.trend.records import Trend
from softgate.edge.runtime.bundle import Bundle


def render_trend(robots: Sequence[Trend], problems: Sequence[str], bundle: Bundle, release: str) -> str:
    """`problems` say why files were left out."""
    return render(
        "trend.html",
        robots=robots,
        problems=problems,
        words=trend_words,
        plots=trend_plots,
        bundle=bundle,
        release=release,
    )
