"""The maintenance monitor on the stand-in robot's fixed scenarios, beside three tuned baselines. All is simulated.

    python benchmarks/wear.py WORKSPACE [WORKSPACE ...] [--tuning] [--runs 40] [--hours 48]

Each workspace is a demo workspace that has been run. They share the simulated runs and the baselines, which are
fitted to the first one's training logs. Use --tuning for anything that may lead to a change: the other seeds are for
published figures alone. docs/explanation/wear-benchmark.md gives the method.
"""

import argparse
import math
import multiprocessing
import os
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np

from softgate.components.augmentation.augmenter import Augmenter
from softgate.components.augmentation.worn_runs import WornRun
from softgate.components.benchmark.calibration import Tally, forecast_calibration
from softgate.components.benchmark.cases import choose_cases, gate_forecasts
from softgate.components.benchmark.replay import replay
from softgate.components.benchmark.statistics import poisson_rate
from softgate.components.benchmark.wear import results
from softgate.components.benchmark.wear.baselines import (
    PLAIN,
    Baselines,
    Candidates,
    Seen,
    Trial,
    fit_candidates,
    tune,
)
from softgate.components.benchmark.wear.counterfactual import Shift, cosine, measure_shift, size_ratio
from softgate.components.benchmark.wear.outcomes import RunOutcome, false_alarms, first_delay_s, judge
from softgate.components.benchmark.wear.realism import augmentation_realism
from softgate.components.benchmark.wear.results import Outcomes
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.logs.store import load_corpus
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS
from softgate.components.twin.trials import scenarios
from softgate.edge import Gate, InputError
from softgate.edge.faults import LEAK, Fault
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.artifacts.augmenter import augmenter_of
from softgate.pipelines.workspace.paths import Workspace

GROUPS = (*scenarios.LIMITS, scenarios.CRACK)
PRESSURES = [(COMMANDS.index(f"u{n}"), SENSORS.index(f"p{n}")) for n in range(1, len(COMMANDS) + 1)]
WINDOW_S = (100.0, 150.0)
WINDOW_LEAKS_A_RUN, MOST_LEAKS_A_RUN = 0.75, 10
PAIRS_A_RUN = 3
HEALTHY_RUNS_AN_HOUR, RUNS_A_SHIFT = 6, 24
APART = 50_000
"""Added to a first seed, it gives runs of the same groups that are never scored."""


@dataclass(frozen=True)
class Entrant:
    root: Path
    budget: float
    """The false alarms an hour that its gate aims at."""
    augmenter: Augmenter

    @property
    def gate(self) -> Gate:
        return load_gate(self.root)

    def named(self, fault: Fault) -> Fault:
        """The scenario's fault, with the name that this workspace has for the part."""
        command = scenarios.PARTS.index(str(fault.part))
        return Fault(fault.kind, next(part.name for part in self.augmenter.parts if part.command == command))


@dataclass(frozen=True)
class Still:
    """What is measured without waiting for an alarm."""

    shifts: list[Shift]
    calibration: dict[str, float]
    auc: float


@cache
def load_gate(root: Path) -> Gate:
    return Gate.load(Workspace(root).bundle, recalibrate=False)


def enter(root: Path) -> Entrant:
    workspace = Workspace(root)
    bundle, settings = Bundle.load(workspace.bundle), workspace.settings
    if (bundle.sensors, bundle.commands, bundle.rate_hz) != (SENSORS, COMMANDS, RATE_HZ):
        raise InputError(f"{root} is not a workspace of the demo robot. `softgate init --demo` makes one.")
    if any(getattr(settings.wear.limits, kind) != limit for kind, limit in scenarios.LIMITS.items()):
        raise InputError(f"{workspace.params}: set wear.limits to the scenarios' own, {scenarios.LIMITS}.")
    augmenter = augmenter_of(workspace)
    if len(augmenter.parts) != len(COMMANDS):
        raise InputError(f"{workspace.params}: wear.parts needs a part for each of {', '.join(COMMANDS)}.")
    return Entrant(root, bundle.thresholds.false_alarms_per_hour, augmenter)


def shifts_of(hours: float) -> list[tuple[int, float]]:
    """The healthy hours in long shifts, each as its offset from a first seed and its hours."""
    runs = round(hours * HEALTHY_RUNS_AN_HOUR)
    return [(at, min(RUNS_A_SHIFT, runs - at) / HEALTHY_RUNS_AN_HOUR) for at in range(0, runs, RUNS_A_SHIFT)]


