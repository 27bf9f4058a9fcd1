"""Train a supervisor on all folds but one, and compare it with the thresholds on that one."""

from dataclasses import replace

from softgate.components.supervisor.learning.comparison import PolicyComparison, save_comparison
from softgate.components.supervisor.learning.settings import can_learn
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    bundle, comparison = Bundle.load(workspace.fitted), None
    if not workspace.settings.supervisor.learn:
        print("switched off: supervisor.learn is false")
    elif not bundle.model.faults:
        print("not applicable: the gate knows no wear to learn from")
    elif not can_learn():
        raise InputError(
            "params.yaml: supervisor.learn needs Gymnasium and Stable-Baselines3. Install Softgate with its "
            "`supervisor` extra, or set it to false."
        )
    else:
        comparison = _train(workspace, bundle)
        print("the policy beats the thresholds, and ships" if comparison.won else "the thresholds stay")
    save_comparison(workspace.supervisor, comparison)


def _train(workspace: Workspace, bundle: Bundle) -> PolicyComparison:
    # These take seconds to load, and some are optional.
    from softgate.components.benchmark.closed_loop.evaluate import TRIAL_EPISODES, failures_on_trial
    from softgate.components.supervisor.learning.training import judge_policy, train_policy
    from softgate.components.supervisor.traces import Traces, held_out_traces
    from softgate.pipelines.artifacts.augmenter import augmenter_of
    from softgate.pipelines.artifacts.course import course_of
    from softgate.pipelines.artifacts.folds import FoldGates, cross_validation

    settings, thresholds, augmenter = workspace.settings, bundle.thresholds, augmenter_of(workspace)
    folds = cross_validation(workspace, FoldGates.load(workspace.folds("thresholds"), bundle))
    first, *others = [each for each in folds if each.logs.episodes]
    training, judged = (
        Traces.then(*held_out_traces(each, augmenter, settings.seed)) for each in (others or [first], [first])
    )
    policy = train_policy(training, thresholds, settings.supervisor.steps, settings.seed)
    comparison = judge_policy(policy, judged, thresholds, settings.thresholds.hedge_share)
    if isinstance(entry := course_of(workspace, bundle), str):
        return comparison
    episodes = int(min(TRIAL_EPISODES, entry.most_episodes))
    return replace(comparison, failures=failures_on_trial(entry.course, bundle, policy, episodes))
