import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.capture.settings import NetworkSettings, TrustSettings
from softgate.components.scenes.monitor import decisions, fit_gap_limits
from softgate.components.scenes.predicting import predict
from softgate.components.scenes.rig import Action
from softgate.components.scenes.simulator import kernels
from softgate.components.scenes.simulator.features import contacts
from softgate.components.scenes.simulator.hierarchy import Skin, body_of_splats, cluster
from softgate.components.scenes.simulator.integrator import _Integrate, rotations_along
from softgate.components.scenes.simulator.model import Simulator, deformation
from softgate.components.scenes.tracking import track
from softgate.edge.errors import InputError
from tests.components.scenes.stage import CAMERAS, SMALL, cord, cord_body, photograph, pull

H = 1e-3


def simulator(noise=0.0, seed=0):
    torch.manual_seed(seed)
    model = Simulator(NetworkSettings(width=16), 20.0).requires_grad_(False)
    for each in model.parameters():
        each += noise * torch.randn_like(each)
    return model


def lone(x, v, seconds, friction=(0.5, 0.5)):
    nodes = torch.tensor([[0, 0, 0, 0, *friction, 0, 0, 1, 0]], dtype=torch.float64)
    constants = (
        np.zeros((0, 2), int),
        np.zeros((1, 1), int),
        np.zeros((1, 1)),
        np.ones(1),
        np.zeros(1),
        np.zeros(1, bool),
        H,
    )
    state = (torch.tensor([each], dtype=torch.float64) for each in (x, v))
    return _Integrate.apply(*state, nodes, torch.zeros(0, 4), constants, round(seconds / H))[0][0]


def test_a_lone_point_falls_and_slides_as_it_should():
    assert lone((0, 0, 1), (0, 0, 0), 0.3)[2] == pytest.approx(1 - kernels.GRAVITY * 0.3**2 / 2, abs=0.002)
    assert lone((0, 0, 1), (0, 0, 0), 1.0)[2] == pytest.approx(0, abs=1e-12)
    assert lone((0, 0, 0), (1, 0, 0), 1.0)[0] == pytest.approx(1 / (2 * 0.5 * kernels.GRAVITY), rel=0.02)
    assert lone((0, 0, 0), (0, 1, 0), 1.0, (0.5, 0.25))[1] == pytest.approx(
        1 / (2 * 0.25 * kernels.GRAVITY), rel=0.02
    )


def test_the_adjoint_matches_finite_differences():
    random, level = np.random.default_rng(0), cord_body().fine
    count, links = len(level.rest), len(level.edges)
    x = level.rest.double() + torch.tensor(random.normal(0, 0.001, (count, 3)))
    material = random.uniform(0.5, 1.5, (count, 5)) * (2, 0.6, 0.2, 3000, 20)
    nodes = np.c_[random.normal(0, 1, (count, 3)), material, np.tile((0.6, 0.8), (count, 1))]
    springs = random.uniform(0.8, 1.2, (links, 4)) * (2e4, 3e3, 0.03, 20)
    floor = (x[:, 2] - 0.05 * (torch.arange(count) % 2)).numpy()
    constants = (
        level.edges.numpy(),
        level.ring.numpy(),
        level.bend.numpy(),
        level.mass.numpy(),
        floor,
        np.zeros(count, bool),
        H,
    )
    inputs = [torch.as_tensor(each) for each in (x, random.normal(0, 0.3, (count, 3)), nodes, springs)]
    pull = torch.tensor(random.normal(0, 1, (2, count, 3)))

    def result(*own):
        return (torch.stack(_Integrate.apply(*own, constants, 12)) * pull).sum()

    gradients = torch.autograd.grad(result(*(each.requires_grad_() for each in inputs)), inputs)
    for index, gradient in enumerate(gradients):
        for column in range(min(gradient.shape[1], kernels.AXIS_X)):
            step = torch.zeros_like(gradient)
            step[:, column] = (
                1e-7
                * inputs[index].detach()[:, column].abs().mean()
                * torch.tensor(random.normal(size=len(step)))
            )
            ends = (
                result(*(own + sign * step if k == index else own for k, own in enumerate(inputs)))
                for sign in (1, -1)
            )
            assert float((next(ends) - next(ends)).detach()) / 2 == pytest.approx(
                float((gradient * step).sum()), rel=2e-3
            )


def test_clusters_sit_at_their_childrens_centre_of_mass():
    cloud, body = cord().cloud(), cord_body()
    owner = cluster(cloud.means.double().numpy(), cloud.opacities.double().numpy(), SMALL.fine)
    np.testing.assert_allclose(
        [cloud.means[owner == k].mean(0) for k in range(SMALL.fine)], body.fine.rest, atol=1e-6
    )
    totals = [(level.mass[:, None] * level.rest).mean(0) for level in (body.fine, body.coarse)]
    torch.testing.assert_close(*totals, atol=1e-6, rtol=0)


def test_a_deformation_keeps_volume_and_zero_is_no_change():
    torch.testing.assert_close(deformation(torch.zeros(8)), torch.eye(3))
    changed = deformation(3 * torch.randn(50, 8, generator=torch.Generator().manual_seed(0)))
    torch.testing.assert_close(changed.det(), torch.ones(50), atol=1e-5, rtol=0)
    assert torch.linalg.svdvals(changed).max() > 1.2


