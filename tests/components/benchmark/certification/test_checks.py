"""The release checks pass a sound gate, and refuse each kind of unsound one for the right reason."""

import json
import re
import time
from dataclasses import replace

import numpy as np
import pytest

from softgate.components.benchmark.certificate import Certificate, Check, SealSummary
from softgate.components.benchmark.certification.checks import certify
from softgate.components.benchmark.certification.evaluate import Benchmark
from softgate.components.benchmark.certification.remedies import explained, next_step
from softgate.components.benchmark.certification.scorecard import Scorecard
from softgate.components.benchmark.settings import BenchmarkSettings, ReleaseSettings
from softgate.components.benchmark.statistics import Distance, Estimate, poisson_rate
from softgate.components.report.page import render_report
from softgate.components.seal.compare import with_run_spread
from softgate.edge import Gate, InputError
from tests.rigs import RATE_HZ, spring_corpus

slow = pytest.mark.slow
ABSURD = re.compile(r"\d{7}|\de\+\d|\b(nan|inf|None)\b")
CURVES = {"teacher": {"step": [1, 2], "loss": [1.0, 0.5], "held_out_loss": [1.0, 0.7]}}


def score(trained, gate):
    settings = BenchmarkSettings(forecasts=100, draws=32, latency_cycles=100)
    return Benchmark(gate, trained.teacher, trained.training, settings, seed=0).score(
        spring_corpus([30, 31], 4000)
    )


def outcomes(card, outcome):
    return {each.name for each in certify(card, ReleaseSettings(), RATE_HZ).checks if each.outcome == outcome}


def with_network(bundle, **changes):
    return replace(bundle, model=replace(bundle.model, network=bundle.model.network._replace(**changes)))


def with_charts(bundle, **changes):
    return with_limits(bundle, "charts", charts=bundle.thresholds.charts.charts._replace(**changes))


def with_caution(bundle, caution):
    """It multiplies the limit of every chart."""
    return with_charts(bundle, caution=np.full_like(bundle.thresholds.charts.charts.caution, caution))


def always_on(bundle):
    charts = bundle.thresholds.charts.charts
    return with_charts(bundle, centre=charts.centre + 100)


def with_limits(bundle, kind, **changes):
    limits = getattr(bundle.thresholds, kind)._replace(**changes)
    return replace(bundle, thresholds=replace(bundle.thresholds, **{kind: limits}))


@pytest.fixture(scope="module")
def bench(trained):
    settings = BenchmarkSettings(forecasts=20, draws=2, latency_cycles=100)
    return Benchmark(Gate(trained.bundle), trained.teacher, trained.training, settings, seed=0)


@pytest.fixture(scope="module")
def card(trained):
    return score(trained, Gate(trained.bundle))


@slow
def test_a_sound_gate_on_short_logs_is_provisional(card):
    assert outcomes(card, "failed") == set()
    assert outcomes(card, "not_enough_data") == {"false_alarms", "latency"}
    assert card.ahead.teacher < 0.8 * card.ahead.arx
    assert card.fidelity.error_ratio.value < 0.8


@slow
def test_six_clean_hours_certify_it(card):
    behaviour = replace(card.behaviour, alarms_per_hour=poisson_rate(0, 6.0))
    cpu = replace(card.latency.cpu, p999=50.0)
    longer = replace(card, behaviour=behaviour, latency=replace(card.latency, cycles=100_000, cpu=cpu))
    assert certify(longer, ReleaseSettings(), RATE_HZ).verdict == "certified"


@slow
@pytest.mark.parametrize(
    ("spoil", "checks"),
    [
        (
            lambda b: with_network(b, widening=0.3 * b.model.network.widening),
            "coverage calibration joint_calibration tails",
        ),
        (
            lambda b: with_network(b, widening=5 * b.model.network.widening),
            "distillation_ahead calibration",
        ),
        (
            lambda b: with_network(b, out_weights=-b.model.network.out_weights),
            "forecast_error trajectories latent_states",
        ),
        (lambda b: with_limits(b, "trust", hedge=0.01), "trust"),
        (always_on, "false_alarms"),
        (lambda b: with_caution(b, 1e9), "alarm_sounds"),
    ],
    ids=["overconfident", "vague", "wrong", "nervous", "always on", "deaf"],
)
def test_an_unsound_gate_is_refused(trained, spoil, checks):
    gate = Gate(spoil(trained.bundle), recalibrate=False)  # as the pipeline scores it
    certificate = certify(score(trained, gate), ReleaseSettings(), RATE_HZ)
    failed = {each.name: each for each in certificate.checks if each.outcome == "failed"}
    assert certificate.verdict == "refused"
    assert set(checks.split()) <= set(failed)
    for check in failed.values():
        assert re.search("spring 3[01]", check.cause)
        assert re.search("force|position|camera|all channels", check.cause)
        assert re.search(r"params\.yaml|data/", check.remedy)
        assert not ABSURD.search(check.explained)
    assert next_step(certificate, None) in {f"{each.cause} {each.remedy}" for each in failed.values()}
    if "forecast_error" not in checks:  # its mean is as good as ever
        assert "forecast_error" not in failed