def see_healthy(candidates: Candidates, first: int, shift: tuple[int, float]) -> Seen:
    return candidates.see(scenarios.healthy_runs(first + shift[0], shift[1], for_baselines=True))


def see_worn(candidates: Candidates, case: tuple[str, int]) -> Trial:
    return candidates.trial(worn_run(scenarios.TUNING + APART, case))


def worn_run(first: int, case: tuple[str, int]) -> WornRun:
    return next(scenarios.worn_runs(first + case[1], case[0]))


def count_false_alarms(
    entrants: Sequence[Entrant], rivals: Baselines, first: int, shift: tuple[int, float]
) -> Counter[str | Path]:
    counts: Counter[str | Path] = Counter()
    for entrant in entrants:
        entrant.gate.acknowledge()

    def watched() -> Iterable[Episode]:
        for episode in scenarios.healthy_runs(first + shift[0], shift[1]):
            counts.update({each.root: false_alarms(each.gate, [episode]) for each in entrants})
            yield episode

    counts.update({name: len(ticks) for name, ticks in rivals.alarms(watched()).items()})
    return counts


def in_window(delay_s: float | None) -> bool:
    return delay_s is not None and WINDOW_S[0] <= delay_s <= WINDOW_S[1]


def judge_run(
    field: Sequence[tuple[Entrant, Baselines]], first: int, only_window: bool, case: tuple[str, int]
) -> list[RunOutcome | None]:
    """With `only_window`, a gate sees the run only if it trips the plain threshold within `WINDOW_S`."""
    run, outcomes = worn_run(first, case), []
    for entrant, rivals in field:
        heard = rivals.alarms(run.episodes)
        wanted = not only_window or in_window(first_delay_s(heard[PLAIN], run, RATE_HZ))
        named = replace(run, fault=entrant.named(run.fault))
        outcomes.append(judge(entrant.gate, named, "twin", heard) if wanted else None)
    return outcomes


def measure_still(first: int, pairs: int, hours: float, entrant: Entrant) -> Still:
    gate, sentinels = entrant.gate, ((),) * len(SENSORS)
    shifts = [
        measure_shift(gate, replace(pair, fault=entrant.named(pair.fault)), "twin", sentinels)
        for pair in islice(scenarios.pairs(first), pairs)
    ]
    logs = Corpus(SENSORS, COMMANDS, RATE_HZ, sentinels, tuple(scenarios.healthy_runs(first + APART, hours)))
    linear, tally = gate.engine.machine.linear, Tally(1, len(SENSORS))
    for episode in logs.episodes:
        seen = replay(gate, [episode])
        tally.add(seen.residual, seen.white, np.zeros(len(episode), int))
    horizon = len(linear.error) - 1
    cases = choose_cases(logs, linear, horizon, horizon, pairs)
    ahead = forecast_calibration(gate_forecasts(gate, cases), np.array([case.truth for case in cases]), 1)
    calibration = {
        f"{when}, {region}": getattr(each, region).error.value
        for when, each in (("next reading", tally.calibration(1)), ("forecast", ahead))
        for region in ("marginal", "joint")
    }
    auc = augmentation_realism(entrant.augmenter, logs, np.random.default_rng(first))
    return Still(shifts, calibration, math.nan if auc is None else auc.value)


def judge_all(
    pool: Executor, field: Sequence[tuple[Entrant, Baselines]], first: int, runs: int
) -> tuple[list[list[RunOutcome]], list[list[RunOutcome]]]:
    """For each entrant, the outcomes of `runs` runs of each group, and of the leaks within the window."""
    cases = [(group, index) for group in GROUPS for index in range(runs)]
    judged = pool.map(partial(judge_run, field, first, False), cases)
    outcomes = [list(each) for each in zip(*judged, strict=True)]
    windows = [[r for r in each if r.group == LEAK and in_window(r.delays_s[PLAIN])] for each in outcomes]
    for start in range(runs, MOST_LEAKS_A_RUN * runs, runs):
        if min(map(len, windows)) >= WINDOW_LEAKS_A_RUN * runs:
            break
        more = pool.map(partial(judge_run, field, first, True), [(LEAK, start + i) for i in range(runs)])
        for window, found in zip(windows, zip(*more, strict=True), strict=True):
            window += filter(None, found)
    return outcomes, windows


