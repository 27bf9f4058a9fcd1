"""The closed loop on a user's twin."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest

from softgate.components.augmentation.settings import Limits
from softgate.components.benchmark.closed_loop.courses import course_for
from softgate.components.benchmark.closed_loop.evaluate import measure_closed_loop
from softgate.components.benchmark.closed_loop.results import THREE_WAY, TRUST, load_closed_loop
from softgate.components.benchmark.closed_loop.settings import ClosedLoopSettings
from softgate.components.benchmark.closed_loop.simulate import ComparedPolicy, compare
from softgate.components.compute.workers import in_turn
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.twin.interface import Twin
from softgate.components.twin.loading.fitted import fit_twin
from softgate.components.twin.loading.settings import TwinSettings
from softgate.edge.errors import InputError
from tests import pulleys
from tests.training import untrained_bundle

pytestmark = pytest.mark.slow


def logs(seed):
    commands = pulleys.work(seed, 4000)
    episode = Episode("log", pulleys.robot(commands, seed=seed), commands)
    return Corpus(("x", "y"), ("tendon_a", "tendon_b"), pulleys.RATE_HZ, ((), ()), (episode,))


@pytest.fixture(scope="module")
def bundle():
    return untrained_bundle(logs(0), logs(1))


@pytest.fixture(scope="module")
def fitted():
    settings = TwinSettings(simulator="pulleys.py:Pulleys", budget_s=200)
    return fit_twin(settings, logs(0), Path(pulleys.__file__).parent)


def test_the_gate_steers_it_within_its_budget(fitted, bundle, tmp_path):
    course, episodes = course_for(fitted, logs(0), bundle, Limits(), ClosedLoopSettings())
    card = measure_closed_loop(course, bundle, None, int(episodes), in_turn)
    assert (card.episodes, card.episode_s, card.robot) == (10, 20, "twin pulleys.py:Pulleys")
    trusting = card.policies[TRUST].by_condition
    assert list(trusting) == ["healthy", "varied", "ambiguous", "faulty", "throttled"]
    assert trusting["healthy"].failures.value == 0
    assert trusting["healthy"].error.value < min(10, trusting["faulty"].error.value)

    # A card from before the units were recorded.
    stored = {key: asdict(card)[key] for key in ("episodes", "tolerance", "policies", "ratios")}
    text = json.dumps(stored).replace('"error"', '"error_mm"').replace('"tolerance"', '"tolerance_mm"')
    (tmp_path / "card.json").write_text(text)
    old = load_closed_loop(tmp_path / "card.json")
    assert (old.unit, old.policies[THREE_WAY]) == ("mm", card.policies[THREE_WAY])


def test_a_controller_that_stands_still_fails_every_episode(fitted, bundle):
    course, _ = course_for(fitted, logs(0), bundle, Limits(), ClosedLoopSettings())
    idle = ComparedPolicy(bundle, fixed=0.0, conservative=lambda *_: lambda *_: np.zeros(2))
    assert all(each.astray for each in compare(course, {"": idle}, range(5), in_turn)[""])


def test_what_stands_in_the_way_is_named(fitted, bundle):
    def entry(twin, **settings):
        return course_for(twin, logs(0), bundle, Limits(), ClosedLoopSettings(**settings))

    assert "no twin" in entry(None)
    assert "cannot be stepped" in entry(replace(fitted, twin=Twin()))
    with pytest.raises(InputError, match="tracked names z, and the sensors are x, y"):
        entry(fitted, tracked=["z"])
