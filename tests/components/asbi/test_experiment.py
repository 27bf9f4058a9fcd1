import json

import numpy as np
import pytest
from scipy import stats

from softgate.components.asbi import Experiment, MismatchWarning
from softgate.components.asbi.tasks.numerical import NUMERICAL, TRUTH, exact_posterior, simulate
from softgate.edge.errors import InputError

slow = pytest.mark.slow


def mixing(theta, action, rng):
    """Linear and Gaussian: the action weighs the parameters."""
    return rng.normal((theta * action).sum(axis=1, keepdims=True), 0.1)


def small(simulate=mixing, actions=((1, 0), (0, 0.3), (0.02, 0.02)), **options):
    return Experiment(
        simulate,
        [-1, -1],
        [1, 1],
        actions,
        **{"simulations": 1000, "workers": 0, "progress": False} | options,
    )


@slow
@pytest.mark.parametrize("method", ["asbi", "alhi"])
def test_two_rounds_on_the_numerical_model_match_exact_bayes(method):
    rng, actions = np.random.default_rng(1), np.array([[-2.0], [5.0]])
    observations = simulate(np.tile(TRUTH, (2, 1)), actions, rng)
    experiment = Experiment(
        simulate, NUMERICAL.low, NUMERICAL.high, actions, simulations=3000, method=method, workers=0
    )
    for action, observation in zip(actions, observations, strict=True):
        experiment.tell(action, observation)
    found, exact = experiment.sample(20_000), exact_posterior(actions, observations, 20_000, rng)
    assert np.abs((found.mean(axis=0) - exact.mean(axis=0)) / exact.std(axis=0)).max() < 0.3
    np.testing.assert_allclose(found.std(axis=0), exact.std(axis=0), rtol=0.25)


@slow
@pytest.mark.parametrize("method", ["asbi", "alhi"])
def test_the_gains_are_the_exact_ones_and_the_second_probe_asks_what_the_first_did_not(method):
    experiment = small(simulations=6000, method=method)
    assert experiment.ask().tolist() == [1, 0]
    done = experiment.tell(experiment.ask(), [0.3])
    rng, exact = np.random.default_rng(0), []
    for action in ([1, 0], [0, 0.3], [0.02, 0.02]):  # the entropy of x, less that of the noise
        density, edges = np.histogram(mixing(rng.uniform(-1, 1, (10**6, 2)), action, rng), 200, density=True)
        exact.append(-np.sum(density * np.log(density + 1e-12)) * np.diff(edges)[0] - np.log(0.1 * 4.133))
    np.testing.assert_allclose(done.gains, exact, atol=0.2)
    assert experiment.ask().tolist() == [0, 0.3]


@slow
def test_both_modes_survive_and_draws_stay_inside_the_bounds():
    experiment = small(lambda theta, action, rng: rng.normal(theta**2, 0.03), [0], simulations=3000)
    experiment.tell(experiment.ask(), [0.25, 1.0])
    theta = experiment.sample(20_000)
    assert np.abs(theta).max() <= 1
    assert np.median(np.abs(theta), axis=0) == pytest.approx([0.5, 0.99], abs=0.02)
    assert np.bincount((theta > 0) @ (1, 2)) / len(theta) == pytest.approx([0.25] * 4, abs=0.1)


@slow
def test_a_series_gives_up_its_level_and_its_time_constant_though_part_is_missing():
    def wandering(theta, action, rng):
        x = rng.normal(size=(len(theta), 200))
        for tick in range(1, 200):
            x[:, tick] += 0.9 * theta[:, 1] * x[:, tick - 1]
        return 3 * theta[:, :1] + x

    truth = np.array([0.4, -0.5])
    observed = wandering(truth[None], None, np.random.default_rng(3))[0]
    observed[50:60] = np.nan
    experiment = small(wandering, [0], simulations=3000)
    experiment.tell([0], observed)
    theta = experiment.sample(5000)
    assert np.abs(theta.mean(axis=0) - truth).max() < 0.2
    assert theta.std(axis=0).max() < 0.15


