"""The quick rollouts give the numbers of the ones that train."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from softgate.components.scenes.baselines import Fitted
from softgate.components.scenes.capture.settings import NetworkSettings
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.predicting import predict
from softgate.components.scenes.sequences import drive_of
from softgate.components.scenes.simulator.copies import Copies
from softgate.components.scenes.simulator.features import contacts
from softgate.components.scenes.simulator.hierarchy import Skin, body_of_splats, together
from softgate.components.scenes.simulator.integrator import State
from softgate.components.scenes.simulator.model import Simulator
from softgate.components.scenes.simulator.spring_mass import SpringMass
from tests.components.scenes.stage import cord, cord_body, pull
from tests.released.archives import unpack
from tests.released.watching import SEQUENCE, model_of

SPRINGS = np.array([0.5, -2.0, -3.0, -1.0, -3.0, -1.5, 1.0, -4.0, -4.0])


def simulator():
    torch.manual_seed(0)
    model = Simulator(NetworkSettings(width=16), 20.0).requires_grad_(False)
    for each in model.parameters():
        each += 0.1 * torch.randn_like(each)
    return model


def actions():
    """More than one block of lanes. Some let go, and one never closes."""
    pulls = np.random.default_rng(0).uniform((-0.1, 0, 0), 0.1, (9, 3))
    releases = [None, 7, 1, None, 12, None, None, 8, None]
    return [*(pull(16, *each) for each in zip(pulls, releases, strict=True)), pull(16)]


def rolled_out(dynamics, body, own, stride=1):
    copies = Copies(dynamics, body, len(own))
    return copies.rollout(copies.repeated(State.at_rest(body)), drive_of(own), stride)


@pytest.mark.parametrize("stride", [1, 5])
def test_copies_move_as_the_simulator_moves_them(stride):
    model, body, own = simulator(), cord_body(), actions()
    every = together([body] * len(own))
    start, (x, y, z) = State.at_rest(every), body.fine.rest.T
    folded = torch.stack([x + 0.004 * (y > 0), y.abs(), z], 1)
    start = start._replace(x=torch.cat([start.x[: -len(x)], folded]))
    steps = dict(model.rollout(every, start, drive_of(own), stride))

    state, positions = Copies(model, body, len(own)).rollout(start, drive_of(own), stride)

    assert len(contacts(body.fine, folded, 1))
    assert (positions[-1] - positions[0]).abs().max() > 0.1
    for frame, step in steps.items():
        torch.testing.assert_close(positions[frame].flatten(0, 1), step.state.x, atol=2e-5, rtol=0)
    torch.testing.assert_close(state, steps[15].state, atol=5e-3, rtol=0, equal_nan=True)


def test_copies_move_as_the_spring_mass_baseline_moves_them():
    class Take(SimpleNamespace):
        def __len__(self):
            return len(self.action.closed)

    body, own, rig = cord_body(), actions(), SimpleNamespace(description=SimpleNamespace(rate_hz=20.0))
    baseline = Fitted(None, None, SPRINGS).predictors(8e-4)["spring-mass"]
    motions = baseline([Take(body=body, action=each, rig=rig, driven=None) for each in own])

    positions = rolled_out(SpringMass(SPRINGS, 20.0, 8e-4), body, own, stride=4).positions

    torch.testing.assert_close(positions, torch.stack([m.positions for m in motions], 1), atol=2e-5, rtol=0)


def test_a_released_model_gives_its_recorded_rollout(tmp_path):
    unpack(tmp_path, "scenes")
    model = SceneModel.load(model_of(tmp_path / "rope"))
    body = body_of_splats(model.start.cloud(), model.hierarchy)

    positions = rolled_out(
        model.simulator, body, [model.rig.action_of(tmp_path / "rope" / SEQUENCE)]
    ).positions

    was = np.loadtxt(tmp_path / "predicted.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(positions.flatten(1), was, atol=2e-4)


def test_splats_are_carried_alike_with_and_without_gradients():
    cloud, body = cord().cloud(), cord_body()
    cloud = cloud._replace(covariances=cloud.covariances * torch.tensor([1, 9, 4]))
    (motion,), skin = predict(simulator(), [body], [pull(10)]), Skin.of(cloud.means, body.fine)
    x, deformations = motion.positions[-1] - torch.tensor([0, 0, 0.01]), motion.deformations[-1]

    quick, slow = (
        skin.carry(cloud, x, deformations),
        skin.carry(cloud, x.clone().requires_grad_(), deformations),
    )

    assert slow.means.requires_grad
    assert quick.means[:, 2].min() == 0
    torch.testing.assert_close(quick.means, slow.means, atol=1e-6, rtol=0)
    torch.testing.assert_close(quick.covariances, slow.covariances, atol=1e-9, rtol=0)
