"""Training and rendering on a GPU or on the CPU: the time, the quality, and a digest that shows whether it repeats.

    python benchmarks/gpu.py training --on gpu [--seed 0]
    python benchmarks/gpu.py scene --on gpu [--film FOLDER]
    python benchmarks/gpu.py splats --on gpu

Run each again with `--on cpu`. `training` learns from 18 simulated minutes of the demo robot, as the stages `teacher`
and `student` do. `scene` films ten sequences of the demo rope unless FOLDER has them, trains on seven for 60 + 80
steps, and is scored on three. `splats` fits one frame of the demo cloth, at three sizes.

The first run's times include compiling Numba's kernels. The folds train side by side only if CUDA is hidden, with
`CUDA_VISIBLE_DEVICES=`. Without OSMesa, set `MUJOCO_GL=egl`.
"""

import argparse
import hashlib
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import softgate.pipelines  # noqa: F401  (sets the offline switches before any library loads)

# isort: split
import numpy as np
import torch
from numpy.typing import ArrayLike

from softgate.components.dynamics.settings import ModelSettings, StudentSettings, TeacherSettings
from softgate.components.dynamics.training.student import distil
from softgate.components.dynamics.training.teacher import train_teacher
from softgate.components.dynamics.training.trainer import side_by_side
from softgate.components.logs.episodes import Corpus
from softgate.components.scenes.capture.description import Scene
from softgate.components.scenes.capture.settings import (
    HierarchySettings,
    NetworkSettings,
    SplatSettings,
    TrainingSettings,
    TrustSettings,
)
from softgate.components.scenes.demo.film import RATE_HZ as FILM_HZ
from softgate.components.scenes.demo.film import cameras, film
from softgate.components.scenes.demo.write import write_scene
from softgate.components.scenes.evaluate import figures_of, means_of
from softgate.components.scenes.gate import replay
from softgate.components.scenes.model import Backdrop, SceneModel
from softgate.components.scenes.monitor import fit_gap_limits, gaps_along
from softgate.components.scenes.predicting import predict
from softgate.components.scenes.rig import Rig
from softgate.components.scenes.sequences import PreparedSequence, first_splats
from softgate.components.scenes.splatting.losses import Photo, psnr
from softgate.components.scenes.splatting.reconstruction import reconstruct
from softgate.components.scenes.splatting.rendering import drawing_on, render
from softgate.components.scenes.training import train
from softgate.components.threads import one_thread
from softgate.components.twin.demo import COMMANDS, RATE_HZ, SENSORS, demo_episode

SIZES = ((1000, 160), (13_000, 640), (50_000, 1280))
"""Splats, and the pictures' width."""
FITTING_STEPS = 300


