"""`softgate scene ...`. Each command imports what it needs when it is called."""

import json
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from softgate.edge.errors import InputError

if TYPE_CHECKING:
    from softgate.components.scenes.model import SceneModel

scene = typer.Typer(
    help="Model the rope or cloth that the robot handles.", no_args_is_help=True, rich_markup_mode=None
)
Model = Annotated[
    Path | None,
    Option(metavar="DIR", help="The model's folder. [default: the champion, else the last built]"),
]
Accelerator = Annotated[
    str, Option(metavar="WHERE", help="Where to render: cpu, gpu, or auto for a GPU if there is one.")
]


@scene.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    data: Annotated[Path | None, Option(metavar="DIR", help="The folder of your recordings.")] = None,
    demo: Annotated[
        str | None,
        Option(
            metavar="OBJECT",
            help="Simulate the recordings: rope, cloth, doll, tshirt, or cable with markers.",
        ),
    ] = None,
    sequences: Annotated[int, Option(metavar="N", help="How many sequences the demo simulates.")] = 30,
    seed: Annotated[int, Option(metavar="N", min=0, help="The demo's random seed.")] = 0,
) -> None:
    """Make a scene's workspace. It starts from your recordings, or from a simulated demo."""
    if (data is None) == (demo is None):
        raise InputError("Say where the scene comes from: either --data DIR, or --demo rope.")
    from softgate.pipelines.scenes.create import create_demo_scene, create_scene

    with _saying_doubts():
        count = create_scene(folder, data) if data else create_demo_scene(folder, demo or "", sequences, seed)
    print(f"Made the workspace {folder} from {count} {'simulated ' * (not data)}sequences.")
    print(f"The settings are in {folder / 'params.yaml'}. Next, type `softgate scene run` there.")


@scene.command()
def run() -> None:
    """Train the simulator, and test it. It is scored on unseen and sealed sequences, and promoted unless refused."""
    from softgate.pipelines.commands.paths import current_scene, shown
    from softgate.pipelines.orchestration.launch import details_to_log, serving
    from softgate.pipelines.workspace.interrupts import interruptibly
    from softgate.pipelines.workspace.run_lock import only_run

    workspace = current_scene()
    _ = workspace.settings

    def build() -> tuple:
        with serving(workspace, "softgate.pipelines.scenes.flow") as module:
            return module.build_scene(workspace.root)

    with only_run(workspace), details_to_log(workspace, "run"):
        release, certificate = interruptibly(build)
    unrefused = "Champion" if certificate.seal else "Promotion waits"
    news = "Not promoted" if release.verdict == "refused" else unrefused
    print(f"\n{news}: {release}.")
    for check in certificate.checks:
        print(f"  {check.outcome.replace('_', ' ')}: {check.detail}")
    if not certificate.seal:
        print("The seal is used up or empty. Add two or more new sequences to data/sequences, and run again.")
    print(f"Report: {shown(workspace.report)}")


@scene.command()
def simulate(
    table: Annotated[
        Path,
        Argument(metavar="TABLE", help="A row a frame: joint angles and gripper opening, or markers."),
    ],
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The video to write: .gif, .webp, .png, or .mp4 with ffmpeg. For markers, a .csv file. "
            "[default: rollout.gif or rollout.csv]",
        ),
    ] = None,
    start: Annotated[
        Path | None, Option(metavar="PATH", help="The starting shape: a folder of pictures, or a .ply file.")
    ] = None,
    model: Model = None,
    accelerator: Accelerator = "cpu",
) -> None:
    """Predict the object's motion. A filmed scene gives a video, in which the robot follows your joint angles.

    For a scene with markers, type `softgate scene simulate MARKERS.csv --out OUT.csv`. The input has every marker in
    its first two rows and only the held ones after that, with the rest blank. The output has the same columns and rows,
    all filled.
    """
    from softgate.components.scenes.planning.shapes import read_start
    from softgate.components.scenes.splatting.rendering import drawing_on
    from softgate.components.scenes.video import check_video, draw_rollout, save_video

    if out:
        _check_apart(out, table)
    chosen = _choose(model)
    _check_apart(out := out or Path("rollout.gif" if chosen.rig.filmed else "rollout.csv"), table)
    if not chosen.rig.filmed:
        _simulate_markers(chosen, table, out, start)
        return
    check_video(out)
    action, splats = chosen.rig.action(chosen.rig.arm.read_joints(table)), chosen.start
    with drawing_on(accelerator):
        if start:
            splats = read_start(chosen, start)
        if splats is None or len(splats.means) < 2 * chosen.hierarchy.fine:
            raise InputError(f"{start} has too few splats for {chosen.hierarchy.fine} clusters.")
        frames = list(draw_rollout(chosen, splats, action))
    save_video(frames, chosen.rig.description.rate_hz, out)
    print(f"Wrote {out}: {len(action.closed)} frames of {len(splats.means):,} splats.")


