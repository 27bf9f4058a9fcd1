"""Fits the gap's thresholds on the validation sequences, and writes the model."""

import torch

from softgate.components.scenes.model import Backdrop, SceneModel
from softgate.components.scenes.monitor import fit_gap_limits, gaps_along
from softgate.components.scenes.predicting import predict
from softgate.components.scenes.rods.rod import Rod
from softgate.components.scenes.sequences import Motion
from softgate.components.scenes.simulator.model import Simulator
from softgate.components.scenes.splatting.rendering import drawing_on
from softgate.components.threads import one_thread
from softgate.pipelines.scenes.sequences import load_arrays, load_takes
from softgate.pipelines.scenes.workspace import SceneWorkspace


@one_thread(blas=True)
def run(workspace: SceneWorkspace) -> None:
    settings = workspace.settings
    train, unseen = load_takes(workspace, "train"), load_takes(workspace, "validation")
    rig, rate_hz = train[0].rig, train[0].rig.description.rate_hz
    simulator = Simulator(settings.network, rate_hz, train[0].driven).requires_grad_(False)
    arrays = load_arrays(workspace.simulator)
    if rod := Rod.of_arrays(arrays) if rig.chain else None:
        motions = [Motion.of_markers(rod.predict(each.sightings)) for each in unseen]
    else:
        simulator.load_state_dict({name: torch.tensor(each) for name, each in arrays.items()})
        motions = predict(simulator, [each.body for each in unseen], [each.action for each in unseen])
    with drawing_on(settings.accelerator):
        limits = fit_gap_limits(list(map(gaps_along, unseen, motions)), rate_hz, settings.trust)
    backdrops = [Backdrop.of(own) for own in zip(*(each.footage for each in train), strict=True)]
    parts = settings.splats, settings.hierarchy, settings.network, simulator, limits, backdrops
    SceneModel(rig, *parts, train[0].splats, rod=rod).save(workspace.bundle)
