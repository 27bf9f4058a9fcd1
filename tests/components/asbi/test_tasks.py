import numpy as np
import pytest

from softgate.components.asbi.tasks import chain, collision, exact, pouring
from softgate.components.asbi.tasks.numerical import (
    TRUTH,
    design,
    exact_posterior,
    reproduction_error,
    simulate,
)
from softgate.components.twin import tentacle


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_exact_posterior_is_least_squares_away_from_the_bounds(rng):
    actions = np.array([[-1.0], [5.0], [2.0]])
    observations, matrix = simulate(np.tile(TRUTH, (3, 1)), actions, rng), design(actions)
    draws = exact_posterior(actions, observations, 100_000, rng)
    np.testing.assert_allclose(draws.mean(axis=0), np.linalg.lstsq(matrix, observations)[0][:, 0], atol=0.003)
    np.testing.assert_allclose(np.cov(draws.T), np.linalg.inv(matrix.T @ matrix), rtol=0.1)


def test_the_truth_reproduces_to_the_noise(rng):
    assert reproduction_error(np.tile(TRUTH, (10**5, 1)), -3, rng) == pytest.approx(
        2 / np.sqrt(np.pi), abs=0.01
    )


@pytest.mark.parametrize("theta", [(1.5, 0.25, 0.7), (1.0, 0.3, 0.3), (1.9, 0.5, 0.9)])
def test_the_box_slides_as_far_as_momentum_and_friction_say(rng, theta):
    (mass, friction, bounce), speed, striker = theta, 3.0, 0.5
    slid = collision.simulate(np.tile(theta, (20, 1)), np.tile([speed, striker], (20, 1)), rng)[:, 0].mean()
    start = (1 + bounce) * striker / (striker + mass) * speed
    assert slid == pytest.approx(start**2 / (2 * 9.81 * friction), rel=0.15)


def test_beads_pour_at_a_tilt_that_holds_gravel_and_scatter_further(rng):
    beads, gravel = (
        pouring.simulate(np.tile(each, (2, 1)), np.array([[15.0, 0.12], [60.0, 0.12]]), rng)
        for each in (pouring.BEADS, pouring.GRAVEL)
    )
    assert beads[0, 0] < 0.7 < gravel[0, 0]
    assert beads[1, 3] - beads[1, 1] > 2 * (gravel[1, 3] - gravel[1, 1])


def test_a_tentacles_parameter_acts_on_its_own_segment(rng):
    names = list(tentacle.PARAMETERS)
    theta = np.tile([(each.low + each.high) / 2 for each in tentacle.PARAMETERS.values()], (2, 1))
    theta[:, [name.endswith("leak") for name in names]] = 0.0
    theta[1, names.index("segment3.leak")] = 0.3
    sound, leaking = (
        tentacle.Tentacle()
        .rollout(theta, np.full((400, 4), 80.0), np.zeros((400, 12)), rng)[:, -50:, :4]
        .mean(axis=1)
    )
    assert (sound - leaking > 3).tolist() == [False, False, True, False]


@pytest.mark.parametrize("solved", [exact.SLCP, exact.ARM, exact.VIBRATION], ids=["slcp", "arm", "vibration"])
def test_a_likelihood_is_that_of_its_simulator(rng, solved):
    """Only the true likelihood has a score with no mean, whose variance is the mean curvature."""
    task = solved.task
    theta, step = task.low + 0.7 * (task.high - task.low), 1e-4 * np.diag(task.high - task.low)
    near = np.r_[[theta], theta + step, theta - step]
    observations = task.simulate(np.tile(theta, (3000, 1)), task.actions, rng)
    at, up, down = np.split(
        np.array([solved.log_likelihood(near, x) for x in observations]), [1, 1 + len(theta)], axis=1
    )
    score = (up - down) / 2
    assert np.abs(score.mean(axis=0) / score.std(axis=0)).max() < 0.07
    np.testing.assert_allclose(score.var(axis=0), (2 * at - up - down).mean(axis=0), rtol=0.25)


def test_the_chain_moves_as_its_equations_of_motion_say(rng):
    theta, frequency = chain.CHAIN.draw(rng), 2.0
    links = theta[:6] + 1j * frequency * theta[6:12]
    stiffness = np.diag(links + np.r_[links[1:], 0]) - np.diag(links[1:], 1) - np.diag(links[1:], -1)
    motion = np.linalg.solve(stiffness - frequency**2 * np.eye(6), theta[12] * np.eye(6)[-1])
    seen = chain.simulate(np.tile(theta, (2000, 1)), np.full((2000, 1), frequency), rng).mean(axis=0)
    np.testing.assert_allclose(seen, np.r_[motion.real, motion.imag], atol=0.002)
