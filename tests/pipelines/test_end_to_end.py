"""The real stages, flow and registry on one tiny robot. Each test that changes something takes a copy."""

import hashlib
import html
import json
import re
import shutil
import socket
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import dimod
import httpx
import mlflow
import numpy as np
import pandas as pd
import psutil
import pytest
from dvc.utils.serialize import load_yaml, modify_yaml
from dwave.samplers import TabuSampler

from softgate.components.benchmark.certificate import Certificate, Check
from softgate.components.benchmark.certification.remedies import explained
from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.components.benchmark.statistics import Estimate
from softgate.components.native.gate_file import pack_gate
from softgate.components.supervisor.learning.comparison import (
    PolicyComparison,
    load_comparison,
    save_comparison,
)
from softgate.edge import Gate
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.trust.policy import SIGNS, Policy
from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.sealing.status import look_ledger
from softgate.pipelines.stages import bundle as bundle_stage
from softgate.pipelines.stages import thresholds as thresholds_stage
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import champion_folder, read_champion
from tests.pipelines.candidates import recertify, release, with_settings
from tests.pipelines.logs import write_log
from tests.pipelines.terminal import call, git, start, survivors

pytestmark = pytest.mark.slow


@pytest.fixture
def workspace(built):
    return built


def champion_version(workspace):
    return Registry.open(workspace).client.get_model_version_by_alias("robot", "champion")


def lead_of(page):
    """The verdict, and the step that stands right under it."""
    found = re.search(r"<h1>(\w+)[^<]*</h1>\s*<p><strong>Next:</strong> (.*?)</p>", page.read_text())
    return found[1], html.unescape(found[2])


def test_a_run_promotes_a_gate_quietly_and_leaves_dvc_clean(first_run):
    workspace, said = first_run
    assert said.stderr == ""
    assert said.stdout.startswith(f"Using the workspace {workspace.root}\n")
    assert "\nPromoted: robot version 1, provisional" in said.stdout
    assert Gate.load(champion_folder(workspace)).digest == Bundle.load(workspace.bundle).digest
    assert json.loads(call(workspace.root, "dvc", "status", "--json").stdout) == {}


def test_the_last_screen_says_what_was_built_its_verdict_and_the_next_step_once_each(first_run):
    workspace, said = first_run
    screen = said.stdout.partition("\nPromoted: ")[2]
    _, meaning, names, *_, last = screen.splitlines()
    checks = Certificate.load(workspace.final_certificate).checks
    short = [each for each in checks if each.outcome == "not_enough_data"]
    assert "allow_provisional" in meaning
    assert names == f"Need more data: {', '.join(each.name for each in short)}"
    assert not any(each.detail in screen for each in short)
    assert last.replace("`", "") == f"Next:        {lead_of(workspace.report)[1]}"


def test_the_release_and_mlflow_hold_the_sealed_certificate_and_its_page(first_run, workspace, tmp_path):
    assert "Score the sealed logs: look 1 of 20" in first_run[1].stdout
    assert "1 of 20 looks used, retires on" in first_run[1].stdout
    released = champion_folder(workspace)
    certificate = Certificate.load(released / "certificate.json")
    assert (certificate.scored_on, certificate.seal.number, certificate.seal.look) == (
        "validation and sealed",
        1,
        1,
    )
    assert "Look 1 at seal 1" in (released / "report.html").read_text()
    assert "Look 1 at seal 1" not in workspace.validation_report.read_text()

    client, run_id = Registry.open(workspace).client, champion_version(workspace).run_id
    for logged, kept in (("certificate.json", "certificate.json"), ("index.html", "report.html")):
        assert (
            Path(client.download_artifacts(run_id, logged, tmp_path)).read_bytes()
            == (released / kept).read_bytes()
        )
    metrics = client.get_run(run_id).data.metrics
    assert metrics["sealed.forecast.error_ratio"] != metrics["forecast.error_ratio"]


def test_prefect_records_a_task_for_each_stage(first_run):
    with closing(sqlite3.connect(first_run[0].state / "prefect/prefect.db")) as database:
        done = database.execute("SELECT name FROM task_run WHERE state_type = 'COMPLETED'").fetchall()
    stages = load_yaml(first_run[0].definition)["stages"]
    assert {name.rpartition("-")[0] for (name,) in done} >= {*stages, "seal", "register", "promote"}


