"""`softgate scene import`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from softgate.edge.errors import InputError


def _folder(purpose: str) -> object:
    return Option(metavar="DIR", help=purpose)


def import_recordings(
    recordings: Annotated[
        list[Path],
        Argument(
            metavar="RECORDING...", help="ROS bags, folders of frames with a joint log, or folders of either."
        ),
    ],
    out: Annotated[Path, _folder("A new folder for the scene.")],
    urdf: Annotated[
        Path | None, Option(metavar="FILE", help="The robot. [default: the bag's /robot_description]")
    ] = None,
    meshes: Annotated[
        Path | None, _folder("Where the URDF's meshes or their packages are, if not found.")
    ] = None,
    calibration: Annotated[
        Path | None, _folder("A CAMERA.yaml for each camera. [default: the bag's camera_info and TF]")
    ] = None,
    masks: Annotated[
        Path | None, _folder("The object's masks, as CAMERA/TIME.png. [default: found by depth and colour]")
    ] = None,
    camera: Annotated[
        list[str] | None, Option(metavar="NAME", help="A camera to use. Repeatable. [default: all]")
    ] = None,
    joints: Annotated[
        list[str] | None,
        Option(
            metavar="TOPIC",
            help="A bag's topic of joint states to use. Repeatable. [default: all that agree with /joint_states]",
        ),
    ] = None,
    gripper: Annotated[
        str | None,
        Option(metavar="LINK", help="The link that carries the fingers, if the URDF leaves doubt."),
    ] = None,
    width: Annotated[
        int, Option(metavar="N", min=64, max=4096, help="The most pixels across to keep.")
    ] = 320,
) -> None:
    """Turn your recordings into a scene's folder. It checks the calibration, cuts sequences and makes the masks."""
    from softgate.components.scenes.capture.split import FEWEST

    try:
        from softgate.components.scenes.importing.conversion import Request, import_scene
    except ModuleNotFoundError as error:
        raise InputError(
            f"Importing a scene needs {error.name}, from the scenes extra: pip install '.[scenes]' in a clone of "
            "Softgate."
        ) from error

    request = Request(
        recordings, out, urdf, meshes, calibration, masks, camera or (), gripper, width, joints or ()
    )
    found = import_scene(request, partial(print, flush=True))
    for fit in (each.fit for each in found.cameras):
        if fit.agreement is None:
            print(f"Camera {fit.camera.name}: no depth shows the robot, so judge its pose on the page.")
        else:
            print(
                f"Camera {fit.camera.name}: corrected by {1000 * fit.shift:.1f} mm and {1000 * abs(fit.delay):.0f} ms."
            )
    print(*found.notes, sep="\n")
    print(f"Wrote {out}, with {len(found.kept)} of {len(found.sequences)} motions. Look at {request.page}.")
    if len(found.kept) < FEWEST:
        print(f"Training takes {FEWEST} sequences or more, and thirty are usual. Record more.")
    else:
        print(f"Next, type `softgate scene init DIR --data {out}`.")
