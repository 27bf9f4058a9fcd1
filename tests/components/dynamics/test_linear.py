from dataclasses import replace

import numpy as np
import pytest

from softgate.components.dynamics.channels import choose_horizon, measure_channels
from softgate.components.dynamics.linear import by_age
from softgate.components.dynamics.streams import chunks
from softgate.components.logs.episodes import Corpus, Episode
from softgate.edge.errors import InputError
from tests.rigs import CAMERA_TICKS, SENTINEL, spring_corpus
from tests.training import fitted_linear


def test_placeholders_and_sentinels_do_not_bend_the_scales():
    clean, dirty = spring_corpus([0], 4000), spring_corpus([0], 4000)
    dirty.episodes[0].sensors[:100] = 0.0
    dirty.episodes[0].sensors[500::50, 0] = SENTINEL
    expected, channels = measure_channels(clean), measure_channels(dirty)
    assert channels.interval.tolist() == [1, 1, CAMERA_TICKS]
    assert channels.centre == pytest.approx(expected.centre, abs=0.03)
    assert channels.spread == pytest.approx(expected.spread, rel=0.03)


def test_logs_in_which_nothing_moves_are_refused():
    still = Corpus(("a",), (), 10.0, ((),), (Episode("still", np.ones((500, 1)), np.ones((500, 0))),))
    with pytest.raises(InputError, match="Too little data"):
        measure_channels(still)


@pytest.mark.parametrize(
    ("rate_hz", "ticks", "asked", "expected"),
    [(200, 5000, None, 400), (1, 600, None, 10), (100, 100, None, 75), (100, 5000, 0.5, 50)],
)
def test_the_horizon_suits_the_rate_and_the_episodes(rate_hz, ticks, asked, expected):
    assert choose_horizon(spring_corpus([0, 1], ticks, rate_hz), asked) == expected


def test_the_priors_errors_match_an_autoregression_in_closed_form():
    rng, decay, values = np.random.default_rng(0), 0.9, np.zeros(30_000)
    for t in range(1, len(values)):
        values[t] = decay * values[t - 1] + rng.normal()
    corpus = Corpus(("a",), (), 10.0, ((),), (Episode("", values[:, None], np.zeros((len(values), 0))),))
    linear, ahead = fitted_linear(corpus, 20), np.array([1, 3, 6, 12])
    assert linear.error[ahead, 0] == pytest.approx(np.sqrt(1 - decay ** (2 * ahead)), rel=0.07)


def test_a_table_by_age_recovers_a_power_law():
    rng = np.random.default_rng(0)
    age = rng.integers(1, 65, (100_000, 1))
    table = by_age(age, rng.normal(0, np.sqrt(age)), 64, np.std)
    assert table[[1, 4, 30], 0] == pytest.approx(np.sqrt([1, 4, 30]), rel=0.05)


def test_streams_hold_next_ticks_and_full_forecasts_and_pad_short_episodes(spring_bundle):
    linear, corpus = spring_bundle.model.linear, spring_corpus([0], 4000)
    stream = chunks(linear, corpus.episodes, streams=4, length=48, seed=0)
    ages = np.concatenate([next(stream).ticks.age[..., 0] for _ in range(40)])
    assert np.mean(ages == 1) > 0.25
    assert np.mean(ages == 100) > 0.01
    short = replace(corpus, episodes=(corpus.episodes[0].cut(0, 30),))
    chunk = next(chunks(linear, short.episodes, streams=2, length=48, seed=0))
    assert chunk.restarted.all()
    assert np.isfinite(chunk.ticks.target[1:30, :, 0]).all()
    assert np.isnan(chunk.ticks.target[30:]).all()
