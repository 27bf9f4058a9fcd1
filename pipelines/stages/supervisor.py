"""Train a supervisor on the calibration part, and set it against the thresholds on the validation part."""

import json
from dataclasses import replace

from softgate.components.supervisor.learning.contest import Contest, save_contest
from softgate.components.supervisor.learning.settings import can_learn
from softgate.edge.bundle import Bundle
from softgate.edge.errors import InputError
from softgate.edge.model import Model
from softgate.edge.thresholds import Thresholds
from softgate.pipelines.workspace import Workspace


def run(workspace: Workspace) -> None:
    model, contest = Model.load(workspace.conditioned), None
    if not workspace.settings.supervisor.learn:
        print("switched off: supervisor.learn is false")
    elif not model.faults:
        print("not applicable: the gate knows no wear to learn from")
    elif not can_learn():
        raise InputError(
            "params.yaml: supervisor.learn needs Gymnasium and Stable-Baselines3. Install Softgate with its "
            "`supervisor` extra, or set it to false."
        )
    else:
        contest = _train(workspace, model)
        print("the policy beats the thresholds, and ships" if contest.won else "the thresholds stay")
    save_contest(workspace.supervisor, contest)


def _train(workspace: Workspace, model: Model) -> Contest:
    # These take seconds to load, and some are of an extra.
    from softgate.components.benchmark.closed_loop.measuring import failures_on_trial
    from softgate.components.field.remounting import tared
    from softgate.components.logs.store import load_corpus
    from softgate.components.supervisor.learning.training import judge_policy, train_policy
    from softgate.components.supervisor.traces import healthy_traces, worn_traces
    from softgate.pipelines.augmenting import augmenter_of

    settings = workspace.settings
    thresholds = Thresholds.from_json(json.loads(workspace.thresholds.read_text(encoding="utf-8")))
    bundle = Bundle(model, thresholds)
    augmenter = augmenter_of(workspace)
    taught, judged = (
        healthy_traces(bundle, corpus).then(worn_traces(bundle, augmenter, corpus, settings.seed))
        for corpus in (
            tared(model, load_corpus(workspace.part(name)), workspace.artifacts)
            for name in ("calibration", "validation")
        )
    )
    policy = train_policy(taught, thresholds, settings.supervisor.steps, settings.seed)
    contest = judge_policy(policy, judged, thresholds, settings.thresholds.hedge_share)
    return replace(contest, failures=failures_on_trial(bundle, policy)) if settings.augment.twin else contest
