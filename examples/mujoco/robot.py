"""A simulated robot that stands in for the real arm. Softgate sees only its logs.

    python examples/mujoco/robot.py logs FOLDER
    python examples/mujoco/robot.py play PROBE LOG [--weak N] [--rubbing N] [--seed N]

It is arm.xml with other values, and with effects that the twin lacks: the joints harden as they bend, a cable's
friction grows with its tension, the camera is a tick late, and the sensors are noisy and rounded.
"""

import argparse
from pathlib import Path

import mujoco
import numpy as np

RATE_HZ, SUBSTEPS = 50, 5
RUNS, SECONDS = 12, 100
TENSION_N = (0.5, 8.0)
COLUMNS = "time,u1,u2,u3,x,y,z,wound1,wound2,wound3"
"""Seconds, the winches' tensions in N, the tip's position in mm, and the cable that each winch has wound in, in mm."""

PULL = np.array([0.97, 1.03, 1.0])
"""The share of each commanded tension that arrives."""
FRICTION_N, FRICTION_SHARE = 0.05, np.array([0.04, 0.03, 0.05])
STIFFNESS, HARDENING = 0.36, 0.6
"""N m/rad and N m/rad³. The twin's straight line, at 0.4 N m/rad, meets that curve at 0.26 rad."""
NOISE_MM, STEP_MM = np.repeat([0.2, 0.02], 3), 0.01
WORN_PULL, WORN_FRICTION = 1 / 1.25, 0.2
"""A tendon at the default limits of stiffness and of friction."""


def build() -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_file(str(Path(__file__).with_name("arm.xml")))
    spec.option.timestep = 1 / RATE_HZ / SUBSTEPS
    model = spec.compile()
    model.jnt_stiffness[:], model.jnt_stiffnesspoly[:, 1] = STIFFNESS, HARDENING
    model.dof_damping[:] *= 1.1
    model.actuator_dynprm[:, 0] = 0.06
    return model


def run(
    commands: np.ndarray, seed: int, pull: np.ndarray | float = 1.0, rubbing: np.ndarray | float = 0.0
) -> np.ndarray:
    """The log of `commands`, (ticks, 3), from rest. The wear, `pull` and `rubbing`, broadcasts against them."""
    model = build()
    data, readings = mujoco.MjData(model), np.empty((len(commands), 6))
    tensions, shares = commands * PULL * pull, np.broadcast_to(FRICTION_SHARE + rubbing, commands.shape)
    for tick in range(len(commands)):
        mujoco.mj_forward(model, data)
        readings[tick] = data.sensordata
        data.ctrl[:] = tensions[tick]
        model.tendon_frictionloss[:] = FRICTION_N + shares[tick] * data.act
        mujoco.mj_step(model, data, SUBSTEPS)
    readings[1:, :3] = readings[:-1, :3].copy()
    readings = 1000 * np.c_[readings[:, :3], 0.18 - readings[:, 3:]]
    readings += np.random.default_rng(seed).normal(0, NOISE_MM, readings.shape)
    return np.c_[np.arange(len(commands)) / RATE_HZ, commands, STEP_MM * np.round(readings / STEP_MM)]


def work(seed: int, seconds: float) -> np.ndarray:
    """Each winch moves to a new tension every 0.4 to 2 s, quickly or slowly, and holds it."""
    random, ticks = np.random.default_rng([seed, 1]), np.arange(round(seconds * RATE_HZ))
    columns = []
    for _ in range(3):
        holds = random.uniform(0.4, 2.0, int(seconds / 0.4) + 1) * RATE_HZ
        starts, levels = np.cumsum(holds) - holds, np.r_[0, random.uniform(*TENSION_N, len(holds))]
        corners = np.c_[starts, starts + holds * random.uniform(0.1, 0.9, len(holds))]
        columns.append(np.interp(ticks, corners.ravel(), np.c_[levels[:-1], levels[1:]].ravel()))
    return np.column_stack(columns).round(3)


def write(path: Path, rows: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, fmt="%.3f", delimiter=",", header=COLUMNS, comments="")


def main() -> None:
    parser = argparse.ArgumentParser(description="A simulated tendon-driven arm.")
    jobs = parser.add_subparsers(dest="job", required=True)
    jobs.add_parser("logs", help="write logs of the healthy arm at work").add_argument("folder", type=Path)
    play = jobs.add_parser("play", help="play a probe of `softgate recalibrate`, and write its log")
    play.add_argument("probe", type=Path)
    play.add_argument("log", type=Path)
    play.add_argument("--weak", type=int, choices=(1, 2, 3), help="this tendon pulls a fifth less")
    play.add_argument(
        "--rubbing", type=int, choices=(1, 2, 3), help="this tendon loses a fifth more to friction"
    )
    play.add_argument("--seed", type=int, default=RUNS, help="of the sensors' noise")
    given = parser.parse_args()
    if given.job == "logs":
        for seed in range(RUNS):
            write(given.folder / f"run_{seed + 1:02d}.csv", run(work(seed, SECONDS), seed))
        print(f"Wrote {RUNS} simulated logs of {SECONDS} s each.")
        return
    tendons, commands = np.arange(1, 4), np.loadtxt(given.probe, delimiter=",", skiprows=1)[:, 1:]
    pull, rubbing = np.where(tendons == given.weak, WORN_PULL, 1), WORN_FRICTION * (tendons == given.rubbing)
    write(given.log, run(commands, given.seed, pull, rubbing))


if __name__ == "__main__":
    main()