def test_splats_follow_a_rigid_move_with_their_covariances():
    cloud, level = cord().cloud(), cord_body().fine
    cloud = cloud._replace(covariances=cloud.covariances * torch.tensor([1, 9, 1]))
    turns = torch.tensor(
        Rotation.from_euler("z", np.linspace(0, 2, 12)[:, None]).as_matrix(), dtype=torch.float32
    )
    positions = level.rest @ turns.mT + 0.1
    moved = Skin.of(cloud.means, level).carry(cloud, positions[-1], rotations_along(level, positions)[-1])
    torch.testing.assert_close(moved.means, cloud.means @ turns[-1].T + 0.1, atol=1e-4, rtol=0)
    torch.testing.assert_close(
        moved.covariances, turns[-1] @ cloud.covariances @ turns[-1].T, atol=1e-5, rtol=0
    )


def test_the_gripper_takes_only_what_it_closes_on_and_lets_go():
    body = cord_body()
    end, far = int(body.fine.rest[:, 1].argmax()), pull()
    far = Action(
        far.poses + np.pad([[0.3]], ((0, 3), (3, 0))), far.closed, far.points + np.array([0.3, 0, 0])
    )
    held, dropped, missed = predict(simulator(), [body] * 3, [pull(), pull(release=20), far])
    assert (held.positions[-1, end] - torch.tensor(pull().poses[-1, :3, 3])).norm() < 0.02
    assert dropped.positions[19, end, 2] > 0.03 > dropped.positions[-1, :, 2].max()
    assert (missed.positions - body.fine.rest).abs().max() < 0.003


def test_what_starts_in_the_air_falls_and_what_starts_under_the_table_is_refused():
    def raised(by):
        return body_of_splats(cord().cloud()._replace(means=cord().means + torch.tensor([0, 0, by])), SMALL)

    assert predict(simulator(), [raised(0.2)], [pull(release=1)])[0].positions[-1, :, 2].max() < 0.015
    with pytest.raises(InputError, match="under the table"):
        raised(-0.05)


def test_it_does_not_matter_which_way_the_scene_is_turned():
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("z", 1.0).as_matrix()
    rotation, body, action = torch.tensor(turn[:3, :3], dtype=torch.float32), cord_body(), pull(12)
    fine, coarse = (
        each._replace(rest=each.rest @ rotation.T, axis=each.axis @ rotation.T) for each in body[:2]
    )
    turned = body._replace(fine=fine, coarse=coarse)
    actions = action, Action(turn @ action.poses, action.closed, action.points @ turn[:3, :3].T)
    one, other = predict(simulator(0.1), [cord_body(), turned], actions)
    assert torch.cdist(one.positions[-1] @ rotation.T, other.positions[-1]).amin(1).max() < 5e-4


@pytest.mark.parametrize("seed", range(3))
def test_any_weights_give_a_finite_rollout_above_the_table(seed):
    body = cord_body()
    (motion,) = predict(simulator(3.0, seed), [body], [pull(100)])
    assert motion.deformations.isfinite().all()
    assert (motion.positions[..., 2] >= body.floor - 1e-6).all()


@pytest.mark.parametrize("neighbours", [4, 8])
def test_the_stiffest_material_is_stable(neighbours):
    model, body = (
        simulator(),
        body_of_splats(cord().cloud(), SMALL.model_copy(update={"neighbours": neighbours})),
    )
    for each in model.material.values():
        each[0], each[1] = 9.0, 0.0
    model.material["edges"][0, kernels.LENGTH] = 0.0
    (motion,) = predict(model, [body], [pull(60)])
    assert motion.positions.diff(dim=0).norm(dim=2).max() < 0.01


def test_a_fold_makes_contacts_that_the_rest_shape_lacks():
    level = cord_body().fine
    folded = torch.cat([level.rest[:, :1] + 0.01 * (level.rest[:, 1:2] > 0), level.rest[:, 1:].abs()], 1)
    assert len(contacts(level, level.rest, 1)) == 0
    sides = level.rest[contacts(level, folded, 1), 1]
    assert len(sides) > 3
    assert (sides.prod(1) < 0).all()


@pytest.mark.parametrize("depth", [True, False])
def test_tracks_follow_the_film_and_doubt_what_is_hidden(depth):
    cloud, body, action = cord().cloud(), cord_body(), pull(20)
    (motion,), skin = predict(simulator(), [body], [action]), Skin.of(cloud.means, body.fine)
    footage = []
    for camera in CAMERAS:
        shots = [photograph(skin.carry(cloud, *now), camera, depth) for now in zip(*motion, strict=True)]
        rgb, mask = (np.array([getattr(each, name) for each in shots]) for name in ("rgb", "object"))
        robot = np.zeros_like(mask)
        robot[8:11] = True
        footage.append(
            Footage(rgb, mask & ~robot, robot, np.array([s.depth for s in shots]) if depth else None)
        )
    tracks = track(body, cloud, action, CAMERAS, footage)
    assert np.linalg.norm(tracks.positions - motion.positions.numpy(), axis=2)[14:].mean() < 0.008
    assert tracks.weights[9].max() < 0.35 < 0.7 < tracks.weights[15].mean()


def test_a_growing_gap_ends_trust_and_a_blind_frame_falls_back():
    healthy = np.abs(np.random.default_rng(0).normal(0, 0.002, (9, 60, 3)))
    limits = fit_gap_limits(list(healthy[:8]), 20.0, TrustSettings())
    assert np.mean([each.mode == "trust" for each in decisions(limits, 20.0, healthy[8])]) > 0.85
    slipping = decisions(limits, 20.0, healthy[8] + 0.005 * np.arange(-30, 30).clip(0)[:, None])
    assert {(each.mode, each.reason) for each in slipping[40:]} == {("fallback", "surprise")}
    assert decisions(limits, 20.0, np.full((1, 3), np.nan))[0].reason == "stale_sensor"
