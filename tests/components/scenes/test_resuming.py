"""A simulator's training that is stopped, and goes on."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from softgate.components.scenes.capture.settings import NetworkSettings, TrainingSettings
from softgate.components.scenes.tracking import Tracks
from softgate.components.scenes.training import train
from tests.components.scenes.stage import cord_body, pull

FRAMES = 12


class Take(SimpleNamespace):
    """A cord that is pulled, and whose tracks rise at `speed` metres a frame."""

    def __init__(self, speed):
        body, rig = cord_body(), SimpleNamespace(description=SimpleNamespace(rate_hz=20.0))
        rise = np.arange(FRAMES, dtype=np.float32)[:, None, None] * np.float32([0, 0, speed])
        positions = body.fine.rest.numpy() + rise
        tracks = Tracks(positions, np.ones(positions.shape[:2], np.float32))
        super().__init__(body=body, rig=rig, action=pull(FRAMES), tracks=tracks, splats=None, driven=None)

    def __len__(self):
        return FRAMES


@pytest.mark.slow
def test_both_stages_go_on_to_the_same_weights(tmp_path):
    takes, shown = [Take(0.001), Take(0.003), Take(-0.002)], []
    settings = TrainingSettings(stride=2, coarse_steps=5, steps=5, window=4, batch=2)

    def stop_twice(point, _):
        shown.append(point.step)
        if len(shown) in (1, 7):
            raise InterruptedError

    def trained(progress, folder):
        return train(takes, NetworkSettings(width=8, layers=1), settings, 0, progress, folder)

    undisturbed, curve = trained(lambda *_: None, None)
    for _ in range(2):
        with pytest.raises(InterruptedError):
            trained(stop_twice, tmp_path)
    resumed, again = trained(stop_twice, tmp_path)
    torch.testing.assert_close(resumed.state_dict(), undisturbed.state_dict(), rtol=0, atol=0)
    assert (again, shown) == (curve, [1, 2, 3, 4, 5] * 2)