def test_dvc_shows_the_metrics_and_the_plots(workspace):
    call(workspace.root, "dvc", "config", "--local", "core.no_scm", "true")
    shown = json.loads(call(workspace.root, "dvc", "metrics", "show", "--json").stdout)
    assert shown[""]["data"]["reports/metrics.json"]["data"] == json.loads(workspace.metrics.read_text())
    plots = json.loads(call(workspace.root, "dvc", "plots", "show", "--json").stdout)
    assert (len(plots["data"]), plots.get("errors")) == (4, None)


def test_mlflow_holds_the_lineage(first_run, workspace):
    client, version = Registry.open(workspace).client, champion_version(workspace)
    run = client.get_run(version.run_id)
    assert version.tags["verdict"] == "provisional"
    assert run.data.params["teacher.steps"] == "20"
    assert run.data.tags["mlflow.source.git.commit"] == git(first_run[0].root, "rev-parse", "HEAD").strip()
    assert run.data.tags["data_version"] in (workspace.root / "data.dvc").read_text()
    losses = sorted(client.get_metric_history(version.run_id, "teacher.loss"), key=lambda point: point.step)
    written = pd.read_csv(workspace.curve("teacher"))["loss"].dropna()
    assert [point.value for point in losses] == pytest.approx(written.tolist())
    assert "index.html" in [artifact.path for artifact in client.list_artifacts(version.run_id)]


def test_the_registered_model_decides_as_the_gate_does(workspace):
    registry = Registry.open(workspace)
    assert registry.client.get_model_version_download_uri("robot", "1").startswith(workspace.root.as_uri())
    assert not list(workspace.state.rglob("*.pkl"))
    frame = pd.read_csv(workspace.data / "log.csv")[:200]
    frame.loc[100:, "x1"] += 0.5

    with registry.active():
        decided = mlflow.pyfunc.load_model("models:/robot@champion").predict(frame)

    gate = Gate.load(workspace.bundle)
    rows = zip(frame[["x1", "x2"]].to_numpy(), frame[["u"]].shift().to_numpy(), strict=True)
    stepped = [gate.step(sensors, command) for sensors, command in rows]
    assert decided["mode"].tolist() == [decision.mode for decision in stepped]
    assert decided["confidence"].tolist() == pytest.approx([decision.confidence for decision in stepped])
    assert decided["mode"].nunique() > 1


def test_a_rerun_in_another_place_builds_and_registers_nothing(workspace):
    workspace = Workspace(workspace.root.rename(workspace.root.with_name("100%20?")))  # signs that URLs use
    with modify_yaml(workspace.params) as params:
        params["seal"]["max_looks"] = 1  # a spent seal still has its answer
    looks = look_ledger(workspace).path.read_bytes()
    said = call(workspace.data, "softgate", "run")
    assert "score is on record" in said.stdout
    assert look_ledger(workspace).path.read_bytes() == looks
    assert said.stdout.count("up to date") == 15
    assert "Already champion: robot version 1" in said.stdout
    registry = Registry.open(workspace)
    assert len(registry.client.search_model_versions()) == 1
    assert len(registry.client.search_runs([registry.experiment_id])) == 1
    assert list(workspace.root.parent.iterdir()) == [workspace.root]


def test_the_release_holds_the_c_librarys_gate_under_its_signature(workspace):
    released = champion_folder(workspace)
    signed = json.loads((released / "signature.json").read_text())["files"]["gate.bin"]
    assert signed["sha256"] == hashlib.sha256(pack_gate(released)).hexdigest()