@slow
def test_failures_are_counted_within_the_budget_and_a_failing_action_is_not_chosen():
    rows = []

    def brittle(theta, action, rng):
        rows.append(len(theta))
        return np.where(
            (action[:, :1] == 1) | (rng.random((len(theta), 1)) < 0.1), np.nan, mixing(theta, action, rng)
        )

    experiment = small(brittle, simulations=2000)
    done = experiment.tell(experiment.ask(), [0.1])
    assert (done.action, done.gains[0]) == ((0, 0.3), None)
    assert 1900 < done.simulations == sum(rows) <= 2000
    assert 250 < done.failed < 450


@slow
def test_what_the_simulator_cannot_explain_is_reported_and_not_learnt():
    experiment = small()
    assert experiment.tell([1, 0], [0.8]).explained
    before = experiment.log_prob([0.8, 0.0])
    for strange in (5.0, -0.8):  # beyond the bounds, and at odds with the first probe
        with pytest.warns(MismatchWarning, match="cannot explain"):
            assert not experiment.tell([1, 0], [strange]).explained
    assert experiment.log_prob([0.8, 0.0]) == before


@slow
def test_it_is_finished_once_no_probe_would_teach_much():
    experiment = small(actions=[[1, 0], [0.5, 0]], simulations=2000, min_gain=0.7)
    assert not experiment.finished()
    experiment.tell(experiment.ask(), [0.2])
    assert experiment.finished()


@slow
def test_a_restart_between_asking_and_telling_changes_nothing(tmp_path):
    first, second = small(), small()
    action = first.ask()
    first.save(tmp_path / "saved.json")
    second.restore(tmp_path / "saved.json")
    assert first.tell(action, [0.2]) == second.tell(second.ask(), [0.2])
    np.testing.assert_array_equal(first.sample(5), second.sample(5))


@slow
def test_a_round_is_the_same_in_workers_and_after_an_interruption_that_repeats_nothing(tmp_path):
    rows, options = [], {"simulations": 300, "actions": [[1, 0]]}

    def counted(theta, action, rng):
        rows.append(len(theta))
        return mixing(theta, action, rng)

    def interrupt(progress):
        if progress.done > 200:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        small(counted, journal=tmp_path / "kept", progress=interrupt, **options).tell([1, 0], [0.2])
    resumed = small(counted, journal=tmp_path / "kept", **options)
    whole = small(lambda theta, action, rng: rng.normal(theta[:, :1], 0.1), workers=2, **options)

    assert resumed.tell([1, 0], [0.2]) == whole.tell([1, 0], [0.2])
    np.testing.assert_array_equal(resumed.sample(5), whole.sample(5))
    assert sum(rows) == 300
    assert list((tmp_path / "kept").iterdir())
    resumed.save(tmp_path / "saved.json")
    assert not list((tmp_path / "kept").iterdir())


@slow
def test_a_nuisance_widens_the_posterior_of_a_log_uniform_parameter_and_is_not_learnt(tmp_path):
    def gained(theta, action, rng):
        return np.c_[np.log(theta[:, 1]) + theta[:, 0], theta[:, 0] * action[:, 0]]

    def make(**options):
        return Experiment(gained, [-1, 1e-3], [1, 1e3], [0], simulations=3000, workers=0, **options)

    prior = {"log": [False, True], "nuisance": [True, False]}
    first, second = make(**prior), make(**prior)
    first.tell([0], [np.log(0.02), 0])
    first.save(tmp_path / "saved.json")
    second.restore(tmp_path / "saved.json")
    nuisance, gain = second.sample(20_000).T
    np.testing.assert_allclose(np.quantile(np.log(gain / 0.02), [0.1, 0.5, 0.9]), [-0.8, 0, 0.8], atol=0.15)
    assert stats.kstest(nuisance, "uniform", (-1, 2)).pvalue > 0.001
    with pytest.raises(InputError, match=r"saved with log=\[False, True\]"):
        make().restore(tmp_path / "saved.json")


