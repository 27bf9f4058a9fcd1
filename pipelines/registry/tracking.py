"""An MLflow run for each distinct state of the pipeline."""

import csv
import hashlib
import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import Metric, Param

from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.registry.origin import COMMIT_TAG, ORIGIN, UNCOMMITTED_TAG, Origin
from softgate.pipelines.sealing.status import Assessment, look_ledger
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import short

_STATE_TAG = "pipeline_state"
_LONGEST_PARAM = 6000


def record_run(registry: Registry, workspace: Workspace, found: Assessment) -> str:
    """The id of the run that describes the workspace as it is now, which is made only if there is none."""
    client, candidate, seal = registry.client, found.candidate, found.seal
    lock = workspace.root / "dvc.lock"
    state = hashlib.sha256(lock.read_bytes() + workspace.final_certificate.read_bytes()).hexdigest()
    query = f"tags.{_STATE_TAG} = '{state}' and attributes.status = 'FINISHED'"
    if recorded := client.search_runs([registry.experiment_id], query, max_results=1):
        return recorded[0].info.run_id

    origin = Origin.of(workspace)
    tags = {
        _STATE_TAG: state,
        "digest": candidate.bundle.digest,
        "verdict": candidate.verdict,
        "seal": str(found.answer.seal if found.answer else seal.number),
        "seal_state": seal.state,
        "seal_drift": str(bool(seal.drift)).lower(),
        "data_version": dvc_repo.data_version(workspace),
        "softgate_version": version("softgate"),
        **_commit_tags(origin),
    }
    with registry.new_run(f"{short(candidate.bundle.digest)} {candidate.verdict}", tags) as run_id:
        client.log_batch(run_id, metrics=list(_metrics(workspace, found)), params=list(params_of(workspace)))
        evidence = (workspace.report, workspace.final_certificate, workspace.benchmark, workspace.closed_loop)
        for path in (*evidence, workspace.params, workspace.ledger, workspace.calibration, lock):
            client.log_artifact(run_id, str(path))
        with TemporaryDirectory() as scratch:
            origin.save(Path(scratch))
            client.log_artifact(run_id, str(Path(scratch, ORIGIN)))
        if answer := found.answer:
            looks = look_ledger(workspace)
            for path in (looks.path, looks.answer_path(answer.seal, answer.look.digest)):
                client.log_artifact(run_id, str(path), "seal")
    return run_id


def _commit_tags(origin: Origin) -> dict[str, str]:
    if origin.commit is None:
        return {}
    return {COMMIT_TAG: origin.commit, UNCOMMITTED_TAG: str(origin.uncommitted).lower()}


def params_of(workspace: Workspace) -> Iterator[Param]:
    for key, entry in workspace.settings.model_dump(mode="json", by_alias=True).items():
        values = {f"{key}.{k}": v for k, v in entry.items()} if isinstance(entry, dict) else {key: entry}
        for name, value in values.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield Param(name, text[:_LONGEST_PARAM])


def _metrics(workspace: Workspace, found: Assessment) -> Iterator[Metric]:
    now_ms = int(time.time() * 1000)
    figures = json.loads(workspace.metrics.read_text(encoding="utf-8"))
    figures |= json.loads(workspace.closed_loop_metrics.read_text(encoding="utf-8"))
    if found.answer:
        figures["sealed"] = {"look": found.answer.count, **found.answer.card.metrics()}
    for name, value in numbers_in(figures):
        yield Metric(name, value, now_ms, 0)
    for model in ("teacher", "student"):
        for step, name, value in _curve(workspace.curve(model)):
            yield Metric(f"{model}.{name}", value, now_ms, step)


def numbers_in(tree: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in tree.items():
        name = prefix + re.sub(r"[^\w. -]", "_", key)  # channel names may hold characters that MLflow refuses
        if isinstance(value, Mapping):
            yield from numbers_in(value, f"{name}.")
        elif isinstance(value, int | float):
            yield name, float(value)


def _curve(path: Path) -> Iterator[tuple[int, str, float]]:
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            step = int(row.pop("step"))
            yield from ((step, name, float(v)) for name, v in row.items() if v and math.isfinite(float(v)))
