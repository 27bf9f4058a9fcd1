"""Rolling the simulator out from a first frame, on the action alone."""

from collections.abc import Sequence

import torch

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.rig import Action
from softgate.components.scenes.sequences import Motion, drive_of
from softgate.components.scenes.simulator.hierarchy import Body, body_of_markers, together
from softgate.components.scenes.simulator.integrator import State
from softgate.components.scenes.simulator.model import Simulator


@torch.no_grad()
def predict(simulator: Simulator, bodies: Sequence[Body], actions: Sequence[Action]) -> list[Motion]:
    body = together(bodies)
    start = State.at_rest(body)
    frames = [(start.x, start.rotations)]
    frames += (
        (step.state.x, step.deformations()) for _, step in simulator.rollout(body, start, drive_of(actions))
    )
    positions, deformations = (
        torch.stack(each).unflatten(1, (len(bodies), -1)) for each in zip(*frames, strict=True)
    )
    return [
        Motion(positions[: len(a.closed), k], deformations[: len(a.closed), k]) for k, a in enumerate(actions)
    ]


def predict_markers(model: SceneModel, tracks: Floats) -> Floats:
    """(frames, markers, 3) in the rig's frame, from the start and the held markers. Only a rod starts in motion."""
    if model.rod:
        return model.rod.predict(tracks)
    body = body_of_markers(tracks[0], model.hierarchy)
    return predict(model.simulator, [body], [model.rig.holding(tracks)])[0].positions.double().numpy()
