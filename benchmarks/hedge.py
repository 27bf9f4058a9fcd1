"""What each part of the hedge gives in the closed loop, and whether the tracker's correction hides a leak.

    python benchmarks/hedge.py parts WORKSPACE [--episodes 1000]
    python benchmarks/hedge.py leaks WORKSPACE [--runs 20]

WORKSPACE is a demo workspace that has been run. `parts` runs the three-way gate on the report's episodes, with the PD
in place of the PID and without the correction. In `leaks` the gate steers the stand-in while a leak grows, as in the
wear benchmark, with the correction on and off; the paths, the noise and the leaks are the same.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from softgate.components.benchmark.closed_loop.evaluate import count, only, ratio
from softgate.components.benchmark.closed_loop.simulate import compare, ruled_by
from softgate.components.compute.workers import on_all_cores
from softgate.components.twin.course import SCORING
from softgate.components.twin.kernel import RATE_HZ, SEGMENTS
from softgate.components.twin.operation import Operation
from softgate.components.twin.robot import PARTS, STAND_IN
from softgate.components.twin.simulator import Simulator, Wear
from softgate.components.twin.tasks import RULES, StandInCourse
from softgate.components.twin.wear import LIMITS, leak_area
from softgate.edge import PD, PID, Gate, Hedge, Tracker
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.workspace.paths import Workspace

UNCORRECTED = partial(Tracker, correct=False)
TUNED_PD = partial(PD, kp=0.6, kd_s=0.02, lead_s=0.22)
FIRST_LEAK, ONSET_S, TO_LIMIT_S = 6_000_000, 30.0, (100.0, 1000.0)
QUIET = replace(STAND_IN, disturbance=0.0, camera_noise=0.0, camera_drift=0.0, camera_step=0.0)
EVERY_TICK = replace(QUIET, camera_rate=RATE_HZ, camera_latency=0.0, frame_loss=0.0, marker_loss=0.0)


def parts(bundle: Bundle, episodes: int) -> None:
    gate = ruled_by(bundle, None)
    field = {
        "PD, no correction": replace(gate, model_based=UNCORRECTED, conservative=TUNED_PD),
        "PID, no correction": replace(gate, model_based=UNCORRECTED),
    }
    for name, outcomes in compare(StandInCourse(), field, range(SCORING, SCORING + episodes)).items():
        own = [only(outcomes, condition) for condition in RULES.conditions]
        cells = [f"{np.mean([x.error for x in each]):.2f} ({sum(x.failed for x in each)})" for each in own]
        print(f"{name}: {count([each.failed for each in outcomes]):.0f} failures; {' | '.join(cells)}")


def delays(bundle: Bundle, seed: int) -> list[tuple[float, bool]]:
    """With the correction and without: the seconds from the onset to the alarm, and whether it named the leak."""
    rng = np.random.default_rng(seed)
    segment, span = int(rng.integers(SEGMENTS)), np.exp(rng.uniform(*np.log(TO_LIMIT_S))) * RATE_HZ
    onset, area = ONSET_S * RATE_HZ, leak_area(STAND_IN, segment, LIMITS["leak"]) * np.eye(SEGMENTS)[segment]
    commands = 0.8 * Operation(seed, ("wander", "pick_and_place")).take(round(onset + 1.3 * span))
    path, found = Simulator(EVERY_TICK, [seed]).run(commands).sensors[0, :, SEGMENTS:], []
    for make in (Tracker, UNCORRECTED):
        gate, robot, command = Gate(bundle), Simulator(STAND_IN, [seed]), np.zeros(SEGMENTS)
        hedge = Hedge(gate, *(each(gate, RULES.tracked, RULES.limits) for each in (make, PID)), RULES.limits)
        for tick in range(len(path) - 1):
            sensors = robot.sensors[0]
            if (decision := gate.step(sensors, command)).alarm:
                break
            command = hedge(decision.weight, sensors, path[tick + 1 :])
            robot.step(command, Wear(leak=area * max(tick - onset, 0) / span))
        suspect, seconds = decision.suspect, (tick - onset) / RATE_HZ if decision.alarm else np.inf
        found.append((seconds, bool(suspect and (suspect.kind, suspect.part) == ("leak", PARTS[segment]))))
    return found


def leaks(bundle: Bundle, runs: int) -> None:
    found = np.array(list(on_all_cores(partial(delays, bundle), range(FIRST_LEAK, FIRST_LEAK + runs))))
    for name, (seconds, named) in zip(("on", "off"), found.transpose(1, 2, 0), strict=True):
        print(
            f"Correction {name}: median {np.median(seconds):.1f} s, {np.sum(seconds < 0)} before the onset, "
            f"{np.isinf(seconds).sum()} missed, {named.sum():.0f} of {runs} named rightly"
        )
    both = found[((found[..., 0] > 0) & np.isfinite(found[..., 0])).all(axis=1), :, 0]
    print(f"Mean delay, on ÷ off, over {len(both)} pairs: {ratio(*both.T):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=("parts", "leaks"))
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=20)
    given = parser.parse_args()
    bundle = Bundle.load(Workspace(given.workspace).bundle)
    parts(bundle, given.episodes) if given.what == "parts" else leaks(bundle, given.runs)


if __name__ == "__main__":
    main()
