"""Filling the pages' templates. Users' text is escaped."""

from importlib.resources import files

import jinja2

from softgate.components.benchmark.certification import remedies
from softgate.components.benchmark.statistics import spoken
from softgate.components.report import suspects
from softgate.edge.capabilities import DETECTION, FORECAST, NAMING, TIME_LEFT, TRUST, WHAT_IF

_CAPABILITIES = {
    FORECAST: "Forecasts the sensors from the commands, and says how sure it is.",
    TRUST: "Tells the controller in each cycle whether to trust the model.",
    DETECTION: "Raises the alarm at a lasting change, and is quiet otherwise.",
    NAMING: "Names the kind of wear and the part.",
    TIME_LEFT: "Says how long the robot has until that wear reaches its limit.",
    WHAT_IF: "Forecasts what a given wear would do.",
}


def _figure(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def render(name: str, **values: object) -> str:
    """The HTML page from the template of that name."""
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
        "question": remedies.question,
        "capability": _CAPABILITIES.get,
        "in_order": remedies.in_order,
        "suspect_name": suspects.name,
        "severity": suspects.severity,
        "time_left": suspects.time_left,
    }
    return environment.get_template(name).render(values)
