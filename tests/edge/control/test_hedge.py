from types import SimpleNamespace

import numpy as np
import pytest

from softgate.edge import Hedge

ENGINE = {
    "episode": 0,
    "machine": SimpleNamespace(command=np.full(1, np.nan)),
    "command_in_force": lambda: np.ones(1),
}
GATE = SimpleNamespace(commands=("u",), rate_hz=200.0, engine=SimpleNamespace(**ENGINE))


def blended(weights, model_based=lambda tick, _: [10.0], conservative=lambda tick, _: [2.0], **options):
    hedge = Hedge(GATE, model_based, conservative, **options)
    return np.array([hedge(weight, tick)[0] for tick, weight in enumerate(weights)])


@pytest.mark.parametrize("weight", [0.0, 0.25, 1.0])
def test_a_steady_weight_gives_the_plain_blend(weight):
    assert blended([weight] * 300)[-1] == pytest.approx(2 + 8 * weight)


def test_a_switch_transfers_without_a_bump_in_the_stated_time():
    weights = [1.0] * 300 + [0.0] * 100
    smooth, abrupt = blended(weights)[290:], blended(weights, transfer_s=0)[290:]
    assert np.abs(np.diff(smooth, 3)).max() < 0.01 * np.abs(np.diff(abrupt, 3)).max()
    assert np.diff(smooth).max() < 1e-9
    assert smooth[10 + 40] == pytest.approx(2 + 0.04 * 8, abs=0.1)


def test_the_model_is_not_run_in_fallback():
    asked = []
    blended([1, 0, 0, 0.5], lambda tick, _: asked.append(tick) or [1.0])
    assert asked == [0, 3]


def test_a_controller_that_gives_nan_is_passed_over():
    def failing(tick, _):
        return [np.nan if tick >= 200 else 10.0]

    commands = blended([1.0] * 400, failing)
    assert commands[200] == pytest.approx(10, abs=0.05)
    assert commands[-1] == pytest.approx(2)
    assert blended([0.0] * 300, conservative=failing)[-1] == 10
    assert blended([0.0], conservative=lambda *_: [np.nan], limits=(3, 5))[0] == 3


def test_one_wild_command_does_not_outlive_its_cycle():
    commands = blended(
        [1.0] * 200 + [0.0] * 100, lambda tick, _: [1e9 if tick == 199 else 10.0], limits=(0, 20)
    )
    assert commands[240] < 3


def test_a_new_episode_begins_without_the_last_ones_offset():
    gate = SimpleNamespace(**vars(GATE) | {"engine": SimpleNamespace(**ENGINE)})
    hedge = Hedge(gate, lambda *_: [10.0], lambda *_: [2.0])
    assert [hedge(1.0, None) for _ in range(200)][-1] == pytest.approx([10])
    gate.engine.episode += 1
    assert hedge(0.0, None) == [2]


def test_the_limits_hold_and_mistakes_are_named():
    assert blended([1.0] * 300, limits=(0, 7)).max() == 7
    with pytest.raises(ValueError, match="model-based controller must return 1 numbers"):
        blended([1.0], lambda *_: [1.0, 2.0])
    with pytest.raises(ValueError, match="weight must be"):
        blended([1.5])
