import json
from dataclasses import replace

import dimod
import numpy as np
import pytest
from dwave.samplers import TabuSampler

from softgate.components.supervisor.search.choose import search
from softgate.components.supervisor.search.methods import METHODS, SIZE, anneal, grid, random_search, sweep
from softgate.components.supervisor.search.problem import (
    Problem,
    Setting,
    costs_of,
    front,
    hypervolume,
    undominated,
)
from softgate.components.supervisor.search.qubo import GROUPS, load_samples, read_solution, to_qubo
from softgate.components.supervisor.search.settings import Choice, SearchSettings
from softgate.components.supervisor.search.trade_off import Figures, load_trade_off, save_trade_off
from softgate.components.supervisor.traces import Traces, healthy_traces, worn_traces
from softgate.edge import InputError
from softgate.edge.trust.weight import Easing
from tests.bellows import bellows_corpus


@pytest.fixture(scope="module")
def problem(bellows):
    corpus, bundle = bellows_corpus([20], 6000), bellows.bundle
    return Problem(bundle, healthy_traces(bundle, corpus), worn_traces(bundle, bellows.augmenter, corpus, 0))


@pytest.fixture(scope="module")
def lattice(problem):
    return grid(problem, SIZE, np.random.default_rng(0))


def test_the_figures_of_traces_that_can_be_worked_out_by_hand(spring_bundle):
    def traces(surprise, severity, ends):
        soundness = np.where(np.isin(np.arange(len(surprise)), [0, *ends]), -1, 1).astype(np.float32)
        return Traces(
            0.5, np.array(surprise, float), soundness, np.zeros(0), np.array(severity), np.array(ends)
        )

    healthy = traces([0, 0, 9, 0, 0, 0, 0, 0], [0] * 8, [8])  # the weights are 1, 1, 0, ½, 1, 1, 1, 1
    worn = traces(
        [0, 0, 0, 9, 0, 0, 0, 0, 0, 0], [0, 0, 1, 1, 1] * 2, [5, 10]
    )  # noticed after a tick, and missed
    found = Problem(spring_bundle, healthy, worn).measure(Setting(1.0, 2.0, Easing(1.0, 0.0, 0.0)))
    assert found == pytest.approx(Figures(3600 / 4, (0.5 + 1.5) / 2, 6.5 / 8))


def test_the_hypervolume_is_the_share_of_random_points_that_the_front_beats():
    rng = np.random.default_rng(0)
    costs, probes = rng.uniform(0.1, 1.1, (30, 3)), rng.random((200_000, 1, 3))
    assert hypervolume(costs) == pytest.approx((costs <= probes).all(axis=2).any(axis=1).mean(), abs=0.004)
    assert hypervolume(costs[undominated(costs)]) == pytest.approx(hypervolume(costs))
    assert set(undominated(costs)) == {
        i for i, row in enumerate(costs) if (costs <= row).all(axis=1).sum() == 1
    }
    assert hypervolume(np.zeros((0, 3))) == 0


def test_along_the_calibration_curve_fallbacks_are_traded_for_delay(problem):
    nervous, *_, lax = map(problem.figures, sweep(problem))
    assert nervous.false_fallbacks > lax.false_fallbacks
    assert nervous.delay_s < lax.delay_s
    assert nervous.throughput < lax.throughput


@pytest.mark.parametrize("method", METHODS.values())
@pytest.mark.parametrize("budget", [1, 200])
def test_a_method_keeps_its_budget_and_repeats(problem, lattice, method, budget):
    tried = method(problem, budget, np.random.default_rng(1))
    assert 0.8 * budget <= len(set(tried) & set(lattice)) == len(tried) <= budget
    assert tried == method(problem, budget, np.random.default_rng(1))


