"""`softgate qubo`"""

import json
from importlib.util import find_spec
from pathlib import Path

from softgate.components.supervisor.search.choose import pose, try_out
from softgate.components.supervisor.search.problem import Problem, choice_at
from softgate.edge.atomic import write_json
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.artifacts.augmenter import augmenter_of
from softgate.pipelines.artifacts.folds import FoldGates, cross_validation
from softgate.pipelines.commands.paths import current_workspace


def export(path: Path) -> None:
    problem = _problem()
    from softgate.components.supervisor.search.qubo import to_qubo

    model = to_qubo(problem)
    write_json(path, model.to_serializable())
    print(
        f"Wrote {path}: {model.num_variables} variables. Solve it, and give the samples to `softgate qubo read`."
    )


def read(path: Path) -> None:
    problem = _problem()
    from softgate.components.supervisor.search.qubo import load_samples, read_solution

    option = try_out(problem, choice_at(read_solution(problem, load_samples(path))))
    fallbacks, delay_s, throughput = option.figures
    print(
        f"On held-out logs, the best sample gives {fallbacks:.3g} false fallbacks an hour, a delay of "
        f"{delay_s:.3g} s and a throughput of {throughput:.1%}."
    )
    if not option.within:
        print("That is outside the limits in params.yaml.")
    print(f"To ship it, put this under `search:` in params.yaml:\n  choice: {json.dumps(option.choice)}")


def _problem() -> Problem:
    if not find_spec("dimod"):
        raise InputError("A QUBO needs dimod. Install Softgate with its `supervisor` extra.")
    workspace = current_workspace()
    if not workspace.bundle.exists():
        raise InputError(
            "There is no gate yet whose thresholds could be searched. `softgate run` builds one."
        )
    settings, bundle = workspace.settings, Bundle.load(workspace.bundle)
    if not bundle.model.faults:
        raise InputError("This gate knows no wear, so it has no delay to trade against false fallbacks.")
    augmenter = augmenter_of(workspace)
    held_out = cross_validation(workspace, FoldGates.load(workspace.folds("thresholds"), bundle))
    return pose(bundle, augmenter, held_out, settings.search, settings.seed)