def test_a_posterior_in_the_first_format_opens_as_it_was(tmp_path):
    (tmp_path / "saved.json").write_text(
        """{"format": 1, "low": [-1, -1], "high": [1, 1], "rounds": [],
        "belief": {"weights": [1], "means": [[0.5, 0]], "roots": [[[0.1, 0], [0, 1]]]},
        "search": {"best": 1, "gains": [0.5, 2.0, null], "simulations": 100, "failed": 0}}"""
    )
    experiment = small()
    experiment.restore(tmp_path / "saved.json")
    peak = stats.norm.logpdf(0, scale=0.1) - stats.norm.logpdf(0.5) - np.log(4)
    assert experiment.log_prob([2 * stats.norm.cdf(0.5) - 1, 0.3]) == pytest.approx(peak)
    assert (experiment.ask().tolist(), experiment.finished()) == ([0, 0.3], False)


def test_seqbed_takes_the_telling_action_and_nears_the_exact_posterior():
    experiment = small(simulations=20_000, method="seqbed")
    assert experiment.ask().tolist() == [1, 0]
    assert experiment.tell([1, 0], [0.3]).simulations <= 20_000
    theta = experiment.sample(5000)
    np.testing.assert_allclose([theta[:, 0].mean(), *theta.std(axis=0)], [0.3, 0.1, 0.58], atol=0.07)


@slow
def test_looking_ahead_begins_a_pair_that_tells_more_than_any_with_the_best_single_probe():
    """The first action is the strongest, but the other two differ most: their determinant is 4/3 of its."""
    actions = [[15, 0], [10, 3], [10, -3]]
    greedy, ahead = (small(actions=actions, simulations=6000, lookahead=each) for each in (1, 2))
    assert (greedy.ask()[0], ahead.ask()[0]) == (15, 10)


def test_the_passive_baselines_pick_at_random_and_simulate_nothing_for_it():
    def never(*_):
        raise AssertionError

    assert len({tuple(small(never, seed=seed, method="nsbi").ask()) for seed in range(20)}) == 3


def test_a_simulator_that_always_fails_is_quoted():
    with pytest.raises(InputError, match="ZeroDivisionError"):
        small(lambda *_: 1 / 0).ask()


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: Experiment(mixing, [0, 1], [1, 1], [0]), "Parameter 1 has the bounds"),
        (lambda: Experiment(mixing, [0], [1, 1], [0]), "shapes"),
        (lambda: small(actions=[]), "one or more"),
        (lambda: small(simulations=50), "at least 240"),
        (lambda: small(method="abc"), "asbi, nsbi, alhi, nlhi"),
        (lambda: small(log=[True, False]), "Parameter 0 is log-uniform"),
        (lambda: small(log=[0, 1]), "True or False for each of the 2"),
        (lambda: small(nuisance=[True]), "True or False for each of the 2"),
        (lambda: small(nuisance=[True, True]), "nothing is left to infer"),
        (lambda: small(workers=-1), "workers must be a whole number"),
        (lambda: small(batch=0), "batch must be a whole number"),
        (lambda: small(timeout_s="long"), "timeout_s must be"),
        (lambda: small(progress="yes"), "progress must be"),
        (lambda: small(lookahead=3), "lookahead must be"),
        (lambda: small().tell([1], [0.0]), "2 finite numbers"),
        (lambda: small().tell([1, 0], [np.nan]), "all NaN"),
        (lambda: small().tell([1, 0], [0.0, 1.0]), r"the simulator's have \(1,\)"),
    ],
)
def test_a_mistake_is_named(mistake, words):
    with pytest.raises(InputError, match=words):
        mistake()


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"format": 3}, "later release"),
        ({"nuisance": [True, False]}, "damaged"),
        ({"low": [-2, -1]}, "bounds"),
        ({"belief": {}}, "damaged"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, edit, words):
    path = tmp_path / "saved.json"
    small().save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    with pytest.raises(InputError, match=words):
        small().restore(path)
