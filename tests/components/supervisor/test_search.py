import json
from dataclasses import replace

import dimod
import numpy as np
import pytest
from dwave.samplers import TabuSampler

from softgate.components.supervisor.search.fronts import costs_of, front, hypervolume, undominated
from softgate.components.supervisor.search.methods import METHODS, SIZE, anneal, grid, random_search, sweep
from softgate.components.supervisor.search.problem import Figures, Problem, Setting
from softgate.components.supervisor.search.qubo import GROUPS, objective, read_solution, to_qubo
from softgate.components.supervisor.traces import Traces, healthy_traces, worn_traces
from softgate.edge import InputError
from softgate.edge.easing import Easing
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
    exported = json.dumps(
        to_qubo(problem, random_search(problem, SIZE // 5, np.random.default_rng(0))).to_serializable()
    )
    model = dimod.BinaryQuadraticModel.from_serializable(json.loads(exported))
    point = read_solution(problem, TabuSampler().sample(model, num_reads=10, seed=0))
    assert objective(problem, point) <= np.quantile([objective(problem, each) for each in lattice], 0.02)


def test_a_solution_that_is_no_setting_is_refused(problem):
    nothing = {name: 0 for group in GROUPS for name in group}
    with pytest.raises(InputError, match="exactly one"):
        read_solution(problem, dimod.SampleSet.from_samples(nothing, "BINARY", 0))
    with pytest.raises(InputError, match="no variable"):
        read_solution(problem, dimod.SampleSet.from_samples({"x": 1}, "BINARY", 0))
