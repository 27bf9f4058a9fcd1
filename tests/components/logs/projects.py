"""A folder of logs with its ledger, for the tests of the split."""

from itertools import combinations

import numpy as np

from softgate.components.logs.settings import SplitSettings
from softgate.components.logs.split.assign import place, record_placement
from softgate.components.logs.split.ledger import SUBSETS, read_ledger
from tests.components.logs.rigs import ingest, rig, save

DEFAULTS = SplitSettings()


class Project:
    """Logs and their ledger. The `row` sensor shows where each logged row ends up."""

    def __init__(self, root):
        self.data, self.ledger = root / "data", root / "splits.json"

    def add(self, **logs):
        save(self.data, **logs)
        return self

    def corpus(self, **settings):
        return ingest(self.data, **{"sensors": ["p*", "row"], **settings})

    def record(self, **settings):
        return record_placement(self.corpus(**settings), DEFAULTS, self.ledger)

    def parts(self, split=DEFAULTS, **settings):
        parts = place(self.corpus(**settings), split, read_ledger(self.ledger)).subsets
        return {name: parts[name] for name in SUBSETS}

    def rows(self, split=DEFAULTS, **settings):
        return {
            name: [row for episode in part.episodes for row in episode.sensors[:, -1].tolist()]
            for name, part in self.parts(split, **settings).items()
        }


def runs(count, seconds=20, first=0):
    return {f"run{seed}": rig(seconds, seed=seed) for seed in range(first, first + count)}


def assert_apart(rows, guard):
    for one, other in combinations(filter(None, rows.values()), 2):
        merged = sorted([(row, 0) for row in one] + [(row, 1) for row in other])
        steps = np.diff(merged, axis=0)
        assert steps[steps[:, 1] != 0, 0].min() > guard
