"""The wear checks pass a sound monitor, and refuse each unsound one, or withdraw its claim, for the right reason."""

from dataclasses import replace

import numpy as np
import pytest

from softgate.components.benchmark.certification.behaviour import measure_behaviour
from softgate.components.benchmark.certification.checks import certify
from softgate.components.benchmark.certification.evaluate import Benchmark
from softgate.components.benchmark.held_out import HeldOut
from softgate.components.benchmark.settings import BenchmarkSettings, ReleaseSettings
from softgate.components.benchmark.wear.baselines import ARX, CHART
from softgate.components.benchmark.wear.checks import wear_checks
from softgate.components.benchmark.wear.evaluate import measure_wear
from softgate.components.benchmark.wear.outcomes import GATE, RunOutcome
from softgate.components.benchmark.wear.results import WearCard
from softgate.edge import Fault, Gate
from tests.bellows import RATE_HZ, bellows_corpus, bellows_ramp

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def check(bellows):
    """The certificate's checks by name. The healthy forecasts are scored once, as no test here spoils them."""
    healthy, settings = (
        bellows_corpus(range(30, 38), 6000),
        BenchmarkSettings(forecasts=100, draws=16, latency_cycles=100),
    )
    card = Benchmark(Gate(bellows.bundle), bellows.teacher, bellows.training, settings, seed=0).score(healthy)

    def outcomes(gate, logs=healthy, recorded=()):
        scored = [HeldOut(gate, bellows.training, logs, recorded)]
        wear = measure_wear(gate, bellows.augmenter, (bellows.training, ()), scored, "validation", seed=0)
        behaviour = measure_behaviour(gate, [HeldOut(gate, bellows.training, healthy)], 20)
        own = replace(card, behaviour=behaviour, wear=wear)
        return {each.name: each for each in certify(own, ReleaseSettings(), RATE_HZ).checks}

    return outcomes


def failed(checks):
    return {name for name, each in checks.items() if each.outcome == "failed"}


def withdrawn(checks):
    """Each one's capability. The gate itself must still be fit for release."""
    assert failed(checks) == set()
    return {name: each.capability for name, each in checks.items() if each.outcome == "withdrawn"}


def with_effects_times(bundle, factor):
    wear = bundle.model.wear
    scaled = {name: factor * getattr(wear.effects, name) for name in ("out_weights", "out_bias")}
    return replace(
        bundle, model=replace(bundle.model, wear=replace(wear, effects=wear.effects._replace(**scaled)))
    )


@pytest.fixture(scope="module")
def sound(check, bellows):
    return check(Gate(bellows.bundle))


def test_a_sound_monitor_passes_the_wear_checks(sound):
    unsettled = {name for name, each in sound.items() if each.outcome != "passed"}
    assert withdrawn(sound) == {}
    assert unsettled == {"false_alarms", "latency"}
    assert sound["plain_chart"].outcome == "passed"
    assert "Measured against synthetic wear added to the logs." in sound["wear_caught"].detail


def test_a_model_that_ignores_wear_loses_its_what_if(check, bellows):
    checks = check(Gate(with_effects_times(bellows.bundle, 0)))
    assert withdrawn(checks) == {"counterfactual_direction": "what_if", "counterfactual_size": "what_if"}


def test_a_model_with_the_sign_reversed_loses_its_what_if(check, bellows):
    checks = check(Gate(with_effects_times(bellows.bundle, -1)))
    assert withdrawn(checks) == {"counterfactual_direction": "what_if"}
    assert "-0.9" in checks["counterfactual_direction"].detail


class Dice(Gate):
    """Its alarm sounds by chance alone."""

    def __init__(self, bundle, chance):
        self.rng, self.chance, self.raised = np.random.default_rng(0), chance, False
        super().__init__(bundle)
        self.honest_replay, self.engine.replay = self.engine.replay, self.replay

    def throw(self, ticks):
        raised = self.raised | np.maximum.accumulate(self.rng.random(ticks) < self.chance)
        self.raised = bool(raised[-1])
        return raised

    def replay(self, sensors, commands):
        recording = self.honest_replay(sensors, commands)
        recording.serial[:] = self.throw(len(sensors))
        return recording

    def step(self, *arguments, **options):
        return super().step(*arguments, **options)._replace(alarm=self.throw(1)[0], suspect=None)

    def acknowledge(self):
        self.raised = False
        super().acknowledge()


@pytest.mark.parametrize(
    ("every_s", "reasons"),
    [
        (1 / RATE_HZ, {"false_alarms", "wear_caught"}),
        (200, {"false_alarms"}),
        (18_000, {"wear_caught"}),
    ],
    ids=["always on", "random", "random within the budget"],
)
def test_a_detector_that_ignores_the_robot_is_refused(check, bellows, every_s, reasons):
    checks = check(Dice(bellows.bundle, 1 / (every_s * RATE_HZ)))
    assert reasons <= failed(checks) <= reasons | {"alarm_sounds", "wear_delay", "plain_chart"}
    assert not any("None" in checks[name].explained for name in failed(checks))
    if every_s > 3600:
        assert "a miss counts as an alarm at the wear limit" in checks["wear_delay"].detail


def test_a_monitor_that_names_the_wrong_part_loses_its_naming(check, bellows):
    class Mirrored(Gate):
        def step(self, *arguments, **options):
            decision = super().step(*arguments, **options)
            if decision.suspect is None:
                return decision
            other = {"a": "b", "b": "a"}.get(decision.suspect.part)
            return decision._replace(suspect=decision.suspect._replace(part=other))

    assert withdrawn(check(Mirrored(bellows.bundle))) == {"wear_naming": "naming"}


def test_short_logs_ask_for_more_and_recorded_runs_are_their_own_truth(check, bellows):
    recorded = [bellows_ramp(seed, Fault("leak", "a"), span=1500) for seed in range(40, 50)]
    glimpses = [bellows_ramp(seed, Fault("leak", "a"), span=10, onset=1) for seed in range(20)]
    checks = check(Gate(bellows.bundle), bellows_corpus([30], 3000), recorded + glimpses)
    assert withdrawn(checks) == {}
    assert checks["wear_caught"].outcome == "not_enough_data"
    assert "more of validation logs" in checks["wear_caught"].detail
    for name in ("recorded_wear_caught", "wear_naming"):
        assert checks[name].outcome == "passed"
        assert "Measured against recorded wear." in checks[name].detail


def test_the_runs_that_no_detector_finds_are_counted_apart():
    runs = [
        RunOutcome("leak", "augmentation", 200.0, {GATE: each, ARX: each, CHART: each}, 0)
        for each in (9, 9, None)
    ]
    caught = wear_checks(WearCard(augmented=runs), ReleaseSettings().wear)[0]
    assert "100% of 2 worn runs" in caught.detail
    assert "leaves out 1 of all 3" in caught.detail
