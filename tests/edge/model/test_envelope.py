from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from softgate.components.benchmark.replay import replay
from softgate.components.dynamics.envelope import with_coverage
from softgate.components.report.page import covered_channels
from softgate.edge import Fault, Gate
from softgate.edge.runtime.bundle import Bundle
from tests.bellows import bellows_corpus, bellows_episode
from tests.remounting import on_a_rig
from tests.training import train

pytestmark = pytest.mark.slow


def beyond(seed, ticks):
    """Above the pressures of training, where the robot does what no log has shown."""
    episode = bellows_episode(seed, ticks, commands=bellows_episode(seed, ticks).commands + 120)
    episode.sensors[:, 2:] = np.tanh(episode.sensors[:, 2:])
    return episode


def test_unfamiliar_commands_leave_trust_and_add_no_evidence(bellows):
    episode, limits = beyond(30, 3000), bellows.bundle.thresholds
    # Without an envelope the charts still discount such work, and without that too it raises the alarm.
    anywhere = limits.charts.points._replace(settings=np.zeros((0, 2)), spans=np.zeros(0))
    unwary = replace(limits, charts=limits.charts._replace(points=anywhere))
    assert replay(Gate(replace(bellows.bundle, thresholds=unwary)), [episode]).alarm[-1]
    assert 0 < replay(Gate(bellows.bundle), [episode]).evidence.max() < 1
    gate = Gate(on_a_rig(bellows))
    seen = replay(gate, [episode])
    assert seen.evidence.max() == 0
    assert seen.summary()["modes"]["trust"] < 0.01
    assert seen.summary()["reasons"]["unfamiliar_operation"] > 0.95
    assert seen.notices["unfamiliar_operation"] == 1
    assert replay(gate, [bellows_episode(31, 2000)]).summary()["modes"]["trust"] > 0.9
    assert replay(gate, [bellows_episode(32, 3000, Fault("leak", "a"), 0.6)]).suspect.kind == "leak"


def test_wilder_commands_are_remembered_no_longer(bellows):
    bundle, episode = on_a_rig(bellows), bellows_episode(34, 3000)

    def unfamiliar_ticks(size):
        gate, commands = Gate(bundle), np.array(episode.last_commands)
        commands[200:400] += size * (-1.0) ** np.arange(200)[:, None]
        steps = (gate.step(*each) for each in zip(episode.sensors, commands, strict=True))
        return sum(each.reason == "unfamiliar_operation" for each in steps)

    wild, wilder = unfamiliar_ticks(2000), unfamiliar_ticks(20_000)
    assert wild > 200
    assert wilder - wild < len(bundle.model.linear.error) / 2


def test_a_robot_at_rest_is_trusted_and_raises_no_alarm(bellows):
    summary = replay(
        Gate(on_a_rig(bellows)), [bellows_episode(33, 9000, commands=np.full((9000, 2), 8.0))]
    ).summary()
    assert not summary["alarm"]
    assert summary["modes"]["trust"] > 0.9


def test_the_report_shows_the_range_of_training_with_its_margin(bellows):
    assert [each[1:3] for each in covered_channels(on_a_rig(bellows).model)] == [
        pytest.approx((-4.5, 109.5), abs=1)
    ] * 2


def loaded(episode, payload):
    """A payload bends the first finger less."""
    sensors = episode.sensors * np.c_[1, 1, 1 - 0.3 * payload, 1]
    return replace(episode, sensors=sensors, commands=np.c_[episode.commands, np.full(len(episode), payload)])


