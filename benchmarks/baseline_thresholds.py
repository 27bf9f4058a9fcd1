"""How far the baselines' false alarms stray from their budget when short logs set their thresholds. All is simulated.

    python benchmarks/baseline_thresholds.py WORKSPACE

The baselines are fitted to a demo workspace's training logs. Each of twelve healthy shifts then sets their thresholds
from its first minutes or hours, and their alarms are counted over twelve other shifts.
"""

import argparse
from pathlib import Path

import numpy as np
from wear import APART, PRESSURES, see_healthy, see_worn, shifts_of, table

from softgate.components.benchmark.wear.baselines import (
    ARX,
    PLAIN,
    Baselines,
    Candidates,
    Seen,
    fit_candidates,
    tune,
)
from softgate.components.logs.store import load_corpus
from softgate.components.twin.trials import scenarios
from softgate.pipelines.workspace.paths import Workspace

BUDGET, HOURS = 0.2, 48.0
LENGTHS_H = {"12 min": 0.2, "1 h": 1.0, "4 h": 4.0}


def start_of(shift: Seen, candidates: Candidates, hours: float) -> Seen:
    blocks = round(3600 * hours * candidates.rate_hz / candidates.block)
    return Seen(tuple(each[:blocks] for each in shift.tables), shift.ends[:blocks])


def rates(candidates: Candidates, tuned: Baselines, shifts: list[Seen]) -> dict[str, float]:
    places = {id(statistic): index for index, (_, statistic) in enumerate(candidates.statistics)}
    return {
        name: sum(len(shift.alarms(places[id(statistic)], chart)) for shift in shifts) / HOURS
        for (name, statistic), chart in zip(tuned.chosen.statistics, tuned.charts, strict=True)
    }


def spread(values: list[float]) -> str:
    return "{:.2g} ({:.2g} to {:.2g})".format(*np.quantile(values, (0.5, 0.1, 0.9)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workspace", type=Path)
    candidates = fit_candidates(
        load_corpus(Workspace(parser.parse_args().workspace).subset("train")), PRESSURES
    )
    trials = [see_worn(candidates, (kind, k)) for kind in scenarios.LIMITS for k in range(scenarios.RUNS)]
    counted = [see_healthy(candidates, scenarios.SCORING + APART, shift) for shift in shifts_of(HOURS)]
    found: dict[str, list[dict[str, float]]] = {label: [] for label in LENGTHS_H}
    for shift in shifts_of(HOURS):
        seen = see_healthy(candidates, scenarios.SCORING, shift)
        for label, hours in LENGTHS_H.items():
            tuned = tune(candidates, [start_of(seen, candidates, hours)], trials, BUDGET)
            found[label].append(rates(candidates, tuned, counted))
    print(f"False alarms an hour, aiming at {BUDGET}: median (10% to 90%)")
    table(
        ["Healthy logs", ARX, PLAIN],
        (
            [label, *(spread([each[name] for each in own]) for name in (ARX, PLAIN))]
            for label, own in found.items()
        ),
    )


if __name__ == "__main__":
    main()