@slow
def test_a_refusal_names_the_log_and_the_channel_that_are_off(bench):
    logs = spring_corpus([30, 31, 32], 1500)
    logs.episodes[1].sensors[:, 2] += 8 * logs.episodes[1].sensors[:, 2].std()
    card = bench.score(logs)
    strict = ReleaseSettings(max_error_ratio=1e-3, min_coverage=0.999, max_coverage=1)
    # Three runs of which one is off leave wide bounds, which would only ask for more logs.
    sure = {name: Estimate(*[getattr(card.fidelity, name).value] * 3) for name in ("error_ratio", "coverage")}
    assert card.fidelity.coverage.high - card.fidelity.coverage.low > 0.2
    certificate = certify(replace(card, fidelity=replace(card.fidelity, **sure)), strict, RATE_HZ)
    for check in certificate.checks[:2]:
        assert re.match(r"It is worst in the logs spring 31 .* in the channels camera ", check.cause)
    assert not ABSURD.search(" ".join(each.explained for each in certificate.checks))


@slow
def test_logs_that_hold_no_forecast_are_named_as_too_short(bench):
    with pytest.raises(InputError, match=r"last 0\.08 s and hold fewer than 3 forecasts.*Add more"):
        bench.score(spring_corpus([30], 4))


@slow
def test_logs_with_jumps_and_dropouts_give_a_whole_scorecard(trained, tmp_path):
    logs, rng = spring_corpus([30], 3000), np.random.default_rng(0)
    sensors = logs.episodes[0].sensors
    sensors[rng.random(sensors.shape) < 0.03] += 5.0
    sensors[rng.random(sensors.shape) < 0.03] = np.nan
    settings = BenchmarkSettings(draws=4, latency_cycles=100)
    card = Benchmark(Gate(trained.bundle), trained.teacher, trained.training, settings, seed=0).score(logs)
    card.save(tmp_path / "benchmark.json")
    assert card.behaviour.reasons["jump"] > 0.03
    assert np.isfinite([card.one_step.teacher, card.ahead.teacher]).all()


@slow
def test_a_slow_gate_is_refused(trained):
    class Slow(Gate):
        def step(self, *arguments, **options):
            until = time.thread_time() + 0.005
            while time.thread_time() < until:
                pass
            return super().step(*arguments, **options)

    assert outcomes(score(trained, Slow(trained.bundle)), "failed") == {"latency"}


@slow
def test_a_figure_just_past_its_limit_asks_for_more_data(card):
    doubtful = replace(card, fidelity=replace(card.fidelity, coverage=Estimate(0.78, 0.72, 0.84)))
    (check,) = (
        each for each in certify(doubtful, ReleaseSettings(), RATE_HZ).checks if each.name == "coverage"
    )
    assert check.outcome == "not_enough_data"
    assert "21 min more" in check.detail  # a margin of 6 points must shrink to 2: nine times 160 s


@slow
def test_one_sealed_run_is_given_the_spread_that_the_validation_runs_show(card):
    def with_coverage(figure, runs):
        logs = dict.fromkeys(map(str, range(runs)), 60.0)
        return replace(card, logs=logs, fidelity=replace(card.fidelity, coverage=figure))

    validation = with_coverage(Estimate(0.9, 0.87, 0.93), runs=9)
    unlucky, poor = (with_coverage(Estimate(each, each - 0.01, each + 0.01), runs=1) for each in (0.73, 0.6))
    assert "coverage" in outcomes(unlucky, "failed")
    assert "coverage" in outcomes(with_run_spread(unlucky, validation), "not_enough_data")
    assert "coverage" in outcomes(with_run_spread(poor, validation), "failed")


