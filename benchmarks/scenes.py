"""The figures of demo scenes, after `softgate scene run` in each workspace.

    python benchmarks/scenes.py WORKSPACE... [--only tables speed slips ablations] [--share 0.2] [--slips 10]
                                             [--threads 2]

`tables` gives what the run measured; unseen actions are the validation and the sealed sequences together. `slips`
films new sequences twice, with and without a slip half way. `ablations` trains again without the momentum term, and
at the frame rate alone, and scores on the unseen sequences. With `--share`, those and their control take that share of
the steps. `speed` also fits 13,000 splats to one sequence, and moves them by the same weights in the model's own
clusters, the default ones and the paper's. Name the workspace after its object.
"""

import argparse
import os
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy import stats

from softgate.components.scenes.capture.cameras import Camera
from softgate.components.scenes.capture.settings import HierarchySettings
from softgate.components.scenes.demo.film import RATE_HZ
from softgate.components.scenes.demo.write import FRAMES, write_sequence
from softgate.components.scenes.evaluate import SIMULATOR, figures_of, means_of, rollouts
from softgate.components.scenes.gate import replay
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.rig import Action
from softgate.components.scenes.sequences import PreparedSequence, drive_of, first_splats
from softgate.components.scenes.simulator.copies import Copies
from softgate.components.scenes.simulator.hierarchy import Skin, body_of_splats
from softgate.components.scenes.simulator.integrator import State
from softgate.components.scenes.splatting.rendering import render
from softgate.components.scenes.splatting.splats import Splats
from softgate.components.scenes.training import train
from softgate.components.threads import one_thread
from softgate.pipelines.scenes.scores import load_card, tables_of
from softgate.pipelines.scenes.sequences import folders_of, load_takes
from softgate.pipelines.scenes.workspace import SceneWorkspace

PARTS = ("tables", "speed", "slips", "ablations")
COLUMNS = {
    "error_mm": ".1f",
    "psnr": ".1f",
    "psnr_in_mask": ".1f",
    "ssim": ".3f",
    "depth_absrel": ".4f",
    "depth_rmse_mm": ".1f",
}
SLIP_AT, SLIP_SEED = 0.5, 77
PAPER_SPLATS, PAPER_CLUSTERS, PAPER_VIEW = 13_000, HierarchySettings(fine=800, coarse=8), (640, 480)
REPEATS, COPIES = 3, 64


def row(label: str, figures: dict) -> str:
    return f"| {label} | " + " | ".join(format(figures[key], form) for key, form in COLUMNS.items()) + " |"


def gain(own: np.ndarray, rival: np.ndarray) -> str:
    """From each sequence's error under both, so that a hard sequence counts against neither."""
    gains = (rival - own) / rival.mean()
    low, high = stats.t.interval(0.9, len(gains) - 1, gains.mean(), stats.sem(gains))
    return f"{gains.mean():.1%} (90%: {low:.1%} to {high:.1%})"


def unseen_takes(workspace: SceneWorkspace, model: SceneModel) -> list[PreparedSequence]:
    return load_takes(workspace, "validation") + [
        PreparedSequence(model.rig, folder, first_splats(model.rig, folder, model.splats), model.hierarchy)
        for folder in folders_of(workspace, "sealed")
    ]


def tables(workspace: SceneWorkspace, model: SceneModel) -> None:
    sealed = load_card(next(workspace.looks.glob(f"*/{model.digest[:16]}.json")))
    for title, means in tables_of(workspace, sealed).items():
        print(title, *(row(method, figures) for method, figures in means.items()), sep="\n")
    card = load_card(workspace.benchmark).joined(sealed)
    errors = {name: np.array([each["error_mm"] for each in rows]) for name, rows in card.methods.items()}
    own = errors.pop(SIMULATOR)
    rival = min(errors, key=lambda name: errors[name].mean())
    print(f"{gain(own, errors[rival])} below {rival}; stable {sum(card.stable)} of {len(own)}")


def rates(
    model: SceneModel, splats: Splats, hierarchy: HierarchySettings, action: Action, camera: Camera
) -> str:
    """Frame by frame, as beside a robot: the network, the integrator, and every splat's place and covariance."""
    cloud, drive, times = splats.cloud(), drive_of([action]), []
    body = body_of_splats(cloud, hierarchy)
    skin = Skin.of(cloud.means, body.fine)
    for _ in range(REPEATS + 1):
        began, spent, drawing = time.perf_counter(), time.process_time(), np.zeros(2)
        for _, step in model.simulator.rollout(body, State.at_rest(body), drive):
            moved = skin.carry(cloud, step.state.x, step.deformations())
            drawing -= time.perf_counter(), time.process_time()
            render(moved, camera)
            drawing += time.perf_counter(), time.process_time()
        whole = np.array([time.perf_counter() - began, time.process_time() - spent])
        times.append((whole - drawing, whole))
    (alone, alone_cpu), (drawn, drawn_cpu) = (len(action.closed) - 1) / np.median(times[1:], axis=0)
    sizes = f"{len(cloud.means):,} | {hierarchy.fine} and {hierarchy.coarse} | {camera.width}×{camera.height}"
    return f"| {sizes} | {alone:.0f} | {drawn:.0f} | {alone_cpu:.0f} | {drawn_cpu:.0f} |"


