"""Plans that are played on the demo rope in MuJoCo, after `softgate scene run` in its workspace.

    python benchmarks/scene_plans.py WORKSPACE [--trials 20] [--seed 2500] [--only simulator spring-mass]

A trial lays a new rope. Its goal is where one of the demo's random motions leaves that rope, once it has settled;
motions are drawn until that is 8 cm or more from the start. The planner gets pictures of the goal, and never the
motion or the particles. Its first plan is played blind. Then it is run in full, with pictures at 5 Hz, and the rope
waits while it thinks. A distance is the mean over the rope's 20 links, each from its own place in the goal, half a
second after the last command. Within 2 cm is a success. The default seed is for scoring: develop on others.
"""

import argparse
import os
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.demo import arm, film
from softgate.components.scenes.demo.objects import rope
from softgate.components.scenes.demo.write import FRAMES, WIDTH
from softgate.components.scenes.planning.planner import Goal, SceneModel, ScenePlanner
from softgate.components.scenes.simulator.copies import Dynamics
from softgate.components.scenes.simulator.spring_mass import SpringMass
from softgate.components.threads import one_thread
from softgate.pipelines.scenes.sequences import load_baselines
from softgate.pipelines.scenes.workspace import SceneWorkspace

SEED, TRIALS, SUCCESS_M, FAR_M = 2500, 20, 0.02, 0.08
SETTLING_FRAMES, FRAMES_A_PICTURE = 10, 4
GRASP_M = 0.015
"""The fingers take the link whose centre is nearest, if it is this near. Otherwise they close on nothing."""
METHODS = ("simulator", "spring-mass")


class Bench:
    """The demo's rope and arm, moved by joint angles alone. The pinch is where MuJoCo's own arm puts it."""

    def __init__(self, seed: Sequence[int]) -> None:
        self.mujoco, self.rng, self.views = (
            film.load_mujoco(),
            np.random.default_rng(seed),
            film.cameras(WIDTH),
        )
        self.thing = rope(self.rng)
        self.model = model = self.mujoco.MjModel.from_xml_string(film.world_xml(self.thing, self.views))
        self.data, self.posed = self.mujoco.MjData(model), self.mujoco.MjData(model)
        self.angles = [model.joint(each).qposadr[0] for each in (*arm.JOINTS, "finger0", "finger1")]
        self.own = model.body_rootid[model.geom_bodyid] > model.body("hand").id
        self.renderer = self.mujoco.Renderer(model, self.views[0].height, self.views[0].width)

    def random_motion(self) -> Floats:
        motion, shares = film.plan("rope", self.thing, self.rng), np.linspace(0, 1, FRAMES)
        poses, closed = motion.path(shares), (shares >= motion.grasp_at) & (shares < motion.release_at)
        return np.c_[arm.reach(poses[:, :3], poses[:, 3]), arm.OPEN_M * ~closed]

    def reset(self, joints: Floats) -> None:
        self.mujoco.mj_resetData(self.model, self.data)
        self.joints = joints
        self.move(*[joints] * 4)

    def move(self, *rows: Floats) -> None:
        steps = round(1 / film.RATE_HZ / self.thing.step_s)
        shares = np.arange(1, steps + 1) / steps
        for joints in rows:
            (here, turn), (there, then) = self._pinch(self.joints), self._pinch(joints)
            turns = Slerp([0, 1], Rotation.from_matrix([turn, then]))(shares).as_quat(scalar_first=True)
            for share, own in zip(shares, turns, strict=True):
                self.data.mocap_pos[0], self.data.mocap_quat[0] = here + share * (there - here), own
                self.mujoco.mj_step(self.model, self.data)
            self.data.qpos[self.angles] = *joints[:-1], joints[-1] / 2, joints[-1] / 2
            self.mujoco.mj_forward(self.model, self.data)
            if joints[-1] >= arm.OPEN_M / 2:
                self.data.eq_active[0] = False
            elif self.joints[-1] >= arm.OPEN_M / 2:
                self._close()
            self.joints = joints

    def settled(self) -> Floats:
        self.move(*[self.joints] * SETTLING_FRAMES)
        if self.data.warning[self.mujoco.mjtWarning.mjWARN_BADQACC].number:
            raise RuntimeError("MuJoCo's rope became unstable.")
        return self.particles()

    def particles(self) -> Floats:
        return self.data.geom_xpos[self.own]

    def shots(self) -> list[Footage]:
        own = self.mujoco, self.renderer, self.data
        return [Footage(*film.shoot(*own, view.name, self.own, self.rng)) for view in self.views]

    def _pinch(self, joints: Floats) -> tuple[Floats, Floats]:
        self.posed.qpos[self.angles[:-2]] = joints[:-1]
        self.mujoco.mj_kinematics(self.model, self.posed)
        site = self.posed.site(arm.GRIPPER_LINK)
        return site.xpos.copy(), site.xmat.reshape(3, 3).copy()

    def _close(self) -> None:
        """Weld the link to the hand, as it lies."""
        apart = np.linalg.norm(self.particles() - self.data.mocap_pos[0], axis=1)
        if apart.min() < GRASP_M:
            link, hand = (
                self.data.body(self.model.geom_bodyid[self.own][apart.argmin()]),
                self.data.body("hand"),
            )
            back = link.xmat.reshape(3, 3).T
            turn = Rotation.from_matrix(back @ hand.xmat.reshape(3, 3)).as_quat(scalar_first=True)
            self.model.eq_obj1id[0], self.data.eq_active[0] = link.id, True
            self.model.eq_data[0, :10] = 0, 0, 0, *(back @ (hand.xpos - link.xpos)), *turn


