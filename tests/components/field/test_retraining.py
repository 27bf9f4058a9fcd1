from dataclasses import replace

import numpy as np
import pytest
import torch

from softgate.components.benchmark.certification.evaluate import energy_score
from softgate.components.benchmark.tares import tared
from softgate.components.dynamics.folds import Fold
from softgate.components.dynamics.networks.backbone import Backbone, Encoded, Spread
from softgate.components.dynamics.networks.teacher import Teacher
from softgate.components.dynamics.settings import TeacherSettings
from softgate.components.dynamics.training.trainer import TrainingPlan
from softgate.components.dynamics.training.warm_start import energy_loss, require_same_robot, tune
from softgate.components.field.drift import measure_drift
from softgate.edge import Fault, InputError
from tests.bellows import bellows_corpus, bellows_episode
from tests.remounting import moved, on_a_rig
from tests.training import quiet


def tuned(bundle, corpus, steps=100):
    plan, settings = TrainingPlan(steps, 0.01, 0.0, "cpu"), TeacherSettings(batch_ticks=2048)
    torch.manual_seed(0)
    teacher = Teacher.around(bundle.model, settings.flow_steps)
    curve = tune(teacher, Fold(corpus.episodes, ()), plan, settings, 0, quiet).curve
    return replace(bundle, model=replace(bundle.model, network=teacher.backbone.to_network())), curve


def test_the_objective_is_the_benchmarks_energy_score():
    rows, centre, scale, error = 20_000, np.array([0.5, -1.0]), np.array([1.0, 2.0]), np.array([0.6, 0.8])
    spread = Spread(*(torch.tensor(each).float().expand(rows, 2) for each in (centre, scale, [6.0, 6.0])))
    zeros = torch.zeros(rows, 2)
    ticks = Encoded(zeros, zeros, zeros, zeros == 0, zeros.long())
    loss = energy_loss(spread, ticks, torch.tensor(error[None]).float(), torch.Generator().manual_seed(0))
    draws = error * (centre + scale * np.random.default_rng(0).standard_t(6, (200, 200, 2)))
    assert float(loss) == pytest.approx(energy_score(draws, np.zeros((200, 2))).mean(), rel=0.02)


@pytest.mark.slow
def test_a_backbone_takes_up_a_bundles_network(bellows):
    model = bellows.bundle.model
    (backbone := Backbone(model.linear, 24, 16)).take_up(model.network)
    anew = {name: getattr(model.network, name) for name in ("widening", "loading_weights", "loading_bias")}
    for name, array in backbone.to_network()._replace(**anew)._asdict().items():
        np.testing.assert_allclose(array, getattr(model.network, name), rtol=1e-4)
    with pytest.raises(InputError, match="start_from: that bundle has"):
        require_same_robot(model, replace(bellows.training, rate_hz=20.0))


@pytest.mark.slow
def test_the_healthy_reference_shows_wear_that_tuning_has_learned(bellows):
    reference, fault = bellows_corpus([60, 61], 3000), Fault("leak", "b")
    leaking = replace(reference, episodes=tuple(bellows_episode(seed, 4000, fault, 0.5) for seed in (62, 63)))
    sound, _ = tuned(bellows.bundle, healthy := bellows_corpus([62, 63], 4000))
    spoilt, curve = tuned(bellows.bundle, leaking)
    assert curve[-1].loss < curve[0].loss
    assert measure_drift([(sound, reference)], [(sound, healthy)]).severity.low < 0.05
    drift = measure_drift([(spoilt, reference)], [(spoilt, leaking)])
    assert drift.fault == str(fault)
    assert 0.15 < drift.severity.low < 0.6
    # The same bias is not the doing of later logs that are just like the reference.
    assert measure_drift([(spoilt, reference)], [(spoilt, healthy)]).severity.low < 0.05


@pytest.mark.slow
def test_held_out_mountings_are_tared_as_the_robot_would_be(bellows):
    plain = bellows_corpus([70, 71], 1000)
    episodes = tuple(
        replace(moved(each, (0.3, 0.0)), mounting=m) for each, m in zip(plain.episodes, "ab", strict=True)
    )
    home, other = tared(on_a_rig(bellows).model, replace(plain, episodes=episodes), known=["a"]).episodes
    np.testing.assert_array_equal(home.sensors, episodes[0].sensors)
    np.testing.assert_allclose(other.sensors, plain.episodes[1].sensors, atol=0.002)
