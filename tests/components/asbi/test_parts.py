"""The engine's pieces against closed forms."""

import numpy as np
import pytest
from scipy import stats

from softgate.components.asbi.beliefs import Box, FlatMixture, Mixture
from softgate.components.asbi.estimator import regress
from softgate.components.asbi.record import Record
from softgate.components.asbi.region import Region
from softgate.components.asbi.sampling import temper
from softgate.components.asbi.simulation import BlackBox, Runner
from softgate.components.asbi.strangeness import STRANGE, strangeness
from softgate.edge.errors import InputError

BOX = Box.checked([0, -2], [1, 6])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_mixtures_density_and_draws_agree_with_scipy(rng):
    means, roots = rng.normal(size=(2, 3)), rng.normal(size=(2, 3, 3))
    mixture = Mixture(np.array([0.3, 0.7]), means, roots)
    points = mixture.sample(50_000, rng)
    each = [
        stats.multivariate_normal(mean, root @ root.T).pdf(points)
        for mean, root in zip(means, roots, strict=True)
    ]
    np.testing.assert_allclose(mixture.log_density(points), np.log(mixture.weights @ each), atol=1e-8)
    np.testing.assert_allclose(points.mean(axis=0), mixture.weights @ means, atol=0.04)


def test_the_prior_is_uniform_in_the_box_and_nothing_outside(rng):
    assert stats.kstest(BOX.theta(BOX.prior.sample(5000, rng))[:, 1], "uniform", (-2, 8)).pvalue > 0.01
    density = BOX.log_density(BOX.prior, np.array([[0.5, 0.0], [0.0, 6.0], [1.1, 0.0]]))
    np.testing.assert_allclose(density, [-np.log(8), -np.log(8), -np.inf])


def test_a_log_uniform_prior_and_a_nuisance_have_their_own_densities(rng):
    box = Box.checked([0.01, 0, 1], [10, 2, 5], [True, False, True], [False, False, True])
    each = stats.loguniform(0.01, 10), stats.uniform(0, 2), stats.loguniform(1, 5)
    theta = box.theta(box.prior.sample(5000, rng), rng)
    assert (
        min(stats.kstest(column, own.cdf).pvalue for column, own in zip(theta.T, each, strict=True)) > 0.001
    )
    exact = sum(own.logpdf(column) for column, own in zip(theta.T, each, strict=True))
    np.testing.assert_allclose(box.log_density(box.prior, theta), exact)
    assert box.log_density(box.prior, np.array([[-1.0, 1, 2]])) == -np.inf


@pytest.mark.parametrize("columns", [3, 200])
def test_left_out_residuals_are_as_large_as_new_rows_are(rng, columns):
    slopes = rng.normal(size=(columns, 2))
    given = rng.normal(size=(4100, columns))
    target = given @ slopes + rng.normal(size=(4100, 2))
    fit, residuals = regress(given[:100], target[:100])
    assert residuals.std() == pytest.approx((target[100:] - fit.predict(given[100:])).std(), rel=0.2)


def test_a_narrowed_region_keeps_the_beliefs_shape_and_both_modes(rng):
    modes = Mixture(
        np.array([0.5, 0.5]), np.array([[0.0, 0.0], [1.5, 0.0]]), np.tile(0.06 * np.eye(2), (2, 1, 1))
    )
    region = Region(BOX.prior).narrowed(modes, rng)
    everywhere = BOX.prior.sample(400_000, rng)
    exact, drawn = everywhere[region.holds(everywhere)], region.sample(4000, rng)
    assert len(exact) < 0.1 * len(everywhere)
    assert region.holds(modes.sample(5000, rng)).mean() > 0.999
    assert np.mean(drawn[:, 0] > 0.75) == pytest.approx(np.mean(exact[:, 0] > 0.75), abs=0.05)
    assert drawn[:, 1].std() == pytest.approx(exact[:, 1].std(), rel=0.05)


