"""Filling the pages' templates. Users' text is escaped."""

from importlib.resources import files

import jinja2

from softgate.components.benchmark.statistics import spoken
from softgate.components.report import questions, suspects


def _figure(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def render(name: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda each: (files(__package__) / each).read_text(encoding="utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "figure": _figure,
        "spoken": spoken,
        "percent": "{:.1%}".format,
        "question": questions.question,
        "capability": questions.CAPABILITIES.get,
        "in_order": questions.in_order,
        "suspect_name": suspects.name,
        "severity": suspects.severity,
        "time_left": suspects.time_left,
    }
    return environment.get_template(name).render(values)
