"""Models that learned wear from healthy logs alone, against a robot that really wears."""

from dataclasses import replace

import numpy as np
import pytest

from softgate.components.augmentation.samples import load_copies, make_copies, save_copies
from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.benchmark.replay import replay
from softgate.components.benchmark.wear.counterfactual import cosine, measure_shift, size_ratio
from softgate.components.dynamics.settings import ConditioningSettings
from softgate.components.dynamics.training.wear import condition
from softgate.components.supervisor.limits.claims import fit_claims
from softgate.components.supervisor.limits.patterns import with_patterns
from softgate.components.supervisor.limits.thresholds import fit_thresholds
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.edge import Fault, Gate
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.engine import evidence_levels
from tests.bellows import bellows_corpus, bellows_episode, bellows_pair
from tests.rigs import step_through
from tests.training import quiet

pytestmark = pytest.mark.slow
LEAK = Fault("leak", "a")
PLAN = np.full((20, 2), 80.0)


@pytest.fixture
def gate(bellows):
    gate = Gate(bellows.bundle)
    step_through(gate, bellows_episode(50, 60))
    return gate


def shifts(gate, pairs):
    return [measure_shift(gate, pair, "twin", ((),) * 4) for pair in pairs]


@pytest.mark.parametrize(("kind", "severity"), [("leak", 0.6), ("occlusion", 0.6), ("stiffness", -0.6)])
def test_a_forecast_moves_as_the_worn_robot_does(gate, kind, severity):
    found = shifts(gate, (bellows_pair(seed, kind, severity) for seed in range(100, 130)))
    assert cosine(found) > 0.8
    assert 0.6 < size_ratio(found) < 1.4


def test_wear_widens_a_forecast_and_no_wear_leaves_it_alone(gate):
    healthy = gate.forecast(PLAN)
    mean, std = gate.forecast(PLAN, wear={LEAK: 1.0})
    assert mean[-1, 0] < healthy[0][-1, 0] - 4
    assert std[-1, 0] > healthy[1][-1, 0]
    assert np.array_equal(gate.forecast(PLAN, wear={LEAK: 0.0}), healthy)
    assert np.array_equal(gate.forecast(PLAN), healthy)
    assert gate.forecast([PLAN, PLAN], wear={("leak", "a"): 1.0})[0][1] == pytest.approx(mean, abs=1e-4)


@pytest.mark.parametrize(
    ("wear", "message"),
    [
        ({Fault("leak", "c"): 1.0}, "It knows: leak in a"),
        ({LEAK: -0.5}, "from 0 to 2"),
        ({LEAK: np.nan}, "nan"),
    ],
)
def test_wear_that_the_gate_cannot_show_raises(gate, wear, message):
    with pytest.raises(ValueError, match=message):
        gate.forecast(PLAN, wear=wear)


def test_the_teacher_moves_as_the_student_does(gate, bellows):
    window, wanted = bellows_episode(50, 80), np.ones((1, 4), bool)
    healthy, worn = (
        bellows.teacher.sample_last_rows([window], wanted, 20, 512, 0, gate.engine.condition(wear)).mean(0)[0]
        for wear in (None, {LEAK: 1.0})
    )
    plan = window.commands[59:79]
    student = gate.forecast(plan, wear={LEAK: 1.0})[0][-1] - gate.forecast(plan)[0][-1]
    assert student[0] < -1
    assert (worn - healthy)[0] == pytest.approx(student[0], rel=0.15)


def test_the_wear_heads_survive_a_save_and_count_in_the_digest(gate, bellows, tmp_path):
    bundle = bellows.bundle
    bundle.save(tmp_path, b"", {})
    loaded = Gate.load(tmp_path)
    step_through(loaded, bellows_episode(50, 60))
    assert np.array_equal(loaded.forecast(PLAN, wear={LEAK: 1.0}), gate.forecast(PLAN, wear={LEAK: 1.0}))
    wear = bundle.model.wear
    other = replace(wear, effects=wear.effects._replace(out_bias=wear.effects.out_bias + 1))
    assert replace(bundle, model=replace(bundle.model, wear=other)).digest != bundle.digest