def table(heading: Sequence[str], rows: Iterable[Sequence[object]], words: int = 1) -> None:
    """The first `words` columns are text, and the rest figures."""
    print(f"\n| {' | '.join(heading)} |\n|{'---|' * words}{'--:|' * (len(heading) - words)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")


def of(hits: Sequence[bool]) -> str:
    return f"{sum(hits)} of {len(hits)}" + (f" ({np.mean(hits):.0%})" if hits else "")


def group_row(group: str, runs: Outcomes) -> list[object]:
    delays = [
        f"{results.median_delay_s(runs, name):.1f} ({results.misses(runs, name)})"
        for name in runs[0].delays_s
    ]
    cases = results.countdowns(runs)
    score = f"{results.interval_score_ratio(cases):.2f}" if cases else "–"
    early = sum(each.early_alarms for each in runs)
    return [group, len(runs), *delays, early, of(results.namings(runs)), of(results.covered(cases)), score]


def goals(
    alarms: int, hours: float, outcomes: Outcomes, window: Outcomes, still: Still
) -> list[tuple[str, str, bool]]:
    """Each goal, what was measured, and whether it is met. The crack counts wherever no kinds are named."""
    rate = poisson_rate(alarms, hours).high or math.inf
    lead = results.median_lead_s(window) if window else math.nan
    taught = [each for each in outcomes if each.group in scenarios.LIMITS]
    ratio, timed = results.delay_ratio(taught), results.countdowns(taught)
    ramps = results.interval_score_ratio(timed) if timed else math.nan
    named, cases = results.namings(outcomes), results.countdowns(outcomes)
    covered, score = results.covered(cases), results.interval_score_ratio(cases) if cases else math.nan
    unknown = [False] * (len(cases) - len(covered))
    kinds = results.grouped(still.shifts, lambda each: each.kind).values()
    lowest, sizes = min(map(cosine, kinds)), sorted(map(size_ratio, kinds))
    return [
        (
            "False alarms: at most 0.5 an hour, at 95%",
            f"{alarms} in {hours:g} h: at most {rate:.2f}",
            rate <= 0.5,
        ),
        (
            "Lead on leaks that trip the threshold after 100 to 150 s: 60 s, none missed",
            f"{lead:.1f} s on {len(window)} leaks, {results.misses(window)} missed",
            lead >= 60 and not results.misses(window),
        ),
        ("Delay over the ARX CUSUM's: at most 0.6", f"{ratio:.2f}", ratio <= 0.6),
        ("Part and kind right: 90%", of(named), bool(named) and sum(named) >= 0.9 * len(named)),
        (
            "Time left covered, of the intervals given: 80 to 97%",
            of(covered),
            bool(covered) and 0.8 <= np.mean(covered) <= 0.97,
        ),
        (
            "The same, with each unknown counted as outside",
            of(covered + unknown),
            bool(cases) and 0.8 <= np.mean(covered + unknown) <= 0.97,
        ),
        ("Interval score over a constant's: at most 0.7", f"{score:.2f}", score <= 0.7),
        ("The same, without the crack", f"{ramps:.2f}", ramps <= 0.7),
        ("Counterfactual cosine, each kind: 0.9", f"{lowest:.3f} at the least", lowest >= 0.9),
        (
            "Counterfactual size, each kind: 0.7 to 1.3",
            f"{sizes[0]:.2f} to {sizes[-1]:.2f}",
            sizes[0] >= 0.7 and sizes[-1] <= 1.3,
        ),
        *(
            (f"Calibration error, {name}: at most 0.03", f"{error:.3f}", error <= 0.03)
            for name, error in still.calibration.items()
        ),
        ("AUC of real against augmented: at most 0.6", f"{still.auc:.2f}", still.auc <= 0.6),
    ]


