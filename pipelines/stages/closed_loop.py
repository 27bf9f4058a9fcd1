"""Let the candidate steer the twin, beside simpler policies."""

from softgate.components.benchmark.closed_loop.results import ClosedLoopCard, save_closed_loop
from softgate.components.benchmark.closed_loop.settings import ClosedLoopSettings
from softgate.components.compute.workers import on_all_cores
from softgate.components.supervisor.learning.comparison import load_comparison
from softgate.edge.atomic import write_json
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.cluster.mapper import spreading
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    card = _measure(workspace) if workspace.settings.twin_named else "there is no twin to steer"
    if isinstance(card, str):
        print(f"not applicable: {card}")
    save_closed_loop(workspace.closed_loop, card)
    write_json(
        workspace.closed_loop_metrics, {"closed_loop": {} if isinstance(card, str) else card.metrics()}
    )


def _measure(workspace: Workspace) -> ClosedLoopCard | str:
    # These take seconds to load.
    from softgate.components.benchmark.closed_loop.evaluate import measure_closed_loop
    from softgate.pipelines.artifacts.course import course_of

    bundle, comparison = Bundle.load(workspace.bundle), load_comparison(workspace.supervisor)
    if isinstance(entry := course_of(workspace, bundle), str):
        return entry
    own: ClosedLoopSettings = workspace.settings.closed_loop
    policy, episodes = comparison.policy if comparison else None, int(min(own.episodes, entry.most_episodes))
    with spreading(workspace.settings.compute, otherwise=on_all_cores) as mapper:
        return measure_closed_loop(entry.course, bundle, policy, episodes, mapper)
