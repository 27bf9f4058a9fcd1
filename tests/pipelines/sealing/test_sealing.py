"""The flow's seal tasks on a built workspace, with a set clock. A copy of the real scorecard stands in for scoring."""

import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from dvc.utils.serialize import modify_yaml

from softgate.components.benchmark.certificate import Certificate, Check
from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.components.benchmark.statistics import Estimate
from softgate.components.logs.split.assign import record_placement
from softgate.components.logs.split.ledger import SealStock, read_ledger
from softgate.components.logs.store import load_corpus
from softgate.edge.errors import InputError, SoftgateError
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.sealing import sealed_benchmark
from softgate.pipelines.sealing.evaluate import look_if_due, write_final_report
from softgate.pipelines.sealing.rotation import keep_places_in_use, rotate_if_due
from softgate.pipelines.sealing.status import look_ledger
from softgate.pipelines.stages import ingest, split
from softgate.pipelines.workspace.paths import Workspace
from tests.pipelines.logs import write_log

pytestmark = pytest.mark.slow

START = datetime(2000, 1, 1, tzinfo=UTC)


class Robot:
    def __init__(self, workspace):
        self.workspace, self.now, self.scorings = workspace, START, 0
        self.card = Scorecard.load(workspace.benchmark)
        shutil.rmtree(workspace.looks)

    @property
    def looks(self):
        return len(look_ledger(self.workspace).seal(read_ledger(self.workspace.ledger).seal).looks)

    def set(self, section, **values):
        with modify_yaml(self.workspace.params) as params:
            params[section].update(values)
        self.workspace = Workspace(self.workspace.root)

    def retrain(self, *checks):
        """Another digest, with the validation certificate of the last."""
        bundle, certificate = Bundle.load(self.workspace.bundle), Certificate.load(self.workspace.certificate)
        budget = 0.99 * bundle.thresholds.false_alarms_per_hour
        bundle = replace(bundle, thresholds=replace(bundle.thresholds, false_alarms_per_hour=budget))
        bundle.save(self.workspace.bundle, b"", {})
        Certificate(bundle.digest, certificate.checks + checks).save(self.workspace.certificate)

    def add_log(self, seed):
        write_log(self.workspace.data / f"{seed}.csv", seed, seconds=120, time="stamp")
        ingest.run(self.workspace)

    def rotate(self, current=False):
        """The flow from its rotation to the end of the split."""
        workspace = self.workspace
        keep_places_in_use(workspace)
        retired = rotate_if_due(workspace, self.now, lambda: current)
        record_placement(load_corpus(workspace.ingested), workspace.settings.split, workspace.ledger)
        split.run(workspace)
        return retired

    def look(self, crash=False, **fidelity):
        def score(workspace):
            self.scorings += 1
            if crash:
                raise MemoryError
            digest, measured = Bundle.load(workspace.bundle).digest, replace(self.card.fidelity, **fidelity)
            card = replace(self.card, digest=digest, scored_on="sealed", fidelity=measured)
            look_ledger(workspace).record_answer(SealStock.load(workspace.seal_stock).number, card)

        return look_if_due(self.workspace, self.now, print, score)


@pytest.fixture
def robot(built):
    return Robot(built)


def failed(found):
    return [check.name for check in found.candidate.certificate.checks if check.outcome == "failed"]


def test_a_candidate_that_validation_refused_is_not_scored(robot):
    robot.retrain(Check("trust", "failed", ""))
    found = robot.look()
    assert (found.seal.state, found.candidate.releasable, robot.scorings) == ("not_scored", False, 0)
    assert not robot.workspace.looks.exists()


def test_the_sealed_benchmark_scores_nothing_without_a_look_on_record(robot):
    with pytest.raises(SoftgateError, match="No look"):
        sealed_benchmark.run(robot.workspace)


def test_a_look_that_crashes_counts_and_can_be_finished_for_nothing(robot):
    robot.set("seal", max_looks=2)
    for _ in range(2):
        robot.retrain()
        with pytest.raises(MemoryError):
            robot.look(crash=True)
    assert robot.looks == 2
    assert robot.rotate(current=True) is None
    assert (robot.look().seal.state, robot.looks) == ("scored", 2)


def test_the_same_bundle_gets_the_recorded_answer_judged_by_todays_limits(robot):
    first = robot.look(error_ratio=Estimate(5.0, 4.0, 6.0))
    assert (failed(first), first.candidate.releasable) == (["forecast_error"], False)
    robot.now += timedelta(days=200)
    assert robot.look().candidate.certificate == first.candidate.certificate
    robot.set("release", max_error_ratio=7.0)
    assert robot.look().candidate.releasable
    assert (robot.scorings, robot.looks) == (1, 1)


def test_a_busy_moment_during_the_look_is_not_held_against_the_bundle(robot):
    latency = robot.card.latency
    robot.card = replace(robot.card, latency=replace(latency, cpu=replace(latency.cpu, p50=1e9, p999=1e9)))
    assert failed(robot.look()) == []


