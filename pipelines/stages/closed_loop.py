"""Let the candidate steer the simulated tentacle, beside simpler policies."""

from softgate.components.benchmark.closed_loop.results import save_closed_loop
from softgate.components.benchmark.closed_loop.settings import ClosedLoopSettings
from softgate.components.compute.workers import on_all_cores
from softgate.components.supervisor.learning.comparison import load_comparison
from softgate.edge.atomic import write_json
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.cluster.mapper import spreading
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    settings, card = workspace.settings, None
    if settings.augment.twin is None:
        print("not applicable: there is no twin to steer")
    else:
        from softgate.components.benchmark.closed_loop.evaluate import measure_closed_loop

        comparison = load_comparison(workspace.supervisor)
        policy = comparison.policy if comparison else None
        bundle = Bundle.load(workspace.bundle)
        with spreading(settings.compute, otherwise=on_all_cores) as mapper:
            own: ClosedLoopSettings = settings.closed_loop
            card = measure_closed_loop(bundle, policy, own.episodes, mapper)
        if card is None:
            print("not applicable: the logs do not have the twin's channels, all of them and in its order")
    save_closed_loop(workspace.closed_loop, card)
    write_json(workspace.closed_loop_metrics, {"closed_loop": card.metrics() if card else {}})