def report(rivals: Baselines, outcomes: Outcomes, window: Outcomes, still: Still) -> None:
    print(
        f"\nMedian delays in s (misses), with the baselines at {rivals.alarms_per_hour:.2g} false alarms an hour:"
    )
    heading = [
        "Wear",
        "Runs",
        *outcomes[0].delays_s,
        "Early alarms",
        "Named right",
        "Time left covered",
        "Score",
    ]
    groups = results.by_group(outcomes) | ({"leaks in the window": list(window)} if window else {})
    table(heading, (group_row(*each) for each in groups.items()))
    wrong = Counter(f"{r.group} as {r.named}" for r in outcomes if r.named_right is False)
    print(
        f"\nNamed wrongly, in part or kind: {', '.join(f'{name} ({n})' for name, n in wrong.most_common()) or 'none'}."
    )
    table(
        ["What if", "Pairs", "Cosine", "Size", "Median cosine of a pair"],
        (
            [
                kind,
                len(s),
                f"{cosine(s):.3f}",
                f"{size_ratio(s):.2f}",
                f"{np.median([cosine([x]) for x in s]):.3f}",
            ]
            for kind, s in results.grouped(still.shifts, lambda each: each.kind).items()
        ),
    )
    table(["Baseline", "Tuned to"], rivals.settings.items(), words=2)


def progress(step: str) -> None:
    print(step, file=sys.stderr, flush=True)


def run(
    pool: Executor, entrants: Sequence[Entrant], first: int, runs: int, hours: float, rival_hours: float
) -> None:
    progress("Tuning the baselines")
    candidates = fit_candidates(load_corpus(Workspace(entrants[0].root).subset("train")), PRESSURES)
    healthy = pool.map(partial(see_healthy, candidates, first), shifts_of(rival_hours))
    trials = pool.map(partial(see_worn, candidates), [(k, i) for k in scenarios.LIMITS for i in range(runs)])
    pairs = PAIRS_A_RUN * runs * len(scenarios.LIMITS)
    stills = pool.map(partial(measure_still, first, pairs, min(hours, 1.0)), entrants)
    tuned = cache(partial(tune, candidates, list(healthy), list(trials)))
    usual = tuned(max(each.budget for each in entrants))

    progress("Counting false alarms")
    counts = sum(pool.map(partial(count_false_alarms, entrants, usual, first), shifts_of(hours)), Counter())
    print(
        f"Seeds from {first:,}. The baselines' thresholds were set on {rival_hours:g} other healthy hours",
        end="",
    )
    print(", which is too few: they are extrapolated." if usual.shortfall_s else ".")
    table(
        [f"Detector, {hours:g} healthy hours", "False alarms", "An hour, at most (95%)"],
        (
            [name, counts[name], f"{poisson_rate(counts[name], hours).high:.2f}"]
            for name in (*(each.root for each in entrants), *usual.settings)
        ),
    )

    progress("Running the faults")
    # A gate that stays under its budget does not take that allowance from the baselines; one that goes over lends it.
    field = [(each, tuned(max(each.budget, counts[each.root] / hours))) for each in entrants]
    for (entrant, rivals), outcomes, window, still in zip(
        field, *judge_all(pool, field, first, runs), stills, strict=True
    ):
        print(
            f"\n## {entrant.root}\n\nBundle {entrant.gate.digest[:12]}, with wear from: {entrant.augmenter.truth}."
        )
        met = goals(counts[entrant.root], hours, outcomes, window, still)
        table(
            ["Goal", "Measured", "Met"], ((goal, shown, "yes" if ok else "NO") for goal, shown, ok in met), 3
        )
        report(rivals, outcomes, window, still)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspaces", type=Path, nargs="+", metavar="WORKSPACE")
    parser.add_argument("--tuning", action="store_true", help="use the seeds that are for tuning")
    parser.add_argument("--runs", type=int, default=scenarios.RUNS, help="of each kind of fault")
    parser.add_argument(
        "--hours", type=float, default=48.0, help="healthy hours in which false alarms are counted"
    )
    parser.add_argument(
        "--baseline-hours", type=float, help="healthy hours that set the baselines (default: --hours)"
    )
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    given = parser.parse_args()
    hours, rival_hours = (
        sum(h for _, h in shifts_of(x)) for x in (given.hours, given.baseline_hours or given.hours)
    )
    if min(given.runs, given.workers, hours, rival_hours) <= 0:
        parser.error(
            "--runs and --workers must be at least 1, and hours at least 0.17: one run of ten minutes"
        )
    try:
        entrants = [enter(root) for root in dict.fromkeys(given.workspaces)]
    except InputError as error:
        parser.error(str(error))
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each worker keeps to one core
    with ProcessPoolExecutor(given.workers, multiprocessing.get_context("spawn")) as pool:
        run(
            pool,
            entrants,
            scenarios.TUNING if given.tuning else scenarios.SCORING,
            given.runs,
            hours,
            rival_hours,
        )


if __name__ == "__main__":
    main()
