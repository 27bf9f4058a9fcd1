"""The recalibration flow. It runs until it needs a log, and resumes from the recalibration's folder."""

import shutil
from dataclasses import asdict
from pathlib import Path

from prefect import flow

from softgate.components.asbi.progress import Progress, lines
from softgate.components.asbi.record import Record, Round
from softgate.components.compute.workers import Mapper, in_turn
from softgate.components.logs.episodes import Episode
from softgate.components.logs.split.ledger import read_ledger
from softgate.components.logs.store import load_corpus
from softgate.components.recalibration.findings import Findings
from softgate.components.recalibration.probes import find_probe
from softgate.components.recalibration.robots import load_robot
from softgate.components.recalibration.simulators import digest_of_source, source_of
from softgate.components.recalibration.study import Study, take_sample
from softgate.components.report.recalibration_page import render_recalibration
from softgate.components.twin.loading.settings import BUILT_IN, TwinSettings
from softgate.edge.atomic import write_json, write_text
from softgate.edge.errors import InputError
from softgate.pipelines.cluster.mapper import spreading
from softgate.pipelines.orchestration.flow import bring_up_to_split
from softgate.pipelines.orchestration.flow_steps import say, step
from softgate.pipelines.recalibration.campaign import (
    FREE_SETTINGS,
    Campaign,
    load_log,
    load_probe,
    save_log,
    write_rows,
)
from softgate.pipelines.recalibration.handover import hand_over
from softgate.pipelines.recalibration.tracking import record_recalibration
from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.versioning.folders import track
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.interrupts import stop_if_asked
from softgate.pipelines.workspace.log_reader import read_with_workspace_settings
from softgate.pipelines.workspace.paths import Workspace


@flow(name="softgate-recalibrate", persist_result=False)
def recalibrate(root: Path, log: Path | None, restart: bool) -> tuple[Campaign, Findings | None]:
    """Choose probes, learn from their logs, and publish the posterior. Without findings, it is waiting for a log."""
    workspace = Workspace(root)
    registry, campaign = Registry.open(workspace), Campaign.latest(workspace)
    source = source_of(workspace.settings.recalibrate.simulator, workspace.settings.twin_named)
    assert source is not None
    own_code = None if source == BUILT_IN else root
    with spreading(workspace.settings.compute, otherwise=in_turn, folder=own_code) as mapper:
        if campaign is None or campaign.finished or restart:
            campaign = _begin.with_options(name="begin")(workspace)
        # Without a cluster, the experiments start workers of their own, which survive a crash or a hang.
        study = _resume(
            workspace, campaign, digest_of_source(source, root), None if mapper is in_turn else mapper
        )
        if log:
            _take_log.with_options(name="log")(workspace, campaign, study, log)
        _learn_healthy.with_options(name="healthy")(workspace, campaign, study)
        study.healthy.close()
        over = _probe(workspace, campaign, study)
        study.present.close()
    shutil.rmtree(_journals(workspace), ignore_errors=True)
    findings = None
    if over:
        findings = _publish.with_options(name="publish")(workspace, registry, campaign, study)
    _version.with_options(name="version")(workspace)
    return campaign, findings


@step
def _begin(workspace: Workspace) -> Campaign:
    bring_up_to_split(workspace)
    settings, ledger = workspace.settings, read_ledger(workspace.ledger)
    sample = take_sample(load_corpus(workspace.subset("train")), settings.recalibrate)
    # Tried first, so that a mistake leaves no folder.
    Study(settings.recalibrate, sample, workspace.root, settings.seed, twin=settings.twin_named)
    load_robot(settings.recalibrate, settings.wear.limits, sample, workspace.root, 0)
    known = (*ledger.logs, *ledger.degraded) if ledger else ()
    # The champion has raised the alarm on these, so they are from after the change, however they were answered.
    later = {each.digest for each in ledger.doubted} if ledger else set()
    return Campaign.begin(workspace, sample, sorted({each.digest for each in known} - later))


def _journals(workspace: Workspace) -> Path:
    """The simulations of a step that was cut short."""
    return workspace.state / "simulations"


def _resume(workspace: Workspace, campaign: Campaign, digest: str, mapper: Mapper | None) -> Study:
    """`digest` is the simulator's, as it is now."""
    settings = workspace.settings.recalibrate
    then, now = (each.model_dump(exclude=FREE_SETTINGS) for each in (campaign.start.settings, settings))
    if differing := [key for key in now if repr(now[key]) != repr(then[key])]:
        raise InputError(
            f"params.yaml: recalibrate.{differing[0]} has changed since recalibration {campaign.number} began. "
            "Change it back, or begin another with --restart."
        )
    tell = lines(lambda text: say("simulating", text))

    def progress(now: Progress) -> None:
        stop_if_asked()
        tell(now)

    study = Study(
        settings,
        campaign.sample,
        workspace.root,
        campaign.start.seed,
        mapper,
        twin=workspace.settings.twin_named,
        journal=_journals(workspace) / f"{campaign.number}-{digest[:16]}",
        progress=progress,
    )
    if campaign.adopt_simulator(digest):
        say("simulator", "has been edited, so it is fitted again to the logs so far")
    for experiment, path in ((study.healthy, campaign.healthy), (study.present, campaign.posterior)):
        if path.exists():
            experiment.restore(path)
    return study