def test_a_refused_candidate_leaves_the_champion_alone(workspace):
    before = read_champion(workspace)
    with modify_yaml(workspace.params) as params:
        params["release"]["max_error_ratio"] = 0.01

    said = call(workspace.root, "softgate", "run").stdout

    assert "Not promoted: robot version 2, refused" in said
    assert "teacher    up to date" in said
    assert (read_champion(workspace), int(champion_version(workspace).version)) == (before, 1)
    step = Certificate.load(workspace.certificate).next_step
    assert step.startswith("It is worst in the logs data/log.csv")
    assert "Check that ingest.commands" in step
    assert step in said
    assert "releases/champion, which stays robot version 1" in said
    assert said.endswith("Next:        Fix what is listed above, and type `softgate run` again.\n")
    status = call(workspace.root, "softgate", "status").stdout
    assert status.startswith(f"Next        {step}\n")
    assert "is refused" in status
    assert lead_of(workspace.report) == ("Refused", step.replace("`", ""))


def test_the_report_and_the_status_lead_with_the_next_step(workspace, softgate, monkeypatch):
    monkeypatch.chdir(workspace.root)
    step = "Try the gate on the robot. To certify it, give more healthy logs to `softgate maintenance vouch`."
    assert lead_of(workspace.report) == ("Provisional", step.replace("`", ""))
    assert softgate("status").out.startswith(f"Next        {step}\nChampion    robot version 1")
    assert "scores this gate on the sealed logs" in lead_of(workspace.validation_report)[1]


def test_failed_naming_and_what_ifs_are_withdrawn_and_the_gate_is_promoted(workspace, softgate, monkeypatch):
    monkeypatch.chdir(workspace.root)
    assert "what_if" in Gate.load(champion_folder(workspace)).capabilities
    recertify(workspace := with_settings(workspace, release={"wear": {"min_cosine": 0.999}}))
    # These logs are too short for the naming check to fail by itself.
    misnamed = explained(Check("wear_naming", "failed", ""), Scorecard.load(workspace.benchmark))
    certificate = Certificate.load(workspace.certificate)
    checks = tuple(misnamed if each.name == misnamed.name else each for each in certificate.checks)
    replace(certificate, checks=checks).save(workspace.certificate)

    promotion = release(workspace)

    assert (promotion.outcome, read_champion(workspace).version) == ("champion", 2)
    assert "failed their checks, and are withdrawn: naming, what_if." in promotion.headline
    assert Bundle.load(champion_folder(workspace)).thresholds.withdrawn == ("naming", "what_if")
    assert "No check failed" not in workspace.report.read_text()
    assert Gate.load(champion_folder(workspace)).capabilities == ("forecast", "trust", "detection")
    assert "what_if is withdrawn" in champion_version(workspace).description
    step = lead_of(champion_folder(workspace) / "report.html")[1]
    assert step.startswith("You can use the gate, but it will not name the fault or make what-if forecasts.")
    first, second, *_ = call(workspace.root, "softgate", "status").stdout.replace("`", "").splitlines()
    assert (first, second.strip()) == (f"Next        {step}", "Withdrawn: naming, what_if.")
    refusal = softgate("whatif", "delay", status=2).err
    assert "The what-if forecasts of the champion" in refusal
    assert "failed their checks, and are withdrawn" in refusal
    assert not (workspace.reports / "whatif.html").exists()


def test_what_ifs_that_fail_on_the_folds_are_withdrawn_from_the_bundle_itself(workspace):
    assert Bundle.load(workspace.fitted).thresholds.withdrawn == ()
    thresholds_stage.run(with_settings(workspace, release={"wear": {"min_cosine": 0.999}}))
    assert Bundle.load(workspace.fitted).thresholds.withdrawn == ("what_if",)


def test_a_certificate_for_another_bundle_promotes_nothing(workspace):
    digest = Bundle.load(workspace.bundle).digest
    workspace.certificate.write_text(workspace.certificate.read_text().replace(digest, "0" * len(digest)))
    shutil.rmtree(workspace.releases)

    promotion = release(workspace)

    assert (promotion.outcome, promotion.champion) == ("refused", None)
    assert "another bundle" in promotion.grounds[0]
    assert int(champion_version(workspace).version) == 1
    assert not workspace.releases.exists()


def test_a_candidate_that_no_seal_can_score_is_registered_and_waits(workspace):
    before = read_champion(workspace)
    shutil.rmtree(workspace.looks / "1")
    look_ledger(workspace).retire(1, datetime.now(UTC))

    promotion = release(workspace)

    assert (promotion.outcome, promotion.champion) == ("waiting", before)
    assert promotion.headline.startswith("Promotion waits: robot version 2")
    assert int(champion_version(workspace).version) == 1


