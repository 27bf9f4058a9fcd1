"""Compiling the kernels on an idle core while the first stages run. It fills Numba's disk cache, and nothing else."""

import numpy as np

from softgate.components.dynamics.folds import make_folds
from softgate.components.dynamics.linear import fit_linear_models
from softgate.components.dynamics.networks.backbone import Backbone
from softgate.components.logs.episodes import Corpus, Episode
from softgate.components.supervisor.limits.thresholds import fit_thresholds
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.components.twin.loading.sources import warm_up
from softgate.edge import PID, Gate, Hedge, Tracker
from softgate.edge.model.student import Model
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.workspace.paths import Workspace

_TICKS, _HORIZON, _RATE_HZ = 400, 10, 5.0
_LIMITS = (-1.0, 1.0)


def run(workspace: Workspace) -> None:
    """Kernels are compiled for types and not for sizes, so a tiny gate on noise serves for any robot."""
    if twin := workspace.settings.twin_named:
        warm_up(twin)
    sensors, commands = np.random.default_rng(0).normal(size=(2, _TICKS, 1))
    sensors[1:] += 3 * commands[:-1]  # the controllers refuse a robot that does not answer
    noise = Corpus(("sensor",), ("command",), _RATE_HZ, ((),), (Episode("noise", sensors, commands),))
    linear = fit_linear_models(noise, make_folds(noise, _HORIZON), _HORIZON, 1.0, seed=0)[0]
    model = Model(noise.sensors, noise.commands, _RATE_HZ, linear, Backbone(linear, 4, 4).to_network())
    gate = Gate(Bundle(model, fit_thresholds(model, noise, ThresholdSettings())))
    if twin:
        Hedge(gate, Tracker(gate, noise.sensors, _LIMITS), PID(gate, noise.sensors, _LIMITS))
