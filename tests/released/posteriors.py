"""Opening a saved posterior through the public `Experiment`. The same code made the record and checks it."""

import json

from softgate.components.asbi import Experiment


def restored(path):
    """The simulator is never called, so only the bounds and the number of actions matter."""
    saved = json.loads(path.read_text())
    actions = [[k] for k in range(len(saved["search"]["gains"]) if saved["search"] else 1)]
    experiment = Experiment(lambda theta, action, rng: theta, saved["low"], saved["high"], actions)
    experiment.restore(path)
    return experiment
