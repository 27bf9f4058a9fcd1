"""Distances from a goal, correction by the cameras, and the planner that replans."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from softgate.components.scenes.planning.motion import plan_motion
from softgate.components.scenes.planning.observer import Observer
from softgate.components.scenes.planning.planner import Goal, ScenePlanner
from softgate.components.scenes.planning.world import World
from softgate.edge.errors import InputError
from tests.components.scenes.bench import ABOVE_END, Cord, joints_at, line, model_in
from tests.components.scenes.stage import CAMERAS, cord

PULLED = (0, -0.07), (0, 0.23)


@pytest.fixture
def model(tmp_path):
    return model_in(tmp_path)


@pytest.mark.parametrize(("shift", "distance"), [((0, 0), 0), ((0.03, 0), 0.03), ((0, 0.05), 0.05)])
def test_the_distance_is_how_far_the_object_must_move_even_along_itself(model, shift, distance):
    thing, points = Cord(model), line(np.add((0, -0.15), shift), np.add((0, 0.15), shift))
    lopsided = np.r_[points[:30:3], np.linspace(points[30], points[-1], 500)]
    even, uneven = (
        thing.world.distance(thing.state, Goal.of_points(model, each)) for each in (points, lopsided)
    )
    assert even == pytest.approx(distance, abs=0.004)
    assert uneven == pytest.approx(distance, abs=0.008)  # though the mean of these points is 7 cm off centre


@pytest.mark.parametrize(
    ("points", "words"),
    [
        (line(*PULLED)[:3], "3 distinct points"),
        (1000 * line(*PULLED), "in metres"),
        (line(*PULLED) - (0, 0, 0.11), "0.100 m under the table"),
        (line(*PULLED) * np.nan, "finite points"),
        (line(*PULLED)[:, :2], "finite points"),
    ],
)
def test_a_goal_that_is_no_shape_is_refused(model, points, words):
    with pytest.raises(InputError, match=words):
        Goal.of_points(model, points)


@pytest.mark.parametrize("depth", [True, False])
def test_the_cameras_correct_what_they_see_and_leave_the_rest_to_the_model(model, depth):
    thing = Cord(model)
    believed, y = thing.state, thing.state.x[:, 1]
    observer = Observer(CAMERAS, thing.cloud, thing.world.body, thing.shots(depth))
    thing.state = believed._replace(x=believed.x + torch.tensor([0.02, 0, 0]))
    shots, hidden = thing.shots(depth), []
    for camera, shot in zip(CAMERAS, shots, strict=True):
        rays = camera.rays(np.indices(shot.object.shape)[::-1].transpose(1, 2, 0))
        robot = (camera.position + rays * (0.01 - camera.position[2]) / rays[..., 2:])[..., 1] < 0.05
        hidden.append(replace(shot, object=shot.object & ~robot, robot=robot))
    blind = [replace(each, object=each.object & False) for each in shots]

    seen, partly = (observer.corrected(believed, each).x for each in (shots, hidden))

    assert (seen - thing.state.x).norm(dim=1).mean() < 0.004
    assert (partly - thing.state.x)[y > 0.08].norm(dim=1).max() < 0.005
    assert (partly - believed.x)[y < -0.08].norm(dim=1).max() < 0.007
    assert observer.corrected(believed, blind) is believed


def test_a_gripper_that_starts_low_and_shut_opens_and_comes_from_above(model):
    joints = joints_at(0.08, 0.2, 0.01, opening=0.0)
    thing = Cord(model, joints)

    plan = plan_motion(thing.world, Goal.of_points(model, line(*PULLED)), joints, 1.0, 0.02)

    thing.move(*plan.joints[1:])
    action = model.rig.action(plan.joints)
    closing = np.flatnonzero(~action.closed)[-1] + 1
    assert thing.miss(*PULLED) < 0.012
    assert (plan.before, plan.after) == pytest.approx((0.08, thing.miss(*PULLED)), abs=0.004)
    assert action.poses[:closing, 2, 3].max() > 0.05
    np.testing.assert_allclose(action.poses[closing, :3, 3], (0, 0.14, 0.01), atol=0.006)


def test_an_object_out_of_reach_is_refused(model):
    far = cord()._replace(means=cord().means + torch.tensor([0.6, 0, 0]))
    with pytest.raises(InputError, match="cannot reach the object"):
        plan_motion(World(model, far, ABOVE_END), Goal.of_points(model, line(*PULLED)), ABOVE_END, 1.0, 0.02)


def test_the_planner_takes_hold_again_after_a_slip_and_reaches_the_goal(model):
    wanted = (0, 0.0), (0, 0.3)
    thing, rows, slipped = Cord(model), [ABOVE_END], False
    planner = ScenePlanner(model, Goal.of_points(model, line(*wanted)), ABOVE_END, thing.shots(), seconds=1.2)
    assert planner.plan.before == pytest.approx(0.15, abs=0.01)

    while not planner.finished:
        rows.append(planner.command)
        thing.move(rows[-1])
        if not slipped and thing.miss(*wanted) < 0.13:
            thing.state, slipped = thing.state._replace(tethers=thing.state.tethers * np.nan), True
        planner.step(thing.now, thing.shots())

    assert (np.diff(model.rig.action(np.array(rows)).closed.astype(int)) == 1).sum() == 2
    assert thing.miss(*wanted) < 0.02
    assert planner.reached
    assert np.abs(np.diff(rows, axis=0)[:, :-1]).max() * 10 <= 5


def test_an_object_that_is_at_its_goal_is_left_alone(model):
    shots = Cord(model).shots()
    planner = ScenePlanner(model, Goal.of_pictures(model, shots), ABOVE_END, shots)
    assert planner.finished
    assert planner.distance < 5e-4
    np.testing.assert_array_equal(planner.command, ABOVE_END)
    with pytest.raises(ValueError, match="joints must be finite"):
        planner.step(ABOVE_END[1:], shots)
