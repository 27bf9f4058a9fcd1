from dataclasses import replace

import numpy as np
import pytest

from softgate.components.benchmark.closed_loop import figures
from softgate.components.benchmark.closed_loop.loop import run_tasks
from softgate.components.benchmark.closed_loop.outcomes import compare, judge
from softgate.components.benchmark.closed_loop.policies import (
    BINARY,
    CONSERVATIVE,
    THREE_WAY,
    TRUST,
    contenders,
)
from softgate.components.logs.episodes import Corpus
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS, demo_episode
from softgate.components.twin.tasks import TICKS, TUNING, make_task
from tests.training import untrained_bundle


@pytest.fixture(scope="module")
def field():
    def corpus(seed, seconds):
        return Corpus(SENSORS, COMMANDS, RATE_HZ, ((),) * len(SENSORS), (demo_episode(seed, seconds),))

    return contenders(untrained_bundle(corpus(0, 200), corpus(1, 100)), None)


@pytest.mark.slow
def test_an_overheated_processor_trips_the_watchdog_unless_the_gate_drops_the_model(field):
    task = replace(make_task(TUNING), slowdown=np.where(np.arange(TICKS) < 800, 1.0, 4.0))
    trusting, gated, binary = (run_tasks(field[name], [task], {})[0] for name in (TRUST, THREE_WAY, BINARY))
    assert (judge(task, trusting).watchdog, judge(task, gated).watchdog) == (True, False)
    assert trusting.missed[800:].all()
    assert gated.weight[802:].mean() < 0.01
    assert set(binary.weight) == {0, 1}
    abrupt = run_tasks(replace(field[BINARY], hedge={"transfer_s": 0.0}), [task], {})[0]
    assert (
        np.abs(np.diff(binary.commands[799:806], 3, axis=0)).max()
        < np.abs(np.diff(abrupt.commands[799:806], 3, axis=0)).max()
    )


@pytest.mark.slow
def test_an_episode_goes_the_same_way_in_any_batch(field):
    entered = {name: field[name] for name in (CONSERVATIVE, THREE_WAY)}
    together, apart = compare(entered, range(TUNING + 1, TUNING + 4)), compare(entered, [TUNING + 3])
    assert {name: outcomes[-1:] for name, outcomes in together.items()} == apart
    assert together[CONSERVATIVE] != together[THREE_WAY]


def test_a_ratio_keeps_its_pairs():
    below = np.random.default_rng(0).lognormal(size=200)
    assert figures.ratio(below / 2, below) == figures.Figure(0.5, 0.5, 0.5)
    unpaired = figures.ratio(below[::-1] / 2, below)
    assert unpaired.low < 0.45 < 0.55 < unpaired.high
    assert figures.ratio([0, 0], [0, 0]).value == 1
