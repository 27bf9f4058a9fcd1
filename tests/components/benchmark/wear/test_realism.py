"""The classifier finds each way in which made-up data is too clean, and nothing in honest copies."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from softgate.components.augmentation.augmenter import make_augmenter
from softgate.components.augmentation.settings import WearSettings
from softgate.components.benchmark.wear.realism import augmentation_realism, measure_realism, separability
from tests.rigs import spring_corpus

STEP = 0.01


def on_grid(values):
    return np.round(values / STEP) * STEP


@pytest.fixture(scope="module")
def logs():
    corpus, rng = spring_corpus([0, 1], 8000), np.random.default_rng(0)
    for episode in corpus.episodes:
        episode.sensors[:] = on_grid(episode.sensors)
        episode.sensors[rng.random(len(episode)) < 0.01, 1] = np.nan
    return corpus


def noise(window, size):
    return np.random.default_rng(0).normal(0, size, len(window))


FLAWS = {
    "smoothed": lambda s: np.c_[on_grid(ndimage.uniform_filter1d(s[:, 0], 2)), s[:, 1:]],
    "off the grid": lambda s: np.c_[s[:, 0] + noise(s, STEP / 10), s[:, 1:]],
    "not held": lambda s: np.c_[s[:, :2], on_grid(s[:, 2] + noise(s, STEP / 2))],
    "no dropouts": lambda s: np.where(np.isnan(s), np.roll(s, 1, axis=0), s),
    "uncorrelated": lambda s: np.c_[s[::-1, 0], s[:, 1:]],
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_in_one_sensor_is_found(logs, flaw):
    auc = measure_realism(logs, lambda window, _: replace(window, sensors=FLAWS[flaw](window.sensors)))
    assert auc.low > 0.7


def test_the_augmentation_leaves_no_trace(logs):
    augmenter = make_augmenter(logs, WearSettings())
    assert augmentation_realism(augmenter, logs, np.random.default_rng(0)).value < 0.55


def test_two_samples_of_one_robot_are_not_told_apart():
    real, other = (np.split(spring_corpus([seed], 12_800).episodes[0].sensors, 100) for seed in (0, 1))
    assert 0.38 < separability(real, other).value < 0.62


def test_a_few_rows_give_no_figure():
    assert measure_realism(spring_corpus([0], 100), lambda window, _: window) is None