def test_annealing_finds_more_of_the_front_than_chance_does(problem):
    def volume(method):
        runs = (method(problem, SIZE // 5, np.random.default_rng(seed)) for seed in range(5))
        return np.mean([hypervolume(costs_of(problem, front(problem, tried))) for tried in runs])

    assert volume(anneal) > volume(random_search)


def test_the_front_keeps_within_the_limits(problem, lattice):
    limits = Figures(
        *np.median([problem.figures(point) for point in front(problem, lattice)], axis=0) * [2, 1.1, 0.9]
    )
    found = [problem.figures(point) for point in front(replace(problem, limits=limits), lattice)]
    assert 0 < len(found) < len(front(problem, lattice))
    assert (np.array(found) * [1, 1, -1] <= np.array(limits) * [1, 1, -1]).all()


def test_an_outside_solver_finds_a_good_setting_from_the_exported_qubo(problem, lattice):
    exported = json.dumps(to_qubo(problem).to_serializable())
    model = dimod.BinaryQuadraticModel.from_serializable(json.loads(exported))
    point = read_solution(problem, TabuSampler().sample(model, num_reads=10, seed=0))
    assert problem.objective(point) <= np.quantile([problem.objective(each) for each in lattice], 0.02)


def test_a_solution_that_is_no_setting_is_refused(problem):
    nothing = {name: 0 for group in GROUPS for name in group}
    with pytest.raises(InputError, match="exactly one"):
        read_solution(problem, dimod.SampleSet.from_samples(nothing, "BINARY", 0))
    with pytest.raises(InputError, match="no variable"):
        read_solution(problem, dimod.SampleSet.from_samples({"x": 1}, "BINARY", 0))


def test_one_plain_sample_is_a_solution(problem, tmp_path):
    path = tmp_path / "solved.json"
    path.write_text(json.dumps({name: int(name.endswith("_2")) for group in GROUPS for name in group}))
    assert read_solution(problem, load_samples(path)) == (2, 2, 2, 2)


@pytest.mark.parametrize("text", ["", "[1]", "3", '{"type": "SampleSet"}', '{"band_0": "yes"}', "\xff"])
def test_a_file_that_is_no_solution_is_named(tmp_path, text):
    (tmp_path / "solved.json").write_text(text, "latin-1")
    with pytest.raises(InputError, match=r"solved\.json is not a solution"):
        load_samples(tmp_path / "solved.json")


def measured(problem, thresholds):
    return problem.measure(Setting(thresholds.trust.hedge, thresholds.trust.fallback, thresholds.easing))


def test_with_no_limit_the_fitted_thresholds_ship(problem, tmp_path):
    thresholds, found = search(problem, SearchSettings(evaluations=100), 0)
    assert thresholds is problem.fitted.thresholds
    assert (found.shipped, found.fitted) == (None, measured(problem, thresholds))
    save_trade_off(tmp_path / "search.json", found)
    assert load_trade_off(tmp_path / "search.json") == found


def test_the_thresholds_that_ship_keep_to_the_limits_or_say_that_they_cannot(problem):
    quicker = 0.9 * measured(problem, problem.fitted.thresholds).delay_s
    thresholds, found = search(replace(problem, limits=Figures(np.inf, quicker, 0.8)), SearchSettings(), 0)
    assert found.shipped.within
    assert measured(problem, thresholds).delay_s <= quicker
    assert measured(problem, thresholds).throughput >= 0.8
    _, hopeless = search(replace(problem, limits=Figures(0, 1e-6, 1)), SearchSettings(evaluations=50), 0)
    assert not hopeless.shipped.within


def test_a_choice_ships_as_it_is(problem):
    choice = Choice(hedge_share=0.1, band=2, release=0.7, hold_s=0.4)
    thresholds, _ = search(problem, SearchSettings(choice=choice, evaluations=1), 0)
    assert np.mean(problem.healthy.surprise > thresholds.trust.hedge) == pytest.approx(0.1, abs=0.02)
    assert (thresholds.trust.fallback, *thresholds.easing[:2]) == (2 * thresholds.trust.hedge, 0.7, 0.4)
