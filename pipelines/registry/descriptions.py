"""What a version shows in MLflow's pages. Nothing here is ever read back to decide anything."""

import re
from collections.abc import Sequence

from mlflow.entities.model_registry import ModelVersion

from softgate.components.benchmark.scorecard import Scorecard
from softgate.pipelines.registry.candidate import Candidate
from softgate.pipelines.registry.store import Registry

HOW_TO_PROMOTE = (
    "Softgate's gates for this robot. To promote a version, give it the alias `champion`; the answer appears in its "
    "description. The button *Promote model* only copies a version, and no robot gets the copy."
)
_LEAD = "**Promotion:** "
_LONGEST_REMARK, _LONGEST_GROUNDS = 1200, 2500  # MLflow's column takes 5,000 characters


def headline_figures(card: Scorecard) -> dict[str, str]:
    figures = {
        "forecast_error": f"{card.fidelity.error_ratio.value:.2f} of the baseline's",
        "coverage": f"{card.fidelity.coverage.value:.1%} by the 90% intervals",
        "trust": f"{card.behaviour.trust_share.value:.1%}",
        "false_alarms": f"{card.behaviour.alarms} in {card.scored_s / 60:,.1f} min",
    }
    if runs := [*card.wear.recorded, *card.wear.augmented]:
        figures["wear_found"] = f"{sum(run.delay_s() < float('inf') for run in runs)} of {len(runs)} runs"
    return figures


def describe(registry: Registry, candidate: Candidate, card: Scorecard, run_id: str) -> str:
    report = f"#/experiments/{registry.experiment_id}/runs/{run_id}/artifacts/index.html"
    figures = "; ".join(f"{name.replace('_', ' ')} {text}" for name, text in headline_figures(card).items())
    return "\n\n".join(
        [
            f"**{candidate.verdict.capitalize()}.** [Open the report]({report})",
            f"On the {card.scored_on} logs: {figures}.",
            _listed([*candidate.withdrawals, *candidate.grounds]),
        ]
    ).strip()


def remark(registry: Registry, version: ModelVersion, text: str) -> None:
    """Put the news at the top of the description, in place of the last. What people have written there stays."""
    number, text = str(version.version), _shortened(" ".join(text.split()), _LONGEST_REMARK)
    rest = registry.client.get_model_version(registry.name, number).description or ""
    if rest.startswith(_LEAD):
        rest = rest.partition("\n\n")[2]
    registry.client.set_model_version_tag(registry.name, number, "promotion", text)
    registry.client.update_model_version(registry.name, number, f"{_LEAD}{_plain(text)}\n\n{rest}"[:5000])


def _listed(sentences: Sequence[str]) -> str:
    return _shortened("\n".join(f"- {_plain(sentence)}" for sentence in sentences), _LONGEST_GROUNDS)


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _plain(text: str) -> str:
    """A channel's name stays text in Markdown."""
    return re.sub(r"[\\*\[\]]", r"\\\g<0>", text).replace("&", "&amp;").replace("<", "&lt;")