def _check_apart(out: Path, table: Path) -> None:
    if out.resolve() == table.resolve() or (out.exists() and table.exists() and out.samefile(table)):
        raise InputError(
            f"{out} is the input, and not the name of a video or of a new table. Name another file with --out."
        )


@contextmanager
def _saying_doubts() -> Iterator[None]:
    """Warnings as plain lines, without Python's file and line."""
    with warnings.catch_warnings():
        warnings.filterwarnings("always", category=UserWarning, module=r"softgate\.")
        warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
        yield


def _simulate_markers(model: "SceneModel", table: Path, out: Path, start: Path | None) -> None:
    from softgate.components.scenes.markers import simulate_file

    if start:
        raise InputError("A scene with markers starts from the table's first two rows. Leave out --start.")
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise InputError(f"A scene with markers gives a table, and {out} is not a .csv file. Name one.")
    with _saying_doubts():
        rows = simulate_file(model, table, out)
    free = len(model.rig.marker_names) - len(model.rig.held)
    print(f"Wrote {out}: {rows} rows, with {free} markers predicted after the first two.")


@scene.command()
def replay(
    sequence: Annotated[Path, Argument(metavar="SEQUENCE", help="The folder of one recorded sequence.")],
    model: Model = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, and nothing else.")] = False,
    accelerator: Accelerator = "cpu",
) -> None:
    """Run a sequence through the scene's gate. It says when the gate stopped trusting the model."""
    from softgate.components.scenes.gate import replay as replay_sequence
    from softgate.components.scenes.splatting.rendering import drawing_on

    chosen = _choose(model)
    with drawing_on(accelerator):
        modes = [each.mode for each in replay_sequence(chosen, sequence)]
    left = next(
        (k / chosen.rig.description.rate_hz for k, mode in enumerate(modes, 1) if mode != "trust"), None
    )
    shares = {mode: count / len(modes) for mode, count in Counter(modes).items()}
    if as_json:
        print(json.dumps({"frames": len(modes) + 1, "modes": shares, "left_trust_s": left}, indent=2))
        return
    print(", ".join(f"{mode} {share:.0%}" for mode, share in shares.items()) + ".")
    print("It stayed in trust." if left is None else f"It left trust at {left:.2f} s.")


@scene.command()
def render(
    splats: Annotated[Path, Argument(metavar="SPLATS", help="A .ply file of 3D Gaussian splats.")],
    cameras: Annotated[Path, Option(metavar="FILE", help="The JSON file that describes the cameras.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the pictures: an RGBA .png a camera.")],
    accelerator: Accelerator = "cpu",
) -> None:
    """Render Gaussian splats from each camera."""
    from PIL import Image

    from softgate.components.scenes.capture.cameras import load_cameras
    from softgate.components.scenes.splatting.ply import read_ply
    from softgate.components.scenes.splatting.rendering import drawing_on
    from softgate.components.scenes.splatting.rendering import render as draw
    from softgate.edge.atomic import atomic_file

    views, stored = load_cameras(cameras), read_ply(splats)
    for camera in views:
        with drawing_on(accelerator):
            picture = draw(stored.cloud(stored.means.new_tensor(camera.position)), camera)
        with atomic_file(out / f"{camera.name}.png") as scratch:
            Image.fromarray(picture.rgba()).save(scratch, "PNG")
    print(f"Wrote {len(views)} pictures of {len(stored.means):,} splats to {out}.")


def _choose(folder: Path | None) -> "SceneModel":
    from softgate.components.scenes.model import SceneModel
    from softgate.pipelines.commands.paths import current_scene
    from softgate.pipelines.workspace.releases import champion_folder

    if folder is None:
        workspace = current_scene(announced=False)
        folder = next(
            (each for each in (champion_folder(workspace), workspace.bundle) if each.exists()), None
        )
        if folder is None:
            raise InputError(
                f"{workspace.root} has no model yet. Type `softgate scene run`, or give --model DIR."
            )
    return SceneModel.load(folder)