def test_with_many_parameters_the_fence_is_not_taken_for_a_prior(rng):
    size, noise = 12, 0.1
    exact = Mixture.normal(np.zeros(size), noise / np.hypot(1, noise) * np.eye(size))
    ball = rng.standard_normal((8000, size + 2))
    cloud = 7 * noise * ball[:, :size] / np.linalg.norm(ball, axis=1, keepdims=True)
    regression, _ = regress(rng.normal(cloud, noise), cloud)
    learnt = Mixture.normal(np.zeros(size), regression.root)

    widened = Region(Mixture.normal(np.zeros(size), np.eye(size)), cloud=cloud).unfenced(
        learnt, np.zeros(size, bool), rng
    )

    assert learnt.covariance.trace() / exact.covariance.trace() < 0.85
    assert 1 < widened.covariance.trace() / exact.covariance.trace() < 1.25


def test_a_flat_belief_is_a_truncated_gaussian_in_the_parameter_and_is_saved_whole(rng, tmp_path):
    box = Box.checked([0, 0], [1, 1])
    belief = FlatMixture(
        np.ones(1), np.array([[0.05, 0.0]]), np.diag([0.1, 1])[None], np.array([True, False])
    )
    Record(box, belief).save(tmp_path / "saved.json")
    belief, exact = Record.load(tmp_path / "saved.json").belief, stats.truncnorm(-0.5, 9.5, 0.05, 0.1)

    theta = box.theta(belief.sample(20_000, rng))

    np.testing.assert_allclose(theta.mean(axis=0), [exact.mean(), 0.5], rtol=0.02)
    np.testing.assert_allclose(box.log_density(belief, theta[:50]), exact.logpdf(theta[:50, 0]), atol=0.02)


def test_tempering_reaches_a_posterior_far_narrower_than_the_prior(rng):
    found = temper(
        BOX.prior.sample(2000, rng), BOX.prior.log_density, lambda z: -((z[:, 0] - 1) ** 2) / 2e-6, rng
    )
    assert found[:, 0].mean() == pytest.approx(1.0, abs=3e-4)
    np.testing.assert_allclose(found.std(axis=0), [1e-3, 1.0], rtol=0.15)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.normal(size=(n, 1)),
        lambda rng, n: rng.standard_t(2, (n, 3)),
        lambda rng, n: 1.0 * rng.poisson(1.0, (n, 1)),
        lambda rng, n: rng.normal(size=(n, 60)).cumsum(axis=1),
    ],
)
def test_sound_observations_are_seldom_called_strange(rng, draw):
    called = [strangeness(draw(rng, 300), draw(rng, 1)[0], rng) > STRANGE for _ in range(150)]
    assert stats.binomtest(sum(called), len(called), 4 / 300, alternative="greater").pvalue > 0.01


def test_a_series_of_another_shape_is_strange_though_every_value_is_in_range(rng):
    time = np.linspace(0, 6, 60)
    simulated = rng.uniform(-1, 1, (1000, 1)) * np.sin(time) + rng.normal(0, 0.02, (1000, 60))
    assert strangeness(simulated, 0.5 * np.sin(time) * np.cos(time / 3), rng) > STRANGE


def test_one_row_that_raises_costs_no_other(rng):
    def touchy(theta, action, rng):
        if (theta[:, 0] > 0.9).any():
            raise OverflowError("too stiff")
        return np.where(theta[:, :1] < 0.2, np.nan, theta)

    black_box, z = BlackBox(Runner(touchy), BOX, rng), BOX.prior.sample(700, rng)
    kept, first = black_box.run(z, np.zeros(1)), BOX.theta(z)[:, 0]
    assert (black_box.spent, black_box.failed) == (700, np.sum((first < 0.2) | (first > 0.9)))
    np.testing.assert_array_equal(kept.x, BOX.theta(kept.z))


def test_a_wrong_shape_from_the_simulator_is_an_error(rng):
    with pytest.raises(InputError, match=r"returned the shape \(2, 3\)"):
        BlackBox(Runner(lambda theta, *_: theta.T), BOX, rng).run(np.zeros((5, 2)), np.zeros(1))