def far_goal(bench: Bench) -> tuple[Floats, Floats]:
    """The first joints, and the goal's particles. The bench is left showing the goal."""
    while True:
        joints = bench.random_motion()
        bench.reset(joints[0])
        start = bench.particles()
        bench.move(*joints[1:])
        if np.linalg.norm((goal := bench.settled()) - start, axis=1).mean() >= FAR_M:
            return joints[0], goal


def attempt(
    bench: Bench, model: SceneModel, dynamics: Dynamics, goal: Goal, joints: Floats, wanted: Floats
) -> dict[str, float]:
    bench.reset(joints)
    shots, began = bench.shots(), time.process_time()
    planner = ScenePlanner(model, goal, joints, shots, dynamics=dynamics)
    first, thought, frames = planner.plan, time.process_time() - began, 0
    bench.move(*first.joints[1:])
    blind = np.linalg.norm(bench.settled() - wanted, axis=1)
    bench.reset(joints)
    while not planner.finished:
        bench.move(planner.command)
        frames += 1
        planner.step(bench.joints, None if frames % FRAMES_A_PICTURE else bench.shots())
    left = np.linalg.norm(bench.settled() - wanted, axis=1)
    metres = {
        "predicted": first.after,
        "blind": blind.mean(),
        "replanned": left.mean(),
        "its own estimate": planner.distance,
        "worst link": left.max(),
    }
    seconds = {"motion, s": frames / film.RATE_HZ, "first plan, CPU s": thought}
    return {name: 1000 * value for name, value in metres.items()} | seconds


def spread(values: Sequence[float]) -> str:
    return f"{np.median(values):.1f} ({min(values):.1f} to {max(values):.1f})"


def successes(millimetres: Sequence[float]) -> str:
    return f"{sum(each <= 1000 * SUCCESS_M for each in millimetres)} of {len(millimetres)}"


@one_thread(blas=True)
def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--trials", type=int, default=TRIALS)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--only", nargs="+", choices=METHODS, default=METHODS)
    given = parser.parse_args()
    os.environ.setdefault("MUJOCO_GL", "osmesa")
    workspace = SceneWorkspace(given.workspace.resolve())
    model = SceneModel.load(workspace.bundle)
    springs = SpringMass(load_baselines(workspace).springs, film.RATE_HZ, model.simulator.h)
    methods: dict[str, Dynamics] = {"simulator": model.simulator, "spring-mass": springs}
    idle, results = [], {name: list[dict[str, float]]() for name in given.only}
    for trial in range(given.trials):
        bench = Bench((given.seed, trial))
        joints, wanted = far_goal(bench)
        goal = Goal.of_pictures(model, bench.shots())
        bench.reset(joints)
        idle.append(1000 * np.linalg.norm(bench.settled() - wanted, axis=1).mean())
        for name, rows in results.items():
            bench.rng = np.random.default_rng((given.seed, trial, 1))  # the same noise for each method
            rows.append(attempt(bench, model, methods[name], goal, joints, wanted))
            figures = ", ".join(f"{key} {value:.1f}" for key, value in rows[-1].items())
            print(f"{trial:2} {name}: start {idle[-1]:.0f}, {figures}", flush=True)
        bench.renderer.close()
    print(f"\nMedians and ranges, in mm.\nDoing nothing: {successes(idle)}, {spread(idle)}")
    for name, rows in results.items():
        print(name)
        for key in rows[0]:
            values = [each[key] for each in rows]
            print(f"  {key}: {spread(values)}" + f", {successes(values)}" * ("," not in key))


if __name__ == "__main__":
    main()
