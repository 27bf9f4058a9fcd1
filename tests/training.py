"""From logs to a bundle at a small size, without a workspace."""

import torch

from softgate.components.dynamics.backbone import Backbone
from softgate.components.dynamics.holdout import divide
from softgate.components.dynamics.linear import fit_prior
from softgate.components.dynamics.settings import ModelSettings, StudentSettings, TeacherSettings
from softgate.components.dynamics.student import distil
from softgate.components.dynamics.teaching import train_teacher
from softgate.components.supervisor.fitting import fit_thresholds
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.edge.bundle import Bundle
from softgate.edge.model import Model


def untrained_bundle(training, calibration):
    """A fitted prior and thresholds around an untrained network: a working gate, made in a second."""
    prior = fit_prior(training, divide(training, 100), 100, None, seed=0)
    torch.manual_seed(0)
    network = Backbone(prior, hidden=22, width=7).to_network()
    model = Model(training.sensors, training.commands, training.rate_hz, prior, network)
    return Bundle(model, fit_thresholds(model, calibration, ThresholdSettings()))


def train(training, calibration, steps, seed=0):
    def quiet(point, steps):
        pass

    model, settings = ModelSettings(hidden=24, width=16), TeacherSettings(steps=steps, batch_ticks=2048)
    teacher, _ = train_teacher(training, model, settings, seed, quiet)
    student, _ = distil(
        teacher, training, StudentSettings(steps=max(steps // 10, 2), batch_ticks=2048), seed, quiet
    )
    return teacher, Bundle(student, fit_thresholds(student, calibration, ThresholdSettings()))
