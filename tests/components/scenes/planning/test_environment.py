"""The Gymnasium environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from softgate.components.scenes.demo import arm
from softgate.components.scenes.planning.environment import Goal, SceneEnv, SceneVectorEnv
from softgate.components.scenes.splatting.ply import write_ply
from softgate.edge.errors import InputError
from tests.components.scenes.bench import ABOVE_END, joints_at, line, model_in

AT_END = joints_at(0, 0.145, 0.01)
CLOSE, PULL = np.array([0, 0, 0, 0, 1.0]), np.array([0, 0.4, 0, 0, 1.0])


@pytest.fixture
def task(tmp_path):
    model = model_in(tmp_path)
    goals = [Goal.of_points(model, line((x, -0.05), (x, 0.25))) for x in (0, 0.1)]
    return {"model": model, "goals": goals}


@pytest.mark.filterwarnings("error::UserWarning")
def test_it_passes_gymnasiums_checker_without_a_warning(task):
    check_env(
        gymnasium.make("softgate/Scene-v0", **task, joints=ABOVE_END, render_mode="rgb_array").unwrapped
    )


def test_pulling_the_cord_to_the_goal_ends_the_episode(task):
    env = SceneEnv(task["model"], task["goals"][:1], AT_END)
    assert env.reset(seed=0)[1]["distance"] == pytest.approx(0.1, abs=0.003)

    steps = [env.step(action) for action in (CLOSE, *[PULL] * 5)]

    np.testing.assert_allclose(steps[-1][0]["pinch"], (0, 0.245, 0.01, 0), atol=0.002)
    assert [each[1] for each in steps[:4]] == pytest.approx([-0.1, -0.08, -0.06, -0.04], abs=0.008)
    assert [each[2] for each in steps[:4]] == [False] * 4
    assert steps[-1][2:4] == (True, False)
    with pytest.raises(ValueError, match="5 finite numbers"):
        env.step(PULL * np.nan)


def test_a_batch_steps_as_its_members_do_and_resets_each_after_its_end(task):
    options = {"model": task["model"], "goals": task["goals"][:1], "joints": AT_END, "seconds": 0.7}
    batch = gymnasium.make_vec("softgate/Scene-v0", 3, **options)
    apart = gymnasium.vector.SyncVectorEnv([lambda: SceneEnv(**options)] * 3)
    assert isinstance(batch, SceneVectorEnv)
    batch.reset(seed=0), apart.reset(seed=0), batch.action_space.seed(0)
    ends = []
    for step in range(10):
        actions = 0.3 * batch.action_space.sample()
        actions[0] = PULL if step else CLOSE
        (seen, *outcome, _), (wanted, *truth, _) = batch.step(actions), apart.step(actions)
        assert seen in batch.observation_space
        for name, each in seen.items():
            np.testing.assert_allclose(each, wanted[name], atol=1e-3)
        np.testing.assert_allclose(outcome, truth, atol=1e-4)
        ends.append(outcome[1:])
    assert np.sum(ends, axis=0).tolist() == [[1, 0, 0], [0, 1, 1]]


def test_each_episode_draws_its_goal(task):
    seen, info = SceneVectorEnv(**task, joints=AT_END, num_envs=16).reset(seed=0)
    aside = seen["goal"][..., 0].mean(axis=1) > 0.05
    assert 0 < aside.sum() < 16
    np.testing.assert_allclose(info["distance"], np.where(aside, 0.141, 0.1), atol=0.003)


def test_the_fingers_close_no_faster_than_the_urdf_allows(task, tmp_path):
    model = model_in(tmp_path, arm.lab_urdf().replace('velocity="1"', 'velocity="0.1"'))
    env = SceneEnv(model, task["goals"], AT_END)
    env.reset(seed=0)
    openings = [env.step(action)[0]["joints"][-1] for action in (CLOSE, CLOSE, CLOSE, -CLOSE)]
    assert openings == pytest.approx([0.03, 0.01, 0, 0.02], abs=0.0005)


@pytest.mark.parametrize("opening", [50, 0.8, -0.05])
def test_an_opening_that_is_not_in_metres_is_refused(task, opening):
    with pytest.raises(InputError, match="radians and metres"):
        SceneEnv(**task, joints=np.r_[AT_END[:-1], opening])


def test_paths_may_be_text(task, tmp_path):
    write_ply(task["model"].start, path := tmp_path / "cord.ply")
    env = SceneEnv(task["model"], [Goal.read(task["model"], str(path))], AT_END, start=str(path))
    assert env.reset(seed=0)[1]["distance"] < 0.001
