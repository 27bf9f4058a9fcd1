"""An MLflow run for each recalibration."""

import json
import re
import time

from mlflow.entities import Metric, Param

from softgate.components.recalibration.findings import Findings
from softgate.components.recalibration.simulators import name_of
from softgate.pipelines.recalibration.campaign import FREE_SETTINGS, Campaign
from softgate.pipelines.registry.mlflow_store import Registry

_LONGEST_PARAM = 6000


def record_recalibration(registry: Registry, campaign: Campaign, findings: Findings) -> None:
    client, now_ms = registry.client, int(time.time() * 1000)
    tags = {"recalibration": str(campaign.number), "finding": findings.headline}
    metrics = [
        Metric(f"probe.{name}", getattr(each, name), now_ms, number)
        for number, each in enumerate(findings.rounds, 1)
        for name in ("learnt", "strangeness", "failed")
    ]
    metrics += [
        Metric(f"{when}.{_plain(each.name)}", getattr(each, when).value, now_ms, 0)
        for each in findings.changes * findings.sound
        for when in ("healthy", "now")
    ]
    settings = campaign.start.settings.model_dump(mode="json", exclude=FREE_SETTINGS)
    settings["simulator"] = name_of(campaign.fitted[0])
    params = [
        Param(f"recalibrate.{key}", json.dumps(value)[:_LONGEST_PARAM]) for key, value in settings.items()
    ]
    with registry.new_run(f"recalibration {campaign.number}", tags) as run_id:
        client.log_batch(run_id, metrics, params)
        for path in (campaign.report, campaign.changes, campaign.posterior, campaign.healthy):
            client.log_artifact(run_id, str(path))


def _plain(name: str) -> str:
    """MLflow refuses most punctuation, and dots that could make a path."""
    return re.sub(r"[^\w -]+", "_", name)[:200]
