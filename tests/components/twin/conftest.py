from dataclasses import replace

import pytest

from softgate.components.twin.robot import NOMINAL


@pytest.fixture
def quiet():
    """The twin with no disturbance, and with perfect sensors."""
    return replace(
        NOMINAL,
        disturbance=0.0,
        pressure_noise=0.0,
        pressure_drift=0.0,
        pressure_step=0.0,
        camera_noise=0.0,
        camera_drift=0.0,
        camera_step=0.0,
        camera_latency=0.0,
        frame_loss=0.0,
        marker_loss=0.0,
    )


@pytest.fixture
def plain(quiet):
    """Linear springs in rigid chambers, without weight. A test adds back the one effect that it measures."""
    return replace(
        quiet, gravity=0.0, hardening=0.0, relaxation=0.0, friction=0.0, coupling=0.0, swelling=0.0
    )