def batch_rate(model: SceneModel, take: PreparedSequence) -> str:
    copies, drive, times = Copies(model.simulator, take.body, COPIES), drive_of([take.action] * COPIES), []
    for _ in range(REPEATS + 1):
        began = time.perf_counter()
        copies.rollout(copies.repeated(State.at_rest(take.body)), drive)
        times.append(time.perf_counter() - began)
    return f"{COPIES} copies at once: {COPIES * (len(take) - 1) / np.median(times[1:]):,.0f} frames a second in all"


def speed(threads: int, workspace: SceneWorkspace, model: SceneModel) -> None:
    take, camera = load_takes(workspace, "validation")[0], model.rig.cameras[0]
    many = first_splats(model.rig, take.folder, model.splats.model_copy(update={"count": PAPER_SPLATS}))
    assert take.splats
    print(batch_rate(model, take))
    print(
        "| Splats | Clusters | View | Frames a second | With the view drawn | A CPU second | With the view |"
    )
    torch.set_num_threads(threads)
    print(rates(model, take.splats, model.hierarchy, take.action, camera), flush=True)
    for hierarchy in (model.hierarchy, HierarchySettings(), PAPER_CLUSTERS):
        print(rates(model, many, hierarchy, take.action, camera.resized(*PAPER_VIEW)), flush=True)
    torch.set_num_threads(1)


def slips(count: int, workspace: SceneWorkspace, model: SceneModel) -> None:
    trust, delays = [], []
    for number in range(count):
        for slip_at in (np.inf, SLIP_AT):
            with tempfile.TemporaryDirectory() as folder:
                write_sequence(Path(folder), workspace.root.name, SLIP_SEED, number, slip_at=slip_at)
                trusted = np.array([each.mode == "trust" for each in replay(model, Path(folder))])
            if slip_at == SLIP_AT:
                after = trusted[round(SLIP_AT * FRAMES) :]
                delays.append(np.inf if after.all() else (after.argmin() + 1) / RATE_HZ)
            else:
                trust.append(trusted.mean())
    print(
        f"Healthy: {np.mean(trust):.1%} of frames in trust. Slips leave it after {np.round(sorted(delays), 2)} s"
    )


def ablations(share: float, workspace: SceneWorkspace, model: SceneModel) -> None:
    settings, takes = workspace.settings, load_takes(workspace, "train")
    coarse, fine = (round(share * each) for each in (settings.training.coarse_steps, settings.training.steps))
    whole = settings.training.model_copy(update={"coarse_steps": coarse, "steps": fine})
    unseen = unseen_takes(workspace, model)

    def errors(label: str, **change: float) -> np.ndarray:
        own = model
        if change or share != 1:
            training = whole.model_copy(update=change)
            simulator, _ = train(takes, settings.network, training, settings.seed, lambda *_: None)
            own = replace(model, simulator=simulator)
        figures = [figures_of(own, *each) for each in zip(unseen, rollouts(own, unseen), strict=True)]
        print(row(label, means_of({label: figures})[label]), flush=True)
        return np.array([each["error_mm"] for each in figures])

    control = errors(f"the whole method, {coarse} + {fine} steps")
    for label, change in (
        ("without the momentum term", {"momentum": 0.0}),
        ("at the frame rate alone", {"coarse_steps": 0, "steps": coarse + fine}),
    ):
        print(
            f"Its error is below the whole method's by {gain(errors(label, **change), control)}", flush=True
        )


@one_thread(blas=True)
def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspaces", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--share", type=float, default=1.0)
    parser.add_argument("--slips", type=int, default=10)
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()
    measures = {
        "tables": tables,
        "speed": partial(speed, given.threads),
        "slips": partial(slips, given.slips),
        "ablations": partial(ablations, given.share),
    }
    os.environ.setdefault("MUJOCO_GL", "osmesa")
    for root in given.workspaces:
        workspace = SceneWorkspace(root.resolve())
        model = SceneModel.load(workspace.bundle)
        print(f"## {workspace.root.name}", flush=True)
        for part in given.only:
            measures[part](workspace, model)


if __name__ == "__main__":
    main()