@pytest.mark.parametrize(
    ("shift", "width", "warned"),
    [
        (0.3, 0.05, "tuned to the validation logs"),
        (-0.3, 0.05, "different conditions"),
        (0.3, 0.4, ""),
        (0.05, 0.01, ""),
    ],
    ids=["worse", "better", "within noise", "too small to matter"],
)
def test_scores_that_drift_apart_are_warned_of(robot, shift, width, warned):
    fidelity = replace(robot.card.fidelity, error_ratio=Estimate(0.7, 0.69, 0.71))
    replace(robot.card, fidelity=fidelity).save(robot.workspace.benchmark)
    found = robot.look(error_ratio=Estimate(0.7 + shift, 0.7 + shift - width, 0.7 + shift + width))
    assert [warned in sentence for sentence in found.seal.drift] == [True] * bool(warned)
    assert found.candidate.certificate.seal.drift == found.seal.drift
    assert found.candidate.releasable


@pytest.mark.parametrize(("max_looks", "days"), [(1, 0), (20, 91)], ids=["looks", "quarter"])
def test_a_spent_seal_joins_training_and_promotion_waits_for_fresh_logs(
    robot, softgate, monkeypatch, max_looks, days
):
    robot.set("seal", max_looks=max_looks)
    robot.look()
    robot.now += timedelta(days=days)
    assert "The next seal needs 30 s more" in robot.look().seal.remedy
    assert robot.rotate(current=True) is None
    train, sealed = (load_corpus(robot.workspace.subset(name)).ticks for name in ("train", "sealed"))

    assert robot.rotate() == 1
    assert load_corpus(robot.workspace.subset("train")).ticks >= train + sealed
    robot.retrain()
    found = robot.look()
    assert (found.seal.state, found.candidate.releasable, robot.scorings) == ("waiting", False, 1)
    monkeypatch.chdir(robot.workspace.root)
    assert "Record at least 30 s of the healthy robot" in softgate("status").out

    robot.add_log(seed=1)
    assert robot.rotate() is None
    found = robot.look()
    assert (found.candidate.releasable, found.seal.number, found.seal.looks_used) == (True, 2, 1)
    assert {each.source for each in load_corpus(robot.workspace.subset("sealed")).episodes} == {"data/1.csv"}


def test_a_log_that_arrives_as_the_seal_retires_opens_the_next_at_once(robot):
    robot.look()
    robot.now += timedelta(days=91)
    robot.add_log(seed=1)
    assert robot.rotate() == 1
    robot.retrain()
    assert robot.look().candidate.certificate.seal.number == 2


def test_what_dvc_repro_has_trained_on_stays_out_of_the_next_seal(robot):
    def rows(part):
        episodes = load_corpus(robot.workspace.subset(part)).episodes
        return {(each.source, row) for each in episodes for row in each.origin.rows.tolist()}

    robot.look()
    robot.add_log(seed=1)
    split.run(robot.workspace)
    used = rows("train") | rows("validation")
    robot.now += timedelta(days=91)
    assert robot.rotate() == 1
    assert rows("sealed")
    assert rows("sealed").isdisjoint(used)


def test_the_first_log_is_not_fresh_when_it_has_been_edited(robot):
    robot.look()
    log = robot.workspace.data / "log.csv"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:-5]))
    ingest.run(robot.workspace)
    robot.now += timedelta(days=91)
    assert robot.rotate() == 1
    robot.retrain()
    assert robot.look().seal.state == "waiting"


def test_a_rotation_that_was_cut_short_is_finished(robot):
    robot.look()
    look_ledger(robot.workspace).retire(1, robot.now)
    assert (robot.rotate(current=True), robot.rotate()) == (1, None)
    assert read_ledger(robot.workspace.ledger).seal == 2


def test_a_lost_split_is_not_cut_again_behind_the_looks(robot):
    robot.look()
    robot.workspace.ledger.unlink()
    with pytest.raises(InputError, match="Restore it from version control"):
        robot.rotate()
    assert not robot.workspace.ledger.exists()


def test_the_final_page_is_drawn_again_only_when_it_would_change(robot, monkeypatch):
    drawn, report = [], robot.workspace.report
    monkeypatch.setattr(
        "softgate.pipelines.artifacts.report_page.report_page", lambda *facts: drawn.append(facts) or "final"
    )
    for _ in range(2):
        write_final_report(robot.workspace, robot.look())
    assert len(drawn) == 1
    shutil.copyfile(robot.workspace.validation_report, report)  # as the report stage does
    write_final_report(robot.workspace, robot.look())
    assert report.read_text() == "final"


def test_a_seal_that_has_grown_scores_the_same_bundle_again(robot):
    robot.card = replace(robot.card, logs={"sealed": SealStock.load(robot.workspace.seal_stock).sealed_s})
    first = robot.look()
    for seed in (1, 2):
        write_log(robot.workspace.data / f"vouched/{seed}.csv", seed, seconds=120, time="stamp")
    trained_on = (robot.workspace.subset("train") / "corpus.json").read_bytes()
    ingest.run(robot.workspace)
    robot.rotate(current=True)
    assert (robot.workspace.subset("train") / "corpus.json").read_bytes() == trained_on
    robot.card = replace(robot.card, logs={"sealed": SealStock.load(robot.workspace.seal_stock).sealed_s})
    for _ in range(2):
        assert robot.look().answer.card.scored_s == pytest.approx(first.answer.card.scored_s + 120)
    assert (robot.looks, robot.scorings) == (2, 2)
