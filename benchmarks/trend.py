"""`softgate trend` on a simulated month, on the real ball screw, and what it costs.

    python benchmarks/trend.py month WORKSPACE [--months 5] [--spread 0.002] [--healthy] [--tuning] [--keep FOLDER]
    python benchmarks/trend.py ballscrew WORKSPACE --data DATA [--keep FOLDER]
    python benchmarks/trend.py cost WORKSPACE [--days 30]

WORKSPACE is a workspace after its run, and is not changed: the demo's, or for `ballscrew` the one that `rigs.py` makes.
`--keep` leaves the last logs and their page in a new folder.
"""

import argparse
import io
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from real_rig import leaking, remounted, serve, tare

from softgate.components.benchmark.replay import replay
from softgate.components.logs.episodes import Episode
from softgate.components.report.trend_words import is_flagged
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS, demo_episode
from softgate.components.twin.trials import scenarios
from softgate.edge import Gate
from softgate.edge.faults import LEAK
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.cli import app
from softgate.pipelines.field.journal import Outcome, note_down
from softgate.pipelines.trend.refresh import draw_trends
from softgate.pipelines.workspace.paths import Workspace

FIRST_DAY, DAYS, RUNS_A_DAY, RUN_S = date(2026, 3, 1), 30, 2, 120.0
REMOUNTED, ONSET, REPAIRED = 5, 8, 25
"""Days, from 0. The repair is at the end of its day."""
MORE_A_DAY = 0.005  # of the leak's limit
LOGS_A_DAY, LOG_S = 48, 600.0


@contextmanager
def bare_copy(workspace: Path, keep: Path | None = None) -> Iterator[Workspace]:
    """With the settings and the champion alone."""
    with tempfile.TemporaryDirectory() as scratch:
        own = Workspace(Path(scratch, "robot"))
        own.launcher.parent.mkdir(parents=True)
        own.launcher.touch()
        shutil.copyfile(workspace / "params.yaml", own.params)
        shutil.copytree(workspace / "releases/champion", own.releases / "champion")
        yield own
        if keep:
            shutil.rmtree(keep, ignore_errors=True)  # an earlier month's
            shutil.copytree(own.root, keep)


def trend(workspace: Workspace, *paths: Path) -> dict:
    with chdir(workspace.root), redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()):
        app(["trend", *map(str, paths), "--json"], standalone_mode=False)
    return json.loads(out.getvalue())


def true_severity(day: int) -> float:
    return MORE_A_DAY * (day - ONSET) if ONSET < day <= REPAIRED else 0.0


def day_of_work(bundle: Bundle, seed: int, day: int, severity: float, spread: float) -> list[Episode]:
    """Each day, every sensor has another offset and gain, with `spread` as their standard deviation in σ."""
    linear, count = bundle.model.linear, len(SENSORS)
    offset, gain = np.random.default_rng([seed, day]).normal(0, spread, (2, count))
    runs = []
    for run in range(RUNS_A_DAY):
        episode = leaking(1000 * seed + RUNS_A_DAY * day + run, RUN_S, seed % 4, severity)
        errors = offset * linear.spread[:count] + gain * (episode.sensors - linear.centre[:count])
        episode = replace(episode, sensors=episode.sensors + errors)
        runs.append(remounted(episode, seed) if day >= REMOUNTED else episode)
    return runs


def one_month(workspace: Workspace, seed: int, spread: float, healthy: bool) -> dict:
    """The trend is drawn each evening. The robot's own gate keeps its evidence from day to day, and is tared."""
    bundle, part = Bundle.load(workspace.releases / "champion"), scenarios.PARTS[seed % 4]
    gate, hints = Gate(bundle), workspace.settings.ingest.hints
    shown = alarm = None
    wrong, inside, false_alarms = set(), [], 0
    workspace.recordings.mkdir()
    for day in range(DAYS):
        severity, today = true_severity(day) * (not healthy), FIRST_DAY + timedelta(day)
        runs = day_of_work(bundle, seed, day, severity, spread)
        for number, run in enumerate(runs):
            table = pd.DataFrame(np.c_[run.sensors, run.commands], columns=[*SENSORS, *COMMANDS])
            table.insert(0, "time", np.arange(len(run)) / RATE_HZ)
            table.to_parquet(workspace.recordings / f"{today}_run{number}.parquet", use_dictionary=False)
        runs[0] = tare(gate, runs[0]) if day == REMOUNTED else runs[0]
        if alarm is None and replay(gate, runs).suspect:
            alarm, false_alarms = day if severity else None, false_alarms + (not severity)
            gate.acknowledge()
        found = draw_trends(bundle, workspace, [workspace.recordings], hints).robots[0]
        for fault in filter(is_flagged, found.faults):
            if severity and (fault.kind, fault.part) == (LEAK, part):
                shown = day if shown is None else shown
                if left := fault.time_left:
                    inside.append(left.low <= (1 - severity) / MORE_A_DAY <= left.high)
            else:
                wrong.add(f"{fault.kind} in {fault.part} on day {day}")
        if not severity and found.verdict in ("worsening", "changed"):
            wrong.add(f"{found.verdict} on day {day}")
        if day == REPAIRED and not healthy:
            at = datetime(today.year, today.month, today.day, 18, tzinfo=UTC)
            note_down(workspace, Outcome(at=at, alarm="", outcome="repaired", kind=LEAK, part=part))
    end = trend(workspace)
    leak = next(each for each in end["faults"] if (each["kind"], each["part"]) == (LEAK, part))
    truths = [true_severity(day) * (not healthy) for day in range(DAYS)]
    others = (point for each in end["faults"] if each is not leak for point in each["points"])
    return {
        "part": part,
        "shown on day": shown,
        "alarm on day": alarm,
        "wrong flags": sorted(wrong),
        "other faults' days that stand out": sum(point["stands_out"] for point in others if point),
        "false alarms": false_alarms,
        "days inside their interval": sum(
            p["low"] <= truth <= p["high"] for p, truth in zip(leak["points"], truths, strict=True) if p
        ),
        "times left inside theirs": f"{sum(inside)} of {len(inside)}",
        "marks": [f"{each['kind']} {each['period']}" for each in end["events"]],
        "verdict at the end": end["verdict"],
    }


