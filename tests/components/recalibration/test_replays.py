"""What a twin lacks must not look like a change. The robot hardens a good deal as it bends, and its twin does not."""

import shutil

import numpy as np
import pytest

from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.recalibration.settings import RecalibrateSettings
from softgate.components.recalibration.study import Study, take_sample
from softgate.components.twin.loading.settings import TwinSettings
from tests import pulleys


def robot(commands, wear=(0.0, 0.0), seed=0):
    rng, wear = np.random.default_rng(seed), np.broadcast_to(wear, commands.shape)
    (exact,) = pulleys.Pulleys(hardening=0.5).rollout(np.array([pulleys.TRUTH]), commands[:, ::-1], wear, rng)
    return rng.normal(exact[:, [2, 0]], pulleys.NOISE)


@pytest.fixture
def study_of(tmp_path):
    shutil.copy(pulleys.__file__, tmp_path)

    def make(commands=None, **given):
        commands = pulleys.work(0, 3500) if commands is None else commands
        episode = Episode("log.csv", robot(commands), commands)
        logs = Corpus(("x", "y"), ("tendon_a", "tendon_b"), pulleys.RATE_HZ, ((), ()), (episode,))
        settings = RecalibrateSettings(workers=0, **given)
        twin = TwinSettings(simulator="pulleys.py:Pulleys")
        return Study(settings, take_sample(logs, settings), tmp_path, 0, twin=twin)

    return make


def test_the_twins_own_error_is_taken_off_a_probe_and_a_change_is_not(study_of, monkeypatch):
    study, theta = study_of(), np.array([pulleys.TRUTH])
    monkeypatch.setattr(study.healthy, "sample", lambda count: theta.repeat(count, axis=0))
    monkeypatch.setattr(study.present, "tell", lambda _, observation: observation)
    assert len(study.rig.probes) == 12

    def off_by(observation, probe):
        simulated = study.simulator(theta, probe, np.random.default_rng(0))[0]
        return np.sqrt(
            np.nanmean(np.square(observation - study.rig.observe(Episode("", simulated, probe))[1]))
        )

    for probe in list(study.rig.probes.values())[::4]:
        assert not probe[[0, -1]].any()
        unchanged, stiffer = (Episode("", robot(probe, wear, seed=9), probe) for wear in ((0, 0), (0, 0.6)))
        assert off_by(study.rig.observe(unchanged)[1], probe) > 4 * pulleys.NOISE
        assert off_by(study.learn_probe(unchanged), probe) < pulleys.NOISE
        assert off_by(study.learn_probe(stiffer), probe) > 4 * pulleys.NOISE


def test_limits_that_rule_out_the_logged_motions_bring_back_the_test_motions(study_of):
    study = study_of(safe={name: {"low": -0.2, "high": 0.2} for name in ("tendon_a", "tendon_b")})
    assert "two steps of all" in study.rig.probes
    assert np.abs(list(study.rig.probes.values())).max() <= 0.2


def test_the_twins_error_under_a_test_motion_is_predicted_and_allowed_for(study_of, monkeypatch):
    study = study_of(safe={name: {"low": -0.4, "high": 0.4} for name in ("tendon_a", "tendon_b")})
    theta, probe = np.array([[1.27, 1.06, 0.33, 0.0]]), study.rig.probes["alternating steps"]
    monkeypatch.setattr(study.healthy, "sample", lambda count: theta.repeat(count, axis=0))
    monkeypatch.setattr(study.present, "tell", lambda _, observation: observation)
    study.require_fit(study.sample)
    assert study.rig.tolerance > study.settings.tolerance
    assert study.rig.misfit > 0

    _, expected = study.rig.observe(Episode("", study.simulator.checked(theta[0], probe), probe))
    unchanged, stiffer = (Episode("", robot(probe, wear, seed=9), probe) for wear in ((0, 0), (0, 0.6)))
    seen = study.rig.observe(unchanged)[1], study.learn_probe(unchanged), study.learn_probe(stiffer)
    raw, corrected, changed = (np.std(each - expected) for each in seen)
    assert corrected < 0.7 * raw < changed / 2


def test_the_allowance_does_not_depend_on_a_setting_that_may_change_half_way(study_of, monkeypatch):
    safe, allowed = {name: {"low": -0.4, "high": 0.4} for name in ("tendon_a", "tendon_b")}, []
    for study in (study_of(safe=safe, max_probes=count) for count in (2, 20)):
        monkeypatch.setattr(study.healthy, "sample", lambda count: np.tile([1.27, 1.06, 0.33, 0], (count, 1)))
        study.require_fit(study.sample)
        allowed.append((study.rig.tolerance, study.rig.misfit))
    assert allowed[0] == allowed[1]


def test_a_small_probe_cannot_be_surer_of_a_gain_than_the_twins_own_error_allows(study_of):
    """Slack that the twin lacks is a tenth of the logged motion, and half of one at a fifth of the range."""
    study = study_of(safe={name: {"low": -0.2, "high": 0.2} for name in ("tendon_a", "tendon_b")})
    study.rig.tolerance, study.rig.misfit = 0.0, 0.1
    action = study.rig.actions[list(study.rig.probes).index("alternating steps")]
    seen = study.rig.simulate(np.tile(pulleys.TRUTH, (400, 1)), action[None], np.random.default_rng(0))
    sizes = seen.std(axis=1)
    assert sizes.std(axis=0) == pytest.approx(0.1 * study.sample.episodes[0].sensors.std(axis=0), rel=0.15)
    assert (sizes.std(axis=0) > 0.2 * sizes.mean(axis=0)).all()


def test_a_command_that_may_move_and_never_did_brings_them_back_too(study_of):
    study = study_of(pulleys.work(0, 3500) * [1, 0], safe={"tendon_b": {"low": -1, "high": 1}}, max_slew=100)
    assert "two steps of tendon_b" in study.rig.probes
