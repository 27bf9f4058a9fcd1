"""What can be said of a workspace's logs before any training."""

from softgate.components.augmentation.parts import describe_parts
from softgate.components.benchmark.statistics import poisson_rate, spoken
from softgate.components.dynamics.channels import choose_horizon
from softgate.components.dynamics.envelope import unfamiliar_shares
from softgate.components.dynamics.folds import MOST_UNFAMILIAR, make_folds
from softgate.components.logs.episodes import Corpus
from softgate.components.logs.ingest.mountings import lack_of_mountings
from softgate.components.logs.split.assign import place
from softgate.components.logs.split.ledger import read_ledger
from softgate.components.supervisor.blocks import require_enough_blocks
from softgate.edge.errors import InputError
from softgate.pipelines.workspace.paths import Workspace

_HELD_OUT = {"day": "whole days", "run": "whole runs", "block": "stretches of the runs"}
_MOST_NAMED = 3


def require_trainable(training: Corpus, horizon_s: float | None) -> None:
    choose_horizon(training, horizon_s)
    require_enough_blocks(training)


def _lone_work(training: Corpus, horizon: int) -> str | None:
    days = [[each for each in training.episodes if each.mounting == day] for day in training.mountings]
    shares = zip(training.mountings, unfamiliar_shares(training, days, horizon), strict=True)
    if not (lone := [day or "data/" for day, share in shares if share > MOST_UNFAMILIAR]):
        return None
    more = f" and {len(lone) - _MOST_NAMED} more" if lone[_MOST_NAMED:] else ""
    return (
        f"The logs of {', '.join(lone[:_MOST_NAMED])}{more} hold work that no others do. It is learned, but cannot "
        "be tested. If the robot will do that work in service, record it on another day too."
    )


def outlook(workspace: Workspace, corpus: Corpus) -> list[str]:
    """Sentences on what to expect of a run on the logs in the workspace's `data/`."""
    settings = workspace.settings
    subsets = place(corpus, settings.split, read_ledger(workspace.ledger)).subsets
    training, sealed_s = subsets["train"], subsets["sealed"].duration_s
    folds = make_folds(training, horizon := choose_horizon(training, settings.model.horizon_s))
    needed_s = 3600 * (poisson_rate(0, settings.release.max_false_alarms_per_hour).high or 0.0)
    provisional = (
        f"The gate will be provisional at best: it takes {spoken(needed_s)} of sealed logs to show that false alarms "
        "are rare. A provisional gate can be champion."
    )
    sentences = (
        f"{spoken(training.duration_s)} will be trained on, and scored by holding out {_HELD_OUT[folds[0].unit]} in "
        f"{len(folds)} folds. {spoken(sealed_s)} are sealed.",
        *describe_parts(training, settings.wear),
        lack_of_mountings(training),
        _lone_work(training, horizon),
        provisional if sealed_s < needed_s else None,
    )
    return list(filter(None, sentences))


def validation_faults(workspace: Workspace, corpus: Corpus) -> str | None:
    """What would stop a run. Some of the remedies are settings, so the workspace is made even so."""
    from softgate.components.logs.validate.suites import validate_corpus

    try:
        validate_corpus(corpus, workspace.settings.validation, None)
    except InputError as error:
        return str(error)
    return None
