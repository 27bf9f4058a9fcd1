"""What a lab's recording costs against the clean film, on the same motions.

    python benchmarks/scene_import.py FOLDER [--object rope] [--sequences 30] [--seed 21] [--only PART...]

The motions are filmed three ways in FOLDER, and what is already there is kept. `clean` is the demo's film. `rough` has
ragged masks, holes in depth, and cameras 3 mm and 0.3° off. `imported` is `softgate scene import` of a bag with such
depth and calibration, and with distortion, unsynchronised cameras and no masks. A sequence takes 60 MB of the bag.

`masks` compares the import's masks and poses with the true ones. `tracks` gives the tracks' error. `models` takes each
film through `scene init` and `scene run` with default settings and one split, and scores the unseen sequences; it exits
1 if the imported model's error is over a quarter above the clean one's. Errors are mean distances from the true
particles, from the grasp on, so that frames in which nothing has moved yet flatter no film.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from ruamel.yaml import YAML
from scipy.interpolate import CubicSpline

from softgate.components.scenes.capture.description import Scene
from softgate.components.scenes.capture.footage import load_footage
from softgate.components.scenes.capture.split import Place, Places, by_digest
from softgate.components.scenes.demo import arm, bag
from softgate.components.scenes.demo.film import RATE_HZ, cameras
from softgate.components.scenes.demo.roughen import roughen_scene
from softgate.components.scenes.demo.write import write_scene
from softgate.components.scenes.evaluate import SIMULATOR, motions_of
from softgate.components.scenes.importing.reading.lens import Lens, Straightener
from softgate.components.scenes.importing.reading.pictures import read_picture
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.rig import Rig
from softgate.components.scenes.sequences import Motion, PreparedSequence, first_splats
from softgate.components.scenes.simulator.hierarchy import Skin
from softgate.components.scenes.simulator.integrator import rotations_along
from softgate.components.threads import one_thread
from softgate.edge.atomic import atomic_folder, write_json
from softgate.pipelines.scenes.scores import load_card
from softgate.pipelines.scenes.sequences import folders_of, load_baselines
from softgate.pipelines.scenes.settings import SceneSettings
from softgate.pipelines.scenes.workspace import SceneWorkspace

PARTS, FILMS = ("masks", "tracks", "models"), ("clean", "rough", "imported")
GRASP_S, MOST_RATIO = 0.3, 1.25


def softgate(*arguments: object, cwd: Path | None = None) -> None:
    subprocess.run([Path(sys.executable).with_name("softgate"), *map(str, arguments)], cwd=cwd, check=True)


def make(folder: Path, film: str, name: str, sequences: int, seed: int) -> None:
    if (folder / film).exists():
        return
    if film == "clean":
        with atomic_folder(folder / film) as scratch:
            write_scene(scratch, name, sequences, seed)
    elif film == "rough":
        make(folder, "clean", name, sequences, seed)
        roughen_scene(folder / "clean", folder / film, seed)
    else:
        if not (folder / "lab").exists():
            with atomic_folder(folder / "lab") as lab:
                bag.record_bag(lab / "bag", name, sequences, seed, truth=lab / "truth")
        softgate("scene", "import", folder / "lab" / "bag", "--out", folder / film)
        description = json.loads((path := folder / film / "scene.json").read_text())
        write_json(path, description | {"simulated": True})


def origin_of(sequence: Path) -> tuple[int, float]:
    """The number of its motion, and the time in that of its first frame."""
    if not (path := sequence.parents[1] / "import.json").exists():
        return int(sequence.name), 0.0
    start = json.loads(path.read_text())["sequences"][sequence.name]["start_s"] - bag.EPOCH_S
    return (number := round(start / bag.EVERY_S)), start - number * bag.EVERY_S


def error_mm(folder: Path, take: PreparedSequence, motion: Motion) -> float:
    number, start = origin_of(take.folder)
    own = take.folder / "truth.npy"
    filmed = np.load(own if own.exists() else folder / "lab" / "truth" / f"{number:03}.npy")
    times, clock = (
        start + np.arange(len(take)) / take.rig.description.rate_hz,
        np.arange(len(filmed)) / RATE_HZ,
    )
    truth = take.rig.placed(CubicSpline(clock, filmed)(times.clip(0, clock[-1])))
    particles = Skin.of(torch.tensor(truth[0]), take.body.fine).move(*motion)[0].numpy()
    return 1000 * float(np.linalg.norm(particles - truth, axis=2)[times >= GRASP_S].mean())


def masks(folder: Path) -> None:
    scene = Scene.open(folder / "imported")
    for camera, true, device in zip(scene.cameras, cameras(bag.WIDTH), bag.devices(bag.WIDTH), strict=True):
        lens = Lens.of((true.width, true.height), true.intrinsics, device.model, device.distortion, true.name)
        straightener, overlaps, misses = Straightener(camera, lens, None, np.eye(4)), [], []
        files = {float(path.stem): path for path in (folder / "lab" / "truth" / camera.name).iterdir()}
        for sequence in scene.sequences:
            number, start = origin_of(sequence)
            footage = load_footage(
                sequence, camera, len((sequence / "joints.csv").read_text().splitlines()) - 1
            )
            for time, path in files.items():
                frame = (time - bag.EPOCH_S - number * bag.EVERY_S - start) * scene.description.rate_hz
                if 0 <= round(frame) < len(footage.rgb) and abs(frame - round(frame)) < 0.48:
                    found, wanted = (
                        footage.object[round(frame)],
                        straightener.mask(read_picture(path, "mask")),
                    )
                    overlaps.append((found & wanted).sum() / (found | wanted).sum())
            points = np.load(folder / "lab" / "truth" / f"{number:03}.npy").reshape(-1, 3)
            seen = (points + arm.BASE - true.position) @ true.pose[:3, :3]
            misses.append(
                np.linalg.norm(seen @ camera.pose[:3, :3].T + camera.position - points, axis=1).mean()
            )
        print(
            f"{camera.name}: mask IoU {np.mean(overlaps):.3f} (worst {min(overlaps):.3f}) in {len(overlaps)} frames; "
            f"its pose puts the object {1000 * np.mean(misses):.2f} mm off"
        )


def tracks(folder: Path, film: str) -> None:
    scene, settings, errors = Scene.open(folder / film), SceneSettings(), []
    rig = Rig.of(scene, scene.sequences[0], settings.frames.width)
    for sequence in scene.sequences:
        take = PreparedSequence(
            rig, sequence, first_splats(rig, sequence, settings.splats), settings.hierarchy
        )
        positions = torch.tensor(take.tracks.positions)
        errors.append(error_mm(folder, take, Motion(positions, rotations_along(take.body.fine, positions))))
    print(f"{film}: tracks {np.mean(errors):.2f} mm off, by sequence {np.round(errors, 1)}", flush=True)


def workspace_of(folder: Path, film: str, share: float) -> SceneWorkspace:
    """Each motion is in the set that it has in the clean film's workspace."""
    workspace = SceneWorkspace(folder / f"{film}-workspace")
    if not workspace.root.exists():
        softgate("scene", "init", workspace.root, "--data", folder / film)
        clean = Places.load(SceneWorkspace(folder / "clean-workspace").ledger)
        parts = {int(each.name): each.part for each in clean.sequences.values()}
        present = by_digest(Scene.open(workspace.data))
        own = {digest: Place(name=p.name, part=parts[origin_of(p)[0]]) for digest, p in present.items()}
        Places(sequences=own).save(workspace.ledger)
        params = (yaml := YAML()).load(workspace.params)
        for key in ("coarse_steps", "steps"):
            params["training"][key] = round(share * params["training"][key])
        yaml.dump(params, workspace.params)
    return workspace