def test_recorded_runs_alone_can_teach_a_fault(bellows, tmp_path):
    save_copies(tmp_path / "copies", replace(bellows.augmenter, parts=()), [])
    none = load_copies(tmp_path / "copies")
    healthy, settings = replace(bellows.bundle.model, wear=None), ConditioningSettings(steps=200)
    assert condition(healthy, [], none, [], settings, 0, quiet)[0] is healthy

    runs = [WornRun((bellows_episode(seed, 1500, LEAK, 0.6),), LEAK, 0, severity=0.6) for seed in (60, 61)]
    (model,) = condition(healthy, [], none, runs, settings, 0, quiet)
    gate = Gate(Bundle(model, fit_thresholds(model, bellows_corpus([10], 1000), ThresholdSettings())))
    assert gate.faults == (LEAK,)
    assert cosine(shifts(gate, (bellows_pair(seed, "leak") for seed in range(100, 140, 2)))) > 0.8


@pytest.fixture(scope="module")
def copies(bellows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("few") / "copies"
    save_copies(folder, bellows.augmenter, make_copies(bellows.augmenter, bellows.training, 20, 40, 0))
    return load_copies(folder)


def test_a_label_too_vague_to_teach_leaves_the_model_as_it_was(bellows, copies):
    settings = ConditioningSettings(steps=5)
    vague = [WornRun((bellows_episode(60, 300),), Fault("stiffness", "a"), 0)]
    alone, beside = (
        condition(bellows.bundle.model, [], copies, runs, settings, 0, quiet)[0].wear for runs in ([], vague)
    )
    assert beside.faults == alone.faults
    assert np.array_equal(beside.effects.out_weights, alone.effects.out_weights)


def test_a_built_in_kind_that_is_labelled_without_a_part_is_named(bellows, copies):
    def entangled(seed):
        """Each finger drags the other along, which is nothing like the copies of its kind."""
        episode = bellows_episode(seed, 1200)
        episode.sensors[:, 2:] += (
            np.interp(np.arange(1200), (300, 500), (0, 0.1))[:, None] * episode.sensors[:, :1:-1]
        )
        return episode

    def leaking(seed):
        return bellows_episode(seed, 1200, LEAK, 0.8 * (np.arange(1200) >= 300))

    runs = [
        WornRun((worn(seed),), Fault(kind, None), 300, severity=0.8)
        for kind, worn in (("occlusion", entangled), ("leak", leaking))
        for seed in (60, 61)
    ]
    (model,) = condition(bellows.bundle.model, [], copies, runs, ConditioningSettings(steps=150), 0, quiet)
    thresholds = fit_thresholds(model, bellows_corpus([10], 4000), ThresholdSettings())
    claims = fit_claims([], {run.fault.kind for run in runs})
    bundle = with_patterns(Bundle(model, replace(thresholds, claims=claims)), runs)
    gate = Gate(bundle)
    assert replay(gate, [entangled(70)]).suspect[:2] == ("occlusion", None)
    levels = dict(zip(gate.faults, evidence_levels(gate.engine), strict=False))
    assert levels["occlusion", None] == max(levels.values()) > 1
    # Where the copies do show the kind, the label costs the alarm neither its part nor its severity.
    assert replay(Gate(bundle), [leaking(70)]).suspect[:3] == ("leak", "a", pytest.approx(0.8, abs=0.3))
    assert replay(Gate(bundle), [bellows_episode(70, 1200)]).suspect is None


def test_a_folds_signatures_owe_nothing_to_the_runs_that_it_holds_out(bellows, tmp_path):
    save_copies(tmp_path / "copies", replace(bellows.augmenter, parts=()), [])
    healthy, run = (
        replace(bellows.bundle.model, wear=None),
        WornRun((bellows_episode(60, 300, LEAK, 0.6),), LEAK, 0),
    )
    models = condition(
        healthy,
        [healthy] * 3,
        load_copies(tmp_path / "copies"),
        [run],
        ConditioningSettings(steps=5),
        0,
        quiet,
    )
    assert [each.wear.signatures.out_weights.any() for each in models] == [True, False, True, True]
