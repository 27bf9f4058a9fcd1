"""Further candidates in a workspace that has had its first run, without training again."""

from dataclasses import replace
from datetime import UTC, datetime

from dvc.utils.serialize import dump_yaml, load_yaml

from softgate.components.benchmark.certification.checks import certify
from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.edge.atomic import atomic_file
from softgate.edge.runtime.bundle import ONNX, Bundle
from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.registry.mlflow_versions import register
from softgate.pipelines.registry.promotion import promote
from softgate.pipelines.registry.tracking import record_run
from softgate.pipelines.sealing import sealed_benchmark
from softgate.pipelines.sealing.evaluate import look_if_due, write_final_report
from softgate.pipelines.stages import benchmark
from softgate.pipelines.versioning.git_files import match_git
from softgate.pipelines.workspace.paths import Workspace


def release(workspace):
    """The flow's last tasks."""
    match_git(workspace)
    registry = Registry.open(workspace)
    found = look_if_due(workspace, datetime.now(UTC), print, sealed_benchmark.run)
    write_final_report(workspace, found)
    version = register(registry, workspace, found.candidate, record_run(registry, workspace, found))
    return promote(registry, workspace, found.candidate, version)


def with_settings(workspace, **sections):
    """In one step, since `softgate serve` may be reading the file."""
    params = load_yaml(workspace.params)
    for section, values in sections.items():
        params[section].update(values)
    with atomic_file(workspace.params) as scratch:
        dump_yaml(scratch, params)
    return Workspace(workspace.root)


def retune(workspace, factor):
    """Move the gate's threshold for leaving trust, and benchmark it."""
    bundle = Bundle.load(workspace.bundle)
    trust = bundle.thresholds.trust
    moved = bundle.thresholds.moved(trust.hedge * factor, trust.fallback, bundle.thresholds.easing)
    replace(bundle, thresholds=moved).save(workspace.bundle, (workspace.bundle / ONNX).read_bytes(), {})
    benchmark.run(workspace)


def recertify(workspace):
    """Judge the candidate's figures by the limits that are now in params.yaml."""
    card, rate_hz = Scorecard.load(workspace.benchmark), Bundle.load(workspace.bundle).rate_hz
    certify(card, workspace.settings.release, rate_hz).save(workspace.certificate)