@torch.no_grad()
def model_errors(folder: Path, film: str, share: float) -> dict[int, float]:
    """The simulator's, for each unseen motion."""
    softgate("scene", "run", cwd=(workspace := workspace_of(folder, film, share)).root)
    model = SceneModel.load(workspace.bundle)
    takes = [
        PreparedSequence(model.rig, each, first_splats(model.rig, each, model.splats), model.hierarchy)
        for each in folders_of(workspace, "validation", "sealed")
    ]
    errors = {
        method: [error_mm(folder, *each) for each in zip(takes, motions, strict=True)]
        for method, motions in motions_of(model, load_baselines(workspace), takes).items()
    }
    sealed = load_card(next(workspace.looks.glob(f"*/{model.digest[:16]}.json")))
    means = ", ".join(f"{method} {np.mean(own):.1f}" for method, own in errors.items())
    print(
        f"{film}, mm on {len(takes)} unseen sequences: {means}. Sealed frames in trust: {np.mean(sealed.trust):.0%}"
    )
    return {origin_of(take.folder)[0]: error for take, error in zip(takes, errors[SIMULATOR], strict=True)}


def models(folder: Path, films: list[str], share: float) -> bool:
    workspace_of(folder, "clean", share)
    errors, met = {film: model_errors(folder, film, share) for film in films}, True
    for film in (each for each in films if each != "clean" and "clean" in films):
        pairs = np.array([(error, errors["clean"][number]) for number, error in errors[film].items()])
        drawn = pairs[np.random.default_rng(0).integers(len(pairs), size=(2000, len(pairs)))].mean(axis=1)
        ratio, (low, high) = np.divide(*pairs.mean(axis=0)), np.quantile(np.divide(*drawn.T), (0.05, 0.95))
        print(f"{film}: {ratio:.2f} times the clean film's error (90%: {low:.2f} to {high:.2f})")
        met &= film != "imported" or ratio <= MOST_RATIO
    return met


@one_thread(blas=True)
def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--object", default="rope")
    parser.add_argument("--sequences", type=int, default=30)
    parser.add_argument("--seed", type=int, default=21)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--films", nargs="+", choices=FILMS, default=list(FILMS))
    parser.add_argument("--share", type=float, default=1.0, help="of the training steps, for a trial")
    given = parser.parse_args()
    folder = given.folder.resolve()
    for film in dict.fromkeys([*["clean"] * ("models" in given.only), *given.films]):
        make(folder, film, given.object, given.sequences, given.seed)
    if "masks" in given.only and "imported" in given.films:
        masks(folder)
    for film in given.films if "tracks" in given.only else ():
        tracks(folder, film)
    if "models" in given.only and not models(folder, given.films, given.share):
        sys.exit(1)


if __name__ == "__main__":
    main()