def test_a_declared_payload_raises_no_alarm_and_a_misdeclared_one_does(tmp_path):
    def corpus(seeds):
        plain = bellows_corpus(seeds, 1000)
        episodes = tuple(loaded(each, i % 5 / 4) for i, each in enumerate(plain.episodes))
        return replace(plain, commands=(*plain.commands, "kg"), context=("kg",), episodes=episodes)

    training = corpus(range(15))
    bundle = train(training, corpus(range(20, 30)), steps=200)[1]
    replace(bundle, model=with_coverage(bundle.model, training)).save(tmp_path, b"", {})
    gate, episode = Gate(Bundle.load(tmp_path)), loaded(bellows_episode(40, 3000), 0.75)
    assert (gate.commands, gate.context) == (("a", "b"), ("kg",))

    def run(context):
        gate.reset()
        return [
            gate.step(row, command[:2], context=None if tick else context)
            for tick, (row, command) in enumerate(zip(episode.sensors, episode.last_commands, strict=True))
        ]

    for unknown in (None, [3.0]):
        assert run(unknown)[-1][:2] == ("fallback", "unfamiliar_operation")
    declared = run([0.75])
    assert not declared[-1].alarm
    assert np.mean([each.mode == "trust" for each in declared]) > 0.85
    assert run([0.0])[-1].alarm
    with pytest.raises(ValueError, match="context takes one number"):
        gate.step(episode.sensors[0], context=[1, 2])


@pytest.mark.parametrize(("onset", "alarm"), [(0, False), (2000, True)], ids=["as it begins", "later"])
def test_in_a_long_hold_only_a_surprise_after_a_calm_is_evidence(bellows, onset, alarm):
    """Training has no long hold, so a model that cannot follow one from its start may be at fault itself."""
    episode = bellows_episode(33, 4000, commands=np.full((4000, 2), 50.0))
    episode.sensors[onset:, 2] += 0.3 * np.sin(np.arange(4000 - onset) / 8) ** 2
    assert replay(Gate(on_a_rig(bellows)), [episode]).alarm[-1] == alarm


def test_work_slower_than_any_in_training_is_left_to_the_charts(bellows):
    crawl = 50 + 35 * np.sin(np.arange(3000)[:, None] / 100 + [0, 2])
    sticking = bellows_episode(35, 3000, commands=crawl)
    sticking.sensors[:, 2] -= 0.012 * np.sign(np.gradient(crawl[:, 0]))

    def known_fault_evidence(bundle):
        gate = Gate(bundle)
        replay(gate, [sticking.cut(0, 200)])
        gate.engine.machine.monitor.fault_cusum.history[:] = 0.0
        gate.engine.replay(sticking.sensors[200:], sticking.last_commands[200:])
        return np.abs(gate.engine.machine.monitor.fault_cusum.history[:, 0]).sum()

    heedless = deepcopy(bellows.bundle)
    heedless.thresholds.charts.points.slowest[:] = 0.0
    assert known_fault_evidence(bellows.bundle) == 0 < known_fault_evidence(heedless)
    leaking = bellows_episode(35, 3000, Fault("leak", "a"), np.linspace(0, 1, 3000), commands=crawl)
    assert replay(Gate(bellows.bundle), [leaking]).alarm[-1]
    usual = bellows_episode(36, 3000, Fault("leak", "a"), np.linspace(0, 1, 3000))
    assert (
        replay(Gate(bellows.bundle), [usual]).first_alarm_s == replay(Gate(heedless), [usual]).first_alarm_s
    )


def test_work_that_only_grazes_what_training_covered_counts_for_less(bellows):
    def first_alarm_s(familiar_ticks, severity):
        """In seconds of familiar work, which comes once in each 300 ticks."""
        outside = np.arange(12_000)[:, None] % 300 < 300 - familiar_ticks
        commands = bellows_episode(37, 12_000).commands + 120 * outside
        episode = bellows_episode(37, 12_000, Fault("leak", "a"), severity, commands=commands)
        return (replay(Gate(on_a_rig(bellows)), [episode]).first_alarm_s or np.inf) * familiar_ticks / 300

    assert first_alarm_s(250, 0.3) < 60
    assert first_alarm_s(60, 0.3) == np.inf
    assert first_alarm_s(120, 1.0) < 60
