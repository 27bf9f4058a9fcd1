"""The open-loop error on cables with markers, through the command line and with default settings.

    python benchmarks/marker_ropes.py [--only soft medium stiff sticky] [--keep DIR]

Each cable moves for 350 s in MuJoCo. The first 56 sequences of 5 s make a workspace, and the last 14 are scored. The
ridge is fitted on all 56, where the simulator trains on the workspace's 39. The error is the mean absolute error of a
coordinate, over the nine markers that are not held.
"""

import argparse
import resource
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from softgate.components.benchmark.certificate import Certificate
from softgate.components.scenes.capture.description import Scene
from softgate.components.scenes.marker_ridge import fit_marker_ridge
from softgate.components.scenes.markers import SceneModel, simulate_markers
from softgate.components.scenes.rods.demo import RATE_HZ, Cable, write_cable
from softgate.pipelines.scenes.sequences import load_baselines
from softgate.pipelines.scenes.workspace import SceneWorkspace

GIVEN, SCORED = 56, 14
USUAL = Cable(curvature=2.5, friction=0.08, noise_m=5e-4, roll=0.2)
CABLES = {
    "soft": (1, USUAL._replace(bending=1.5e-3)),
    "medium": (2, USUAL._replace(bending=5e-3)),
    "stiff": (3, USUAL._replace(bending=2e-2)),
    "sticky": (4, USUAL._replace(bending=8e-3, friction=0.6, roll=0.4)),
}


def children_s() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(folder: Path, seed: int, cable: Cable) -> str:
    write_cable(data := folder / "data", GIVEN + SCORED, seed, cable)
    (folder / "scored").mkdir()
    scored = [Path(shutil.move(each, folder / "scored")) for each in Scene.open(data).sequences[GIVEN:]]
    workspace = SceneWorkspace(folder / "work")
    subprocess.run(
        ["softgate", "scene", "init", workspace.root, "--data", data], check=True, capture_output=True
    )
    before = children_s()
    subprocess.run(["softgate", "scene", "run"], cwd=workspace.root, check=True, capture_output=True)
    seconds, model = children_s() - before, SceneModel.load(workspace.bundle)
    rig = model.rig
    ridge = fit_marker_ridge([rig.sightings(each) for each in Scene.open(data).sequences], rig.held, RATE_HZ)
    others = ridge, load_baselines(workspace).others, replace(model.rod, residual=None)
    free = np.setdiff1d(np.arange(len(rig.marker_names)), rig.held)
    columns, errors = [f"{rig.marker_names[k]}.{axis}" for k in free for axis in "xyz"], []
    for sequence in scored:
        truth, tracks = pd.read_csv(sequence / "markers.csv"), rig.sightings(sequence)
        given = truth.copy()
        given.loc[2:, columns], tracks[2:, free] = np.nan, np.nan
        found = [each.predict(tracks)[:, free].reshape(len(truth), -1) for each in others]
        found.append(simulate_markers(model, given)[columns].to_numpy())
        errors.append([1000 * np.abs(each - truth[columns].to_numpy())[2:].mean() for each in found])
    drawn = np.array(errors)[np.random.default_rng(0).integers(SCORED, size=(5000, SCORED))].mean(axis=1)
    (low, high), means = np.quantile(1 - drawn[:, -1] / drawn[:, 0], (0.05, 0.95)), np.mean(errors, axis=0)
    stiffness = (
        f"{1000 * cable.bending:g} | {100 * np.exp(model.rod.values['bending']):.1f}"  # at 0.1 kg a metre
    )
    gain = f"{1 - means[-1] / means[0]:.0%} ({low:.0%} to {high:.0%})"
    verdict = Certificate.load(workspace.final_certificate).verdict
    return " | ".join([stiffness, *(f"{each:.1f}" for each in means), gain, f"{seconds:.0f}", verdict])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=CABLES, default=list(CABLES))
    parser.add_argument("--keep", type=Path, help="a new folder for the recordings and the workspaces")
    options = parser.parse_args()
    print(
        "| Cable | Stiffness, mN m² | As fitted | Ridge, mm | Spring-mass | Rod alone | Simulator "
        "| Below the ridge (90%) | `scene run`, CPU s | Verdict |"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            row = measure((options.keep or Path(scratch)).resolve() / name, *CABLES[name])
            print(f"| {name.capitalize()} | {row} |", flush=True)


if __name__ == "__main__":
    main()
