"""From logs to a bundle at a small size, without a workspace."""

from dataclasses import replace

import torch

from softgate.components.augmentation.copies import load_copies, make_copies, save_copies
from softgate.components.dynamics.backbone import Backbone
from softgate.components.dynamics.conditioning import condition
from softgate.components.dynamics.holdout import divide
from softgate.components.dynamics.linear import fit_prior
from softgate.components.dynamics.settings import (
    ConditioningSettings,
    ModelSettings,
    StudentSettings,
    TeacherSettings,
)
from softgate.components.dynamics.student import distil
from softgate.components.dynamics.teaching import train_teacher
from softgate.components.supervisor.claims import with_claims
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


def quiet(point, steps):
    pass


def train(training, calibration, steps, seed=0):
    model, settings = ModelSettings(hidden=24, width=16), TeacherSettings(steps=steps, batch_ticks=2048)
    teacher, _ = train_teacher(training, model, settings, seed, quiet)
    student, _ = distil(
        teacher, training, StudentSettings(steps=max(steps // 10, 2), batch_ticks=2048), seed, quiet
    )
    return teacher, Bundle(student, fit_thresholds(student, calibration, ThresholdSettings()))


def teach_wear(model, augmenter, training, calibration, folder):
    """What the stages from `augment` to `bundle` do with a healthy student."""
    horizon = len(model.prior.error) - 1
    save_copies(folder, augmenter, make_copies(augmenter, training, horizon, 200, seed=0))
    model = condition(model, load_copies(folder), [], ConditioningSettings(), 0, quiet)
    bundle = Bundle(model, fit_thresholds(model, calibration, ThresholdSettings()))
    return replace(bundle, thresholds=with_claims(bundle, augmenter, calibration, [], seed=0))