def test_a_damaged_release_is_published_again(workspace):
    (champion_folder(workspace) / "weights.npz").write_bytes(b"damaged")
    assert release(workspace).outcome == "champion"
    assert Bundle.load(champion_folder(workspace)).digest == Bundle.load(workspace.bundle).digest


def test_replay_says_which_bundle_it_uses(workspace, softgate, tmp_path, monkeypatch):
    # Logged at twice the control rate, so the count shows that the workspace's time column was read.
    log = write_log(tmp_path / "new.csv", seed=1, seconds=10, rate_hz=40, time="stamp")
    said = softgate("replay", log, "--json")
    assert json.loads(said.out)["cycles"] == pytest.approx(200, abs=1)
    assert "the champion" in said.err
    assert "provisional" in said.err

    loose = shutil.copytree(champion_folder(workspace), tmp_path / "elsewhere/bundle")
    shutil.rmtree(workspace.releases)
    assert softgate("replay", log).out.startswith("Using the candidate")

    monkeypatch.chdir(loose.parent)
    assert "--bundle" in softgate("replay", log, status=2).err
    assert "Modes" in softgate("replay", log, "--bundle", loose, "--time", "stamp").out


def test_what_needs_a_twin_says_so_and_the_search_is_in_the_report(first_run):
    workspace, said = first_run
    assert "not applicable: there is no twin to steer" in said.stdout
    page = workspace.report.read_text()
    assert "Not applicable: there is no twin to steer" in page
    assert "The Pareto front" in page


@pytest.mark.extended
def test_a_solved_qubo_is_read_back_and_ships(workspace, softgate, monkeypatch):
    monkeypatch.chdir(workspace.root)
    softgate("qubo", "export", "problem.json")
    model = dimod.BinaryQuadraticModel.from_serializable(json.loads(Path("problem.json").read_text()))
    Path("solved.json").write_text(json.dumps(TabuSampler().sample(model, seed=0).to_serializable()))
    assert "is not a solution" in softgate("qubo", "read", "params.yaml", status=2).err
    choice = json.loads(softgate("qubo", "read", "solved.json").out.partition("choice: ")[2])

    with modify_yaml(workspace.params) as params:
        params["search"]["choice"] = choice
        params["supervisor"] = {"learn": True, "steps": 2048}
    call(workspace.root, "softgate", "run")

    thresholds, contest = Bundle.load(workspace.bundle).thresholds, load_comparison(workspace.supervisor)
    assert thresholds.easing[:2] == (choice["release"], choice["hold_s"])
    assert (thresholds.policy is not None) == contest.won
    assert "A learned supervisor was trained" in workspace.report.read_text()


def test_a_policy_ships_only_if_it_has_won(workspace):
    thresholds = Bundle.load(workspace.bundle).thresholds
    policy = Policy(1, np.zeros((2, SIGNS + 1)), np.zeros(2), np.zeros((3, 2)), np.zeros(3))
    entered = replace(thresholds, policy=policy).to_json()
    for low, ships in ((0.01, True), (-0.01, False)):
        save_comparison(workspace.supervisor, PolicyComparison(Estimate(0.1, low, 0.2), 0.0, 0.02, entered))
        bundle_stage.run(workspace)
        assert (Bundle.load(workspace.bundle).thresholds.policy is not None) == ships


def test_the_ui_serves_the_registry_on_loopback_until_it_is_stopped(workspace):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert "--port" in call(workspace.root, "softgate", "ui", "--port", port, status=2).stderr
    with start(workspace.root, "softgate", "ui", "--port", port, "--no-browser") as ui:
        try:
            url = ui.stdout.readline().split()[-1]
            assert url == f"http://127.0.0.1:{port}"
            query = {"name": "robot", "alias": "champion"}
            found = httpx.get(f"{url}/api/2.0/mlflow/registered-models/alias", params=query, trust_env=False)
            assert found.json()["model_version"]["version"] == "1"
            servers = psutil.Process(ui.pid).children(recursive=True)
        finally:
            ui.terminate()
            ui.communicate()
    assert (ui.returncode, survivors(servers)) == (0, [])