def month(given: argparse.Namespace) -> None:
    first = (scenarios.TUNING if given.tuning else scenarios.SCORING) + 970_000
    for seed in range(first, first + given.months):
        with bare_copy(given.workspace, given.keep) as workspace:
            print(json.dumps(one_month(workspace, seed, given.spread, given.healthy)), flush=True)


def ballscrew(given: argparse.Namespace) -> None:
    folder = given.data.resolve() / "rigs/ballscrew"
    with bare_copy(given.workspace, given.keep) as workspace:
        for fault in (None, "backlash", "spalled", "dry"):
            later = [folder / "faulty" / fault] if fault else []
            found = trend(workspace, folder / "healthy", folder / "later", *later)
            print(f"With {fault or 'no fault'}: {found['summary']}")
            departures = np.array([each["departure"] for each in found["sensors"]], float).max(axis=0)
            folders = np.array([Path(each["label"]).parent.name for each in found["periods"]])
            out = np.array([each["stands_out"] for each in found["periods"]])
            for name in dict.fromkeys(folders):
                own = departures[folders == name]
                print(
                    f"  {name}: {out[folders == name].sum()} of {len(own)} runs stand out; "
                    f"departure {own.min():.2f} to {own.max():.2f}"
                )


def timed(workspace: Workspace) -> str:
    before, start, most = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic(), 0
    command = [sys.executable, "-m", "softgate.pipelines", "trend", "--json"]
    with (answer := workspace.root / "trend.json").open("w") as out:
        process = psutil.Popen(command, cwd=workspace.root, stdout=out, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            most = max(most, process.memory_info().rss)
            time.sleep(0.1)
    assert process.returncode == 0
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return (
        f"{json.loads(answer.read_text())['replayed']} logs replayed in {time.monotonic() - start:.0f} s, "
        f"with {cpu_s:.0f} s of CPU and at most {most >> 20} MB"
    )


def cost(given: argparse.Namespace) -> None:
    """One real recording of ten minutes is linked under every name. Each is read and replayed, but from memory."""
    with bare_copy(given.workspace) as workspace:
        serve(Gate.load(workspace.releases / "champion"), demo_episode(0, LOG_S), workspace.root / "one")
        (field := workspace.recordings / "field").mkdir(parents=True)
        log = max((workspace.root / "one/field").iterdir(), key=lambda each: each.stat().st_size)
        rows = log.read_bytes().count(b"\n") - 2
        assert rows == LOG_S * RATE_HZ, f"the recording has {rows} rows"
        # A new link would change the status of all the others, so every link is made before the first trend.
        for number in range((given.days + 1) * LOGS_A_DAY):
            day, place = divmod(number, LOGS_A_DAY)
            at = datetime(2026, 3, 1, 8) + timedelta(day, place * LOG_S)
            folder = field if day < given.days else log.parent
            os.link(log, folder / f"{number + 1:08}_{at:%Y-%m-%dT%H%M%S}Z.csv")
        log.unlink()
        print(
            f"{given.days} days of {LOGS_A_DAY} logs, each of {rows:,} cycles: {timed(workspace)}", flush=True
        )
        print(f"Nothing new: {timed(workspace)}", flush=True)
        (workspace.root / "one").rename(workspace.recordings / "later")
        print(f"One more day: {timed(workspace)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = {each.__name__: each for each in (month, ballscrew, cost)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--months", type=int, default=5)
    parser.add_argument(
        "--spread", type=float, default=0.002, help="how much the sensors differ between days"
    )
    parser.add_argument("--healthy", action="store_true", help="leave out the leak and its repair")
    parser.add_argument("--tuning", action="store_true", help="use the seeds that are never published")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--days", type=int, default=DAYS)
    parser.add_argument("--keep", type=Path)
    given = parser.parse_args()
    if given.part == "ballscrew" and not given.data:
        parser.error("ballscrew needs --data")
    if given.keep and given.keep.exists():
        parser.error(f"{given.keep} exists")
    parts[given.part](given)


if __name__ == "__main__":
    main()
