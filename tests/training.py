"""From logs to a bundle at a small size, without a workspace.

The thresholds come from `healthy` logs that the model has not trained on, which spares fitting them on the folds.
"""

from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import torch

from softgate.components.augmentation.samples import load_copies, make_copies, save_copies
from softgate.components.benchmark.held_out import HeldOut
from softgate.components.dynamics.folds import make_folds
from softgate.components.dynamics.linear import fit_linear_models
from softgate.components.dynamics.networks.backbone import Backbone
from softgate.components.dynamics.settings import (
    ConditioningSettings,
    ModelSettings,
    StudentSettings,
    TeacherSettings,
)
from softgate.components.dynamics.training.student import distil
from softgate.components.dynamics.training.teacher import train_teacher
from softgate.components.dynamics.training.wear import condition
from softgate.components.supervisor.limits.claims import measure_claims
from softgate.components.supervisor.limits.thresholds import fit_thresholds
from softgate.components.supervisor.settings import ThresholdSettings
from softgate.edge.model.student import Model
from softgate.edge.runtime.bundle import Bundle
from softgate.edge.runtime.gate import Gate


def fitted_linear(training, horizon=100):
    return fit_linear_models(training, make_folds(training, horizon), horizon, None, seed=0)[0]


def untrained_bundle(training, healthy):
    """A fitted linear model and thresholds around an untrained network: a working gate, made in a second."""
    linear = fitted_linear(training)
    torch.manual_seed(0)
    network = Backbone(linear, hidden=22, width=7).to_network()
    model = Model(training.sensors, training.commands, training.rate_hz, linear, network)
    return Bundle(model, fit_thresholds(model, healthy, ThresholdSettings()))


@contextmanager
def brief_calibration():
    """Calibrate on a few hundred ticks, for a test that trains many times and cares nothing for the intervals."""
    dynamics = "softgate.components.dynamics"
    with (
        patch.multiple(f"{dynamics}.linear", _SCORE_TICKS=300, _SCALE_TICKS=1000),
        patch.multiple(f"{dynamics}.training.teacher", _WIDENING_TICKS=200, _FEWEST_WIDENING_TICKS=200),
        patch.multiple(f"{dynamics}.training.trainer", _CHECKING_TICKS=200),
    ):
        yield


def quiet(point, steps):
    pass


def train(training, healthy, steps, seed=0):
    model, settings = ModelSettings(hidden=24, width=16), TeacherSettings(steps=steps, batch_ticks=2048)
    teacher = train_teacher(training, model, settings, seed, quiet).teacher
    student, _ = distil(
        teacher, training, StudentSettings(steps=max(steps // 10, 2), batch_ticks=2048), seed, quiet
    )
    return teacher, Bundle(student, fit_thresholds(student, healthy, ThresholdSettings()))


def held_out(bundle, training, logs, worn=()):
    """The bundle as the one fold, with `logs` that it has never seen."""
    return [HeldOut(Gate(bundle, recalibrate=False), training, logs, worn)]


def teach_wear(model, augmenter, training, healthy, folder):
    """What the stages from `augment` to `bundle` do with a healthy student."""
    horizon = len(model.linear.error) - 1
    save_copies(folder, augmenter, make_copies(augmenter, training, horizon, 200, seed=0))
    (model,) = condition(model, [], load_copies(folder), [], ConditioningSettings(), 0, quiet)
    bundle = Bundle(model, fit_thresholds(model, healthy, ThresholdSettings()))
    claims = measure_claims(held_out(bundle, training, healthy), augmenter, seed=0)
    return replace(bundle, thresholds=replace(bundle.thresholds, claims=claims))
