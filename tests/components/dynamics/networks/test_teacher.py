import numpy as np
import torch

from softgate.components.dynamics.networks.teacher import Flow
from softgate.components.dynamics.training.muon import Muon, orthogonalise


def test_the_flow_learns_two_modes_a_correlation_and_its_context():
    torch.manual_seed(0)
    flow, generator, steps = Flow(context=1, sensors=2), torch.Generator().manual_seed(0), 500
    optimizer = Muon(flow.parameters(), 0.02, 0.0)
    for step in range(steps):
        context, side = (2.0 * torch.randint(2, (256, 1)) - 1 for _ in range(2))
        residual = torch.cat([side, side * context], -1) + 0.1 * torch.randn(256, 2)
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / steps)
        optimizer.zero_grad()
        flow.loss(residual, context, torch.ones(256, 2, dtype=torch.bool), generator).mean().backward()
        optimizer.step()
    with torch.no_grad():
        draws = flow.sample(
            torch.tensor([[1.0], [-1.0]]), torch.ones(2, 2, dtype=torch.bool), 2000, 40, generator
        )
    assert (draws.abs() < 0.5).float().mean() < 0.06  # a normal of the same variance puts 38% there
    assert np.corrcoef(draws[:, 0].T)[0, 1] > 0.9
    assert np.corrcoef(draws[:, 1].T)[0, 1] < -0.9


def test_draws_stay_finite_in_a_context_far_from_any_seen():
    torch.manual_seed(0)
    context, present = torch.full((1, 1), 1e6), torch.ones(1, 2, dtype=torch.bool)
    with torch.no_grad():
        assert Flow(1, 2).sample(context, present, 8, 40, torch.Generator().manual_seed(0)).abs().max() < 40


def test_a_sensor_that_is_not_read_has_no_effect_on_the_loss():
    flow, present = Flow(1, 2), torch.tensor([[True, False]])
    first, second = (
        flow.loss(torch.tensor([[0.3, other]]), torch.zeros(1, 1), present, torch.Generator().manual_seed(0))
        for other in (0.0, 50.0)
    )
    assert torch.equal(first, second)
    assert first[0, 1] == 0


def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values():
    matrix = torch.randn(30, 8, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, -1.5, 8)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    core = left.T @ orthogonalise(matrix) @ right.T
    assert torch.allclose(core, torch.eye(8), atol=0.35)
    assert torch.allclose(core, core.diag().diag(), atol=1e-3)
