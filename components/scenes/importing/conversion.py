"""The steps from recordings to a scene's folder: all of it, or nothing."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from softgate.components.logs.readers.table import listing
from softgate.components.scenes.capture.cameras import Floats, save_cameras
from softgate.components.scenes.capture.description import FORMAT
from softgate.components.scenes.importing.alignment import Fit, Table, align
from softgate.components.scenes.importing.cutting import LONGEST_S, Cutting, cut_up
from softgate.components.scenes.importing.drawing import Figure
from softgate.components.scenes.importing.gripper import Gripper, find_hand
from softgate.components.scenes.importing.page import Findings, SequenceEntry, camera_entry, strip_of
from softgate.components.scenes.importing.reading.recording import Recording
from softgate.components.scenes.importing.reading.sources import open_recordings
from softgate.components.scenes.importing.robot import Robot
from softgate.components.scenes.importing.samples import take_samples
from softgate.components.scenes.importing.takes import Developer, Unusable
from softgate.components.scenes.importing.views import views_of
from softgate.edge.atomic import atomic_folder, write_json, write_text
from softgate.edge.errors import InputError

_ELSEWHERE_M = 0.25


@dataclass(frozen=True)
class Request:
    """The options of `softgate scene import`."""

    recordings: Sequence[Path]
    out: Path
    urdf: Path | None = None
    meshes: Path | None = None
    calibration: Path | None = None
    masks: Path | None = None
    cameras: Sequence[str] = ()
    gripper: str | None = None
    width: int = 320
    joint_topics: Sequence[str] = ()

    @property
    def page(self) -> Path:
        """Beside the scene, since it is also written when the scene is not."""
        return self.out.with_name(f"{self.out.name}.import.html")


def import_scene(request: Request, say: Callable[[str], None] = lambda _: None) -> Findings:
    if request.out.name in ("", "..") or (
        request.out.exists() and (not request.out.is_dir() or any(request.out.iterdir()))
    ):
        raise InputError(f"{request.out} is in use. Name a new folder for the scene.")
    found = Findings()
    with ExitStack() as stack:
        try:
            _convert(
                request,
                open_recordings(
                    request.recordings, request.cameras, request.masks, stack, request.joint_topics
                ),
                found,
                say,
            )
        except InputError as refusal:
            if not found.cameras:
                raise
            write_text(request.page, found.page(str(refusal)))
            raise InputError(f"{refusal} {request.page} shows what the cameras saw.") from refusal
    write_text(request.page, found.page())
    return found


def _convert(
    request: Request, recordings: list[Recording], found: Findings, say: Callable[[str], None]
) -> None:
    for line in dict.fromkeys(_topics_used(each) for each in recordings if each.joints and each.from_bag):
        say(line)
    robot = _robot(request, recordings)
    gripper = Gripper(robot, request.gripper or find_hand(robot, recordings), recordings)
    figure = Figure(robot, set.intersection(*(set(each.joints) for each in recordings)))
    views = views_of(recordings, robot, request.calibration, request.width)
    cutting = cut_up(recordings, gripper)
    found.rate_hz, found.notes = cutting.rate_hz, _notes(robot, gripper, figure, cutting, recordings)
    say(
        f"Found {len(cutting.cuts)} motions, and the cameras {listing([each.camera.name for each in views])}."
    )
    samples = take_samples(cutting.cuts, views, gripper)
    fits = [Fit(view, own, figure) for view, own in zip(views, samples, strict=True)]
    table = align(fits)
    found.cameras = [camera_entry(fit, figure, recordings[0]) for fit in fits]
    _require_sound(fits, table)
    if table is None:
        found.notes.append(
            "No depth shows the table. Unless it is the base's z = 0, declare it in scene.json."
        )
    developer = Developer(fits, table, figure, gripper, cutting.rate_hz)
    with atomic_folder(request.out) as folder:
        for cut in cutting.cuts:
            try:
                take, name = developer.take(cut), f"{len(found.kept):03}"
            except Unusable as cause:
                found.sequences.append(SequenceEntry("", cut.recording.name, cut.start, why_not=str(cause)))
                say(f"The motion at {cut.start:.1f} s of {cut.recording.name} is left out, since {cause}.")
                continue
            take.save(folder / "sequences" / name)
            entry = SequenceEntry(
                name, cut.recording.name, float(take.times[0]), len(take.times), strip_of(take)
            )
            found.sequences.append(entry)
            say(f"Sequence {name}: {entry.frames} frames.")
        if not found.kept:
            ((cause_of_most, _),) = Counter(each.why_not for each in found.sequences).most_common(1)
            raise InputError(
                f"No motion can be used, mostly since {cause_of_most}. Let the object settle in view on a plain "
                "table before each grasp, or give its masks with --masks."
            )
        (folder / "robot.urdf").write_bytes(robot.urdf)
        save_cameras([fit.camera for fit in fits], folder / "cameras.json")
        write_json(folder / "scene.json", _description(gripper, cutting, table))
        origins = {each.name: {"recording": each.recording, "start_s": each.start_s} for each in found.kept}
        write_json(folder / "import.json", {"format": 1, "sequences": origins})


def _topics_used(recording: Recording) -> str:
    topics = sorted(recording.joint_topics)
    used, rest = (
        [each for each in topics if recording.joint_topics[each] == wanted] for wanted in (True, False)
    )
    others = f", and not from {listing(rest)}. To choose, give --joints" if rest else ""
    return f"The joints are from {listing(used)}{others}."


def _robot(request: Request, recordings: Sequence[Recording]) -> Robot:
    given = [request.meshes] if request.meshes else []
    if request.urdf:
        if not request.urdf.is_file():
            raise InputError(f"{request.urdf} is no file. Give --urdf the robot's URDF.")
        return Robot(request.urdf.read_bytes(), str(request.urdf), [*given, request.urdf.parent])
    for each in recordings:
        if each.urdf:
            return Robot(each.urdf, f"the URDF in {each.name}", [*given, Path(each.name).parent])
    raise InputError(
        f"{recordings[0].name} has no /robot_description topic. Give the robot's URDF with --urdf."
    )


def _require_sound(fits: Sequence[Fit], table: Table | None) -> None:
    if wrong := [fit for fit in fits if fit.fault]:
        faults = " ".join(f"The pose of the camera {fit.camera.name} is wrong: {fit.fault}." for fit in wrong)
        shared = (
            " As no camera agrees, check also the URDF, the joints' zeros, the depth's unit and the clocks."
        )
        raise InputError(
            f"{faults} Calibrate again, for the optical frame (z ahead, y down), or name the cameras to use with "
            f"--camera.{shared * (len(wrong) == len(fits))}"
        )
    grasps = np.array([each.grasp for each in fits[0].samples])
    if not all(fit.view.masked for fit in fits) and (
        table is None or abs(np.median((grasps - table.point) @ table.normal)) > _ELSEWHERE_M
    ):
        raise InputError(
            "The depth shows no table where the gripper closes, so the object cannot be told from it. Clear the "
            "table, or give the object's masks with --masks."
        )


def _rounded(vector: Floats) -> list[float]:
    return (vector.round(6) + 0.0).tolist()


def _description(gripper: Gripper, cutting: Cutting, table: Table | None) -> dict[str, object]:
    robot = {
        "gripper_link": gripper.hand,
        "pinch": _rounded(gripper.pinch),
        "pointing": _rounded(gripper.pointing),
        "opening_along": _rounded(gripper.across),
        "closed_below": cutting.closed_below,
    }
    plane = {"table": {"point": _rounded(table.point), "normal": _rounded(table.normal)}} if table else {}
    return {"format": FORMAT, "rate_hz": cutting.rate_hz, "robot": robot, **plane}


def _notes(
    robot: Robot, gripper: Gripper, figure: Figure, cutting: Cutting, recordings: Sequence[Recording]
) -> list[str]:
    if cutting.always_held:
        notes = [f"No fingers close on {gripper.hand}, so it is taken to hold the object throughout."]
    else:
        notes = [
            f"The gripper is {gripper.hand}. It holds when {listing(gripper.joints)} brings the fingertips within "
            f"{1000 * cutting.closed_below:.0f} mm."
        ]
    logged = {name for each in recordings for name in each.joints}
    if unknown := sorted(logged - {mount.name for mount in robot.mounts.values()}):
        notes.append(f"These are no joints of the URDF, and are not used: {listing(unknown)}.")
    if undrawn := [link for link in robot.shapes if link not in figure.links]:
        notes.append(f"These links are not masked, since their joints were not recorded: {listing(undrawn)}.")
    if long := sum(cut.end - cut.start > LONGEST_S - 0.001 for cut in cutting.cuts):
        notes.append(f"Motions that are cut short at {LONGEST_S:g} s: {long}.")
    return notes
