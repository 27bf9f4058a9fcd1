"""One self-contained page: the verdict first, then what lies behind it."""

from importlib.resources import files

import jinja2

from softgate.components.benchmark.certificate import Certificate
from softgate.components.benchmark.checks import spoken
from softgate.components.benchmark.scorecard import Scorecard
from softgate.components.report import plots
from softgate.edge.bundle import Bundle


def _figure(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def render_report(certificate: Certificate, card: Scorecard, bundle: Bundle, curves: plots.Curves) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"figure": _figure, "spoken": spoken, "percent": "{:.1%}".format}
    template = environment.from_string((files(__package__) / "report.html").read_text(encoding="utf-8"))
    return template.render(
        certificate=certificate,
        card=card,
        bundle=bundle,
        images={
            "accuracy": plots.accuracy(card.fidelity, card.behaviour),
            "example": plots.example(card.fidelity.example, bundle.sensors, bundle.rate_hz),
            "timeline": plots.timeline(card.behaviour, bundle.thresholds.trust),
            "training": plots.training(curves),
        },
    )
