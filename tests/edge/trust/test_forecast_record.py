"""Trust rests on the forecast from the commands, and a monitor that cannot listen says so."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from softgate.components.benchmark.replay import replay
from softgate.components.dynamics.folds import make_folds
from softgate.components.supervisor.limits.thresholds import cross_fit, fold_logs
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.edge import Fault, Gate, Notice
from softgate.edge.decision import POOR_FORECAST, TRUST
from softgate.edge.trust.forecast_record import ForecastLimits
from tests.bellows import RATE_HZ, bellows_corpus, bellows_episode
from tests.remounting import on_a_rig
from tests.rigs import step_through

pytestmark = pytest.mark.slow

HEALTHY, TEN_S = bellows_episode(90, 1200), round(10 * RATE_HZ)
NOISE = np.random.default_rng(0).normal(0, [0.3, 0.3, 0.004, 0.004], HEALTHY.sensors.shape)
WRONG = {
    "motors off": replace(HEALTHY, sensors=HEALTHY.sensors[0] + NOISE),
    "mirrored": replace(HEALTHY, commands=105 - HEALTHY.commands),
    "in other units": replace(HEALTHY, commands=HEALTHY.commands / 10),
    "absent": replace(HEALTHY, commands=HEALTHY.commands * np.nan),
    "swapped": replace(HEALTHY, commands=HEALTHY.commands[:, ::-1]),
}


@pytest.fixture
def bundle(bellows):
    """Surprise is out of the way, as it is once the intervals have widened with the errors."""
    bundle = on_a_rig(bellows)
    return replace(bundle, thresholds=bundle.thresholds.moved(1e6, 2e6, bundle.thresholds.easing))


def pieces(episode, ticks):
    return [episode.cut(start, start + ticks) for start in range(0, len(episode), ticks)]


@pytest.mark.parametrize("ticks", [1200, 30], ids=["long episodes", "short ones"])
@pytest.mark.parametrize("wrong", WRONG)
def test_a_wrong_model_is_not_trusted_and_a_right_one_is_again(bundle, wrong, ticks):
    gate = Gate(bundle)
    assert np.mean(replay(gate, 10 * pieces(WRONG[wrong], ticks)).mode[TEN_S:] == TRUST) < 0.02
    assert np.mean(replay(gate, [HEALTHY]).mode[3 * TEN_S :] == TRUST) > 0.95


def test_neither_a_pause_nor_an_acknowledgement_nor_a_restart_wins_trust_back(bundle, tmp_path):
    gate, restarted = Gate(bundle), Gate(bundle)
    replay(gate, [WRONG["swapped"]])
    gate.acknowledge()
    gate.save_state(tmp_path / "state.json")
    restarted.restore_state(tmp_path / "state.json")
    paused = bellows_episode(91, 6000, commands=np.full((6000, 2), 50.0))
    assert step_through(restarted, paused)[-1][:2] == ("fallback", "poor_forecast")


def test_episodes_too_short_to_try_the_forecast_are_not_trusted(bundle):
    horizon = len(bundle.model.linear.error) - 1
    seen = replay(Gate(bundle), pieces(WRONG["mirrored"], horizon // 5))
    assert TRUST not in seen.mode[TEN_S:]


def test_a_stuck_sensor_is_not_excused_by_its_wide_limit_on_large_motions(bundle):
    stuck, loose = deepcopy(HEALTHY), np.full(4, 10.0)
    stuck.sensors[:, 2:] = WRONG["motors off"].sensors[:, 2:]

    def trust(episode, unmoved):
        limits = replace(bundle.thresholds, skill=ForecastLimits(loose, unmoved, 0.0))
        return np.mean(
            replay(Gate(replace(bundle, thresholds=limits)), [episode]).reason[TEN_S:] != POOR_FORECAST
        )

    assert trust(stuck, loose) > 0.5
    assert trust(stuck, bundle.thresholds.skill.unmoved) < 0.05
    assert trust(HEALTHY, bundle.thresholds.skill.unmoved) == 1


def test_only_the_shipped_gate_is_held_to_the_limits(bellows):
    model, healthy = bellows.bundle.model, bellows_corpus([10, 11], 2000)
    models = [model] * len(make_folds(healthy, len(model.linear.error) - 1))
    fitted = cross_fit(model, healthy, models, fold_logs(healthy, models), ThresholdSettings())
    assert fitted.shipped.thresholds.skill.miss.max() < 1
    assert {each.thresholds.skill for each in fitted.folds} == {None}


def test_one_bad_moment_is_left_to_surprise(bundle):
    episode = deepcopy(HEALTHY)
    episode.commands[605:615] = 105 - episode.commands[605:615]
    assert POOR_FORECAST not in replay(Gate(bundle), [episode]).reason


def test_a_forecast_too_vague_to_steer_by_is_not_trusted(bundle):
    gate = Gate(bundle)
    gate.engine.machine.temperature_state.temperature[1:], gate.engine.machine.temperature_state.ticks[:] = (
        1e3,
        -(10**6),
    )
    assert step_through(gate, HEALTHY.cut(0, TEN_S))[-1][:2] == ("fallback", "poor_forecast")


@pytest.mark.parametrize(("blank", "every"), [(6, 50), (1, 2), (25, 50)])
def test_a_patchy_sensor_leaves_the_others_to_give_evidence(bellows, blank, every):
    worn = bellows_episode(92, 900, Fault("leak", "a"), 0.8)
    worn.sensors[np.arange(900) % every < blank, 3] = np.nan
    seen = replay(Gate(bellows.bundle), [worn])
    assert seen.first_alarm_s < 60
    assert seen.suspect.sensors[0] in ("pa", "xa")
    assert "not_listening" not in seen.notices


@pytest.mark.parametrize(
    "episodes",
    [
        [replace(HEALTHY, commands=HEALTHY.commands + 150)],
        [replace(HEALTHY, sensors=HEALTHY.sensors * np.nan)],
        pieces(HEALTHY, 2),
    ],
    ids=["unfamiliar work", "no readings", "episodes too short to settle"],
)
def test_a_monitor_that_cannot_listen_for_long_says_so_until_it_can(bellows, episodes):
    gate, notices = Gate(on_a_rig(bellows)), []
    for episode in episodes:
        gate.reset()
        notices += [each.notice for each in step_through(gate, episode)]
    deaf = np.array([each == Notice("not_listening", None) for each in notices])
    assert not deaf[: 2 * TEN_S].any()
    assert deaf[4 * TEN_S :].all()
    assert gate.notices["not_listening"] == 1
    gate.reset()
    assert step_through(gate, HEALTHY.cut(0, TEN_S))[-1].notice is None


def test_a_rough_forecast_of_a_large_motion_is_trusted_where_healthy_days_show_it(bundle):
    tight = np.array([1.0, 1.0, 1e-3, 1.0])

    def trust(relative):
        limits = replace(bundle.thresholds, skill=ForecastLimits(tight, tight, relative))
        return np.mean(replay(Gate(replace(bundle, thresholds=limits)), [HEALTHY]).mode == TRUST)

    assert trust(0.0) < 0.05
    assert trust(0.6) > 0.95
