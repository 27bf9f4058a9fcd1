"""Life on a rig, with the simulated tentacle: re-mounting, short episodes, unfamiliar work, payloads and repairs.

    python benchmarks/real_rig.py WORKSPACE [--only PART ...] [--tuning]

WORKSPACE is a demo workspace after its run, and is not changed. `payload` trains a gate of its own.
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from importlib import import_module
from itertools import count, islice
from pathlib import Path
from time import sleep

import numpy as np
import pandas as pd

from softgate.components.benchmark.replay import find_alarms, replay
from softgate.components.field.repair import Repair, check_repair
from softgate.components.logs.episodes import Episode
from softgate.components.report.suspects import name
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS, demo_episode
from softgate.components.twin.operation import Operation
from softgate.components.twin.robot import STAND_IN, Robot
from softgate.components.twin.simulator import HEALTHY, Simulator
from softgate.components.twin.trials import scenarios
from softgate.components.twin.wear import segment_wear
from softgate.edge import Decision, Fault, Gate, Recorder
from softgate.edge.faults import LEAK
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.cli import app
from softgate.pipelines.project.create import create_from_logs, demo_settings
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.settings import RegistrySettings

Seeds = Iterator[int]

MOUNTINGS, CAMERA_M, MARKER_M = 20, 0.16, 0.002
SECOND, TARE = round(RATE_HZ), round(30 * RATE_HZ)
FAINT = 0.3  # of the leak's limit


def leaking(
    seed: int, duration_s: float, segment: int, severity: float, onset_s: float = 0, ramp: bool = False
) -> Episode:
    since = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ - onset_s
    course = since.clip(min=0) / since[-1] if ramp else since >= 0
    wear = segment_wear(STAND_IN, LEAK, segment, severity * course, scenarios.LIMITS[LEAK])
    return demo_episode(seed, duration_s, wear if severity else HEALTHY)


def remounted(episode: Episode, seed: int) -> Episode:
    """The camera has moved, and each marker has been stuck on again."""
    rng = np.random.default_rng(seed)
    offsets = np.tile(rng.uniform(-CAMERA_M, CAMERA_M, 2), 4) + rng.uniform(-MARKER_M, MARKER_M, 8)
    return replace(episode, sensors=episode.sensors + np.r_[np.zeros(4), offsets])


def tare(gate: Gate, episode: Episode) -> Episode:
    """On its first 30 s. Returns the rest."""
    gate.tare(episode.sensors[:TARE], episode.commands[:TARE])
    return episode.cut(TARE, len(episode))


def remounting(workspace: Workspace, seeds: Seeds) -> None:
    bundle = Bundle.load(workspace.bundle)
    gate, alarms, unmoved, delays, right = Gate(bundle), 0, 0, [], 0
    for _ in range(MOUNTINGS):
        plain = demo_episode(seed := next(seeds), 1830.0)
        moved = remounted(plain, seed)
        alarms += len(find_alarms(gate, [tare(gate, moved)]))
        unmoved += len(find_alarms(Gate(bundle), [plain.cut(TARE, len(plain))]))
    budget = MOUNTINGS / 2 * bundle.thresholds.false_alarms_per_hour
    print(
        f"Alarms in {MOUNTINGS / 2:g} h after the tares: {alarms} (budget {budget:g}; never moved: {unmoved})"
    )
    for number in range(MOUNTINGS):
        gate, seed = Gate(bundle), next(seeds)
        seen = replay(gate, [tare(gate, remounted(leaking(seed, 240.0, number % 4, FAINT), seed))])
        delays.append(seen.first_alarm_s or np.inf)
        right += bool(seen.suspect and seen.suspect[:2] == (LEAK, scenarios.PARTS[number % 4]))
    print(
        f"A leak at {FAINT:.0%} that was there at the tare: caught {np.isfinite(delays).sum()} of {MOUNTINGS}, "
        f"after {np.median(delays):.0f} s (at most {max(delays):.0f} s), and named right in {right}"
    )


def untared(workspace: Workspace, seeds: Seeds) -> None:
    bundle = Bundle.load(workspace.bundle)
    seen = [
        replay(Gate(bundle), [remounted(demo_episode(seed, 60.0), seed)]) for seed in islice(seeds, MOUNTINGS)
    ]
    named = [each.first_alarm_s for each in seen if each.suspect and each.suspect.kind == "setup_changed"]
    print(
        f"Re-mountings without a tare: {len(named)} of {MOUNTINGS} are setup_changed, within {max(named):.0f} s"
    )


def episodes(workspace: Workspace, seeds: Seeds) -> None:
    bundle, onset_s = Bundle.load(workspace.bundle), 120

    def delay_s(episode: Episode, cut: bool) -> float:
        gate, commands = Gate(bundle), episode.last_commands
        for start in range(0, len(episode), SECOND):
            sent = commands[start : start + SECOND].copy()
            if cut:
                gate.reset()
                sent[0] = np.nan
            if (serial := gate.engine.replay(episode.sensors[start : start + SECOND], sent).serial).any():
                return (start + int((serial > 0).argmax())) / RATE_HZ - onset_s
        return np.inf

    for ramp, severity, kind in (
        (True, 1.0, "growing to its limit"),
        (False, FAINT, f"steady at {FAINT:.0%}"),
    ):
        runs = (leaking(next(seeds), 3000.0, number % 4, severity, onset_s, ramp) for number in range(8))
        whole, cut = np.array([(delay_s(run, False), delay_s(run, True)) for run in runs]).T
        print(
            f"A leak {kind}, 8 runs: caught after {np.median(whole):.0f} s whole and {np.median(cut):.0f} s in 1 s "
            f"episodes. Ratios {np.round(cut / whole, 2).tolist()}"
        )


def unfamiliar(workspace: Workspace, seeds: Seeds) -> None:
    bundle, ticks = Bundle.load(workspace.bundle), 600 * SECOND
    time = np.arange(ticks)[:, None] / RATE_HZ

    def usual(times: int = 1) -> np.ndarray:
        return Operation(next(seeds)).take(times * ticks)

    def shaken(kpa: float, hz: float) -> np.ndarray:
        return usual() + kpa * np.sin(2 * np.pi * hz * time + np.arange(4))

    def run(gate: Gate, title: str, commands: np.ndarray) -> None:
        sensors = Simulator(STAND_IN, [next(seeds)]).run(commands).sensors[0]
        seen = replay(gate, [Episode(title, sensors, commands)])
        share = seen.summary()["reasons"].get("unfamiliar_operation", 0.0)
        print(
            f"  {title}: unfamiliar {share:.0%}, evidence {seen.evidence.max():.2f}, alarm at {seen.first_alarm_s}"
        )

    print("An hour outside what training covered, ten minutes of each, through one gate:")
    gate = Gate(bundle)
    run(gate, "1.5 times the pressure", 1.5 * usual())
    run(gate, "30 kPa lower", usual() - 30)
    run(gate, "4 times as fast", usual(4)[::4])
    run(gate, "10 kPa at 8 Hz", shaken(10, 8))
    run(gate, "20 kPa at 3 Hz", shaken(20, 3))
    run(gate, "near the regulators' limit", 112 + usual() / 7)
    print("Ten minutes of unusual work within it, each through a new gate:")
    run(Gate(bundle), "at rest", np.zeros((ticks, 4)))
    run(Gate(bundle), "one pose held", np.tile([30.0, 80.0, 50.0, 60.0], (ticks, 1)))
    run(Gate(bundle), "4 times as slow", np.repeat(usual(), 4, axis=0)[:ticks])
    run(Gate(bundle), "5 kPa at 5 Hz", shaken(5, 5))


def write_log(path: Path, episode: Episode) -> Path:
    columns = [*SENSORS, *COMMANDS, "payload"][: len(SENSORS) + episode.commands.shape[1]]
    frame = pd.DataFrame(np.c_[episode.sensors, episode.commands], columns=columns)
    frame.assign(time=np.arange(len(frame)) / RATE_HZ).to_parquet(path)
    return path


def carrying(grams: float) -> Robot:
    return replace(STAND_IN, mass=np.add(STAND_IN.mass, [0, 0, 0, grams / 1000]))


def declared(episode: Episode, grams: float) -> Episode:
    return replace(episode, commands=np.c_[episode.commands, np.full(len(episode), grams)])


def payload(workspace: Workspace, seeds: Seeds) -> None:
    settings = demo_settings(RegistrySettings())
    with tempfile.TemporaryDirectory() as scratch:
        logs = [
            write_log(
                Path(scratch, f"{n}.parquet"), declared(demo_episode(next(seeds), 60.0, robot=carrying(g)), g)
            )
            for n, g in enumerate([0.0, 10.0, 20.0, 30.0] * 5)
        ]
        own = Workspace(Path(scratch, "robot"))
        create_from_logs(own.root, logs, settings.ingest.model_copy(update={"context": ["payload"]}))
        vars(own)["settings"] = settings.model_copy(update={"ingest": own.settings.ingest})
        for stage in (
            "ingest",
            "split",
            "augment",
            "teacher",
            "student",
            "condition",
            "thresholds",
            "supervisor",
            "bundle",
        ):
            import_module(f"softgate.pipelines.stages.{stage}").run(own)
        knowing = Bundle.load(own.bundle)
    for grams in (20.0, 25.0):
        episode = demo_episode(next(seeds), 1800.0, robot=carrying(grams))
        for title, bundle, log in (
            ("declared", knowing, declared(episode, grams)),
            ("declared as 0", knowing, declared(episode, 0.0).cut(0, 300 * SECOND)),
            ("to the gate that has no context", Bundle.load(workspace.bundle), episode.cut(0, 300 * SECOND)),
        ):
            seen = replay(Gate(bundle), [log])
            found = f"{name(seen.suspect)} after {seen.first_alarm_s:.0f} s" if seen.suspect else "no alarm"
            print(f"{grams:g} g {title}: {found}; trust {seen.summary()['modes']['trust']:.1%}")


def serve(gate: Gate, episode: Episode, folder: Path) -> Decision:
    """One run of the control loop, with its recorder."""
    gate.reset()
    with Recorder(gate, folder) as recorder:
        for tick, (row, command) in enumerate(zip(episode.sensors, episode.last_commands, strict=True)):
            recorder.record(decision := gate.step(row, command))
            if not tick % SECOND:
                sleep(0.02)  # a loop that ran flat out could outrun the recorder
    return decision


def story(workspace: Workspace, seeds: Seeds) -> None:
    def softgate(*words: object) -> None:
        print("$ softgate", *words)
        app(list(map(str, words)), standalone_mode=False)

    def told(episode: Episode) -> None:
        last = serve(gate, episode, Path("recordings"))
        print(f"The robot ends in {last.mode}, with {name(last.suspect) if last.suspect else 'no alarm'}.")

    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(shutil.copytree(workspace.root, Path(scratch, "robot"), True)),
    ):
        gate, mounting = Gate.load("releases/champion"), next(seeds)
        told(leaking(next(seeds), 200.0, 1, 0.5, onset_s=100))
        softgate("maintenance", "outcome", 1, "repaired")
        botched, mended = (remounted(leaking(next(seeds), 120.0, 1, left), mounting) for left in (FAINT, 0))
        softgate("maintenance", "check", write_log(Path("botched.parquet"), botched))
        softgate("maintenance", "check", write_log(Path("mended.parquet"), mended))
        gate.acknowledge()
        tare(gate, mended)
        told(remounted(demo_episode(next(seeds), 300.0), mounting))
        told(remounted(leaking(next(seeds), 200.0, 3, 0.5, onset_s=100), mounting))
        softgate("maintenance")
    bundle, commands = Bundle.load(workspace.bundle), dict(zip(scenarios.PARTS, COMMANDS, strict=True))
    for left in (0, 0.1, FAINT):
        answers = []
        for number in range(8):
            log, fault = (
                remounted(leaking(seed := next(seeds), 120.0, number % 4, left), seed),
                scenarios.PARTS[number % 4],
            )
            answers.append(check_repair(bundle, [log], Repair(Fault(LEAK, fault)), commands).answer)
        print(
            f"Repairs that leave {left:.0%} of the limit:",
            {each: answers.count(each) for each in set(answers)},
        )


PARTS = {each.__name__: each for each in (remounting, episodes, unfamiliar, payload, story, untared)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--tuning", action="store_true", help="use the seeds that are never published")
    arguments = parser.parse_args()
    first = (scenarios.TUNING if arguments.tuning else scenarios.SCORING) + 800_000
    for part in arguments.only:
        PARTS[part](Workspace(arguments.workspace.resolve()), count(first + 1000 * list(PARTS).index(part)))


if __name__ == "__main__":
    main()