@slow
def test_a_distance_is_judged_by_its_size_and_against_the_robots_own(card):
    def outcome(value, floor):
        distance = Distance(Estimate(value, 0.9 * value, 1.1 * value), floor, p_value=0.0005, blocks=20)
        checks = certify(
            replace(card, likeness=replace(card.likeness, latent=distance)), ReleaseSettings(), RATE_HZ
        ).checks
        return next(each.outcome for each in checks if each.name == "latent_states")

    assert [outcome(0.01, 0.001), outcome(0.1, 0.2), outcome(0.1, 0.001)] == [
        "passed",
        "not_enough_data",
        "failed",
    ]


@slow
def test_a_sealed_scorecard_names_its_part_and_its_logs(trained, bench):
    card = bench.score(spring_corpus([30, 31], 150), "sealed")
    certificate = certify(card, ReleaseSettings(), RATE_HZ)
    assert card.logs == {"spring 30": 3.0, "spring 31": 3.0}
    assert (certificate.scored_on, certificate.verdict) == ("sealed", "provisional")
    page = render_report(certificate, card, trained.bundle, CURVES)
    assert "more of sealed logs" in page
    assert "validation" not in page


@slow
def test_the_report_leads_with_what_failed_and_with_a_seal_that_waits(trained, card):
    def header(checks, seal):
        page = render_report(Certificate(card.digest, checks), card, trained.bundle, CURVES, seal)
        return page[: page.index("<details")]

    waiting = SealSummary("waiting", "Seal 1 has retired.", 2, 0.0, 0, 20, None, remedy="Record <new> runs.")
    page = header((Check("trust", "passed", "Fine."),), waiting)
    assert "not released</h1>" in page
    assert "Record &lt;new&gt; runs." in page
    page = header((Check("trust", "passed", "Fine."), Check("latency", "failed", "Too slow.")), None)
    assert ("Do not use" in page, "Too slow." in page, "Fine." in page) == (True, True, False)


@slow
def test_the_report_stands_alone_and_keeps_names_as_text(trained, card, tmp_path):
    card.save(tmp_path / "benchmark.json")
    assert Scorecard.load(tmp_path / "benchmark.json") == card
    names = ("<script>alert(1)</script>", "$\\frac{$", "圧力")
    bundle = replace(trained.bundle, model=replace(trained.bundle.model, sensors=names))
    page = render_report(certify(card, ReleaseSettings(), RATE_HZ), card, bundle, CURVES)
    assert "<h1>Provisional</h1>" in page
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert set(re.findall(r'(?:src|href)="([^:"]*)', page)) == {"data"}


@slow
@pytest.mark.parametrize(
    ("name", "capability", "verdict"),
    [
        ("wear_naming", "naming", "certified"),
        ("time_left", "time_left", "certified"),
        ("counterfactual_direction", "what_if", "certified"),
        ("counterfactual_size", "what_if", "certified"),
        ("augmentation_realism", "what_if", "certified"),
        ("wear_caught", "detection", "refused"),
        ("recorded_wear_caught", "detection", "refused"),
        ("wear_delay", "detection", "refused"),
        ("plain_chart", "detection", "refused"),
        ("healthy_reference", "detection", "refused"),
    ],
)
def test_a_failure_costs_only_its_claim_if_the_gate_is_of_use_without_it(card, name, capability, verdict):
    checks = (Check("trust", "passed", ""), Check(name, "failed", ""))
    certificate = Certificate("abc", tuple(explained(each, card) for each in checks))
    outcome = "failed" if verdict == "refused" else "withdrawn"
    assert certificate.verdict == verdict
    assert certificate.capabilities == {"trust": "passed", capability: outcome}
    assert certificate.next_step.endswith(certificate.checks[1].remedy)


def test_the_verdict_comes_from_the_checks_and_not_from_the_file(tmp_path):
    path = tmp_path / "certificate.json"
    Certificate("abc", (Check("trust", "failed", ""), Check("coverage", "not_enough_data", ""))).save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"verdict": "certified"}))
    assert Certificate.load(path).verdict == "refused"
    path.write_text(path.read_text().replace("failed", "fine"))
    with pytest.raises(InputError, match="is damaged"):
        Certificate.load(path)
