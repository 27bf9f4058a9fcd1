"""Registering a candidate as a version that MLflow can load and show. What it shows never decides anything."""

import re
from collections.abc import Sequence
from importlib.metadata import version as installed
from pathlib import Path

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.components.benchmark.wear.results import misses
from softgate.pipelines.registry import local_versions
from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.registry.mlflow_usage import Usage, gate_usage, log_model
from softgate.pipelines.sealing.status import look_ledger
from softgate.pipelines.workspace.candidate import Candidate
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import Release

HOW_TO_PROMOTE = (
    "Softgate's gates for this robot. To promote a version, give it the alias `champion`; the answer appears in its "
    "description. The button *Promote model* only copies a version, and no robot gets the copy."
)
_LEAD = "**Promotion:** "
_LONGEST_REMARK, _LONGEST_GROUNDS = 1200, 2500  # MLflow's column takes 5,000 characters
IDENTITY_TAG = "identity"


def headline_figures(card: Scorecard) -> dict[str, str]:
    figures = {
        "forecast_error": f"{card.fidelity.error_ratio.value:.2f} of the baseline's",
        "coverage": f"{card.fidelity.coverage.value:.1%} by the 90% intervals",
        "trust": f"{card.behaviour.trust_share.value:.1%}",
        "false_alarms": f"{card.behaviour.alarms} in {card.scored_s / 60:,.1f} min",
    }
    if runs := [*card.wear.recorded, *card.wear.augmented]:
        figures["wear_found"] = f"in {len(runs) - misses(runs)} of all {len(runs)} worn runs"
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
    """Escape Markdown, so that a channel's name is shown as it is."""
    return re.sub(r"[\\*\[\]]", r"\\\g<0>", text).replace("&", "&amp;").replace("<", "&lt;")


def version_of(registry: Registry, identity: str) -> int | None:
    """The version that has this identity."""
    return next((int(each.version) for each in _tagged(registry, identity)), None)


def _tagged(registry: Registry, identity: str, about: str | None = None) -> list[ModelVersion]:
    """The versions with this identity, oldest first. Creates the registered model if there is none."""
    try:
        registry.client.create_registered_model(registry.name, description=about)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    query = f"name = '{registry.name}' and tags.{IDENTITY_TAG} = '{identity}'"
    return sorted(registry.client.search_model_versions(query), key=lambda each: int(each.version))


def register(registry: Registry, workspace: Workspace, candidate: Candidate, run_id: str) -> int:
    """The candidate's version number. The same bundle with the same outcomes keeps the number that it has."""
    tagged = _tagged(registry, candidate.identity, HOW_TO_PROMOTE)
    known = (each for each in tagged if _may_be(workspace, each, candidate))
    version = next(known, None) or _create(registry, workspace, candidate, run_id)
    release = Release(registry.name, int(version.version), candidate.bundle.digest, candidate.verdict)
    local_versions.keep(workspace, candidate, release, version.run_id or "")
    return release.version


def _may_be(workspace: Workspace, version: ModelVersion, candidate: Candidate) -> bool:
    """Whether the version can be this candidate. A tag can be edited, so the workspace's own copy decides."""
    kept = local_versions.kept_version(workspace, int(version.version), version.run_id or "")
    return kept is None or local_versions.identity_of(kept.files) in (None, candidate.identity)


def _create(registry: Registry, workspace: Workspace, candidate: Candidate, run_id: str) -> ModelVersion:
    answer = look_ledger(workspace).answer(candidate.bundle.digest) if candidate.certificate.seal else None
    card = answer.card if answer else Scorecard.load(workspace.benchmark)
    tags = {
        "verdict": candidate.verdict,
        **headline_figures(card),
        "scored_on": candidate.certificate.scored_on,
        "digest": candidate.bundle.digest,
        IDENTITY_TAG: candidate.identity,
    }
    code, description = Path(__file__).with_name("gate_model.py"), describe(registry, candidate, card, run_id)
    packages, usage = ("numba", "numpy", "pandas"), gate_usage(candidate.bundle)
    return add_version(registry, workspace, run_id, code, packages, tags, description, usage)


def add_version(
    registry: Registry,
    workspace: Workspace,
    run_id: str,
    code: Path,
    packages: Sequence[str],
    tags: dict[str, str],
    description: str,
    usage: Usage | None,
) -> ModelVersion:
    """Store the workspace's bundle as a new version, which the file `code` loads with those `packages`."""
    with registry.active(), mlflow.start_run(run_id):
        model = log_model(
            code.stem.removesuffix("_model"),
            usage,
            python_model=str(code),  # an object would be pickled
            artifacts={
                "bundle": workspace.bundle.as_uri(),
                "certificate": workspace.final_certificate.as_uri(),
            },
            metadata={"softgate_version": installed("softgate"), "verdict": tags["verdict"]},
            # Softgate itself is left out: it is on no index, so pip would take its name for a stranger's.
            pip_requirements=[f"{package}=={installed(package)}" for package in packages],
        )
        return registry.client.create_model_version(
            registry.name, model.model_uri, run_id, tags, description=description, model_id=model.model_id
        )