@step
def _take_log(workspace: Workspace, campaign: Campaign, study: Study, log: Path) -> None:
    number, sample = campaign.awaited, study.sample
    assert number is not None
    episodes = read_with_workspace_settings(log, sample, workspace)
    probe = load_probe(campaign.probe(number), sample)
    save_log(campaign.log(number), find_probe(episodes, probe, str(log), campaign.probe(number).name), sample)


@step
def _learn_healthy(workspace: Workspace, campaign: Campaign, study: Study) -> None:
    stretches = study.healthy_stretches()
    for number in range(len(study.healthy.rounds), len(stretches)):
        stop_if_asked()
        done = study.learn_healthy(stretches[number])
        study.healthy.save(campaign.healthy)
        say("healthy", f"stretch {number + 1} of {len(stretches)} of the training logs: {_outcome(done)}")
    if 2 * sum(each.explained for each in study.healthy.rounds) < len(stretches):
        raise InputError(
            "The simulator cannot explain the healthy logs with any parameters in their ranges, so probes would tell "
            "nothing. Check its units, widen the ranges or raise recalibrate.tolerance, and give --restart."
        )
    training = workspace.subset("train")
    study.require_fit(load_corpus(training) if training.exists() else study.sample)
    if study.rig.misfit:
        say(
            "probes",
            "cannot repeat the healthy logs, so only a change far beyond the twin's own error can be named. For "
            "finer answers, train on a healthy log that moves every command within recalibrate.safe",
        )


def _probe(workspace: Workspace, campaign: Campaign, study: Study) -> bool:
    """Whether the probing is over. It is not while a person has a probe to run."""
    experiment, settings, sample = study.present, study.settings, study.sample
    while (number := len(experiment.rounds) + 1) <= settings.max_probes or campaign.log(number).exists():
        stop_if_asked()
        if not campaign.log(number).exists():
            if not all(each.explained for each in experiment.rounds):
                break
            name = _choose.with_options(name=f"choose {number}")(campaign, study)
            if number > 1 and experiment.finished():
                say(f"probe {number}", "would teach too little")
                break
            probe = study.rig.probes[name]
            write_rows(campaign.probe(number), probe, sample.commands, sample.rate_hz)
            say(f"probe {number}", name)
            robot = load_robot(
                settings, workspace.settings.wear.limits, sample, workspace.root, _seed(campaign, number)
            )
            if robot is None:
                return False
            stop_if_asked()
            save_log(campaign.log(number), Episode("", robot(probe), probe), sample)
        _learn.with_options(name=f"learn {number}")(campaign, study, number)
    return True


def _seed(campaign: Campaign, number: int) -> int:
    return (campaign.start.seed << 32) + (campaign.number << 16) + number


@step
def _choose(campaign: Campaign, study: Study) -> str:
    action = study.present.ask()
    study.present.save(campaign.posterior)
    return study.rig.name_of(action)


@step
def _learn(campaign: Campaign, study: Study, number: int) -> None:
    done = study.learn_probe(load_log(campaign.log(number), study.sample))
    study.present.save(campaign.posterior)
    say(f"probe {number}", _outcome(done))


def _outcome(done: Round) -> str:
    failed = f"; {done.failed:,} of {done.simulations:,} simulations failed" if done.failed else ""
    return (
        f"learnt {done.learnt:.1f} nats" if done.explained else "the simulator cannot explain it"
    ) + failed


@step
def _publish(workspace: Workspace, registry: Registry, campaign: Campaign, study: Study) -> Findings:
    if isinstance(study.source, TwinSettings):
        campaign.keep_twin(study.source, study.simulator.parameters)
    findings = Findings.of(
        study.simulator.parameters, Record.load(campaign.healthy), Record.load(campaign.posterior)
    )
    write_json(
        campaign.changes,
        {
            "format": 1,
            "explained": findings.sound,
            "parameters": {each.name: asdict(each) for each in findings.changes} if findings.sound else {},
        },
    )
    write_text(campaign.report, render_recalibration(findings, list(study.rig.probes), campaign.number))
    record_recalibration(registry, campaign, findings)
    if findings.sound:
        hand_over(workspace, campaign, findings, accept=False)
    campaign.finish()
    return findings


@step
def _version(workspace: Workspace) -> None:
    track(workspace, workspace.recalibrations)
    dvc_repo.push(workspace)