@contextmanager
def timed(label: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{label}: {time.perf_counter() - start:.1f} s", flush=True)


def quiet(*_: object) -> None:
    """No progress is shown."""


def digest(arrays: Iterable[ArrayLike]) -> str:
    return hashlib.sha256(b"".join(np.asarray(each).tobytes() for each in arrays)).hexdigest()[:12]


def demo_logs(seeds: range) -> Corpus:
    episodes = tuple(demo_episode(seed, 120) for seed in seeds)
    return Corpus(SENSORS, COMMANDS, RATE_HZ, ((),) * len(SENSORS), episodes)


def training(given: argparse.Namespace, _: Path) -> None:
    logs, seed, where = demo_logs(range(9)), given.seed, {"accelerator": given.on}
    shape, mapper = ModelSettings(), side_by_side(1)
    with timed("The teacher and three folds"):
        teacher, _folds, points = train_teacher(logs, shape, TeacherSettings(**where), seed, quiet, mapper)
    best = min(each.held_out_loss for each in points)
    print(
        f"{points[-1].step} steps, held-out loss {best:.4f}, digest {digest(teacher.state_dict().values())}"
    )
    with timed("The student"):
        distil(teacher, logs, StudentSettings(**where), seed, quiet)


@one_thread(blas=True)
def scene(given: argparse.Namespace, scratch: Path) -> None:
    if not (folder := given.film or scratch / "film").exists():
        write_scene(folder, "rope", sequences=10)
    filmed, splats = Scene.open(folder), SplatSettings()
    rig = Rig.of(filmed, filmed.sequences[0], 160)
    clusters, network = HierarchySettings(fine=24, coarse=6, neighbours=4), NetworkSettings(substep_ms=0.5)
    steps = TrainingSettings(coarse_steps=60, steps=80, restraint=0.0)
    with drawing_on(given.on):
        first_splats(rig, filmed.sequences[0], SplatSettings(steps=2))
        with timed("Fitting ten first frames"):
            takes = [
                PreparedSequence(rig, each, first_splats(rig, each, splats), clusters)
                for each in filmed.sequences
            ]
        takes = [replace(each, saved_tracks=each.tracks) for each in takes]
        seen, unseen = takes[:7], takes[7:]
        train(seen, network, TrainingSettings(coarse_steps=1, steps=1), given.seed, quiet)
        with timed("Training"):
            simulator, _ = train(seen, network, steps, given.seed, quiet)
        motions = predict(simulator, [each.body for each in unseen], [each.action for each in unseen])
        limits = fit_gap_limits(list(map(gaps_along, unseen, motions)), FILM_HZ, TrustSettings())
        backdrops = [Backdrop.of(own) for own in zip(*(each.footage for each in seen), strict=True)]
        model = SceneModel(rig, splats, clusters, network, simulator, limits, backdrops, seen[0].splats)
        figures = means_of({"": [figures_of(model, *each) for each in zip(unseen, motions, strict=True)]})[""]
        with timed("Watching three sequences"):
            trust = np.mean([one.mode == "trust" for each in unseen for one in replay(model, each.folder)])
    print(
        f"3-D error {figures['error_mm']:.1f} mm, PSNR {figures['psnr']:.2f}, {trust:.0%} in trust; "
        f"digests {digest(seen[0].cloud)} of the splats and {digest(simulator.state_dict().values())} of the weights"
    )


@one_thread(blas=True)
def splats(given: argparse.Namespace, _: Path) -> None:
    print("| Splats | Width | Fitting, s | PSNR in the mask | One view, ms | From the CPU's | Digest |")
    for count, width in SIZES:
        views, shots = cameras(width), [each[0] for each in film("cloth", (0,), 2, width).footage]
        with drawing_on(given.on):
            reconstruct(views, shots, 100, 2)
            start = time.perf_counter()
            cloud = reconstruct(views, shots, count, FITTING_STEPS).cloud()
            ends = [time.perf_counter()]
            for _draw in range(21):
                drawn = render(cloud, views[0])
                ends.append(time.perf_counter())
        photo = Photo.of(views[0], shots[0])
        quality = psnr(float((drawn.rgb - photo.rgb)[photo.object > 0].square().mean()))
        apart = (drawn.rgb - render(cloud, views[0]).rgb).abs().max()
        print(
            f"| {count:,} | {width} | {ends[0] - start:.1f} | {quality:.2f} | "
            f"{1000 * np.median(np.diff(ends)):.1f} | {apart:.1g} | {digest(cloud)} |",
            flush=True,
        )


def main() -> None:
    parts = {each.__name__: each for each in (training, scene, splats)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--on", choices=("cpu", "gpu"), default="gpu")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--film", type=Path)
    given = parser.parse_args()
    os.environ.setdefault("MUJOCO_GL", "osmesa")
    print(f"PyTorch {torch.__version__}, {os.cpu_count()} cores", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        parts[given.part](given, Path(scratch))
    if torch.cuda.is_initialized():
        print(f"{torch.cuda.get_device_name()}: {torch.cuda.max_memory_allocated() / 1e6:.0f} MB at most")


if __name__ == "__main__":
    main()
