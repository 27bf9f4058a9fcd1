"""`softgate scene plan`. It imports what it needs when it is called."""

import itertools
import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.cli.options import Json
from softgate.pipelines.cli.scene import Accelerator, Model, _choose


def plan(
    goal: Annotated[
        Path,
        Argument(
            metavar="GOAL",
            help="The shape to reach: a folder of pictures, whose last frame is taken; a .ply file; or a table of "
            "points x, y and z in the robot's frame.",
        ),
    ],
    start: Annotated[
        Path,
        Option(
            metavar="PATH",
            help="The present shape: a folder of pictures, whose first frame is taken, or a .ply.",
        ),
    ],
    joints: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A table whose first row is the present joints. [default: the start's joints.csv]",
        ),
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The .csv file of joints to write.")] = Path("plan.csv"),
    preview: Annotated[
        Path | None,
        Option(metavar="FILE", help="The video of the prediction. [default: the plan's name, as .gif]"),
    ] = None,
    seconds: Annotated[float, Option(metavar="S", help="For how long the object is carried.")] = 3.0,
    tolerance: Annotated[
        float, Option(metavar="METRES", help="The mean distance from the goal that counts as reached.")
    ] = 0.02,
    model: Model = None,
    as_json: Json = False,
    accelerator: Accelerator = "cpu",
) -> None:
    """Plan a motion that gives the object a goal shape. It keeps to the URDF's limits, and above the table.

    The gripper takes the part of the object that is nearest to it, and still holds it at the end. Nothing else is
    avoided. If no motion is found that reaches the goal, only the preview is written, and the exit status is 1. An
    older plan of that name is then renamed, with its preview.
    """
    from softgate.components.scenes.planning.motion import check_options, plan_motion
    from softgate.components.scenes.planning.shapes import Goal, read_start
    from softgate.components.scenes.planning.world import World
    from softgate.components.scenes.splatting.rendering import drawing_on
    from softgate.components.scenes.video import check_video, draw_rollout, save_video

    joints = joints or _joints_in(start)
    _check_name(out, goal, joints)
    check_video(preview := preview or out.with_suffix(".gif"))
    check_options(seconds, tolerance)
    chosen = _choose(model)
    rig, present = chosen.rig, chosen.rig.arm.read_joints(joints, still=True)[0]
    with drawing_on(accelerator):
        wanted, splats = Goal.read(chosen, goal), read_start(chosen, start)
        rows, before, after = plan_motion(World(chosen, splats, present), wanted, present, seconds, tolerance)
        frames = list(draw_rollout(chosen, splats, rig.action(rows), wanted.points))
    reached = after <= tolerance
    older = _set_aside(out, preview) if not reached and out.exists() else None
    save_video(frames, rig.description.rate_hz, preview)
    if reached:
        rig.arm.write_joints(rows, out)
    if as_json:
        files = {"plan": str(out) if reached else None, "preview": str(preview)}
        figures = {"reached": reached, "frames": len(rows), "before_m": before, "after_m": after}
        print(json.dumps(figures | files, indent=2))
    elif reached:
        print(f"Wrote {out}: {len(rows)} rows at {rig.description.rate_hz:g} Hz. The preview is {preview}.")
        print(
            f"The object starts {1000 * before:.0f} mm from the goal on average, and the model predicts that it ends "
            f"{1000 * after:.0f} mm from it.\nExpect the real one to be further off, by about the model's error on "
            "unseen sequences, which is in its report."
        )
    if not reached:
        raise SoftgateError(
            f"The goal is not reached, so {out} was not written. The object starts {1000 * before:.0f} mm from it on "
            f"average, and the best motion that was found leaves {1000 * after:.0f} mm: see {preview}. Start with the "
            "gripper above another part, raise --seconds, or accept that distance with --tolerance."
            + (f" The plan that was there before is now {older}." if older else "")
        )


def _set_aside(plan: Path, preview: Path) -> Path:
    """So that an older plan is not played for the one that failed. Its preview goes with it."""
    names = (
        {each: each.with_stem(f"{each.stem}.old{k}") for each in (plan, preview)} for k in itertools.count(1)
    )
    free = next(each for each in names if not any(new.exists() for new in each.values()))
    for old, new in free.items():
        if old.exists():
            old.rename(new)
    return free[plan]


def _joints_in(start: Path) -> Path:
    if not start.exists():
        raise InputError(f"{start} does not exist. Give --start a folder of pictures, or a .ply file.")
    if not (start / "joints.csv").is_file():
        raise InputError(f"{start} has no joints.csv. Give the present joints as a table, with --joints.")
    return start / "joints.csv"


def _check_name(out: Path, *inputs: Path) -> None:
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise InputError(f"A plan is a table, and {out} is not a .csv file. Name one.")
    if out.resolve() in (each.resolve() for each in inputs):
        raise InputError(f"{out} is an input, which the plan would replace. Name another file with --out.")
