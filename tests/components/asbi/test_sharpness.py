"""Posteriors that a mixture on principal components misses."""

import numpy as np
import pytest

from softgate.components.asbi import Experiment
from softgate.components.asbi.estimator import Scaling, regress
from softgate.components.asbi.summaries import summarise
from softgate.components.asbi.tasks.exact import SLCP
from softgate.components.threads import one_thread

pytestmark = pytest.mark.slow


def test_four_modes_in_five_parameters_are_sharp_and_stored(tmp_path):
    task, rng = SLCP.task, np.random.default_rng(5)
    observed = task.simulate(np.array([[0.7, -1.0, 1.0, -0.9, 0.6]]), task.actions, rng)[0]
    first, second = task.experiment(0, simulations=6000), task.experiment(0)
    first.tell(first.ask(), observed)
    first.save(tmp_path / "saved.json")
    second.restore(tmp_path / "saved.json")
    found, exact = second.sample(5000), SLCP.posterior(observed, 2000, rng)

    assert np.bincount((found[:, 2:4] > 0) @ (1, 2)) / len(found) == pytest.approx([0.25] * 4, abs=0.13)
    quartiles = [np.quantile(np.abs(each[:, 2:4]), (0.25, 0.75), axis=0) for each in (found, exact)]
    np.testing.assert_allclose(*quartiles, atol=0.15)


def test_summaries_find_a_delay_between_noisy_channels_that_components_lose():
    rng = np.random.default_rng(0)
    delay, first = rng.integers(-4, 5, 901), rng.normal(size=(901, 256))
    x = np.stack([first, [np.roll(each, by) for each, by in zip(first, delay, strict=True)]], axis=2)
    z = rng.normal(delay[:, None], 0.01)
    with one_thread(blas=True):
        summaries, observed = summarise(x[1:], z[1:], x[0], 400, rng)
        (learnt, residuals), (_, lost) = regress(summaries, z[1:]), regress(Scaling.of(x[1:])(x[1:]), z[1:])

    assert residuals.std() < 0.3 < 2 < lost.std()
    assert learnt.predict(observed[None])[0] == pytest.approx(delay[0], abs=0.5)


def test_summaries_of_noise_tell_nothing_of_the_rows_that_they_were_learnt_from():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(600, 128)), rng.normal(size=(600, 1))
    with one_thread(blas=True):
        summaries, _ = summarise(x, z, x[0], 300, rng)
    assert abs(np.corrcoef(summaries[:, 0], z[:, 0])[0, 1]) < 0.15


def test_a_tone_of_any_phase_gives_up_its_frequency_beside_a_dead_channel_and_a_gap():
    def ringing(theta, action, rng):
        tone = np.sin(theta * np.arange(300) + rng.uniform(0, 2 * np.pi, theta.shape))
        return np.stack([rng.normal(tone, 1.0), np.ones_like(tone)], axis=2)

    observed = ringing(np.array([[1.3]]), None, np.random.default_rng(1))[0]
    observed[100:120] = np.nan
    experiment = Experiment(ringing, [0.3], [2.5], [0], simulations=2000, workers=0, progress=False)
    experiment.tell([0], observed)
    low, high = np.quantile(experiment.sample(5000), (0.02, 0.98))
    assert 1.25 < low < 1.3 < high < 1.35
